package engine

import (
	"context"
	"slices"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/task"
)

// spend adds usage to r and to every task above it, so that each one's total,
// and budget, covers its whole subtree.
func (t *txn) spend(r *record.Record, usage task.Usage) error {
	if usage == (task.Usage{}) {
		return nil
	}
	payers, err := lineage(t, r)
	if err != nil {
		return err
	}
	for _, payer := range payers {
		payer.Task.Usage = payer.Task.Usage.Plus(usage)
		payer.SpentUSD += usage.KnownCost()
		payer.ShowKnownCost()
		t.save(payer)
	}
	return t.spendToken(r.Task.SessionID, usage)
}

// overBudget returns the failure for the first of payers, a task and its ancestors, whose budget is used up,
// or for the token that started them.
func overBudget(reader record.Reader, payers []*record.Record) error {
	if err := overTokenBudget(reader, payers[0].Task.SessionID, task.ErrBudget); err != nil {
		return err
	}
	for _, r := range payers {
		if budget := r.Rules.BudgetUSD; budget > 0 && r.SpentUSD >= budget {
			return task.Errorf(task.ErrBudget, "%s has spent $%.4g of its budget of $%g; %s",
				r.Task.Name, r.SpentUSD, budget, howToRaise(r.Task))
		}
		if budget, used := r.Rules.BudgetTokens, r.Task.Usage.Tokens(); budget > 0 && used >= budget {
			return task.Errorf(task.ErrBudget, "%s has used %d of its budget of %d tokens; %s",
				r.Task.Name, used, budget, howToRaise(r.Task))
		}
	}
	return nil
}

// howToRaise says what to do about a task whose budget is spent.
func howToRaise(payer task.Task) string {
	switch payer.Kind {
	case task.KindAgent:
		return "a message to it with a higher budget continues the work"
	case task.KindTeam:
		return HowToGoOn(payer)
	case task.KindGroup, task.KindWorkflow:
		return "a retry of it with a higher budget goes on from there"
	}
	return "it can be run again with a higher budget"
}

// Budgets says which kinds of budget cover a task: its own, or that of a task above it.
type Budgets struct{ USD, Tokens bool }

// Budgets returns those that cover the attempt's task.
func (m *Models) Budgets(ctx context.Context) (budgets Budgets, err error) {
	err = m.viewPayers(ctx, func(_ record.Reader, payers []*record.Record) error {
		for _, r := range payers {
			budgets.USD = budgets.USD || r.Rules.BudgetUSD > 0
			budgets.Tokens = budgets.Tokens || r.Rules.BudgetTokens > 0
		}
		return nil
	})
	return budgets, err
}

// CheckBudget returns an error of kind task.ErrBudget if one of them is spent. BeginCall checks
// too, but a harness makes many model calls for one prompt.
func (m *Models) CheckBudget(ctx context.Context) error { return m.viewPayers(ctx, overBudget) }

func (m *Models) viewPayers(ctx context.Context, read func(record.Reader, []*record.Record) error) error {
	a := m.attempt
	return a.engine.store.View(context.WithoutCancel(ctx), func(reader record.Reader) error {
		r, err := load(reader, a.ID())
		if err != nil {
			return err
		}
		payers, err := lineage(reader, r)
		if err != nil {
			return err
		}
		return read(reader, payers)
	})
}

func isMeasurable(payers []*record.Record, model record.Model) bool {
	return !slices.ContainsFunc(payers, func(r *record.Record) bool { return plan.Measurable(r.Rules, model) != nil })
}

// checkMeasurable refuses models whose cost the budget of one of payers could not count.
func checkMeasurable(payers []*record.Record, models []record.Model) error {
	for _, r := range payers {
		if err := plan.CheckMeasurable(r.Rules, models); err != nil {
			return err
		}
	}
	return nil
}

// checkMeasurableTree does so for the first of payers, and for the unfinished ones below it.
func (t *txn) checkMeasurableTree(payers []*record.Record) error {
	top := payers[0]
	if err := checkMeasurable(payers, top.Rules.Models); err != nil || !top.HasChildren() {
		return err
	}
	below, err := t.Tasks(record.Filter{Below: top.Path, Unfinished: true})
	for _, r := range below {
		if err := checkMeasurable(payers, r.Rules.Models); err != nil {
			return err
		}
	}
	return err
}
