package isolate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/workspace"
	"github.com/errand/errand/task"
)

// Land implements engine.Isolator.
func (s *Service) Land(ctx context.Context, a *engine.Attempt, req task.LandRequest) error {
	j, release, err := s.claim(ctx, a)
	defer release()
	if err != nil {
		return err
	}
	midTurn := j.Phase == working && !j.Latest.Worked
	if j.inUse() {
		if err := j.collect(ctx); errors.Is(err, workspace.ErrGone) && !midTurn {
			j.Phase = pinned
		} else if err != nil {
			return err
		} else if !midTurn {
			j.Phase = resting
		}
	}
	if req.Undo {
		err = j.undo(ctx)
	} else {
		err = j.landAsked(ctx, req)
	}
	var refusal error
	switch blocked, isBlocked := errors.AsType[*obstacle](err); {
	case task.IsKind(err, task.ErrConflict), task.IsKind(err, task.ErrInvalid):
		refusal = err
	case isBlocked && !req.Undo && !j.pending().Empty():
		_ = j.refuse(blocked) // the turn has ended, and its error does not change
	case isBlocked:
		j.changes.Reason, j.changes.Conflicts = blocked.reason, blocked.conflicts
	case err != nil:
		j.changes.Reason = err.Error()
	}
	ctx = context.WithoutCancel(ctx)
	if midTurn {
		return cmp.Or(refusal, j.save(ctx))
	}
	s.report(j.keepLateEdits(ctx))
	return cmp.Or(refusal, j.leave(ctx, j.gated))
}

// claim locks a task for a landing: its worktree alone, or in mid-turn its gate.
func (s *Service) claim(ctx context.Context, a *engine.Attempt) (*job, func(), error) {
	for alone := a.Task().State.Ended(); ; alone = !alone {
		release, err := s.trees.take(ctx, a.ID(), alone)
		if err != nil {
			return nil, release, err
		}
		j, err := s.open(ctx, a.ID(), a.Env)
		if j.attempt = a; err != nil {
			return nil, release, err
		}
		midTurn := j.Phase == working && !j.Latest.Worked && j.tree() != nil
		if alone && !midTurn {
			return j, release, nil
		}
		if !alone && midTurn {
			ungate, err := s.gates.own(ctx, j.tree().Dir)
			return j, func() { ungate(); release() }, cmp.Or(err, j.reload(ctx, a.ID()))
		}
		release()
	}
}

func (j *job) landAsked(ctx context.Context, req task.LandRequest) error {
	work, again := j.pending(), false
	if work.Empty() {
		again = j.changes.State == task.ChangesUndone || j.changes.State == task.ChangesLanded && req.Branch != "" && req.Branch != j.changes.Branch
		if !again {
			j.changes.Reason, j.changes.Conflicts = "", nil
			return nil
		}
		work = j.Landed
	}
	if err := j.checkResolved(ctx, work); err != nil {
		return err
	}
	if req.Branch != "" || j.Settings.Land == task.LandBranch && j.checkNoSubmodule(ctx, work) == nil {
		return j.landOnBranch(ctx, work, req.Branch, j.Latest.Outcome.Output, !req.NoVerify)
	}
	return j.landInTarget(ctx, request{work: work, verify: !req.NoVerify})
}

func (j *job) undo(ctx context.Context) error {
	switch {
	case j.changes.State == task.ChangesUndone:
		j.changes.Reason, j.changes.Conflicts = "", nil
		return nil
	case j.Undo.Base.ID == "" && j.Branch != "":
		return task.Errorf(task.ErrConflict, "%s landed on branch %s, and left the checkout alone; `git branch -D %[2]s` removes that", j.task.Name, j.Branch)
	case j.Undo.Base.ID == "":
		return task.Errorf(task.ErrConflict, "nothing of %s has landed", j.task.Name)
	case !j.pending().Empty():
		return task.Errorf(task.ErrConflict, "%s has later work that has not landed; land or discard that first", j.task.Name)
	case j.Undo.Empty():
		j.mark(task.ChangesUndone) // the target had those edits already
		return nil
	}
	err := j.landInTarget(ctx, request{work: j.Undo, undo: true})
	if blocked, ok := errors.AsType[*obstacle](err); ok && blocked.state == task.ChangesConflict {
		blocked.reason = "undoing it would lose later edits to " + listed(blocked.conflicts)
	}
	return err
}

// keepLateEdits is for the end of a landing, during which somebody may have gone
// on editing the worktree. It is about to be moved or released.
func (j *job) keepLateEdits(ctx context.Context) error {
	switch tree := j.tree(); {
	case tree == nil:
		j.Phase = pinned
	case j.Phase == resting:
		if err := j.collect(ctx); err != nil {
			return err
		}
		j.Phase = pinned
	case j.gated:
		// These cannot be told from what verify wrote, so they are only pinned.
		_, err := tree.Collect(ctx, j.repo, j.Work.Base, nil, j.task.ID, "gate")
		return err
	}
	return nil
}

// current returns a task with the work that its files now show.
func (s *Service) current(ctx context.Context, id string, env config.Env) (*job, workspace.Work, error) {
	// While the worktree is being moved or verified, the pinned work is the latest.
	release, _ := s.trees.try(id, false)
	if release != nil {
		defer release()
	}
	j, err := s.open(ctx, id, env)
	if err != nil || release == nil || !j.inUse() {
		return j, j.shown(), err
	}
	if j.Phase == resting {
		if ungate, _ := s.gates.try(j.tree().Dir, true); ungate != nil {
			defer ungate()
			err = j.refreshLocked(ctx)
		}
		return j, j.shown(), err
	}
	now, err := j.snapshot(ctx, j.tree().Target(), nil)
	if err != nil {
		return j, workspace.Work{}, err
	}
	defer now.Close()
	return j, workspace.Work{Base: j.pending().Base, Result: workspace.Commit{Tree: now.Tree}}, nil
}

// Diff implements engine.Isolator.
func (s *Service) Diff(ctx context.Context, id string, env config.Env, binary bool, w io.Writer) error {
	j, work, err := s.current(ctx, id, env)
	if err != nil || work.Empty() {
		return err
	}
	return j.repo.Diff(ctx, work, binary, w)
}

// Lines counts the lines that a task's change adds and removes. It is 0 for a task that has none.
func (s *Service) Lines(ctx context.Context, id string) (int, error) {
	if j, err := s.load(ctx, id, nil); err != nil || j.Work.Base.ID == "" {
		return 0, err
	}
	j, work, err := s.current(ctx, id, nil)
	if err != nil {
		return 0, err
	}
	return j.repo.Lines(ctx, work)
}

// Path implements engine.Isolator. Held work whose worktree is gone gets another.
func (s *Service) Path(ctx context.Context, id string, env config.Env) (string, error) {
	for alone := false; ; alone = true {
		release, err := s.trees.take(ctx, id, alone)
		if err != nil {
			return "", err
		}
		dir, err := s.pathLocked(ctx, id, env, alone)
		if release(); dir != "" || err != nil {
			return dir, err
		}
	}
}

func (s *Service) pathLocked(ctx context.Context, id string, env config.Env, alone bool) (string, error) {
	j, err := s.open(ctx, id, env)
	if err != nil {
		return "", err
	}
	if j.inUse() {
		if _, err := os.Stat(j.tree().Dir); err == nil {
			return j.tree().Dir, nil
		}
	}
	switch {
	case j.pending().Empty():
		return "", task.Errorf(task.ErrConflict, "%s has no worktree, since it has no work left to land", j.task.Name)
	case !alone:
		return "", nil
	}
	j.Phase = pinned
	if err := j.leave(ctx, false); err != nil {
		return "", err
	}
	return j.tree().Dir, nil
}

// Remains implements engine.Isolator.
func (s *Service) Remains(ctx context.Context, id string) (engine.Remains, error) {
	j, err := s.load(ctx, id, nil)
	if err != nil || j.Settings.Repo.Top == "" {
		return engine.Remains{}, err
	}
	return engine.Remains{Unlanded: j.unlanded(), Remove: func(ctx context.Context) error {
		err := errors.Join(s.pool.Release(id), os.RemoveAll(s.histories(id)))
		// A repository that is gone has taken its pins along.
		if repo, openErr := workspace.Open(j.Settings.Repo, j.env, s.home); openErr == nil {
			err = errors.Join(err, repo.Unpin(ctx, id))
		}
		return err
	}}, nil
}

// Discard implements engine.Isolator. The pins go with the task, at a later clean-up.
func (s *Service) Discard(ctx context.Context, id string) error {
	release, _ := s.trees.try(id, true)
	if release == nil {
		return task.Errorf(task.ErrConflict, "the worktree of %s is in use; try again once that has ended", id)
	}
	defer release()
	j, err := s.load(ctx, id, nil)
	if err != nil {
		return err
	}
	if !j.task.State.Ended() {
		return task.Errorf(task.ErrConflict, "%s is %s; wait for it, or cancel it first", j.task.Name, j.task.State)
	}
	if j.changes.Aside = ""; j.changes.State != task.ChangesLanded {
		j.changes = task.Changes{State: task.ChangesNone, Reason: "its work was discarded"}
	}
	j.Phase, j.Done, j.Carried, j.Aside, j.Nested, j.Marked = pinned, j.Work.Result, workspace.Work{}, nil, nil, ""
	if err := j.save(ctx); err != nil {
		return err
	}
	return s.pool.Release(id)
}

// Prune implements engine.Isolator.
func (s *Service) Prune(before time.Time, dryRun bool) (int, int64, error) {
	return s.pool.Prune(before, dryRun)
}
