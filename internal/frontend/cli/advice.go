package cli

import (
	"context"
	"fmt"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// mention is what one message calls a task: title in its heading, and ref in its commands.
type mention struct{ title, ref string }

func byName(name string) mention { return mention{name, text.ShellWords(name)} }

func byID(id, name string) mention { return mention{name + " (" + id + ")", id} }

// mentionOf calls a task by its name only if that leads to it from here. It may be in
// another session, or a later task may have taken the name.
func mentionOf(ctx context.Context, c *client.Client, id, name string) mention {
	page, err := c.List(ctx, task.ListRequest{Name: name, Limit: 1})
	if err != nil || len(page.Tasks) == 0 || page.Tasks[0].ID != id {
		return byID(id, name)
	}
	return byName(name)
}

// advise returns the commands that list gives for t, and the title that goes with them.
func (a *app) advise(
	ctx context.Context, c *client.Client, t task.Task, list func(task.Task, string) []view.NextStep,
) (title string, steps []view.NextStep) {
	// A private daemon's task is gone by the time anyone could act.
	if a.private || len(list(t, t.ID)) == 0 {
		return t.Name, nil
	}
	called := mentionOf(ctx, c, t.ID, t.Name)
	return called.title, list(t, called.ref)
}

// childSteps leads to the first few children of an ended task whose edits have not landed.
func (a *app) childSteps(ctx context.Context, c *client.Client, t task.Task) (steps []view.NextStep) {
	const most = 5
	if a.private || !t.State.Ended() {
		return nil
	}
	waiting := t.UnlandedChildren()
	for _, child := range waiting[:min(len(waiting), most)] {
		called := mentionOf(ctx, c, child.ID, child.Name)
		steps = append(steps, view.NextStep{Why: child.Name + " has not landed", Command: "errand get " + called.ref})
	}
	if len(waiting) > most {
		called := mentionOf(ctx, c, t.ID, t.Name)
		steps = append(steps,
			view.NextStep{Why: fmt.Sprintf("Nor have %d more", len(waiting)-most), Command: "errand get " + called.ref})
	}
	return steps
}

func printSteps(to *stream, steps []view.NextStep) {
	var rows [][]styled
	for _, step := range steps {
		rows = append(rows, []styled{to.paint(faint, step.Why+":"), to.paint(plain, step.Command)})
	}
	for _, line := range columns(rows) {
		to.printf("  %s\n", line)
	}
}
