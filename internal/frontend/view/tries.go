package view

import (
	"context"

	"github.com/errand/errand/task"
)

// Try is one try of a best of N, with what it is compared by.
type Try struct {
	task.Task
	// Size has the totals of its diff, and none of its files. It is empty while the try runs.
	Size Diff
	Won  bool
}

// Tries reads the tries of a whole task that has Task.Tries.
func (s Source) Tries(ctx context.Context, group task.Task) ([]Try, error) {
	var tries []Try
	for _, child := range group.Children[:min(len(group.Children), group.Tries.Count)] {
		got, err := s.Reader.Get(ctx, task.GetRequest{Task: child.ID})
		if err != nil {
			return nil, err
		}
		try := Try{Task: got.Task, Won: child.ID == group.Tries.Winner}
		if try.State.Ended() && try.Changes != nil && len(try.Changes.Files) > 0 {
			// The other figures are worth showing without it, as when the files are on another node.
			try.Size, _ = s.Diff(ctx, child.ID, DiffPage{})
			try.Size.Files = nil
		}
		tries = append(tries, try)
	}
	return tries, nil
}

// GateStatus is what the gate's last run made of a task's edits.
func GateStatus(t task.Task) Status {
	switch c := t.Changes; {
	case gateIsBroken(t):
		return Status{"could not run", Bad}
	case c != nil && c.State == task.ChangesRejected:
		return Status{rejection(t), Bad}
	case c == nil || len(c.Gate) == 0:
		return Status{"not checked", Quiet}
	case !t.State.Ended():
		return Status{"under way", Busy}
	case !c.Gate[len(c.Gate)-1].Passed && !c.Verified:
		return Status{"not passed", Bad}
	case len(c.ChecksChanged) > 0:
		return Status{"passed, with changed checks", Attention}
	}
	return Status{"passed", Good}
}
