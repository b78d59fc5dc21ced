package isolate

import (
	"context"
	"errors"
	"slices"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/task"
)

// unfinishedAttachment holds a step's tries since it last succeeded.
const unfinishedAttachment = "unfinished_edits"

// stepTry is what one try of a step has changed in the worktree of its group. It has no result while it runs.
type stepTry struct {
	Turn  int            `json:"turn"`
	Try   int            `json:"try,omitempty"`
	Edits workspace.Work `json:"edits"`
}

// isGroupOf reports whether an attempt in the task's worktree is that of a step which may write.
func (j *job) isGroupOf(step *engine.Attempt) bool {
	return j.task.Kind.HasSteps() && step.Plan.IsStep() && step.Plan.Spec.Access != task.AccessRead
}

// runStep runs a step in the worktree of its group, and stores what it changed there. The gate tells
// authors apart by that, and a step that starts over has those edits taken out first. run reports success.
func (j *job) runStep(ctx context.Context, step *engine.Attempt, run func() bool) error {
	if err := j.openRepo(ctx); err != nil {
		return err
	}
	tries, err := j.beginStepTry(context.WithoutCancel(ctx), step)
	if err != nil {
		return err
	}
	succeeded := run()
	if !step.ShuttingDown() {
		// After an error the edits count as an agent's, and stay.
		j.service.logError(j.endStepTry(context.WithoutCancel(ctx), step, tries, succeeded))
	}
	return nil
}

// beginStepTry returns the step's unfinished tries, the present one last.
func (j *job) beginStepTry(ctx context.Context, step *engine.Attempt) (tries []stepTry, err error) {
	if _, err := step.Load(ctx, unfinishedAttachment, &tries); err != nil {
		return nil, err
	}
	now := stepTry{Turn: step.Task().Turn, Try: step.Try()}
	if last := len(tries) - 1; last >= 0 && tries[last].Turn == now.Turn && tries[last].Try == now.Try {
		return tries, nil // It goes on after a restart.
	}
	for len(tries) > 0 && (step.FromPrompt() || tries[len(tries)-1].Turn == now.Turn) {
		j.service.logError(j.dropEdits(ctx, tries[len(tries)-1].Edits))
		tries = tries[:len(tries)-1]
	}
	if now.Edits.Base, err = j.pinWorktree(ctx, j.Work.Base); err != nil {
		return nil, err
	}
	tries = append(tries, now)
	return tries, step.Save(ctx, unfinishedAttachment, tries)
}

func (j *job) endStepTry(ctx context.Context, step *engine.Attempt, tries []stepTry, succeeded bool) (err error) {
	edits := &tries[len(tries)-1].Edits
	if edits.Result, err = j.pinWorktree(ctx, edits.Base); err != nil {
		return err
	}
	if err := step.Save(ctx, editsAttachment, *edits); err != nil {
		return err
	}
	if succeeded {
		return step.Save(ctx, unfinishedAttachment, []stepTry{})
	}
	// What another step wrote meanwhile cannot be told from this one's edits, and must stay.
	shared, err := step.Workspace().Shared(ctx, j.task.ID)
	if err != nil {
		return err
	}
	if shared {
		tries = slices.Delete(tries, len(tries)-1, len(tries))
	}
	return step.Save(ctx, unfinishedAttachment, tries)
}

// dropEdits removes edits from the task's worktree, unless later ones overlap them.
func (j *job) dropEdits(ctx context.Context, edits workspace.Work) error {
	if edits.Result.ID == "" || edits.Empty() {
		return nil
	}
	target := j.worktree().Target()
	release, err := j.service.fileLocks.lock(ctx, target.Dir, exclusive)
	if err != nil {
		return err
	}
	defer release()
	now, err := j.repo.Snapshot(ctx, target, nil)
	if err != nil {
		return err
	}
	defer now.Close()
	reverse := reversed(edits)
	merged, err := j.repo.Merge(ctx, reverse, now.Tree)
	if err != nil || len(merged.Conflicts) > 0 || merged.Tree == now.Tree {
		return err
	}
	part := workspace.Part{Owner: j.task.ID, Work: reverse, Merged: merged.Tree}
	staged, err := now.Stage(ctx, j.service.journalDir(), part)
	if err != nil {
		return err
	}
	applyErr := staged.Apply()
	return errors.Join(applyErr, staged.Close())
}

func (j *job) pinWorktree(ctx context.Context, parent workspace.Commit) (workspace.Commit, error) {
	now, err := j.snapshot(ctx, j.worktree().Target(), nil)
	if err != nil {
		return workspace.Commit{}, err
	}
	defer now.Close()
	return j.pinTree(ctx, parent, now.Tree, "The group's files")
}
