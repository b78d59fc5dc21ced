package isolate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// maxConflicts is how often in a try an agent is asked to resolve a conflict.
const maxConflicts = 2

const answerInFull = "Your next answer replaces your last, so let it cover the whole task."

// landOrRepair is one round after the worker has succeeded. It ends the try, or gives the work back to the agent.
func (r *runner) landOrRepair(ctx context.Context) error {
	err := r.blame(ctx, r.landAsPlanned(ctx))
	blocked, isBlocked := errors.AsType[*obstacle](err)
	switch {
	case err == nil:
		return r.endTry(nil)
	case isBlocked && r.mayRepair(blocked) && r.task.Kind.HasSteps():
		return r.repairGroup(ctx, blocked)
	case isBlocked && r.mayRepair(blocked):
		return r.repair(ctx, blocked)
	case isBlocked:
		return r.endTry(r.recordObstacle(blocked))
	case r.pending().Empty():
		return err
	}
	r.changes.Reason = err.Error()
	return fmt.Errorf("%w\n%s", err, workIsKept)
}

// landAsPlanned verifies and lands the worker's result as the task's settings say.
func (r *runner) landAsPlanned(ctx context.Context) error {
	work := r.pending()
	if err := r.checkResolved(ctx, work); err != nil {
		return err
	}
	if r.attempt.InTeam() {
		return nil // A member's work lands when it completes an item, or at the team's end.
	}
	if err := r.checkProtected(ctx, work); err != nil {
		return err
	}
	if r.HoldReason != "" && !work.Empty() && r.Settings.Land != task.LandManual {
		return held("%s", r.HoldReason)
	}
	l := landing{work: work, verify: true, automatic: true}
	if err := r.passOwnGate(ctx, l, r.Settings.Land == task.LandAuto); err != nil {
		return err
	}
	switch {
	case r.Settings.Land == task.LandManual, work.Empty() && r.From.ID != "":
		r.changes.Reason = r.HoldReason
		return r.passGate(ctx, r.Work.Result)
	case r.Settings.Land == task.LandBranch:
		return r.landOnBranch(ctx, work, "", true)
	case work.Empty() && !r.hasGate():
		return nil
	}
	return r.landInTarget(ctx, l)
}

// mayRepair reports whether the worker gets another round to remove an obstacle.
func (j *job) mayRepair(blocked *obstacle) bool {
	latest := j.Latest
	switch {
	case blocked.advice == "" || !j.isAgent() && !j.task.Kind.HasSteps():
		return false
	case blocked.state == task.ChangesConflict:
		return j.isAgent() && latest.Repairs-latest.Rejections < maxConflicts
	}
	changedNothing := j.Work.Result.Tree == latest.SentBack
	return latest.Rejections+1 < j.rounds() && !changedNothing
}

// rounds is how often the work may face the gate in a try.
func (s *state) rounds() int { return cmp.Or(s.Settings.Rounds, task.DefaultRounds) }

// repair gives the agent a new base with its work on top, and tells it what is wrong.
func (r *runner) repair(ctx context.Context, blocked *obstacle) error {
	r.Latest.Repairs++
	merged, err := r.rebase(ctx, r.pending(), forRepair)
	if err != nil {
		return err
	}
	switch {
	case len(merged.Conflicts) == 0:
		r.message = blocked.advice
	case blocked.state == task.ChangesConflict:
		r.message = askToResolve(merged)
	default:
		r.message = text.Paragraphs(blocked.advice, askToResolve(merged))
	}
	r.message = text.Paragraphs(r.message, answerInFull)
	if blocked.state != task.ChangesConflict {
		r.Latest.Rejections++
		r.Latest.SentBack = r.Work.Result.Tree
	}
	if err := r.advance(repairAsked); err != nil {
		return err
	}
	why, _, _ := strings.Cut(blocked.reason, "\n")
	r.showActivity(ctx, "sent back: "+strings.TrimSuffix(why, ":"))
	return r.handToWorker(ctx)
}
