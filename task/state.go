package task

import "slices"

// State is where a turn stands. Why it waits is in Task.StateDetail, and why it
// failed is in Task.Error.
type State string

// The six states.
const (
	Queued        State = "queued"
	Running       State = "running"
	AwaitingInput State = "awaiting_input"
	Succeeded     State = "succeeded"
	Failed        State = "failed"
	Canceled      State = "canceled"
)

// States lists every state.
func States() []State { return []State{Queued, Running, AwaitingInput, Succeeded, Failed, Canceled} }

var successors = map[State][]State{
	Queued:        {Running, Failed, Canceled},
	Running:       {AwaitingInput, Succeeded, Failed, Canceled},
	AwaitingInput: {Running, Failed, Canceled},
}

// CanBecome reports whether a turn may go from s to next. An ended turn never
// changes: more work on the task is a new turn.
func (s State) CanBecome(next State) bool { return slices.Contains(successors[s], next) }

// Ended reports whether s is succeeded, failed or canceled.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Canceled }
