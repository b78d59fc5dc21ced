package cli

import (
	"strings"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// lineLimit bounds a task's text where it is shown on one line.
const lineLimit = 200

var stateStyles = map[task.State]style{
	task.Queued: faint, task.Running: cyan, task.AwaitingInput: yellow,
	task.Succeeded: green, task.Failed: red, task.Canceled: faint,
}

// shownState is the state whose mark and colour a task gets.
func shownState(t task.Task) task.State {
	switch {
	case view.Blocked(t):
		return task.AwaitingInput
	case t.Skipped():
		return task.Canceled
	case t.LandedAfterFailure():
		return task.Succeeded
	}
	return t.State
}

// label is a task's name at its depth in a tree.
func label(b view.Branch) string {
	if b.Depth == 0 {
		return b.Name
	}
	return strings.Repeat("  ", b.Depth-1) + "└ " + b.Name
}
