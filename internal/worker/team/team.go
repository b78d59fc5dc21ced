// Package team runs tasks whose members talk to each other. Members are ordinary
// agent tasks, their mail is the engine's messages, and the engine decides each
// claim, count and start in a transaction. The worker here is left with what takes
// time: it enforces the time-out, stops the members, lands their work and frees their worktrees.
// It keeps no state of its own, so after a crash it reads its members and goes on.
package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const reasonLength = 500

// Worker implements engine.Worker.
type Worker struct {
	// ReleaseWorktree releases a finished task's worktree, and keeps its unlanded work under a ref.
	ReleaseWorktree func(ctx context.Context, id string, env config.Env) error
}

// Run returns when the team has been ended or has failed, and no member works.
func (w Worker) Run(ctx context.Context, a *engine.Attempt) (engine.Outcome, error) {
	failure := awaitEnd(ctx, a)
	err := a.Children().StopMembers(failure)
	if err != nil || a.ShuttingDown() {
		return engine.Outcome{}, cmp.Or(failure, err, context.Cause(ctx))
	}
	if failure == nil {
		failure = landAll(ctx, a)
	}
	members, err := a.Children().List(ctx)
	if a.ShuttingDown() {
		return engine.Outcome{}, context.Cause(ctx)
	}
	for _, member := range members {
		releaseErr := w.ReleaseWorktree(context.WithoutCancel(ctx), member.ID, a.Env)
		err = errors.Join(err, releaseErr) // One member's failure must not keep the others' worktrees.
	}
	lead := a.Plan.Rules.LeadName
	return engine.Outcome{Output: report(members, lead)}, cmp.Or(failure, err, declaredBy(lead, members))
}

// declaredBy returns the failure of a lead that is a member, if it said that the work is not done.
func declaredBy(lead string, members []task.Task) error {
	for _, member := range members {
		if member.Name == lead && member.Error != nil && member.Error.Kind.Declared() {
			return member.Error
		}
	}
	return nil
}

// awaitEnd returns nil once the lead has ended the team, or else why it must fail.
func awaitEnd(ctx context.Context, a *engine.Attempt) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := a.Plan.Rules.Team.Timeout
	go func() {
		if a.SleepUntil(ctx, a.Task().StartedAt.Add(limit)) == nil {
			stop(task.Errorf(task.ErrTimeout,
				"the team timed out after %s (team.timeout_seconds); its members' work is kept", limit))
		}
	}()
	return a.Children().AwaitTeamEnd(ctx)
}

// landAll lands what is left of each member's work. That of a member which failed,
// or was cut off or canceled, may be half done, and is held.
func landAll(ctx context.Context, a *engine.Attempt) error {
	members, err := a.Children().List(ctx)
	if err != nil {
		return err
	}
	var failure *task.Error
	for _, member := range members {
		landsByHand := slices.Contains(a.Plan.LandByHand, member.Name)
		finished := member.State == task.Succeeded && member.CancelRequestedAt.IsZero()
		if !finished || !hasUnlandedWork(member) || landsByHand {
			continue
		}
		changes, err := a.Children().Land(ctx, task.LandRequest{Task: member.ID})
		if err != nil {
			return fmt.Errorf("land the work of %s: %w", member.Name, err)
		}
		if !changes.State.Waits() {
			continue
		}
		failure = cmp.Or(failure, &task.Error{Kind: whyNotLanded(changes)})
		failure.Message = text.Paragraphs(failure.Message,
			fmt.Sprintf("the work of %s has not landed: %s\nIt is at %s, and a message to %s has it mended.",
				member.Name, text.Clip(changes.Reason, reasonLength), changes.Ref, member.ID))
	}
	if failure != nil {
		return failure
	}
	return nil
}

// whyNotLanded is the kind of failure that a single task with these changes would have.
func whyNotLanded(changes task.Changes) task.ErrorKind {
	last := task.GateRun{Passed: true}
	if runs := changes.Gate; len(runs) > 0 {
		last = runs[len(runs)-1]
	}
	switch {
	case changes.State == task.ChangesHeld && !last.Passed:
		return task.ErrGateBroken
	case changes.State != task.ChangesRejected:
		return task.ErrMergeConflict
	case last.Kind == task.GateReview && !last.Passed:
		return task.ErrReviewRejected
	}
	return task.ErrVerifyFailed
}

func hasUnlandedWork(member task.Task) bool {
	return member.Changes != nil && member.Changes.State.Waits()
}

// report is the team's output: the lead's answer if the lead is a member, or else a line for each
// member. It ends by saying where any unlanded work is.
func report(members []task.Task, lead string) string {
	var lines, held []string
	for _, member := range members {
		summary := text.Line(member.Summary, reasonLength)
		lines = append(lines, fmt.Sprintf("- %s (%s): %s", member.Name, member.Standing(), summary))
		if hasUnlandedWork(member) {
			held = append(held, member.Changes.Whereabouts(member.Name))
		}
	}
	if len(members) > 0 && members[0].Name == lead && members[0].Output != "" {
		lines = []string{members[0].Output}
	}
	return text.Paragraphs(strings.Join(lines, "\n"), strings.Join(held, "\n"))
}
