package group

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// candidate is a try that passed the gate.
type candidate struct {
	task.Task
	lines          int
	failsOriginals bool
}

func (c candidate) changed() bool { return c.Changes != nil && len(c.Changes.Files) > 0 }

// runBestOf runs a best-of group, and brings the winner's work into its worktree.
func (w Worker) runBestOf(ctx context.Context, a *engine.Attempt, steps []task.Task) (engine.Outcome, error) {
	var pick engine.Pick
	if _, err := a.Load(ctx, engine.PickAttachment, &pick); err != nil {
		return engine.Outcome{}, err
	}
	if !slices.ContainsFunc(steps, pick.IsFor) {
		var err error
		pick, err = w.decide(ctx, a, steps)
		if err == nil {
			err = a.Save(ctx, engine.PickAttachment, pick)
		}
		if err != nil {
			_ = a.Children().Stop() // The failed group's ending cancels whatever this could not.
			return engine.Outcome{}, err
		}
	}
	// This cancels a judge that was not needed.
	if err := a.Children().Stop(); err != nil {
		return engine.Outcome{}, err
	}
	winner, err := a.Children().Step(ctx, pick.ID)
	if err != nil {
		return engine.Outcome{}, err
	}
	why := fmt.Sprintf("%s won: %s", pick.Winner, pick.Reason)
	outcome := engine.Outcome{Output: text.Paragraphs(winner.Output, why)}
	// It has passed the gate, and the group's own landing passes it again.
	changes, err := a.Children().Land(ctx, task.LandRequest{Task: pick.ID, NoVerify: true})
	if err != nil {
		return outcome, err
	}
	if changes.State != task.ChangesLanded && changes.State != task.ChangesNone {
		return outcome, task.Errorf(task.ErrMergeConflict, "the work of %s, which won, is still at %s: %s",
			pick.Winner, changes.Ref, changes.Reason)
	}
	result := winner.Result
	if a.Plan.Spec.ResultSchema == nil {
		if result, err = json.Marshal(pick); err != nil {
			return outcome, err
		}
	}
	return outcome, a.Caller().ReportResult(ctx, task.Report{Result: result})
}

func (w Worker) decide(ctx context.Context, a *engine.Attempt, steps []task.Task) (engine.Pick, error) {
	count := a.Plan.Spec.BestOf
	steps, err := runSteps(ctx, a, steps[:count])
	if err != nil {
		return engine.Pick{}, err
	}
	var passed []candidate
	for _, try := range steps[:count] {
		if try.State == task.Succeeded {
			lines, err := w.Lines(ctx, try.ID)
			if err != nil {
				return engine.Pick{}, err
			}
			failsOriginals, err := w.FailsOriginals(ctx, try.ID)
			if err != nil {
				return engine.Pick{}, err
			}
			passed = append(passed, candidate{try, lines, failsOriginals})
		}
	}
	if len(passed) == 0 {
		return engine.Pick{}, noTryPassed(steps[:count])
	}
	winner, reason := smallest(passed)
	finalists := finalistsAmong(passed)
	hasJudge := steps[len(steps)-1].StepID == plan.JudgeID
	if hasJudge && len(finalists) > 1 {
		picked, why, err := askJudge(ctx, a, steps[count], finalists)
		if err != nil {
			return engine.Pick{}, err
		}
		if picked != nil {
			winner, reason = *picked, why
		} else {
			reason = why + "; " + reason
		}
	}
	return engine.Pick{Winner: winner.Name, ID: winner.ID, Turn: winner.Turn, Reason: reason}, nil
}

// noTryPassed is the group's failure. If every try says that the work is not done, so does the group.
func noTryPassed(tries []task.Task) error {
	failed := task.AsError(fmt.Errorf("no try passed:\n%w", failure(tries)))
	if !slices.ContainsFunc(tries, func(try task.Task) bool { return try.Error == nil || !try.Error.Kind.Declared() }) {
		failed.Kind = tries[0].Error.Kind
	}
	return failed
}

// finalistsAmong prefers the tries that changed something, and of those the ones that pass the original checks.
func finalistsAmong(passed []candidate) []candidate {
	return prefer(prefer(passed, candidate.changed), func(c candidate) bool { return !c.failsOriginals })
}

// prefer returns the good tries, or all of them if none is good.
func prefer(tries []candidate, good func(candidate) bool) []candidate {
	if !slices.ContainsFunc(tries, good) {
		return tries
	}
	return slices.DeleteFunc(slices.Clone(tries), func(c candidate) bool { return !good(c) })
}

func smallest(passed []candidate) (winner candidate, reason string) {
	finalists := finalistsAmong(passed)
	winner = slices.MinFunc(finalists, func(a, b candidate) int { return a.lines - b.lines })
	switch {
	case len(passed) == 1:
		return winner, "it is the only try that passed"
	case !winner.changed():
		return winner, "no try changed anything, and it is the first that passed"
	case len(finalists) == 1 && len(prefer(passed, candidate.changed)) > 1:
		return winner, "it is the only change that passed the original checks"
	case len(finalists) == 1:
		return winner, "it is the only try that passed with a change"
	}
	return winner, fmt.Sprintf("it is the smallest of the %d changes that passed, at %s",
		len(finalists), text.Count(winner.lines, "line"))
}
