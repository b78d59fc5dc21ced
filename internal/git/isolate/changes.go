package isolate

import (
	"context"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/task"
)

// shownWork is the work that the task's changes describe, and that `errand diff` prints.
func (j *job) shownWork() workspace.Work {
	hasLanded := j.changes.State == task.ChangesLanded || j.changes.State == task.ChangesUndone
	if hasLanded && j.pending().Empty() {
		return j.Landed
	}
	return j.pending()
}

// hasUnlandedWork reports whether the task has, or may have, work that exists nowhere else.
func (j *job) hasUnlandedWork() bool {
	return j.status().phase != pinned || !j.pending().Empty() ||
		j.changes.State == task.ChangesUndone || len(j.Aside) > 0
}

// mark sets the state of the changes, and forgets the details of the last landing.
func (j *job) mark(state task.ChangeState) {
	j.changes.State = state
	j.changes.Branch = ""
	j.changes.Replaces = nil
	j.changes.Undone = nil
	j.clearReason()
}

// clearReason forgets why the last landing failed.
func (j *job) clearReason() {
	j.changes.Reason = ""
	j.changes.Conflicts = nil
	j.changes.Protected = nil
}

// resetChanges forgets what the changes say of the work, but for the commits left aside and what the gate found.
func (j *job) resetChanges() {
	old := j.changes
	j.changes = task.Changes{
		Aside: old.Aside, ChecksChanged: old.ChecksChanged, Review: old.Review, Gate: old.Gate, Undone: old.Undone,
	}
}

// markLastLanding shows what became of Landed, for a task that has no edits beyond it.
func (j *job) markLastLanding() {
	switch {
	case j.Undo.Base.ID != "":
		partlyUndone := j.changes.Undone
		j.mark(task.ChangesLanded)
		j.changes.Undone = partlyUndone
	case j.Branch != "":
		j.mark(task.ChangesLanded)
		j.changes.Branch = j.Branch
	default:
		j.mark(task.ChangesUndone)
	}
}

// describe makes the changes describe the pending work. files lists its paths, or is nil to ask git.
func (j *job) describe(ctx context.Context, files []string) (err error) {
	work := j.pending()
	landedFromThisBase := j.LandedUpTo.ID != ""
	// A turn that only talks must not hide what an earlier one has landed.
	landedEarlier := j.Landed.Base.ID != "" && (j.Undo.Base.ID != "" || j.LastUndo.Base.ID != "" || j.Branch != "")
	switch {
	case !work.Empty():
		j.mark(task.ChangesHeld)
	case landedFromThisBase && !j.changes.State.Waits():
		return nil // They describe that landing already.
	case landedEarlier && j.onPoolNode:
		return nil // The owner describes that landing. This node may not even have its commits.
	case landedFromThisBase, landedEarlier:
		j.markLastLanding()
		work = j.Landed
		files = nil
	default:
		j.mark(task.ChangesNone)
	}
	if files == nil {
		files, err = j.repo.Files(ctx, work)
	}
	if err == nil {
		err = j.publish(ctx, work)
	}
	j.changes.Files = files
	j.changes.Verified = j.changes.State == task.ChangesLanded && j.hasGate() && j.VerifiedTree != ""
	return err
}

// noteLanded records that work, which ends at the present result, has landed.
func (j *job) noteLanded(work workspace.Work) {
	j.Landed = work
	j.LastUndo = workspace.Work{}
	j.LandedUpTo = j.Work.Result
	j.noteCheckEditsLanded()
	j.ConflictTree = ""
	if j.replacement != nil {
		j.Landed = j.replacement.choice.Work
		j.Choice = j.replacement.choice
		j.changes.Replaces = j.replacement.replaces
	}
}

// noteUndone records that the last landing has been taken back.
func (j *job) noteUndone() {
	j.mark(task.ChangesUndone)
	j.LastUndo = j.Undo
	j.Undo = workspace.Work{}
	if j.Choice.Work == j.Landed {
		j.Choice = choice{}
	}
}
