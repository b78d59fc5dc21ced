package cli

import (
	"cmp"
	"slices"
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
	stateWords = view.StateWords
	doing      = view.Doing
	elapsed    = view.Elapsed
	duration   = view.Duration
	tokens     = view.Tokens
	cost       = view.Cost
	spending   = view.Spending
	count      = view.Count
	joined     = view.Joined
	shellWords = text.ShellWords
)

// branch is a task at its depth in a tree.
type branch struct {
	task.Task
	depth int
}

func (b branch) label() string {
	if b.depth == 0 {
		return b.Name
	}
	return strings.Repeat("  ", b.depth-1) + "└ " + b.Name
}

// tree puts each task's children below it, oldest first. The other tasks keep their order.
func tree(tasks []task.Task) []branch {
	present, children := map[string]bool{}, map[string][]task.Task{}
	for _, t := range tasks {
		present[t.ID] = true
		children[t.ParentID] = append(children[t.ParentID], t)
	}
	var branches []branch
	var grow func(task.Task, int)
	grow = func(t task.Task, depth int) {
		branches = append(branches, branch{t, depth})
		slices.SortStableFunc(children[t.ID], oldestFirst)
		for _, child := range children[t.ID] {
			grow(child, depth+1)
		}
	}
	for _, t := range tasks {
		if !present[t.ParentID] {
			grow(t, 0)
		}
	}
	return branches
}

func oldestFirst(a, b task.Task) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}
