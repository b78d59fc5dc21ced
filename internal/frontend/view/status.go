package view

import (
	"fmt"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Tone is how a status should strike a reader. Each view gives it a colour.
type Tone string

// The tones.
const (
	Quiet     Tone = "quiet"
	Busy      Tone = "busy"
	Attention Tone = "attention"
	Good      Tone = "good"
	Bad       Tone = "bad"
	Pending   Tone = "pending" // work that waits to be landed
)

// Status is a task's state and the fate of its edits, in one short word.
type Status struct {
	Word string
	Tone Tone
}

// StatusOf shows a failed task as something better only if its work has landed after all.
func StatusOf(t task.Task) Status {
	if t.State.Ended() && t.Changes != nil && t.Changes.Landing {
		return landingStatus(t.Changes)
	}
	switch t.State {
	case task.Running:
		if t.Failing {
			return Status{"failing", Bad}
		}
		return Status{"running", Busy}
	case task.AwaitingInput:
		return Status{"asks", Attention}
	case task.Failed:
		switch {
		case t.Skipped():
			return Status{t.Standing(), Quiet}
		case t.LandedAfterFailure():
			return landedStatus(t.Changes)
		case t.Error != nil && t.Error.Kind.Declared():
			return Status{t.Standing(), Attention}
		}
		return Status{"failed", Bad}
	case task.Succeeded:
		switch edits := changesOf(t); {
		case Idle(t):
			return Status{"idle", Quiet}
		case edits.Waits():
			return Status{string(edits), Pending}
		case edits == task.ChangesLanded && !t.Changes.InPlace:
			return landedStatus(t.Changes)
		case edits == task.ChangesUndone:
			return Status{"undone", Quiet}
		}
		return Status{"succeeded", Good}
	}
	return Status{string(t.State), Quiet}
}

func landingStatus(c *task.Changes) Status {
	if c.State == task.ChangesLanded && c.Branch == "" {
		return Status{"undoing", Busy}
	}
	return Status{"landing", Busy}
}

// landedStatus leaves the name of the branch or the group to Note.
func landedStatus(c *task.Changes) Status {
	switch {
	case c.Branch != "":
		return Status{"on branch", Good}
	case c.GatheredIn != "":
		return Status{"gathered", Good}
	}
	return Status{"landed", Good}
}

// Failure is the error to show for a task. One that says why edits could not land is out of date once they have.
func Failure(t task.Task) *task.Error {
	if t.LandedAfterFailure() {
		return nil
	}
	return t.Error
}

// FailureTitle is the heading of a task's error.
func FailureTitle(t task.Task) string {
	switch {
	case t.Skipped():
		return "Skipped"
	case t.Error.Kind == task.ErrBlocked:
		return "Blocked"
	case t.Error.Kind == task.ErrIncomplete:
		return "Partly done"
	}
	return "Failed: " + string(t.Error.Kind)
}

// Blocked reports whether t has said that it cannot go on, or is not done, and waits for a person.
func Blocked(t task.Task) bool {
	return t.Unsettled && t.Error != nil && t.Error.Kind.Declared() && !landed(t)
}

func landed(t task.Task) bool { return changesOf(t) == task.ChangesLanded && !t.Changes.InPlace }

// Idle reports whether t is a member of a team between turns.
func Idle(t task.Task) bool { return t.State.Ended() && t.StateDetail == string(task.MemberIdle) }

func changesOf(t task.Task) task.ChangeState {
	if t.Changes == nil {
		return task.ChangesNone
	}
	return t.Changes.State
}

// Note is what a row says beside a task's title: what it does, what went wrong, or where its edits went.
func Note(t task.Task) string {
	switch c := t.Changes; {
	case Blocked(t):
		return "needs you"
	case StatusOf(t).Tone == Bad && t.Error != nil:
		return string(t.Error.Kind)
	case t.State.Ended() && c != nil && (c.Branch != "" || c.GatheredIn != ""):
		return c.Standing()
	}
	return Doing(t)
}

// Refused reports whether a landing or an undo, after which a task is as t, did not happen.
func Refused(request task.LandRequest, t task.Task) bool {
	edits := changesOf(t)
	return t.Changes.Reason != "" || !request.Undo && (edits.Waits() || edits == task.ChangesUndone)
}

// Landing says what came of a landing or an undo.
func Landing(request task.LandRequest, reply task.Reply) string {
	t := reply.Task
	switch {
	case reply.Already:
		return "nothing to do, already " + t.Changes.Standing()
	case Refused(request, t) && request.Undo:
		return "not undone"
	case Refused(request, t) && !t.Changes.State.Waits():
		return "nothing was changed"
	case !request.Undo && t.Changes.InPlace && t.Changes.Standing() == string(task.ChangesLanded) && !t.Changes.Landing:
		return text.Count(len(t.Changes.Files), "file") + " put back"
	}
	return Edits(t)
}

// InPlaceNote warns that the edits of a task that was not isolated may not all be its own, or is empty.
func InPlaceNote(t task.Task) string {
	if c := t.Changes; c == nil || !c.InPlace || t.State.Ended() && len(c.Files) == 0 {
		return ""
	}
	return "It worked right in the checkout, so its diff also has any edits that you or other tasks made meanwhile."
}

// Edits says what became of a whole task's edits. It is empty for a task that has no record of any.
func Edits(t task.Task) string {
	c := t.Changes
	if c == nil {
		return ""
	}
	files := text.Count(len(c.Files), "file")
	words := map[task.ChangeState]string{
		task.ChangesNone: "no changes", task.ChangesHeld: files + " held",
		task.ChangesLanded:   files + " " + c.Standing(),
		task.ChangesConflict: files + " held by a conflict", task.ChangesRejected: files + " held, " + rejection(t),
		task.ChangesUndone: files + " undone",
	}[c.State]
	if c.Landing {
		return files + ", " + landingStatus(c).Word
	}
	if c.InPlace && c.State == task.ChangesLanded && c.Branch == "" {
		words = files + " changed in the checkout while it ran"
	} else if c.InPlace && c.State == task.ChangesNone {
		words = ""
	}
	if len(c.Undone) > 0 {
		words += fmt.Sprintf(", %d of them undone", len(c.Undone))
	}
	if c.Verified && c.State != task.ChangesUndone {
		words += ", verified"
	}
	return words
}

// rejection says which part of the gate a task's edits did not pass.
func rejection(t task.Task) string {
	runs := t.Changes.Gate
	switch {
	case len(t.Changes.Protected) > 0:
		return "a protected file changed"
	case gateIsBroken(t):
		return "the gate could not run"
	case len(runs) > 0 && runs[len(runs)-1].Kind == task.GateReview && !runs[len(runs)-1].Passed:
		return "not approved"
	}
	return "verify failed"
}
