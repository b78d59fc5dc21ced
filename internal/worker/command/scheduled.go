package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// runWorkflow is one firing of a workflow on a schedule. What the run gives is the firing's output.
func runWorkflow(ctx context.Context, a *engine.Attempt) error {
	id, err := startOrJoin(ctx, a)
	if err != nil {
		return err
	}
	run, err := awaitEnd(ctx, a, id)
	if err != nil {
		return err
	}
	output := run.Output
	if output == "" {
		output = string(run.Result)
	}
	if _, err := fmt.Fprintln(a.Log, text.Paragraphs(output, run.Changes.Whereabouts(run.Name))); err != nil {
		return err
	}
	switch {
	case run.Error != nil:
		return task.Errorf(task.ErrChildFailed, "%s failed with %s: %s", run.Name, run.Error.Kind, run.Error.Message)
	case run.State != task.Succeeded:
		return task.Errorf(task.ErrChildFailed, "%s was canceled", run.Name)
	}
	return nil
}

// startOrJoin starts a run, unless the last one has outlived its firing through a restart. Runs never overlap.
func startOrJoin(ctx context.Context, a *engine.Attempt) (id string, err error) {
	earlier, err := a.Children().List(ctx)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(earlier, func(t task.Task) bool { return !t.State.Ended() }); i >= 0 {
		return earlier[i].ID, nil
	}
	reply, err := a.Caller().Delegate(ctx, *a.Plan.Fires)
	return reply.Task.ID, err
}

// awaitEnd takes the notices of a run. A question that it has taken goes up with the next wait.
func awaitEnd(ctx context.Context, a *engine.Attempt, id string) (task.Task, error) {
	for {
		reply, err := a.Caller().Wait(ctx, task.WaitRequest{Tasks: []string{id}})
		if err != nil {
			return task.Task{}, err
		}
		if err := a.Caller().Confirm(ctx, task.Receipt{Delivered: reply.NoticeIDs()}); err != nil {
			return task.Task{}, err
		}
		if run := reply.Tasks[0]; run.State.Ended() {
			return run, nil
		}
	}
}
