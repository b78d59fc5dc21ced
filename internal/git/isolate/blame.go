package isolate

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// maxBaseRuns is how many runs on a base the daemon remembers.
const maxBaseRuns = 256

const (
	filesAreMerged = "Your files now hold the project as it stands, with your edits on top. "
	wayOut         = "change nothing more, and open your answer with `Blocked:` and the reason."
)

// blame completes the obstacle of a failed verify command, by a run without the task's edits. It returns
// any other error as it is. The caller is in no landing queue, so nobody waits for that run.
func (j *job) blame(ctx context.Context, err error) error {
	blocked, isBlocked := errors.AsType[*obstacle](err)
	if !isBlocked || blocked.run == nil {
		return err
	}
	run := *blocked.run
	base, err := j.runWithoutEdits(ctx, run)
	if err != nil && ctx.Err() != nil {
		return err
	} else if err != nil {
		j.warnf("verify could not be run without its edits: %s", text.Line(err.Error(), 300))
	}
	if run.InSetup {
		blocked.kind = task.ErrSetupFailed
	}
	opening := text.Paragraphs("Your edits were not accepted. "+run.Failure, j.ignoredOutputAdvice())
	switch {
	case run.Broken && (base.Broken || err != nil):
		blocked.state = task.ChangesHeld
		blocked.reason = text.Paragraphs(run.Failure, "The task's edits are not the cause: the check itself is broken.",
			j.missingDependencies(ctx))
		if !run.InSetup {
			blocked.kind = task.ErrGateBroken
		}
	case base.passed() || run.Broken:
		blocked.advice = text.Paragraphs(opening, filesAreMerged+
			"Make that command pass without weakening it, and finish. If you cannot, "+wayOut)
	default:
		blocked.reason = text.Paragraphs(run.Failure, "It also failed before the task's edits.",
			j.missingDependencies(ctx))
		blocked.advice = text.Paragraphs(opening, "It also failed before your edits:\n"+base.Failure, filesAreMerged+
			"If mending that is part of your task, make the command pass without weakening it, and finish. "+
			"If it is not, "+wayOut)
		j.warnf("verify was already failing before the task's edits")
	}
	return blocked
}

// missingDependencies explains the usual cause of a check that fails whatever the edits are, or is empty.
// A virtual environment counts only if a command names it, since an active one works from the checkout.
func (j *job) missingDependencies(ctx context.Context) string {
	worktree := j.worktree()
	if j.Settings.Setup != "" || worktree == nil {
		return ""
	}
	for _, name := range []string{"node_modules", ".venv", "venv"} {
		needed := name == "node_modules" ||
			slices.ContainsFunc(j.checks(), func(c check) bool { return strings.Contains(c.Command, name+"/") })
		missing := fspath.Exists(filepath.Join(j.Settings.Repo.Top, name)) &&
			!fspath.Exists(filepath.Join(worktree.Dir, name))
		if needed && missing && j.repo.Ignores(ctx, name+"/") {
			return "The check runs in a copy of the project, which lacks " + name + " because git ignores it. " +
				"Set workspace.setup to install it for new tasks; `errand doctor --workspace` suggests how."
		}
	}
	return ""
}

// runWithoutEdits returns how the gate goes on the tree of a failed run, less the task's work.
func (j *job) runWithoutEdits(ctx context.Context, failed checkRun) (checkRun, error) {
	work := j.shownWork()
	if work.Empty() {
		return failed, nil
	}
	without, err := j.repo.Merge(ctx, reversed(work), failed.Tree)
	if err != nil {
		return checkRun{}, err
	}
	if len(without.Conflicts) > 0 {
		without.Tree = work.Base.Tree
	}
	run, err := j.runOnBase(ctx, without.Tree)
	if err != nil {
		return checkRun{}, err
	}
	j.Latest.BaseRun = run
	j.Latest.BaseRunKey = j.baseRunKey(without.Tree)
	return run, nil
}

// runOnBase returns how the gate goes on a tree that lacks some or all of the task's work.
func (j *job) runOnBase(ctx context.Context, tree string) (checkRun, error) {
	key := j.baseRunKey(tree)
	if j.Latest.BaseRunKey == key {
		return j.Latest.BaseRun, nil
	}
	run, err := j.service.baseRuns.get(ctx, key, func() (checkRun, error) {
		base, err := j.pinTree(ctx, j.shownWork().Base, tree, "The target, without the task's work")
		if err != nil {
			return checkRun{}, err
		}
		return j.runGate(ctx, base)
	})
	if err == nil {
		j.noteRun(task.GateBase, run)
	}
	return run, err
}

// baseRunKey includes PATH, which decides which programs the commands mean.
func (j *job) baseRunKey(tree string) string {
	return fmt.Sprintf("%s %q %q %q", tree, j.checks(), j.Settings.Setup, j.env.Get("PATH"))
}

// pinTree returns a pinned commit of a tree.
func (j *job) pinTree(
	ctx context.Context, parent workspace.Commit, tree, message string,
) (workspace.Commit, error) {
	commit, err := j.repo.Extend(ctx, parent, tree, message)
	if err != nil || commit == parent {
		return commit, err
	}
	return commit, j.repo.Pin(ctx, j.task.ID, "", commit.ID)
}

// baseRuns lets the tasks that start from one tree share a run of the gate on it.
type baseRuns struct {
	// running is by key.
	running locks

	mu    sync.Mutex
	known map[string]checkRun
}

// get returns the run with that key, and calls run if there is none. A broken check is not
// remembered, since the user is about to mend what it lacks.
func (b *baseRuns) get(ctx context.Context, key string, run func() (checkRun, error)) (checkRun, error) {
	release, err := b.running.lock(ctx, key, exclusive)
	if err != nil {
		return checkRun{}, err
	}
	defer release()
	b.mu.Lock()
	result, found := b.known[key]
	b.mu.Unlock()
	if found {
		return result, nil
	}
	if result, err = run(); err != nil || result.Broken {
		return result, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known == nil || len(b.known) == maxBaseRuns {
		b.known = map[string]checkRun{}
	}
	b.known[key] = result
	return result, nil
}
