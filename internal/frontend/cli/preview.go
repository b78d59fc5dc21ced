package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// preview is --dry-run. Steps with the same number start together.
func (a *app) preview(ctx context.Context, c *client.Client, spec task.Spec) error {
	preview, err := c.Preview(ctx, spec)
	if err != nil {
		return err
	}
	if a.json {
		a.stdout.json(preview)
		return nil
	}
	out := a.stdout
	rows := [][]styled{out.heading("ORDER", "STEP", "RUN BY", "ACCESS", "AFTER", "TASK")}
	var warned, payers []string
	var add func(order string, p task.Preview)
	add = func(order string, p task.Preview) {
		t := p.Task
		a.warnOf(t, warned)
		warned = append(warned, t.Warnings...)
		payer := fmt.Sprintf("Work on %s is paid by %s.", t.Model, p.PaidBy)
		if p.PaidBy != "" && !slices.Contains(payers, payer) {
			payers = append(payers, payer)
		}
		rows = append(rows, []styled{
			out.paint(faint, order), out.paint(bold, cmp.Or(t.StepID, t.Name)), out.paint(plain, runner(t)),
			out.paint(plain, string(t.Access)), out.paint(plain, strings.Join(p.WaitsFor, ", ")),
			out.paint(plain, t.DisplayName),
		})
		slices.SortStableFunc(p.Steps, func(a, b task.Preview) int { return a.Wave - b.Wave })
		for _, step := range p.Steps {
			add(text.Joined(".", order, fmt.Sprint(step.Wave)), step)
		}
	}
	add("", preview)
	if len(preview.Steps) == 0 {
		rows[0] = out.heading("", "", "RUN BY", "ACCESS", "", "TASK") // An empty column is left out.
		rows[1][1] = ""
	}
	out.table(rows)
	for _, payer := range payers {
		out.printf("%s\n", out.paint(plain, payer))
	}
	a.stderr.hint("Nothing was started.")
	return nil
}

func runner(t task.Task) string {
	switch t.Kind {
	case task.KindCommand:
		return "shell"
	case task.KindAgent:
		if t.Model == "" {
			return t.Agent + " (no model)"
		}
		return text.Joined(" on ", t.Agent, text.Joined(" ", t.Harness, t.Model))
	}
	return cmp.Or(t.Agent, string(t.Kind))
}
