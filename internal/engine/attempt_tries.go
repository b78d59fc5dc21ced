package engine

import (
	"context"
	"slices"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/task"
)

// BestOf returns the best of N that the attempt's task is, or is a try of, and all its steps.
// For any other task, group is empty.
func (a *Attempt) BestOf(ctx context.Context) (group string, steps []string, err error) {
	switch {
	case a.first.Contender:
		group = a.first.Task.ParentID
	case a.Plan.Shape == plan.BestOf:
		group = a.ID()
	default:
		return "", nil, nil
	}
	records, err := view(context.WithoutCancel(ctx), a.engine, func(reader record.Reader) ([]*record.Record, error) {
		return childrenOf(reader, group)
	})
	for _, r := range records {
		steps = append(steps, r.Task.ID)
	}
	return group, steps, err
}

// PickAttachment names the Pick of a best of N.
const PickAttachment = "verdict"

// Pick is the try that has won a best of N. It is stored before that lands, so that a second try
// never lands after a crash or a retry.
type Pick struct {
	Winner string `json:"winner"`
	ID     string `json:"winner_id"`
	Turn   int    `json:"winner_turn"`
	Reason string `json:"reason"`
}

// IsFor reports whether this turn of a step was picked.
func (p Pick) IsFor(step task.Task) bool { return step.ID == p.ID && step.Turn == p.Turn }

// triesOf describes a best of N. It is nil for any other task.
func triesOf(reader record.Reader, r *record.Record) (*task.Tries, error) {
	if r.Outline.Mode != string(plan.BestOf) {
		return nil, nil
	}
	var planned plan.Plan
	if _, err := attachment(reader, r.Task.ID, planAttachment, &planned); err != nil {
		return nil, err
	}
	tries := &task.Tries{Count: planned.Spec.BestOf}
	var pick Pick
	if picked, err := attachment(reader, r.Task.ID, PickAttachment, &pick); err != nil || !picked {
		return tries, err
	}
	winner, err := load(reader, pick.ID)
	if err != nil {
		return nil, err
	}
	if winner.GroupTurn == pick.Turn { // A retry makes the pick stale.
		tries.Winner, tries.Reason = pick.ID, pick.Reason
	}
	return tries, nil
}

// markReplaced keeps the changes of the tasks that a landing replaces in step with that landing and its undo.
func (t *txn) markReplaced(before, after task.Changes) error {
	switch {
	case after.State == task.ChangesLanded && !slices.Equal(before.Replaces, after.Replaces):
		return t.moveChanges(after.Replaces, task.ChangesLanded, task.ChangesUndone)
	case after.State == task.ChangesUndone && before.State == task.ChangesLanded:
		return t.moveChanges(before.Replaces, task.ChangesUndone, task.ChangesLanded)
	}
	return nil
}

// moveChanges sets the state of the changes of those tasks that are in the state from.
func (t *txn) moveChanges(ids []string, from, to task.ChangeState) error {
	for _, id := range ids {
		r, err := load(t, id)
		if err != nil {
			return err
		}
		if r.Task.Changes == nil || r.Task.Changes.State != from {
			continue
		}
		changes := *r.Task.Changes
		changes.State = to
		r.Task.Changes = &changes
		t.save(r)
		t.emit(r, task.EventChanges)
	}
	return nil
}
