package tools

import (
	"slices"
	"time"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	// rowAllowance bounds each text of a row in a list.
	rowAllowance = 160
	// statusAllowance bounds each text of a status.
	statusAllowance = 64
)

// status is all that a wait says of a task that has no pending notice.
type status struct {
	ID          string         `json:"id"`
	Name        string         `json:"name"`
	State       task.State     `json:"state"`
	StateDetail string         `json:"state_detail,omitempty"`
	Progress    *task.Progress `json:"progress,omitempty"`
}

func statusOf(c *cutter, t task.Task) status {
	return within(c, min(c.allowance, statusAllowance), func(c *cutter) status {
		return trim(c, "", status{t.ID, t.Name, t.State, t.StateDetail, t.Progress})
	})
}

// stateDetail gives an ended task the words of the other views, where its state
// would mislead: "skipped", "landed" after a failure, "on branch X" or "gathered in GROUP".
func stateDetail(t task.Task) string {
	switch c := t.Changes; {
	case t.StateDetail != "" || !t.State.Ended():
		return t.StateDetail
	case t.Skipped() || t.LandedAfterFailure():
		return t.Standing()
	case c != nil && c.Standing() != string(c.State):
		return c.Standing()
	}
	return ""
}

// row is a task's row, less what only a dashboard needs.
func row(t task.Task) task.Task {
	t = t.Row()
	t.StateDetail = stateDetail(t)
	t.Attempt = 0
	t.Usage = task.Usage{}
	t.CreatedAt, t.StartedAt, t.FinishedAt = time.Time{}, time.Time{}, time.Time{}
	return t
}

// whole is as much of t as the allowance holds. Of a command's output it keeps
// the end, where the verdict is.
func whole(c *cutter, t task.Task) task.Task {
	t = withoutRepeats(c, t)
	t.StateDetail = stateDetail(t)
	if t.Team != nil {
		// The team lists its members already, and only open items need attention.
		brief := *t.Team
		brief.Board = slices.DeleteFunc(slices.Clone(brief.Board),
			func(item task.Item) bool { return item.Status.Closed() })
		t.Team = &brief
		t.Children = nil
	}
	if t.Monitor != nil {
		// A model needs to know how the last firing ended, and no more.
		brief := *t.Monitor
		brief.History = brief.History[:min(len(brief.History), 1)]
		t.Monitor = &brief
	}
	if t.Kind.RunsCommand() && len(t.Output) > c.allowance {
		t.Output = "…" + text.Tail(t.Output, c.allowance-len("…"))
		c.mark("output")
	}
	return trim(c, "", t)
}

// withoutRepeats drops the gate's earlier rounds, and the summary of an output when space is short.
func withoutRepeats(c *cutter, t task.Task) task.Task {
	if t.Changes != nil && len(t.Changes.Gate) > 0 {
		brief := *t.Changes
		brief.Gate = lastRound(brief.Gate)
		t.Changes = &brief
	}
	if c.allowance < fullAllowance && t.Output != "" {
		t.Summary = ""
	}
	return t
}

func lastRound(runs []task.GateRun) []task.GateRun {
	const most = 4 // one of each kind
	last := len(runs) - 1
	first := last
	for first > 0 && last-first+1 < most && runs[first-1].Round == runs[last].Round {
		first--
	}
	return runs[first:]
}

// needsDetail reports whether a wait has more to say of t than its status.
func needsDetail(t task.Task) bool {
	return t.State.Ended() || t.InputRequest != nil || t.NoticeID != ""
}

// advice says what to do next about the tasks, if anything. It is to a model what view.NextSteps is to a person.
func advice(tasks ...task.Task) string {
	has := func(is func(task.Task) bool) bool { return slices.ContainsFunc(tasks, is) }
	switch {
	case has(func(t task.Task) bool { return t.InputRequest != nil }):
		return "Answer the input_request with message_task."
	case has(func(t task.Task) bool { return t.State == task.Succeeded && editsAre(t, task.ChangesHeld) }):
		return "Its edits are held: get_task with part diff shows them, and land_task merges them."
	case has(func(t task.Task) bool { return t.Error != nil && t.Error.Kind.Declared() && t.Kind.Converses() }):
		return "The work is not done. Give it what it needs with message_task, or tell the user."
	case has(func(t task.Task) bool { return t.Error != nil && t.Error.Kind == task.ErrGateBroken && editsWait(t) }):
		return "The gate could not run. land_task tries it again, and its verify replaces the command."
	case has(func(t task.Task) bool {
		return t.Kind == task.KindAgent && t.State.Ended() && editsAre(t, task.ChangesConflict, task.ChangesRejected)
	}):
		return "get_task with part diff shows its edits, and message_task has the agent mend them."
	case has(func(t task.Task) bool {
		return t.State == task.Failed && t.Kind == task.KindAgent && !t.Skipped() && !t.LandedAfterFailure() &&
			!t.OutOfBudget()
	}):
		return "message_task continues a failed agent from where it stopped."
	case has(func(t task.Task) bool { return t.State.Ended() && len(t.UnlandedChildren()) > 0 }):
		return "Some children's edits have not landed. get_task says why for each, and land_task merges them."
	case has(func(t task.Task) bool { return t.State == task.Failed && editsWait(t) }):
		return "get_task with part diff shows its edits. land_task tries again, or with branch commits them there."
	case len(tasks) == 1:
		return whereLanded(tasks[0])
	default:
		return ""
	}
}

func editsAre(t task.Task, states ...task.ChangeState) bool {
	return t.Changes != nil && slices.Contains(states, t.Changes.State)
}

func editsWait(t task.Task) bool { return t.Changes != nil && t.Changes.State.Waits() }

// whereLanded corrects what a reader would conclude from a task's state, error and changes.state alone.
func whereLanded(t task.Task) string {
	switch c := t.Changes; {
	case c == nil || c.State != task.ChangesLanded:
		return ""
	case t.LandedAfterFailure():
		return "The error is out of date: its edits are now " + text.Clip(c.Standing(), rowAllowance) + "."
	case c.Branch != "":
		return "Its edits are " + text.Clip(c.Standing(), rowAllowance) + ", not in the checkout."
	case c.InPlace:
		return "changes.files can include others' edits made while it ran."
	case c.GatheredIn != "":
		return "Its edits are " + c.Standing() + ", and reach the checkout only with that task's."
	}
	return ""
}

// pagingAdvice says how to read what c has cut from a task's parts.
func pagingAdvice(c *cutter) string {
	for _, name := range partNames() {
		if slices.Contains(c.cut, string(name)) {
			return "get_task with part and offset reads what was cut."
		}
	}
	return ""
}

func noticesOf(tasks ...task.Task) []string { return task.WaitReply{Tasks: tasks}.NoticeIDs() }
