// Package group runs tasks that are made of tasks. The engine stores a group's
// steps with it and schedules them like any other task. The group only says when
// each may start, from the endings that it is told of. It stores only the pick of a
// best of N, so after a crash it reads its steps and goes on.
package group

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	maxNamedFailures = 5
	reasonLength     = 300
)

// Worker implements engine.Worker.
type Worker struct {
	// Lines counts the lines that a task's change adds and removes.
	Lines func(ctx context.Context, id string) (int, error)
	// FailsOriginals reports whether a task passed its gate only with its own versions of the check files.
	FailsOriginals func(ctx context.Context, id string) (bool, error)
}

// Run returns when every step has ended.
func (w Worker) Run(ctx context.Context, a *engine.Attempt) (engine.Outcome, error) {
	steps, err := a.Children().List(ctx)
	if err != nil {
		return engine.Outcome{}, err
	}
	if a.Plan.Shape == plan.BestOf {
		return w.runBestOf(ctx, a, steps)
	}
	steps, err = runSteps(ctx, a, steps)
	if steps == nil {
		return engine.Outcome{}, err
	}
	if a.Plan.Shape == plan.SideBySide {
		return engine.Outcome{Output: joinOutputs(steps)}, cmp.Or(err, failure(steps))
	}
	last := steps[0]
	for _, step := range steps {
		if !step.StartedAt.IsZero() {
			last = step
		}
	}
	err = cmp.Or(err, failure(steps))
	if err == nil && last.Result != nil {
		err = a.Caller().ReportResult(ctx, task.Report{Result: last.Result})
	}
	return engine.Outcome{Output: last.Output}, err
}

// runSteps takes some of a group's steps to their end, and returns all as they then are.
func runSteps(ctx context.Context, a *engine.Attempt, steps []task.Task) ([]task.Task, error) {
	g := newGraph(steps, a.Plan.Spec.FailFast)
	err := drive(ctx, a, g)
	if err != nil || g.aborted {
		stopErr := a.Children().Stop()
		err = cmp.Or(err, stopErr)
	}
	steps, readErr := a.Children().List(ctx)
	return steps, cmp.Or(err, readErr)
}

// drive starts and skips steps as the graph decides, until all have ended or ctx does.
func drive(ctx context.Context, a *engine.Attempt, g *graph) error {
	for {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := a.Children().Advance(ctx, g.takeMoves()); err != nil {
			return err
		}
		if g.done() {
			return nil
		}
		reply, err := a.Caller().Wait(ctx, task.WaitRequest{})
		if err != nil {
			return err
		}
		if len(reply.Tasks) == 0 {
			return fmt.Errorf("%d steps have not ended, and none is running", g.left)
		}
		for _, step := range reply.Tasks {
			g.update(step)
		}
	}
}

// failure names the steps that did not succeed, or is nil if all did.
func failure(steps []task.Task) error {
	var failed, canceled []string
	skipped := 0
	for i, step := range steps {
		label := fmt.Sprintf("step %d (%s)", i+1, labelOf(step))
		switch {
		case step.State == task.Succeeded:
		case step.Error == nil:
			canceled = append(canceled, label+" was canceled")
		case step.Skipped():
			skipped++
		default:
			failed = append(failed, fmt.Sprintf("%s failed with %s: %s",
				label, step.Error.Kind, text.Line(step.Error.Message, reasonLength)))
		}
	}
	lines := slices.Concat(failed, canceled)
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - maxNamedFailures; more > 0 {
		lines = append(lines[:maxNamedFailures], fmt.Sprintf("%d more did not succeed", more))
	}
	if skipped > 0 {
		lines = append(lines, fmt.Sprintf("%d skipped", skipped))
	}
	return task.Errorf(task.ErrChildFailed, "%s", strings.Join(lines, "\n"))
}

// labelOf names a step by its id in the plan and by its task name.
func labelOf(step task.Task) string {
	if step.StepID == "" || step.StepID == step.Name {
		return step.Name
	}
	return step.StepID + ", " + step.Name
}

// joinOutputs is the output of steps that ran side by side: each one's, under its name.
func joinOutputs(steps []task.Task) string {
	room := task.MaxTextBytes / len(steps)
	sections := make([]string, len(steps))
	for i, step := range steps {
		title := "## " + step.Name
		body := strings.TrimRight(outputOf(step), "\n")
		if step.State != task.Succeeded {
			title += " (" + step.Standing() + ")"
		}
		if len(body) > room {
			body = fmt.Sprintf("%s\n[cut: the whole output is in task %s]", text.Head(body, room), step.ID)
		}
		sections[i] = text.Paragraphs(title, body, step.Changes.Whereabouts(step.Name))
	}
	return text.Paragraphs(sections...)
}

func outputOf(step task.Task) string { return cmp.Or(step.Output, string(step.Result)) }
