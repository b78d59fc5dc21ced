package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// recentTasks is how many of the latest tasks the bare command shows, finished or not.
const recentTasks = 10

// current is the bare command: the session's unfinished tasks, and its latest.
func (a *app) current(ctx context.Context, c *client.Client, _ []string) error {
	found := map[string]task.Task{}
	for _, request := range []task.ListRequest{
		{State: task.Queued, Limit: largestPage},
		{State: task.Running, Limit: largestPage},
		{State: task.AwaitingInput, Limit: largestPage},
		// The steps of one plan would crowd out the rest, and their own group too. No child of a task is top-level.
		{Limit: recentTasks, TopLevel: !a.inTask()},
	} {
		page, err := c.List(ctx, request)
		if err != nil {
			return err
		}
		for _, t := range page.Tasks {
			found[t.ID] = t
		}
	}
	tasks := slices.AppendSeq([]task.Task{}, maps.Values(found))
	slices.SortFunc(tasks, func(a, b task.Task) int { return view.OldestFirst(b, a) })
	switch {
	case a.json:
		a.stdout.json(task.ListReply{Tasks: tasks, Count: len(tasks)})
	case len(tasks) == 0:
		a.stdout.printf(`No tasks in this session yet.

  errand run "PROMPT"   give a task to an agent
  errand list --all     list every session's tasks
  errand demo           see Errand work, with no key
  errand --help         list the commands
`)
	default:
		a.printTasks(tasks)
		for _, t := range tasks {
			if t.State == task.AwaitingInput {
				called := mentionOf(ctx, c, t.ID, t.Name)
				a.stderr.hint("%s has a question. Read it with: errand get %s", called.title, called.ref)
			}
		}
	}
	return nil
}
