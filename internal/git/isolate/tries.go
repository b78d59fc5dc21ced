package isolate

import (
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/task"
)

// The tries of a best of N are alternatives, so at most one is in the target. Landing another takes
// that one out in the same landing, which has one gate, one journal entry and one undo.

// choice records that a try was landed as the work of its best of N.
type choice struct {
	Work workspace.Work `json:"work"`
	// Order counts the choices in the group. The try with the highest is the one that stands.
	Order int `json:"order"`
	// Gathered is true if it landed in the group's worktree, and so went wherever the group's work has gone.
	Gathered bool `json:"gathered,omitempty"`
}

// replacement is a try's landing that is under way.
type replacement struct {
	choice choice
	// replaces lists the tasks whose landings it takes out.
	replaces []string
}

// bestOf is a best of N as it is stored.
type bestOf struct {
	group *job
	// chosen is the try that stands, or nil.
	chosen *job
}

// loadBestOf returns the best of N that the task is, or is a try of, or else nil.
func (j *job) loadBestOf(ctx context.Context) (*bestOf, error) {
	id, steps, err := j.attempt.BestOf(ctx)
	if err != nil || id == "" {
		return nil, err
	}
	b := &bestOf{}
	if b.group, err = j.service.load(ctx, id, j.env); err != nil {
		return nil, err
	}
	for _, id := range steps {
		try, err := j.service.load(ctx, id, j.env)
		if err != nil {
			return nil, err
		}
		if try.Choice.Order > b.lastOrder() {
			b.chosen = try
		}
	}
	return b, nil
}

// lockBestOf lets only one landing or undo at a time change which try stands.
func (j *job) lockBestOf(ctx context.Context) (release func(), err error) {
	id, _, err := j.attempt.BestOf(ctx)
	if err != nil || id == "" {
		return func() {}, err
	}
	release, ok := j.service.bestOfLocks.tryLock(id, exclusive)
	if !ok {
		return nil, task.Errorf(task.ErrConflict,
			"another landing of its best of N is under way; try again once that has ended")
	}
	return release, nil
}

func (b *bestOf) lastOrder() int {
	if b.chosen == nil {
		return 0
	}
	return b.chosen.Choice.Order
}

func (b *bestOf) hasChosen(try *job) bool { return b.chosen != nil && b.chosen.task.ID == try.task.ID }

// chosenLandedAlone reports whether the try that stands has landed by itself, and not with the group.
func (b *bestOf) chosenLandedAlone() bool { return b.chosen != nil && !b.chosen.Choice.Gathered }

// gathering reports whether a try lands in the group's own work, which gets a worktree when it needs one.
func (b *bestOf) gathering() bool { return b.group.worktreeInUse() || b.group.needsUnshelving() }

// standing returns the work that the next try would replace, and the tasks that landed it, the
// outermost first. There are none if no try is where that one would land.
func (b *bestOf) standing() (workspace.Work, []*job) {
	gathering := b.gathering()
	switch {
	case b.chosen != nil && b.chosen.Choice.Gathered == gathering:
		return b.chosen.Choice.Work, []*job{b.chosen}
	case gathering || b.group.changes.State != task.ChangesLanded:
		return workspace.Work{}, nil
	case b.chosen == nil:
		return b.group.Landed, []*job{b.group}
	}
	return b.group.Landed, []*job{b.group, b.chosen}
}

// checkNotReplaced refuses to land or undo a best of N while one of its tries stands in its place.
func (j *job) checkNotReplaced(ctx context.Context) error {
	b, err := j.loadBestOf(ctx)
	if err != nil || b == nil || b.group.task.ID != j.task.ID || !b.chosenLandedAlone() {
		return err
	}
	return task.Errorf(task.ErrConflict, "%s (%s) has landed in the place of %s; undo that try first",
		b.chosen.task.Name, b.chosen.task.ID, j.task.Name)
}

// landTry lands a try's work in the place of the try that stands. The group's own choice replaces nothing.
func (j *job) landTry(ctx context.Context, b *bestOf, l landing) error {
	j.replacement = &replacement{
		choice: choice{Work: l.work, Order: b.lastOrder() + 1, Gathered: b.gathering()},
	}
	defer func() { j.replacement = nil }()
	old, owners := b.standing()
	onBranch := len(owners) > 0 && owners[0].changes.Branch != ""
	if j.givenMessage != "" && !onBranch {
		return errNoCommit
	}
	if l.automatic || len(owners) == 0 {
		return j.landInTarget(ctx, l)
	}
	for _, owner := range owners {
		j.replacement.replaces = append(j.replacement.replaces, owner.task.ID)
	}
	swap, err := j.swap(ctx, old, l.work)
	if err != nil {
		return err
	}
	if onBranch {
		return j.swapOnBranch(ctx, swap, owners[0].changes.Branch, l.verify)
	}
	l.work = swap
	if err := j.landInTarget(ctx, l); err != nil || !swap.Empty() {
		return j.explainSwapConflict(ctx, err, old, owners[0])
	}
	// The two tries made the same change.
	j.mark(task.ChangesLanded)
	j.noteLanded(swap)
	j.Undo = swap
	return nil
}

// explainSwapConflict tells a conflict with edits to the old try's files from one with the new try's.
// Only the second kind can be merged in the new try's worktree.
func (j *job) explainSwapConflict(ctx context.Context, failure error, old workspace.Work, owner *job) error {
	blocked, ok := errors.AsType[*obstacle](failure)
	if !ok {
		return failure
	}
	files, err := j.repo.Files(ctx, old)
	if err != nil {
		return err
	}
	edited := slices.DeleteFunc(files, func(name string) bool { return !slices.Contains(blocked.conflicts, name) })
	if len(edited) == 0 {
		return failure
	}
	return held("replacing the work of %s would lose later edits to %s", owner.task.Name, listed(edited))
}

// swap returns the change that leads from old's result to what work would have made in its place.
func (j *job) swap(ctx context.Context, old, work workspace.Work) (workspace.Work, error) {
	merged, err := j.repo.Merge(ctx, work, old.Base.Tree)
	if err != nil {
		return workspace.Work{}, err
	}
	if len(merged.Conflicts) > 0 {
		return workspace.Work{}, mergeConflict(merged.Conflicts)
	}
	swap, err := j.repo.Rebased(ctx, work, old.Result, merged.Tree)
	if err != nil {
		return workspace.Work{}, err
	}
	return swap, j.repo.Pin(ctx, j.task.ID, "", swap.Result.ID, swap.Exact)
}

// swapOnBranch commits a swap to the branch that has the try which it replaces.
func (j *job) swapOnBranch(ctx context.Context, swap workspace.Work, branch string, verify bool) error {
	before := j.Branch
	j.Branch = branch
	if err := j.landOnBranch(ctx, swap, "", verify); err != nil {
		j.Branch = before
		return err
	}
	j.BranchWork = j.OwnCommits
	j.Undo = workspace.Work{}
	return nil
}

// undoSwapOnBranch moves the branch back to the try that was replaced.
func (j *job) undoSwapOnBranch(ctx context.Context) error {
	if err := j.replaceOwnCommits(ctx, j.OwnCommits.Base); err != nil {
		return err
	}
	j.noteUndone()
	j.Branch = ""
	return nil
}

// withoutOtherTry returns base without the try that stands, if the task is another try of a group
// that has ended. Its later turns then stay an alternative to that one.
func (j *job) withoutOtherTry(ctx context.Context, base workspace.Commit) (workspace.Commit, error) {
	b, err := j.loadBestOf(ctx)
	if err != nil || b == nil || b.group.task.ID == j.task.ID || b.hasChosen(j) || !b.group.task.State.Ended() {
		return base, err
	}
	old, _ := b.standing()
	merged, err := j.repo.Merge(ctx, reversed(old), base.Tree)
	if err != nil || len(merged.Conflicts) > 0 {
		return base, err
	}
	return j.repo.Extend(ctx, base, merged.Tree, "Take out the work of another try")
}

func reversed(work workspace.Work) workspace.Work {
	return workspace.Work{Base: work.Result, Result: work.Base}
}
