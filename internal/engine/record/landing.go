package record

import (
	"fmt"

	"github.com/errand/errand/task"
)

// LandingProcessesAttachment lists the supervisors of a task's Landing, which are on its owner node.
const LandingProcessesAttachment = "landing-processes"

// Landing is a landing or an undo that was asked for and has not ended. It is no turn of the task,
// and runs on the task's owner node. One that a crash cuts off is ended, not run again, since the
// environment of whoever asked is not kept.
type Landing struct {
	// ID tells it from the task's other landings, as Epoch does for workers.
	ID      string           `json:"id"`
	Request task.LandRequest `json:"request"`
	// Recipient gets a notice at the end. It is empty if a group or a team lands a task of its own.
	Recipient string `json:"recipient,omitempty"`
	// RequesterPath is the Record.Path of the recipient, if that is a task. When it fails or is
	// canceled, so is the landing.
	RequesterPath   string `json:"requester_path,omitempty"`
	CancelRequested bool   `json:"cancel_requested,omitempty"`
}

// The changes of a Landing. They are possible in any stage, and leave the turn as it is.
type (
	// BeginLanding stores one, if the task has none.
	BeginLanding struct{ Landing Landing }
	// CancelLanding stores a request to stop it.
	CancelLanding struct{}
	// EndLanding removes it.
	EndLanding struct{}
)

var everyStage = []Stage{Blocked, Ready, Active, Parked, Closing, Done}

func (BeginLanding) from() []Stage  { return everyStage }
func (CancelLanding) from() []Stage { return everyStage }
func (EndLanding) from() []Stage    { return everyStage }

func applyToLanding(r Record, c Change) (Record, error) {
	begin, begins := c.(BeginLanding)
	switch {
	case begins && r.Landing != nil:
		return r, LandingUnderWayError{Name: r.Task.Name}
	case begins:
		r.Landing = &begin.Landing
	case r.Landing == nil:
		return r, fmt.Errorf("task %s has no landing, and cannot take %T", r.Task.ID, c)
	case c == CancelLanding{}:
		canceled := *r.Landing
		canceled.CancelRequested = true
		r.Landing = &canceled
	default:
		hasLanded := r.Task.Changes != nil && r.Task.Changes.State == task.ChangesLanded
		if r.Stage == Done && hasLanded && !r.Landing.Request.Undo {
			// The work was taken as it is. On a branch, it still waits to be merged.
			r.Task.Unsettled = r.isOnBranch() && r.isLeftToPerson()
		}
		r.Landing = nil
	}
	return r, nil
}

// HasLanding reports whether the landing with this id is still under way.
func (r *Record) HasLanding(id string) bool { return r.Landing != nil && r.Landing.ID == id }

// AtRest reports whether the task's turn has ended and no landing of it is under way.
func (r *Record) AtRest() bool { return r.Stage == Done && r.Landing == nil }

// LandingUnderWayError refuses a second landing of a task. Its kind is task.ErrConflict.
type LandingUnderWayError struct{ Name string }

func (e LandingUnderWayError) Error() string { return e.Unwrap().Error() }

func (e LandingUnderWayError) Unwrap() error {
	return task.Errorf(task.ErrConflict, "a landing of %s is under way; wait for the task, or cancel it", e.Name)
}
