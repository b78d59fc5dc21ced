package tui

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/internal/frontend/view"
)

// bigGroup is the number of steps above which those that have finished are folded.
const bigGroup = 12

// outline is a table of trees, in which a big group folds its finished steps.
type outline struct {
	table
	columns  columns
	unfolded bool
	// folds counts the folds that the rows have, or would have.
	folds int
}

// fold stands for finished steps of one parent and one phase.
type fold struct {
	id string
	// standings counts the steps by their status.
	standings map[string]int
	// last is the step in whose place the fold is drawn.
	last string
}

// foldPrefix starts the id of a fold's row.
const foldPrefix = "fold "

// toggles reports whether a key has folded or unfolded the steps.
func (o *outline) toggles(key string) bool {
	opens := strings.HasPrefix(o.choice().id, foldPrefix) && (key == "enter" || key == "right")
	if o.folds == 0 || key != "z" && !opens {
		return false
	}
	o.unfolded = !o.unfolded
	return true
}

func (o *outline) hints() []hint {
	hints := o.table.hints()
	switch {
	case o.folds > 0 && o.unfolded:
		hints = append(hints, hint{"z", "fold"})
	case o.folds > 0:
		hints = append(hints, hint{"z", "unfold"})
	}
	return hints
}

func (o *outline) rowsOf(branches []view.Branch) (rows []row) {
	folds := foldsOf(branches, o.choice().task.ID)
	o.folds += len(folds)
	if o.unfolded {
		folds = nil
	}
	hidden := map[string]bool{}
	for _, branch := range branches {
		if hidden[branch.ParentID] {
			hidden[branch.ID] = true
			continue
		}
		if phase := branch.Opens; phase != nil {
			rows = append(rows,
				label(" "+paint(faint, phase.Guide)+paint(cyan, phase.Title)+paint(faint, " · "+phase.Progress)))
		}
		folded := folds[branch.ID]
		hidden[branch.ID] = folded != nil
		switch {
		case folded == nil:
			rows = append(rows, o.columns.row(branch))
		case folded.last == branch.ID:
			line := label(" " + paint(faint, branch.Guide) + paint(cyan, "▸ ") + paint(faint, folded.String()))
			line.id = folded.id
			rows = append(rows, line)
		}
	}
	return rows
}

func (f *fold) String() string {
	var counts []string
	for _, word := range slices.Sorted(maps.Keys(f.standings)) {
		counts = append(counts, fmt.Sprint(f.standings[word], " ", word))
	}
	return strings.Join(counts, ", ")
}

// foldsOf returns the fold of each step that is in one. The chosen task stays in sight, with all
// that has not ended or has gone wrong, and whatever is above those.
func foldsOf(branches []view.Branch, chosen string) map[string]*fold {
	steps := map[string]int{}
	inSight := map[string]bool{}
	for _, b := range slices.Backward(branches) {
		if b.Depth > 0 {
			steps[b.ParentID]++
		}
		if inSight[b.ID] || b.ID == chosen || !isSettled(b) {
			inSight[b.ID] = true
			inSight[b.ParentID] = true
		}
	}
	byID, byStep := map[string]*fold{}, map[string]*fold{}
	for _, b := range branches {
		if steps[b.ParentID] <= bigGroup || inSight[b.ID] {
			continue
		}
		id := foldPrefix + b.ParentID + " " + b.Phase
		if byID[id] == nil {
			byID[id] = &fold{id: id, standings: map[string]int{}}
		}
		f := byID[id]
		f.standings[view.StatusOf(b.Task).Word]++
		f.last = b.ID
		byStep[b.ID] = f
	}
	return byStep
}

func isSettled(b view.Branch) bool {
	tone := view.StatusOf(b.Task).Tone
	return b.State.Ended() && !view.Idle(b.Task) && (tone == view.Good || tone == view.Quiet || tone == view.Pending)
}
