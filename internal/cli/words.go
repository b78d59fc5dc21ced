package cli

import (
	"strings"

	"github.com/errand/errand/internal/text"
	"github.com/errand/errand/internal/view"
	"github.com/errand/errand/task"
)

// lineLimit bounds a task's words where they stand on one line.
const lineLimit = 200

var stateStyles = map[task.State]style{
	task.Queued: faint, task.Running: cyan, task.AwaitingInput: yellow,
	task.Succeeded: green, task.Failed: red, task.Canceled: faint,
}

// The command line words a task as the views do.
var (
	stateWords  = view.StateWords
	doing       = view.Doing
	elapsed     = view.Elapsed
	duration    = view.Duration
	tokens      = view.Tokens
	cost        = view.Cost
	spending    = view.Spending
	count       = view.Count
	tree        = view.Tree
	oldestFirst = view.OldestFirst
	changeWords = view.Edits
	shellWords  = text.ShellWords
	joined      = view.Joined
)

// label is a task's name at its depth in a tree.
func label(b view.Branch) string {
	if b.Depth == 0 {
		return b.Name
	}
	return strings.Repeat("  ", b.Depth-1) + "└ " + b.Name
}
