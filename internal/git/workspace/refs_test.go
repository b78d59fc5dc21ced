package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestAnOversizeReflogLosesNoCommit(t *testing.T) {
	f := newFixture(t, firstCommit)
	f.start()
	f.worker(usualEdit + `git stash -qu; touch .git/logs/huge`)
	must(t, os.Truncate(filepath.Join(f.tree.gitDir(), "logs", "huge"), 8<<30))
	_, err := f.tree.Collect(t.Context(), f.repo, f.base, nil, "task", "1")
	same(t, "the error", err, errTooManyRefs)

	f.worker(`rm .git/logs/huge`)
	same(t, "the stashes", len(f.collect().Aside), 1)
}

func TestTheUsersOwnRefsAreOutsideTheLimit(t *testing.T) {
	f := newFixture(t, firstCommit)
	f.start()
	given := fmt.Sprintf("%s refs/tags/%s", f.base.ID, strings.Repeat("x", maxRefBytes))
	must(t, f.tree.writeRepository(t.Context(), f.repo, f.view, given))
	_, err := f.tree.refFiles()
	must(t, err)
}

// Two tasks may bring the same LFS object.
func TestTheSameFileIsCopiedTwiceAtOnce(t *testing.T) {
	from, to, content := t.TempDir(), t.TempDir(), strings.Repeat("x", 4<<20)
	must(t, writeFiles(from, map[string]string{"object": content}))
	failures := make([]error, 8)
	var copies sync.WaitGroup
	for i := range failures {
		copies.Go(func() { failures[i] = copyMissing(from, to) })
	}
	copies.Wait()
	copied, err := os.ReadFile(filepath.Join(to, "object"))
	must(t, errors.Join(append(failures, err)...))
	same(t, "the size", len(copied), len(content))
}

func TestPinningNoCommitKeepsTheRef(t *testing.T) {
	f := newFixture(t, firstCommit)
	f.start()
	must(t, f.repo.Pin(t.Context(), "task", "aside", f.base.ID))
	if err := f.repo.Pin(t.Context(), "task", "aside", ""); err == nil {
		t.Error("an empty id was accepted")
	}
	same(t, "the ref", f.pins("rev-parse "+Ref("task", "aside")), f.base.ID)
}

func TestSalvageKeepsFilesAndNestedHistories(t *testing.T) {
	f := newFixture(t, firstCommit)
	f.start()
	f.worker(`git init -q d/lib; cd d/lib; echo l >l; git add l; git commit -qm "inner commit"`)
	histories := filepath.Join(f.root, "histories")
	must(t, f.tree.Salvage(t.Context(), f.repo, "task", histories))
	same(t, "the file", f.pins("show "+Ref("task", "files")+":d/lib/l"), "l")
	same(t, "the history", f.sh(filepath.Join(histories, "d", "lib"), "git log --format=%s"), "inner commit")
}

func TestEachCollectFindsTheNestedRepositories(t *testing.T) {
	f := newFixture(t, firstCommit)
	f.start()
	f.worker(`git init -q new; echo n >new/n; git init -q d; echo edit >d/b`)
	for range 2 {
		same(t, "the repositories", strings.Join(f.collect().Nested, " "), "d new")
	}
}

// cancelOnWrite cancels as soon as a program has printed some words.
type cancelOnWrite struct {
	words  string
	cancel context.CancelFunc
}

func (c cancelOnWrite) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.words) {
		c.cancel()
	}
	return len(p), nil
}

func TestACanceledGitLeavesNoLock(t *testing.T) {
	f := newFixture(t, firstCommit+`git update-ref refs/errand/task/1 HEAD; git pack-refs --all`)
	orders, more, err := os.Pipe()
	must(t, err)
	defer orders.Close()
	defer more.Close()
	_, err = more.WriteString("start\ndelete refs/errand/task/1\nprepare\n")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = f.repo.public.stream(ctx, orders, cancelOnWrite{"prepare: ok", cancel}, "update-ref", "--stdin")
	same(t, "how git ended", err, context.Canceled)
	same(t, "the locks", f.user(`find .git -name '*.lock'`), "")
}
