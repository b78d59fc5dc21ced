package record

import (
	"encoding/json"

	"github.com/errand/errand/task"
)

// EventFilter selects events.
type EventFilter struct {
	// After is a cursor. Empty is the start of the log.
	After   string
	Session string
	// Sessions is as in Filter.
	Sessions string
	// Path keeps the events of the task with that Record.Path, and of all below it.
	Path  string
	Limit int
}

// Entry is one item of a task's transcript. Its data is the worker's own.
type Entry struct {
	// Seq is set by the store. It is above zero, and above that of each earlier entry of the task.
	Seq int
	// Opens marks an entry that needs none before it: a first prompt, or a summary.
	Opens bool
	Data  json.RawMessage
}

// EntryFilter selects a run of a task's entries.
type EntryFilter struct {
	TaskID string
	// After and Before, unless zero, are the Seq of entries that bound the run and are not in it.
	After, Before int
	NewestFirst   bool
	Limit         int
}

// Chunk is a run of a history's entries, stored once however many forks have it.
type Chunk struct {
	Digest string
	Data   []byte
}

// HistoryReader reads the two logs that only grow.
type HistoryReader interface {
	// Events returns the matching events, oldest first. A cursor that the store did
	// not make is an error of kind task.ErrInvalid.
	Events(EventFilter) ([]task.Event, error)
	// LastCursor is the cursor of the end of the event log.
	LastCursor() (string, error)
	// Transcript returns a task's entries in order, from the last that opens.
	Transcript(taskID string) ([]Entry, error)
	// Entries costs the same however many others the task has.
	Entries(EntryFilter) ([]Entry, error)
	// Inherited returns the data of the chunks that a task was forked from, in order.
	Inherited(taskID string) ([][]byte, error)
}

// HistoryWriter appends to them.
type HistoryWriter interface {
	AppendEvent(*Record, task.Event)
	// TrimEvents removes all but the newest of a task's own events.
	TrimEvents(r *Record, keep int)
	AppendEntry(taskID string, entry Entry)
	// PutChunks stores the chunks that are new. Each goes with the last task that inherits it.
	PutChunks([]Chunk)
	Inherit(taskID string, digests []string)
}
