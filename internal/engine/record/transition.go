package record

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// A Change is one event in a task's life. Only Apply applies one.
type Change interface {
	// from lists the stages in which the change is possible.
	from() []Stage
}

type (
	// Open starts a turn, which waits to be enqueued.
	Open struct {
		Turn   Turn
		Detail string
	}
	// Enqueue asks for a slot.
	Enqueue struct{ Rank int64 }
	// Start gives a slot, and a worker if the task has none.
	Start struct{}
	// Yield gives the slot up. A task that has no worker gets one.
	Yield struct{ Park Park }
	// Ask opens a question.
	Ask struct{ Request task.InputRequest }
	// Answer closes it.
	Answer struct{}
	// FallBack goes on with another model, as a new attempt.
	FallBack struct{ Model Model }
	// Reconnect goes on with the same model, as a new attempt.
	Reconnect struct{}
	// LoseWorker notes that the worker died with the daemon.
	LoseWorker struct{}
	// StartOver drops a failed try, for a fresh one.
	StartOver struct{ LogStart int64 }
	// NextPhase ends a phase of a turn in a pool.
	NextPhase struct{}
	// RequestCancel stores a request to stop.
	RequestCancel struct{}
	// Close decides the ending.
	Close struct{ Ending Ending }
	// End makes it final.
	End struct{}
	// LeaveTeam takes a member out of its team. Canceled marks one between turns as canceled,
	// so that the team holds its edits.
	LeaveTeam struct{ Canceled bool }
)

func (Open) from() []Stage          { return []Stage{Done} }
func (Enqueue) from() []Stage       { return []Stage{Blocked, Parked} }
func (Start) from() []Stage         { return []Stage{Ready} }
func (Yield) from() []Stage         { return []Stage{Ready, Active, Parked} }
func (Ask) from() []Stage           { return []Stage{Ready, Active, Parked} }
func (Answer) from() []Stage        { return []Stage{Ready, Active, Parked} }
func (FallBack) from() []Stage      { return []Stage{Active, Parked} }
func (Reconnect) from() []Stage     { return []Stage{Ready, Active, Parked} }
func (LoseWorker) from() []Stage    { return []Stage{Ready, Active, Parked} }
func (StartOver) from() []Stage     { return []Stage{Ready, Active, Parked} }
func (NextPhase) from() []Stage     { return []Stage{Ready, Active, Parked} }
func (RequestCancel) from() []Stage { return []Stage{Blocked, Ready, Active, Parked, Closing} }
func (Close) from() []Stage         { return []Stage{Blocked, Ready, Active, Parked} }
func (End) from() []Stage           { return []Stage{Closing} }
func (LeaveTeam) from() []Stage     { return everyStage }

// Apply returns r after the change, or an error if the change is not
// possible. It is pure, and nothing else sets a task's stage or state.
func Apply(r Record, c Change, now time.Time) (Record, error) {
	if !slices.Contains(c.from(), r.Stage) {
		return r, fmt.Errorf("task %s is %s, and cannot take %T", r.Task.ID, r.Stage, c)
	}
	before := r.Task.State
	switch c := c.(type) {
	case Open:
		r.open(c)
		return r, nil
	case BeginLanding, CancelLanding, EndLanding:
		return applyToLanding(r, c)
	case Enqueue:
		r.Stage, r.Park, r.Rank = Ready, nil, c.Rank
	case Start:
		r.Stage = Active
		r.giveWorker(now)
	case Yield:
		r.Stage, r.Park = Parked, &c.Park
		r.giveWorker(now)
	case Ask:
		r.Task.InputRequest = &c.Request
		r.Stage, r.Park = Parked, &Park{Reason: ForAnswer, Detail: "waiting for an answer"}
	case Answer:
		r.Task.InputRequest, r.AskedOf = nil, ""
		if r.Park != nil && r.Park.Reason == ForAnswer {
			r.Park = &Park{Reason: ForAnswer, Detail: "resuming"}
		}
	case FallBack:
		r.UseModel(c.Model)
		r.Task.Attempt++
	case Reconnect:
		r.Task.Attempt++
	case LoseWorker:
		r.dropWorker("resuming after a restart")
	case StartOver:
		r.dropWorker("starting over")
		r.Try++
		r.Begun, r.Reported, r.Supervised = false, false, false
		r.Outcome = ""
		r.LogStart = c.LogStart
		r.Task.Progress = nil
		switch r.PoolPhase {
		case PhaseRemote:
			r.Placement = PoolQueue(r.Rules.Pool)
		case PhaseLand:
			r.PoolPhase = PhaseUpload
		}
	case NextPhase:
		r.nextPhase()
	case RequestCancel:
		if r.Task.CancelRequestedAt.IsZero() {
			r.Task.CancelRequestedAt = now
		}
	case Close:
		r.Stage = Closing
		r.Live = false
		r.Park = nil
		r.Ending = &c.Ending
		r.Task.InputRequest, r.AskedOf = nil, ""
	case End:
		r.end(now)
	case LeaveTeam:
		r.Member.Left, r.Member.ShutdownRequested = true, false
		if c.Canceled {
			r.Task.CancelRequestedAt = now
		}
	}
	r.deriveState()
	if after := r.Task.State; after != before && !before.CanBecome(after) {
		return r, fmt.Errorf("task %s cannot go from %s to %s", r.Task.ID, before, after)
	}
	return r, nil
}

func (r *Record) open(c Open) {
	r.Turn = c.Turn
	r.Stage, r.Placement = Blocked, r.OwnerNode
	t := &r.Task
	t.Node = r.OwnerNode
	if r.Rules.Pool != "" {
		r.PoolPhase, t.Node = PhaseUpload, ""
	}
	t.Turn++
	t.Attempt = 0
	t.State, t.StateDetail, t.Summary = task.Queued, c.Detail, ""
	t.Progress, t.ExitCode, t.Error = nil, nil, nil
	t.Unsettled, t.Failing = false, false
	t.StartedAt, t.FinishedAt, t.CancelRequestedAt = time.Time{}, time.Time{}, time.Time{}
	if len(r.Rules.Models) > 0 {
		r.UseModel(r.Rules.Models[0])
	}
}

// UseModel shows model as the one that the task runs on.
func (r *Record) UseModel(model Model) {
	r.Task.Harness, r.Task.Model = model.RunsOn(), model.ID()
	r.GivenModel = ""
}

// CurrentModel is the id of the one of Rules.Models that the task is on.
func (r *Record) CurrentModel() string { return cmp.Or(r.GivenModel, r.Task.Model) }

// giveWorker gives the task a worker, as a new attempt, unless it has one.
func (r *Record) giveWorker(now time.Time) {
	if r.Live {
		return
	}
	r.Live = true
	r.Epoch++
	if r.PoolPhase == PhaseUpload || r.PoolPhase == PhaseLand {
		return
	}
	r.Task.Attempt++
	if r.Task.StartedAt.IsZero() {
		r.Task.StartedAt = now
	}
}

func (r *Record) dropWorker(detail string) {
	r.Begun = r.Begun || r.Live
	r.Stage, r.Live = Parked, false
	r.Park = &Park{Reason: ForWrapUp, Detail: detail}
	r.Task.Activity = ""
}

func (r *Record) nextPhase() {
	begun := r.Begun
	r.dropWorker("passing on")
	if r.PoolPhase == PhaseRemote {
		r.PoolPhase, r.Placement = PhaseLand, r.OwnerNode
	} else {
		r.PoolPhase, r.Placement = PhaseRemote, PoolQueue(r.Rules.Pool)
		r.Begun, r.Supervised = begun, false // The upload was no attempt.
	}
}

func (r *Record) end(now time.Time) {
	ending := r.Ending
	r.Stage, r.Ending = Done, nil
	t := &r.Task
	t.State = ending.State
	t.Error = ending.Error
	t.ExitCode = ending.ExitCode
	t.FinishedAt = now
	t.Activity, t.Summary = "", Summarize(ending.Output)
	t.Failing = false
	t.Unsettled = r.isLeftToPerson()
}

// isLeftToPerson reports whether a finished task calls for a person's decision.
func (r *Record) isLeftToPerson() bool {
	t := r.Task
	switch {
	case IsSession(r.Recipient):
		return t.State == task.Failed || r.isOnBranch()
	case r.Depth > 1 || r.Contender:
		return false // An agent above it, or a best of N, deals with its ending.
	}
	// Any other failure of a step is its group's to report.
	return r.isOnBranch() || t.Error != nil && t.Error.Kind.Declared()
}

func (r *Record) isOnBranch() bool { return r.Task.Changes != nil && r.Task.Changes.Branch != "" }

// SetNoNode notes whether the task waits at a placement that has no node.
func (r *Record) SetNoNode(noNode bool) {
	if noNode != r.NoNode {
		r.NoNode = noNode
		r.deriveState()
	}
}

// deriveState derives the public state and its detail from the stage.
func (r *Record) deriveState() {
	t := &r.Task
	switch r.Stage {
	case Blocked:
		return
	case Done:
		t.StateDetail = ""
		if r.IsMember() && !r.Member.Left {
			t.StateDetail = string(task.MemberIdle)
		}
		return
	case Ready:
		t.StateDetail = task.WaitingForSlot
		if r.PoolPhase == PhaseRemote {
			t.StateDetail += " in the pool " + r.Rules.Pool
		}
	case Active:
		t.StateDetail = ""
	case Parked:
		t.StateDetail = r.Park.Detail
	case Closing:
		t.StateDetail = "stopping the tasks below it"
	}
	if r.NoNode {
		t.StateDetail = NoNodeDetail(r.Placement)
	}
	switch {
	case t.InputRequest != nil:
		t.State = task.AwaitingInput
	case !t.StartedAt.IsZero():
		t.State = task.Running
	}
}

// Summarize returns the first lines of an output, for a task's summary.
func Summarize(output string) string {
	const maxLines, maxBytes = 3, 300
	lines := strings.SplitN(strings.TrimSpace(output), "\n", maxLines+1)
	head := strings.Join(lines[:min(maxLines, len(lines))], "\n")
	return text.Clip(strings.TrimSpace(head), maxBytes)
}
