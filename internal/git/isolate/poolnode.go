package isolate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/task"
)

// runOnPoolNode is the attempt of the node that does a pool's work. It lands nothing.
func (r *runner) runOnPoolNode(ctx context.Context) (engine.Outcome, error) {
	a := r.attempt
	if r.Latest.Try != a.Try() {
		// The try that failed left the work as it was sent.
		if err := r.advanceWith(remoteTryBegan, tryRecord{Turn: a.Task().Turn, Try: a.Try()}, r.Remote); err != nil {
			return engine.Outcome{}, err
		}
	}
	err := r.openRepo(ctx)
	if err == nil && r.status().progress == workDue {
		err = r.workOnPoolNode(ctx)
	}
	if a.ShuttingDown() && r.status().progress == workDue {
		if r.workerHasWorktree() {
			r.service.logError(r.checkpoint(context.WithoutCancel(ctx)))
		}
		return engine.Outcome{}, cmp.Or(context.Cause(ctx), err)
	}
	if err != nil {
		if err := r.endTry(err); err != nil {
			return r.Latest.Outcome, err
		}
	}
	if err := r.leavePoolNode(context.WithoutCancel(ctx)); err != nil {
		return r.Latest.Outcome, err
	}
	if r.needsOwner() {
		return engine.Outcome{NextPhase: true}, nil
	}
	return r.result()
}

// needsOwner reports whether a remote run has left anything to fetch, verify or land. If it has not,
// the turn ends at once, even while the node that has the checkout is away.
func (s *state) needsOwner() bool {
	hasWork := s.Remote.ResultPack != "" || !s.pending().Empty() || !s.Carried.Empty() || s.Latest.Repairs > 0
	return hasWork || s.Latest.Failure == nil && s.hasGate()
}

func (r *runner) workOnPoolNode(ctx context.Context) error {
	a := r.attempt
	if !r.workerHasWorktree() {
		cannotResume := ctx.Err() != nil || r.task.Kind == task.KindCommand && a.Processes().Lost()
		if cannotResume {
			// The worker only reports what it had, and needs no files for that.
			outcome, err := r.worker.Run(ctx, a)
			r.Latest.Outcome = outcome
			return cmp.Or(context.Cause(ctx), err)
		}
		if err := r.receive(ctx); err != nil {
			return err
		}
	}
	r.service.remoteRunners.Store(r.task.ID, r)
	defer r.service.remoteRunners.Delete(r.task.ID)
	return r.runWorker(ctx)
}

// markersDir has a file for each pool's task that has a worktree on this node, with the location of its repository.
func (s *Service) markersDir() string { return filepath.Join(s.home, "visits") }

func (s *Service) markerOf(id string) string { return filepath.Join(s.markersDir(), id) }

func (j *job) writeMarker() error {
	location, err := json.Marshal(j.repo.Location)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(j.service.markersDir(), 0o700); err != nil {
		return err
	}
	return os.WriteFile(j.service.markerOf(j.task.ID), location, 0o600)
}

// receive fills a worktree with the work, as far as any node has come with it.
func (r *runner) receive(ctx context.Context) error {
	if err := r.downloadWork(ctx); err != nil {
		return fmt.Errorf("fetch its files: %w", err)
	}
	if err := r.writeMarker(); err != nil {
		return err
	}
	// An earlier worker may have had a worktree on a node that was lost.
	if err := r.advance(worktreeGone); err != nil {
		return err
	}
	return r.handToWorker(ctx)
}

// leavePoolNode saves how the worker ended, and releases its worktree. A worktree that has the only
// copy of something stays until the next start, when releaseAbandoned tries again to save that.
func (r *runner) leavePoolNode(ctx context.Context) error {
	s, id := r.service, r.task.ID
	worktree := r.worktree()
	mayRelease := worktree != nil && r.status().phase != working
	if worktree != nil {
		r.tearDown(ctx, worktree)
		if err := r.keepHistories(worktree); err != nil {
			r.warnf("the history of the repository in %s could not be saved (%v); it is in %s on the node %s",
				listed(r.Nested), err, worktree.Dir, s.cluster.Node)
			mayRelease = false
		}
	}
	ending := worktreeGone
	if r.status().progress == workDue {
		ending = workerEnded // It ran without a worktree.
	}
	if err := r.saveAfter(ctx, ending); err != nil {
		return err
	}
	if !mayRelease {
		return nil
	}
	if r.repoIsElsewhere() {
		s.logError(r.repo.Unpin(ctx, id))
	}
	s.logError(s.releaseMarked(id))
	return nil
}

// releaseMarked releases the worktree of a pool's task. Its marker goes last, so that the next
// start finds a worktree that could not be released.
func (s *Service) releaseMarked(id string) error {
	if err := s.spares.Release(id); err != nil {
		return err
	}
	return os.RemoveAll(s.markerOf(id))
}

// checkpoint stores the worktree's files, if they have changed, so that another node could go on from them.
func (r *runner) checkpoint(ctx context.Context) error {
	r.checkpointing.Lock()
	defer r.checkpointing.Unlock()
	before := r.state
	changes := r.changes
	err := r.collect(ctx)
	r.changes = changes // They describe only work that can be landed.
	unchanged := r.Work.Result.Tree == before.Work.Result.Tree && r.Work.Tip == before.Work.Tip &&
		len(r.Aside) == len(before.Aside)
	if err == nil && !unchanged {
		err = r.save(ctx)
	}
	if err != nil || unchanged {
		r.Work = before.Work // It must name only commits that other nodes can get.
	}
	return err
}

// checkpointIfRemote is for when another task has changed the worktree of the task with this id.
func (s *Service) checkpointIfRemote(ctx context.Context, id string) error {
	if found, ok := s.remoteRunners.Load(id); ok {
		return found.(*runner).checkpoint(context.WithoutCancel(ctx))
	}
	return nil
}

// releaseAbandoned releases the worktrees of the pools' tasks that moved on while this node was away.
func (s *Service) releaseAbandoned(ctx context.Context) {
	markers, _ := os.ReadDir(s.markersDir()) // The folder is made for the first.
	for _, marker := range markers {
		stillHere, err := s.engine.RunsRemotePhase(ctx, marker.Name())
		if err == nil && !stillHere {
			err = s.salvageAndRelease(ctx, marker.Name())
		}
		s.logError(err)
	}
}

// salvageAndRelease first saves what the worktree holds, since that may be more than the last checkpoint.
func (s *Service) salvageAndRelease(ctx context.Context, id string) error {
	worktree := s.spares.Owned(id)
	if worktree == nil {
		return s.releaseMarked(id)
	}
	content, err := os.ReadFile(s.markerOf(id))
	if err != nil {
		return err
	}
	var location workspace.Location
	if err := json.Unmarshal(content, &location); err != nil {
		return err
	}
	repo, err := workspace.Open(ctx, location, s.env, s.home)
	if err != nil {
		return err
	}
	histories := filepath.Join(s.historiesDir(id), fmt.Sprint("left-", time.Now().Unix()))
	if err := worktree.Salvage(ctx, repo, id+"-left", histories); err != nil {
		return err
	}
	return s.releaseMarked(id)
}
