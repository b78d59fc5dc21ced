package record

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/errand/errand/task"
)

// ErrUnreadable is wrapped by the error of a stored value that cannot be decoded.
var ErrUnreadable = errors.New("a record cannot be decoded")

// Store is the engine's durable state. Package storetest holds its full contract.
//
// A store that loses its connection may run a function again, so what a function
// leaves outside the transaction must be set, not added to.
type Store interface {
	// View runs read against one consistent snapshot.
	View(ctx context.Context, read func(Reader) error) error
	// Update runs write as one serializable transaction. A nil error means that it
	// is durable; any other, that nothing changed. Once write has begun, Update
	// waits for the result whatever becomes of ctx. IsTransient tells which errors may pass.
	Update(ctx context.Context, write func(Tx) error) error
}

// Reader is the read side of a transaction.
type Reader interface {
	TaskReader
	MailReader
	HistoryReader
	PictureReader
	LimitReader
	OutboxReader
	TokenReader
	LedgerReader
	QuotaReader
}

// Tx is a transaction that may write. As with a buffered writer, a write returns
// no error: the first that fails makes the whole transaction fail.
type Tx interface {
	Reader
	TaskWriter
	MailWriter
	HistoryWriter
	PictureWriter
	LimitWriter
	OutboxWriter
	TokenWriter
	LedgerWriter
	QuotaWriter
	// AfterCommit runs effect once the transaction is durable, before Update
	// returns. Effects run in commit order, and must not block or use the store.
	AfterCommit(effect func())
}

// Filter selects tasks. A zero field selects all.
type Filter struct {
	ID, Session, Parent, Name, Recipient, Placement string
	// Sessions keeps the sessions whose names start with it. It ends in a slash.
	Sessions string
	// Key is matched together with Parent, even an empty one.
	Key string
	// Below is a Record.Path; the task with that path is left out.
	Below      string
	State      task.State
	Kind       task.Kind
	Unfinished bool
	// TopLevel keeps the tasks that have no parent, and Held those whose edits wait to be landed
	// and are no Contender.
	TopLevel, Held bool
	// Unsettled keeps the tasks that have Task.Unsettled.
	Unsettled bool
	Project   string
	// Search keeps the tasks that have each of its words, in any case, in a text of AddSearchText.
	Search string
	// Landing keeps the tasks that have a Record.Landing.
	Landing bool
	// Noticed leaves out the tasks whose wake is silent.
	Noticed bool
	// Awaited leaves out monitors and teams, which hold no parent open.
	Awaited bool
	// Collected keeps the finished tasks that have no undelivered notice, and those
	// that have one but ended before OrEndedBefore.
	Collected     bool
	OrEndedBefore time.Time
	// Before and After keep the tasks that are older, and newer, than one with this id would be.
	Before, After string
	// Limit keeps the newest tasks, or with Oldest the oldest.
	Limit  int
	Oldest bool
}

// Queue describes the slots and those who wait for them.
type Queue struct {
	Active   int
	AnyReady bool
}

// Ended says when a top-level task ended.
type Ended struct {
	ID string
	At time.Time
}

// TaskReader reads records and what is stored beside them.
type TaskReader interface {
	// Tasks returns the matching records, newest first.
	Tasks(Filter) ([]*Record, error)
	// Count counts them, up to the limit if there is one.
	Count(Filter) (int, error)
	// Ended lists the top-level tasks that ended in a span, earliest first, up to the limit if there is one.
	Ended(from, before time.Time, limit int) ([]Ended, error)
	// Queue, NextReady and NextRank each see the tasks of one Record.Placement.
	Queue(placement string) (Queue, error)
	// NextReady returns the first ready task, by rank and then age, that may start on a node
	// beside active others, or nil. All share the given slots. A task's own cap counts the
	// tasks of its project there, and if it is the higher one it also replaces slots.
	NextReady(placement, node string, active, slots int) (*Record, error)
	// NextRank returns the rank behind the session's ready tasks, but no lower than
	// that of the first in the queue, so that sessions take turns. It is at least 1.
	NextRank(placement, session string) (int64, error)
	// Attachment returns a value that was attached to a task, or nil.
	Attachment(taskID, name string) (json.RawMessage, error)
}

// TaskWriter writes records and what is stored beside them.
type TaskWriter interface {
	InsertTask(*Record)
	UpdateTask(*Record)
	// Attach stores a named value with a task. Nil removes it.
	Attach(taskID, name string, value json.RawMessage)
	// AddSearchText adds to the texts by which Filter.Search finds a task.
	AddSearchText(taskID, text string)
	// DeleteTree removes a task, all below it and all that they own. It takes the
	// task's Record.Path without the last slash, which for a top-level task is its id.
	DeleteTree(top string)
}

// ProcessesAttachment names a task's list of supervisors. The name of their node follows it.
const ProcessesAttachment = "processes"

// IsTransient reports whether a failure of the store may pass, so that the same write is worth another try.
func IsTransient(err error) bool {
	return task.IsKind(err, task.ErrUnavailable) && !errors.Is(err, ErrUnreadable)
}
