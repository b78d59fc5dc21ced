package engine

import (
	"github.com/errand/errand/task"
)

// reopenSteps opens a new turn for a group's steps: all, or those that did not
// succeed. Each then waits for the group to release it.
func (t *txn) reopenSteps(group *Record, turn Turn, all bool) error {
	if group.Task.Kind != task.KindGroup {
		return nil
	}
	steps, err := t.Tasks(Filter{Parent: group.Task.ID})
	if err != nil {
		return err
	}
	turn.Recipient = group.Task.ID
	for _, step := range steps {
		if step.Stage != Done {
			return task.Errorf(task.ErrConflict, "step %s is %s; wait for it, or cancel it first", step.Task.Name, step.Task.State)
		}
		if !all && step.Task.State == task.Succeeded {
			continue
		}
		if err := t.forgetChildren(step); err != nil {
			return err
		}
		if err := t.reopenSteps(step, turn, all); err != nil {
			return err
		}
		if err := t.open(step, turn); err != nil {
			return err
		}
	}
	return nil
}
