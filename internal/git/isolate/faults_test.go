package isolate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/task"
)

// In each of these a step fails, and the step that depends on it must not run.

const makeRepository = "git init -q lib; cd lib; touch l; git add l; git commit -qm inner"

// withUnsavableHistory returns a runner whose worktree has a nested repository that cannot be moved
// to safety, until unblock is called.
func withUnsavableHistory(f *fixture, at status) (r *runner, unblock func()) {
	r = &runner{job: f.held(task.Spec{Command: "touch new"})}
	f.sh(r.worktree().Dir, makeRepository)
	must(f.t, r.collect(f.t.Context()))
	must(f.t, r.save(f.t.Context()))
	r.setStatus(at)
	blocker := filepath.Join(f.root, "histories")
	must(f.t, os.WriteFile(blocker, nil, 0o600))
	return r, func() { must(f.t, os.Remove(blocker)) }
}

func TestAHistoryThatCannotBeSavedKeepsItsWorktree(t *testing.T) {
	t.Run("when the work is sent to a pool", func(t *testing.T) {
		f := newFixture(t, nil)
		r, _ := withUnsavableHistory(f, status{pinned, workDue, local})
		equal(t, "whether it failed", r.sendToPool(t.Context()) != nil, true)
		equal(t, "whether the worktree is kept", r.worktree() != nil, true)
	})
	t.Run("when a team ends", func(t *testing.T) {
		f := newFixture(t, nil)
		r, _ := withUnsavableHistory(f, status{editable, finished, local})
		equal(t, "whether it failed", f.service.ReleaseWorktree(t.Context(), r.task.ID, f.env) != nil, true)
		equal(t, "whether the worktree is kept", r.worktree() != nil, true)
	})
	t.Run("on a pool's node, until a later start saves it", func(t *testing.T) {
		f := newFixture(t, nil)
		r, unblock := withUnsavableHistory(f, status{pinned, landingDue, remote})
		must(t, r.writeMarker())
		must(t, r.leavePoolNode(t.Context()))
		if r.worktree() == nil {
			t.Fatal("the worktree was released")
		}
		must(t, r.reload(t.Context()))
		warnings := strings.Join(r.task.Warnings, "\n")
		equal(t, "whether the user is told where it is", strings.Contains(warnings, r.worktree().Dir), true)

		unblock()
		f.service.releaseAbandoned(t.Context())
		equal(t, "whether the worktree is kept", r.worktree() != nil, false)
		equal(t, "the history", f.sh(f.service.historiesDir(r.task.ID), "git -C left-*/lib log --format=%s"), "inner")
	})
}

func TestAFailureToPinMoreStashesKeepsTheRefOfTheEarlierOnes(t *testing.T) {
	f := newFixture(t, nil)
	j := f.held(task.Spec{Command: "echo stashed >a; git stash -q; touch new"})
	readRef := "git rev-parse --verify " + j.changes.Aside
	before := f.sh(f.project, readRef)

	f.failGitOn("*Commits and stashes*")
	more := j.Work.Result.ID
	equal(t, "whether it failed", j.addAside(t.Context(), []string{more}) != nil, true)
	equal(t, "the ref", f.sh(f.project, readRef), before)

	f.failGitOn("")
	must(t, j.addAside(t.Context(), []string{more}))
	equal(t, "whether a second try pins it", strings.Contains(f.sh(f.project, readRef+"^2"), more), true)
}

func TestTheGateDoesNotRunOnAMergeThatIsNotPinned(t *testing.T) {
	for name, fault := range map[string]string{
		"no commit": "tree *The task's work, merged*",
		"no pin":    "pin The task's work, merged",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.held(task.Spec{Command: "touch new", Verify: "echo ran >>" + f.root + "/gate", Access: task.AccessFull})
			f.sh(f.project, "touch meanwhile")

			f.failGitOn(fault)
			changes := f.land()
			equal(t, "the state", changes.State, task.ChangesHeld)
			equal(t, "whether the reason is the fault", strings.Contains(changes.Reason, "No space left"), true)
			equal(t, "the runs of the gate", f.sh(f.root, "cat gate"), "ran")
		})
	}
}

func TestEditsMadeDuringTheGateStayIfTheyCannotBePinned(t *testing.T) {
	f := newFixture(t, nil)
	j := f.held(task.Spec{Command: "touch new", Verify: "if [ -e meanwhile ]; then touch late; fi"})
	dir := j.worktree().Dir
	f.sh(f.project, "touch meanwhile")

	// A folder is in the way of the pin's ref.
	f.sh(workspace.StoresDir(f.root), `mkdir -p "$(ls)/$1/taken"`, workspace.Ref(j.task.ID, "gate"))
	equal(t, "the state", f.land().State, task.ChangesLanded)
	equal(t, "whether the worktree is kept", j.worktree() != nil, true)
	f.sh(dir, "test -e late")
}
