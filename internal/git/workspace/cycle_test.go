package workspace

import (
	"path/filepath"
	"strings"
	"testing"
)

const (
	withSubmodule = firstCommit +
		`git init -q ../inner; echo i >../inner/i; git -C ../inner add .; git -C ../inner commit -qm inner
		git init -q ../lib; (cd ../lib; echo l >l; echo '*.log' >.gitignore; echo kept >kept.log; git add -f .
		git submodule -q add ../inner; git commit -qm lib)
		git submodule -q add ../lib; git submodule -q update --init --recursive; git commit -qm submodule;`
	// withOrigin makes a repository of two commits for the checkout to be cloned from.
	withOrigin = `mkdir ../origin; (cd ../origin; ` + firstCommit +
		` echo a2 >a; git commit -qam second; git config uploadpack.allowFilter true);
		origin=file://$(cd ../origin; pwd);`
	usualEdit = `echo worker >>a; echo new >d/new;`
)

// The worker sees the checkout's files, the checkout ends with the worker's, undo
// restores the first, and the user's index, HEAD and settings never change.
func TestTheWholeCycle(t *testing.T) {
	for name, c := range map[string]struct{ checkout, worker string }{
		"every kind of uncommitted file": {
			firstCommit +
				`echo staged >a; git add a; echo unstaged >>a; echo u >untracked; rm d/b; echo forced >.gitignore
				echo f >forced; git add -f forced; echo i >intent; git add -N intent`,
			`test -z "$(git status --porcelain)"; echo w | tee -a a forced intent untracked`,
		},
		"a linked worktree": {
			`mkdir ../main; (cd ../main; ` + firstCommit + `git worktree add -q ../project); echo dirty >>a`,
			usualEdit + `git commit -qam w`,
		},
		"a detached HEAD": {
			firstCommit + `git checkout -q --detach`, usualEdit + `test -z "$(git branch --show-current)"`,
		},
		"no commit": {`git init -q; echo a >a; mkdir d; echo b >d/b`, usualEdit + `git commit -qam w`},
		"no file":   {`git init -q`, `echo first >a`},
		"SHA-256": {
			`export GIT_DEFAULT_HASH=sha256;` + firstCommit + `echo dirty >>a`, usualEdit + `git commit -qam w`,
		},
		"renames, modes, links and odd names": {
			firstCommit + `echo x >x; chmod +x x; ln -s a link; echo odd >':(odd) *'`,
			`mv a renamed; chmod -x x; chmod +x d/b; rm link; echo plain >link; ln -s nowhere dangling
			echo w >>':(odd) *'
				echo odd >"$(printf -- '-new\nline "\\ ')."`,
		},
		"a file becomes a folder, and a folder a file": {
			firstCommit, `rm -r a d; mkdir -p a/deep; echo x >a/deep/x; echo file >d`,
		},
		"a folder becomes a link":     {firstCommit, `mv d real; ln -s real d`},
		"the worker deletes its .git": {firstCommit, usualEdit + `git commit -qam w; rm -rf .git`},
		"the worker corrupts its .git": {
			firstCommit, usualEdit +
				`git commit -qam w; for f in .git/index .git/objects/??/*; do rm -f $f; echo junk >$f; done`,
		},
		"assume-unchanged and skip-worktree": {
			firstCommit +
				`git update-index --assume-unchanged a; git update-index --skip-worktree d/b
				echo hidden | tee -a a d/b`,
			`echo w | tee -a a d/b`,
		},
		"an edit of the same size in the same second": {
			`git init -q; git config core.trustctime false; echo 1 >a; touch -t 203001010000 a; git add a; echo 2 >a
			touch -t 203001010000 a .git/index`,
			`test "$(cat a)" = 2; echo 3 >a`,
		},
		"settings that hide edits": {
			firstCommit +
				`git update-index --split-index --untracked-cache; git config core.splitIndex true
				git config core.ignoreStat true
				git config core.fsmonitor 'touch "$HOME/ran"; false'; git config diff.noprefix true
				git config status.showUntrackedFiles no`,
			usualEdit + `test "$(git status --porcelain | wc -l)" -eq 2; test ! -e ~/ran`,
		},
		"a shallow clone": {
			withOrigin + `git clone -q --depth 1 $origin .; echo dirty >>a`,
			usualEdit + `git log -p; git commit -qam w`,
		},
		"a partial clone": {
			withOrigin + `git clone -q --filter=blob:none $origin .`,
			usualEdit + `git log -p; ! git push origin HEAD:x`,
		},
		"a submodule": {
			withSubmodule + `git config submodule.recurse true; echo dirty >>lib/l; echo u >lib/untracked`,
			`test -z "$(git status --porcelain)"; git submodule update --init
			echo w | tee -a lib/l lib/inner/i lib/new lib/kept.log`,
		},
		"the worker makes repositories": {
			firstCommit,
			`git init -q empty; echo e >empty/e; git init -q full; cd full; echo f >f; git add f; git commit -qm f
				git config core.fsmonitor 'touch "$HOME/ran"; false'; git init -q deeper; echo d >deeper/d
				git init -q ../d`,
		},
		"a file that the worker adds by force": {
			firstCommit + `echo '*.gen' >.gitignore`,
			`echo g >a.gen; git add -f a.gen; git commit -qm w; echo g >b.gen; git add -f b.gen`,
		},
		"the user's hooks": {
			firstCommit + `for hook in reference-transaction post-index-change post-checkout; do
				printf '#!/bin/sh\ntouch "$HOME/ran"\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done`,
			usualEdit,
		},
		// A git that has no reftable makes the usual kind.
		"a reftable": {
			`export GIT_DEFAULT_REF_FORMAT=reftable;` + firstCommit + `git branch other`,
			usualEdit + `git commit -qam w; git fsck; git log other`,
		},
		"an unmerged index": {
			firstCommit +
				`echo 1 | tee a d/b; git stash -q; echo 2 >a; git rm -q d/b; git commit -qam 2; ! git stash pop`,
			`echo resolved >a; rm d/b`,
		},
		"borrowed objects": {
			withOrigin + `git clone -q --shared ../origin .; echo dirty >>a`,
			usualEdit + `git log -p; git commit -qam w`,
		},
		"broken refs": {
			firstCommit +
				`git rev-parse HEAD >'.git/refs/heads/main 2'
				git rev-parse HEAD | tr 0-9a-f 1-9a-f0 >.git/refs/heads/lost`,
			usualEdit + `git commit -qam w; git log --all`,
		},
		"the worker fetches a history with a flaw": {
			firstCommit,
			usualEdit + `who='Old <old@example.com> 1313584730 +051800'
				printf 'tree %s\nauthor %s\ncommitter %s\n\nold\n' $(git write-tree) "$who" "$who" >../commit
				git branch upstream $(git hash-object -t commit -w --literally --stdin <../commit)`,
		},
		"the worker's line endings": {
			firstCommit + `echo '* text=auto' >.gitattributes`, `printf 'one\r\ntwo\r\n' >dos`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.checkout)
			before, state := f.files(f.top), f.gitState()
			f.start()
			f.wantFiles("the worker's first files", f.tree.Dir, before)
			f.worker(c.worker)
			got := f.collect()
			same(t, "the reason to hold it", got.HoldReason, "")
			landing := f.land(got.Work)
			f.wantFiles("the landed files", f.top, f.files(f.tree.Dir))
			f.land(landing.Parts[0].Undo)
			f.wantFiles("the files after undo", f.top, before)
			same(t, "the user's repository", f.gitState(), state)
			f.user(`test ! -e ~/ran; test -z "$(ls -A "$(git rev-parse --git-dir)" | grep errand)"`)

			f.start()
			f.wantFiles("the next worker's files", f.tree.Dir, before)
		})
	}
}

func TestAChmodLandsWhereGitIgnoresModes(t *testing.T) {
	f := newFixture(t, firstCommit+`git config core.fileMode false; chmod +x d/b`)
	f.start()
	f.worker(`chmod +x a; echo w >>d/b`)
	f.land(f.collect().Work)
	f.wantFiles("the files", f.top, map[string]string{"a": "xa\n", "d/b": "xb\nw\n"})
}

func TestASparseCheckoutGivesTheWorkerEverything(t *testing.T) {
	f := newFixture(t,
		firstCommit+
			`mkdir far; echo f >far/f; echo g >far/g; git add .; git commit -qm far
			git sparse-checkout set --sparse-index d`)
	state := f.gitState()
	f.start()
	f.worker(`echo w >>far/f; echo w >far/new`)
	f.land(f.collect().Work)
	same(t, "the files outside the cone", f.user(`cat far/*`), "f\nw\nw")
	same(t, "the user's repository", f.gitState(), state)

	f.start()
	f.worker(`rm far/g`)
	_, err := f.stage(f.collect().Work, "")
	wantBlocked(t, err, "far/g")
}

func TestASparsePartialCloneIsRefusedOffline(t *testing.T) {
	f := newFixture(t, withOrigin+`git clone -q --filter=blob:none --sparse $origin .; rm -rf ../origin`)
	if err := f.tryStart(); err == nil || !strings.Contains(err.Error(), "partial clone") {
		t.Fatalf("got %v, want the partial clone named", err)
	}
}

func TestTheUsersNestedRepositoryIsLeftOut(t *testing.T) {
	f := newFixture(t, firstCommit+`git init -q own; echo mine >own/mine`)
	f.start()
	f.worker(`test ! -e own; mkdir own; echo w >own/mine`)
	_, err := f.stage(f.collect().Work, "")
	same(t, "the error", err.Error(), "conflict: own/mine")
}

func TestErrandsHomeInTheCheckoutIsLeftOut(t *testing.T) {
	f := newFixture(t, firstCommit+`mkdir home; echo secret >home/env`)
	f.repo.home = f.top + "/home"
	f.start()
	f.worker(`test ! -e home`)
}

func TestAResultThatMayUndoOtherWorkIsHeld(t *testing.T) {
	for name, c := range map[string]struct{ checkout, worker, reason string }{
		"another branch": {
			firstCommit + `git branch old; echo dirty >a`, `git checkout -q old`, "left the history",
		},
		"an amended snapshot": {firstCommit + `echo dirty >a`, `git commit -q --amend -m w`, "left the history"},
		"a moved submodule":   {withSubmodule, `mv lib moved`, "moved or removed the submodule lib"},
		"an edit in a submodule that is not checked out": {
			withSubmodule + `git submodule -q deinit -f lib`, `echo w >lib/w`, "lib, which is not checked out",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.checkout)
			before := f.files(f.top)
			f.start()
			f.worker(c.worker)
			left := f.files(f.tree.Dir)
			got := f.collect()
			if !strings.Contains(got.HoldReason, c.reason) {
				t.Fatalf("the reason to hold it is %q, want %q", got.HoldReason, c.reason)
			}
			must(t, f.tree.Reset(t.Context(), f.repo, View{Head: f.base.ID, Work: got.Work, Owner: "task"}))
			f.wantFiles("the pinned files", f.tree.Dir, left)
			f.start()
			f.wantFiles("the next worker's files", f.tree.Dir, before)
		})
	}
}

func TestStashAndCleanInTheWorkerKeepTheUsersWork(t *testing.T) {
	f := newFixture(t, firstCommit+`echo dirty >a; echo u >untracked`)
	f.start()
	f.worker(
		`echo stashed >s; git stash -qu; git commit -q --allow-empty -m first
		git commit -q --allow-empty --amend -m second
		git checkout -q --detach; echo detached >c; git add c; git commit -qm c; git checkout -q main
		git reset -q --hard; git clean -qfd`)
	got := f.collect()
	same(t, "no changes", got.Empty(), true)
	same(t, "the commits left aside", len(got.Aside), 2)
	f.start()
	f.user(`git gc -q --prune=now; git fsck --no-dangling`)
	same(t, "what they hold", f.pins(`grep -h -e stashed -e detached $(git rev-list `+strings.Join(got.Aside, " ")+
		`) | sort -u`), "detached\nstashed")
}

func TestPruningDuringATaskLosesNothing(t *testing.T) {
	f := newFixture(t, firstCommit+
		`git checkout -qb gone; echo g >g; git add g; git commit -qm g; git checkout -q main; echo dirty >a`)
	const prune = `git reflog expire --expire=now --all; git gc -q --prune=now`
	f.start()
	f.user(`git branch -qD gone; echo later >d/b;` + prune)
	f.worker(usualEdit + `git log --all -p; git commit -qam w`)
	work := f.collect().Work
	f.user(prune)
	undo := f.land(work).Parts[0].Undo
	f.user(prune)
	f.land(undo)
	same(t, "the files", f.user(`cat a d/*`), "dirty\nlater")
	must(t, f.repo.Unpin(t.Context(), "task"))
	same(t, "the pins", f.user(`git for-each-ref refs/errand`), "")
}

// git gc notes the packs, copies what the refs lead to, and then removes the packs that it noted.
func TestATaskThatStartsDuringAPruneKeepsItsBranches(t *testing.T) {
	f := newFixture(t, firstCommit+`git checkout -qb other; git commit -q --allow-empty -m other; git checkout -q main`)
	f.start()
	f.repo.GiveBack(t.Context(), "task")
	f.user(`ls .git/objects/pack/* >../noted`)
	f.start()
	f.user(`xargs rm -f <../noted; git fsck --no-dangling`)
}

// git prune also removes the temporary file of a pack that is being received.
func TestAPackThatAPruneRemovesIsSentAgain(t *testing.T) {
	f := newFixture(t, firstCommit+`git checkout -qb other; git commit -q --allow-empty -m other; git checkout -q main`)
	f.repo.public.program = filepath.Join(f.root, "git")
	f.user(`cat >../git <<'END'
#!/bin/sh
case " $* " in *" index-pack "*) mkdir "$HOME/pruned" 2>/dev/null && exit 128;; esac
exec git "$@"
END
chmod +x ../git`)
	f.start()
	f.user(`test -d ../pruned; git rev-parse --verify refs/errand/task/branches^{tree}`)
}

func TestCleanUpFreesThePackOfAnExportThatWasCutOff(t *testing.T) {
	f := newFixture(t, firstCommit+`cd .git/objects/pack
		echo errand >old.keep; echo errand >new.keep; echo mine >users.keep; touch -t 200001010000 old.keep users.keep`)
	must(t, f.repo.Unpin(t.Context(), "task"))
	same(t, "the marks", f.user(`ls .git/objects/pack`), "new.keep\nusers.keep")
}

func TestAMirrorIsNoticed(t *testing.T) {
	f := newFixture(t, firstCommit+`git remote add --mirror=push backup ../backup`)
	same(t, "mirrored", f.repo.Mirrored(), true)
}
