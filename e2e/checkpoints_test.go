package e2e

import (
	"os"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// plainWriter is an agent that runs one script right in the checkout.
func plainWriter(name, script string) task.Spec {
	return Agent(name, BashStep(script), scripted.Say("done"))
}

func editAgain(w *World, name, script string) task.Task {
	return w.Tell(name, scripted.Script(BashStep(script), scripted.Say("done")))
}

func wantFiles(w *World, got task.Task, files string) {
	w.T.Helper()
	WantChanges(w.T, got, task.ChangesLanded)
	Equal(w.T, "the files", strings.Join(got.Changes.Files, " "), files)
}

// withUncommittedWork returns a checkout with the files a and b, an edit to b, and untracked notes.
func withUncommittedWork(t *testing.T, settings string) *World {
	w := NewWorld(t, Setup{Git: true, Settings: settings})
	w.Sh("echo a >a; echo b >b; git add a b; git commit -qm files")
	w.Sh("echo precious >>b; echo notes >notes; echo key >secret")
	return w
}

const wreck = "git show HEAD:b >b; rm notes; echo agent >>a; mkdir sub; echo new >sub/new"

func TestWhatAPlainAgentDestroysCanBeUndone(t *testing.T) {
	onHarness := onToy("sh "+wreck, "say done")
	onHarness.Name = "t"
	for name, spec := range map[string]task.Spec{"built in": plainWriter("t", wreck), "harness": onHarness} {
		t.Run(name, func(t *testing.T) {
			w := withUncommittedWork(t, ToyHarness("toy"))
			index := w.Sh("git ls-files --stage; git rev-parse HEAD")
			wantFiles(w, w.Run(spec), "a b notes sub/new")
			Contains(t, "get", w.Errand("get", "t").OK().Stdout, "  sub/new\n  It worked right in the checkout")
			diff := w.Errand("diff", "t").OK()
			Contains(t, "the diff", diff.Stdout, "-precious\n")
			Contains(t, "its note", diff.Stderr, "edits that you or other tasks made")
			Contains(t, "the counts", w.Errand("diff", "t", "--stat").OK().Stdout, "4 files changed")
			Equal(t, "refs that reach the secret", w.Sh("git rev-list --objects --all | grep secret || true"), "")

			WantChanges(t, w.Errand("undo", "--json", "t").OK().JSON().Task, task.ChangesUndone)
			Equal(t, "the files", w.Read("a")+w.Read("b")+w.Read("notes"), "a\nb\nprecious\nnotes\n")
			w.WantNoFile("sub")
			Contains(t, "the reply", w.Errand("land", "t").OK().Stderr, "4 files put back")
			Equal(t, "the files", w.Read("a")+w.Read("b")+w.Read("sub/new"), "a\nagent\nb\nnew\n")
			Equal(t, "the index and HEAD", w.Sh("git ls-files --stage; git rev-parse HEAD"), index)
		})
	}
}

func TestUndoTakesPaths(t *testing.T) {
	w := withUncommittedWork(t, "")
	w.Run(plainWriter("t", wreck))
	Contains(t, "the refusal", w.Errand("undo", "t", "b", "secret").Exits(2).Stderr, "changed nothing at secret")
	Equal(t, "b", w.Read("b"), "b\n")

	Contains(t, "the reply", w.Errand("undo", "t", "b").OK().Stderr, "1 of them undone")
	inside := w.Program(Binary(), "undo", "t", ".")
	inside.Dir = w.Path("sub")
	w.Finish(inside).OK()
	Equal(t, "the files", w.Read("a")+w.Read("b"), "a\nagent\nb\nprecious\n")
	w.WantNoFile("sub/new")
	w.WantNoFile("notes")

	w.Write("a", "mine\n")
	Equal(t, "the undone files", len(w.Errand("land", "--json", "t").OK().JSON().Task.Changes.Undone), 0)
	Equal(t, "the files", w.Read("a")+w.Read("b")+w.Read("sub/new"), "mine\nb\nnew\n")
}

func TestUndoCoversEveryTurnButNotTheEditsBetween(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write("f", nineLines)
	w.Run(plainWriter("t", replace("1", "first")+"; touch one"))
	w.Sh(replace("5", "user") + "; touch mine")
	editAgain(w, "t", replace("9", "second"))
	wantFiles(w, w.Tell("t", scripted.Script(scripted.Say("Because."))), "f one")

	second := w.Errand("diff", "t", "--turn", "2").OK().Stdout
	Contains(t, "the second turn", second, "+second")
	Equal(t, "it has the first", strings.Contains(second, "one"), false)
	Equal(t, "the third turn", w.Errand("diff", "t", "--turn", "3").OK().Stdout, "")
	Contains(t, "the refusal", w.Errand("diff", "t", "--turn", "4").Exits(2).Stderr, "has no turn 4")
	w.Errand("undo", "t").OK()
	Equal(t, "the files", w.Read("f")+w.Read("mine"), strings.Replace(nineLines, "5", "user", 1))
	w.WantNoFile("one")
}

func TestACheckpointOutlivesACrash(t *testing.T) {
	w := withUncommittedWork(t, "")
	gate := w.Gate()
	id := w.Start(plainWriter("t", wreck+"; "+gate.Pass))
	gate.Await(1)
	Contains(t, "the diff so far", w.Errand("diff", "t").OK().Stdout, "-precious\n")
	w.KillDaemon()
	w.Errand("wait", id).OK()
	wantFiles(w, w.Get(id), "a b notes sub/new")
	w.Errand("undo", "t").OK()
	Equal(t, "b", w.Read("b"), "b\nprecious\n")
}

func TestACheckpointOutlivesBothGarbageCollections(t *testing.T) {
	w := withUncommittedWork(t, "")
	w.Sh("git hash-object -w notes") // so that the user's repository has it, with no ref
	w.Run(plainWriter("idle", "true"))
	Equal(t, "a diff with no edits", w.Errand("diff", "idle").OK().Stdout, "")
	w.Errand("gc", "--older-than", "0s").OK()
	w.Run(plainWriter("t", wreck))
	w.Sh("git gc -q --prune=now")
	w.Errand("gc").OK()
	w.Errand("undo", "t").OK()
	Equal(t, "the files", w.Read("b")+w.Read("notes"), "b\nprecious\nnotes\n")
}

func TestAFirstCheckpointNeedsNoCommit(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Sh("git init -q; echo notes >'my nötes'")
	wantFiles(w, w.Run(plainWriter("t", "rm my*; echo x >':odd *'; git add -A")), ":odd * my nötes")
	w.Errand("undo", "t", "my nötes").OK()
	Equal(t, "the files", w.Read("my nötes")+w.Read(":odd *"), "notes\nx\n")
}

func TestUndoLeavesAloneWhatACheckpointDidNotSee(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Sh(`head -c 10000001 /dev/zero | tee big shrinks >tracked; echo small >grows; echo key >.env; echo mine >hidden
		echo .env >.gitignore; git add tracked .gitignore; git commit -qm files`)
	got := w.Run(plainWriter("t",
		"cp big grows; echo x >shrinks; echo x >>tracked; echo hidden >.gitignore; echo x >hidden"))
	wantFiles(w, got, ".gitignore hidden tracked")
	Contains(t, "the warnings", ToJSON(got.Warnings), "over 10 MB, or cannot be read: big, shrinks")
	Contains(t, "the warnings", ToJSON(got.Warnings), "big, grows")
	w.Errand("undo", "t").OK()
	Equal(t, "the files", w.Read(".env")+w.Read("shrinks")+w.Read("hidden"), "key\nx\nmine\n")
	Equal(t, "the tracked file", w.Sh("git status --short tracked"), "")
}

func TestUndoRestoresTheBytesThatGitConverts(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write(".gitattributes", "* text\n")
	w.Write("notes", "one\r\ntwo\r\n")
	w.Run(plainWriter("t", "rm notes"))
	editAgain(w, "t", "touch later")
	w.Errand("undo", "t").OK()
	Equal(t, "the file", w.Read("notes"), "one\r\ntwo\r\n")
}

func TestAnAgentThatChangesNothingRunsNoGit(t *testing.T) {
	w := withUncommittedWork(t, "")
	w.Install("git", "touch "+w.Path("ran")+"; echo broken >&2; exit 9")
	read := scripted.Script(scripted.Call("read", Args{"path": "a"}), scripted.Say("done"))
	write := scripted.Script(BashStep("touch new || true"), scripted.Say("done"))
	for _, args := range [][]string{{read}, {"--access", "read", write}} {
		got := w.Errand(append([]string{"run", "--json"}, args...)...).OK().JSON().Task
		Equal(t, "its changes", got.Changes, nil)
	}
	w.WantNoFile("ran")

	// A writer does, and says that it has no checkpoint.
	Contains(t, "the warning", w.Errand("run", "--name", "t", write).OK().Stderr, "the checkout has no checkpoint")
	Contains(t, "the refusal", w.Errand("undo", "t").Exits(2).Stderr, "has no checkpoint")
	Check(t, os.Remove(w.Path("new")))
}

func TestACommandThatAnAgentStartsCanBeUndone(t *testing.T) {
	w := withUncommittedWork(t, "")
	w.Run(Agent("parent", DelegateStep(task.Spec{Name: "child", Command: "rm notes"}), scripted.Say("done"),
		scripted.Say("done")))
	w.Errand("undo", w.Get("parent").Children[0].ID).OK()
	Equal(t, "the file", w.Read("notes"), "notes\n")
}

func TestUndoAndLandGoByTheFiles(t *testing.T) {
	for name, spec := range map[string]task.Spec{
		"isolated": isolated("t", "echo x >new; echo y >other"),
		"plain":    plainWriter("t", "echo x >new; echo y >other"),
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t, Setup{Git: true})
			w.Run(spec)
			Contains(t, "the reply", w.Errand("land", "t").OK().Stderr, "nothing to do")
			w.Sh("rm new")
			Equal(t, "it did nothing",
				Decode[task.Reply](t, w.Errand("land", "--json", "t").OK().Stdout).Already, false)
			Equal(t, "the wiped file", w.Read("new"), "x\n")

			w.Sh("git switch -qc feature; git add -A; git commit -qm work; git switch -q -")
			Contains(t, "the reason", w.Errand("undo", "t").Exits(1).Stderr, "nothing to take back")
			w.Sh("git switch -q feature")
			w.Errand("undo", "t").OK()
			w.WantNoFile("other")
			Contains(t, "the reply", w.Errand("undo", "t").OK().Stderr, "nothing to do")
			w.Sh("git checkout -q .")
			Equal(t, "it did nothing",
				Decode[task.Reply](t, w.Errand("undo", "--json", "t").OK().Stdout).Already, false)
			w.WantNoFile("new")
		})
	}
}

func TestLandMakesADeletedBranchAgain(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := isolated("t", "echo x >new")
	spec.Land = task.LandBranch
	w.Run(spec)
	w.Git("branch", "-D", "errand/t")
	w.Errand("land", "t").OK()
	Contains(t, "the file", w.Git("show", "errand/t:new"), "x")
}

func TestALaterTurnHidesNoLanding(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := plainWriter("t", "echo x >one")
	spec.Isolated = new(true)
	ref := w.Run(spec).Changes.Ref
	talked := w.Tell("t", scripted.Script(scripted.Say("Because.")))
	wantFiles(w, talked, "one")
	Equal(t, "the ref", talked.Changes.Ref, ref)
	Contains(t, "the diff", w.Errand("diff", "t").OK().Stdout, "+x\n")

	w.Errand("undo", "t").OK()
	w.Tell("t", scripted.Script(scripted.Say("I see.")))
	w.Errand("land", "t").OK()
	Equal(t, "the file", w.Read("one"), "x\n")

	editAgain(w, "t", "echo y >two")
	Contains(t, "the first turn", w.Errand("diff", "t", "--turn", "1", "--stat").OK().Stdout, "one | 1 +")
	Equal(t, "the second turn", w.Errand("diff", "t", "--turn", "2").OK().Stdout, "")
}

func TestTheDiffOfATurnLeavesOutHeldWorkOfEarlierOnes(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := plainWriter("t", "echo x >one")
	spec.Land = task.LandManual
	w.Run(spec)
	editAgain(w, "t", "echo y >two")
	Contains(t, "all", w.Errand("diff", "t", "--stat").OK().Stdout, "2 files changed")
	Contains(t, "the second turn", w.Errand("diff", "t", "--turn", "2", "--stat").OK().Stdout, "two | 1 +\n 1 file")
}
