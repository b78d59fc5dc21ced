package isolate

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/task"
)

// ReleaseWorktree releases the worktree of a task that has ended. Its unlanded work stays pinned,
// and gets another worktree when somebody asks for its path.
func (s *Service) ReleaseWorktree(ctx context.Context, id string, env config.Env) error {
	release, err := s.worktreeLocks.lock(ctx, id, exclusive)
	if err != nil {
		return err
	}
	defer release()
	if s.spares.Owned(id) == nil {
		return nil
	}
	j, err := s.open(ctx, id, env)
	if err != nil {
		return err
	}
	if j.status().phase == working {
		return nil // Its edits could not be pinned, so the worktree is their only copy.
	}
	if err := j.pinUserEdits(ctx); err != nil {
		return err
	}
	return j.saveAndRelease(ctx)
}

// Discard implements engine.Isolator. The pins are removed with the task, at a later clean-up.
func (s *Service) Discard(ctx context.Context, id string) error {
	release, ok := s.worktreeLocks.tryLock(id, exclusive)
	if !ok {
		return task.Errorf(task.ErrConflict, "a worktree with that work is in use; try again once its task has ended")
	}
	defer release()
	j, err := s.load(ctx, id, nil)
	if err != nil {
		return err
	}
	if !j.task.State.Ended() {
		return task.Errorf(task.ErrConflict, "%s is %s; wait for it, or cancel it first", j.task.Name, j.task.State)
	}
	j.changes.Aside = ""
	if j.changes.State != task.ChangesLanded {
		j.changes = task.Changes{State: task.ChangesNone, Reason: "its work was discarded"}
		j.LastUndo = workspace.Work{}
	}
	j.LandedUpTo = j.Work.Result // Nothing is pending any more.
	j.Carried = workspace.Work{}
	j.ConflictTree = ""
	j.Aside, j.Nested = nil, nil
	if err := j.saveAfter(ctx, worktreeGone); err != nil {
		return err
	}
	if s.spares.Owned(id) != nil && j.openRepo(ctx) == nil {
		j.repo.GiveBack(ctx, id)
	}
	return s.spares.Release(id)
}

// Remains implements engine.Isolator.
func (s *Service) Remains(ctx context.Context, id string) (engine.Remains, error) {
	j, err := s.load(ctx, id, nil)
	if err != nil || j.Settings.Repo.Top == "" {
		return engine.Remains{}, err
	}
	remove := func(ctx context.Context) error {
		// None of the three depends on another.
		return errors.Join(s.spares.Release(id), os.RemoveAll(s.historiesDir(id)), j.unpin(ctx))
	}
	return engine.Remains{Unlanded: j.hasUnlandedWork(), Remove: remove}, nil
}

// unpin removes the task's pins. Those in a replica are removed with the replica.
func (j *job) unpin(ctx context.Context) error {
	if j.repoIsElsewhere() {
		return nil
	}
	err := j.findRepo(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return workspace.UnpinEverywhere(j.service.home, j.task.ID) // The repository has taken its refs along.
	} else if err != nil {
		return err
	}
	return j.repo.Unpin(ctx, j.task.ID)
}

// Prune implements engine.Isolator.
func (s *Service) Prune(ctx context.Context, before time.Time, dryRun bool) (count int, bytes int64, err error) {
	count, bytes, err = s.spares.Prune(before, dryRun)
	unused, storesErr := workspace.PruneStores(s.home, dryRun)
	if unused > 0 {
		s.forgetCheckpoints()
	}
	bytes += unused
	err = errors.Join(err, storesErr)
	if s.cluster.Blobs == nil {
		return count, bytes, err
	}
	projects, _ := os.ReadDir(s.replicasDir()) // The folder is made for the first.
	for _, project := range projects {
		size, pruneErr := s.pruneReplica(ctx, project.Name(), before, dryRun)
		bytes += size
		err = errors.Join(err, pruneErr)
	}
	return count, bytes, err
}

// pruneReplica removes a replica whose objects no worktree uses, once the project's history has
// left the cluster. Until then it may hold the pins of a task that is still stored.
func (s *Service) pruneReplica(ctx context.Context, project string, before time.Time, dryRun bool) (int64, error) {
	// A task says that it uses the history before it is sent, and takes this lock to open the replica.
	release, ok := s.projectLocks.tryLock(project, exclusive)
	if !ok {
		return 0, nil
	}
	defer release()
	dir := filepath.Join(s.replicasDir(), project)
	needed, err := s.cluster.Blobs.KeepsBlobs(ctx, project)
	if err != nil || needed || s.spares.HasWorktreeUnder(dir, before) {
		return 0, err
	}
	size := workspace.DiskUsage(dir)
	if dryRun {
		return size, nil
	}
	return size, workspace.RemoveReplica(dir, s.home)
}
