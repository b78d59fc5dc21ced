package e2e

import (
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// inWorktree runs a script in a task's worktree.
func inWorktree(w *World, ref, script string) string {
	w.T.Helper()
	return strings.TrimSpace(w.Sh("cd " + strings.TrimSpace(w.Errand("path", ref).OK().Stdout) + " && " + script))
}

func TestAConflictLandsNothingAndCanBeMergedByHand(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write("f", nineLines)
	got := runDuringEdit(w, isolated("a", replace("1", "worker")+"; touch new"), replace("1", "user"))
	WantFailure(t, got, task.ErrMergeConflict)
	WantChanges(t, got, task.ChangesConflict)
	Equal(t, "conflicts", ToJSON(got.Changes.Conflicts), `["f"]`)
	Contains(t, "the advice", w.Errand("land", "a").Exits(1).Stderr, "errand land a --branch NAME")
	w.KillDaemon()
	Equal(t, "the worktree", inWorktree(w, "a", "head -5 f"),
		"<<<<<<< errand-target\nuser\n=======\nworker\n>>>>>>> errand-task")
	Contains(t, "the diff", w.Errand("diff", "a").OK().Stdout, "-1\n+worker\n 2")

	inWorktree(w, "a", replace("9", "by hand")+"; git add -A; git commit -qm half")
	for _, flag := range []string{"--no-verify", "--branch=marked"} {
		Contains(t, "the reason", w.Errand("land", flag, "a").Exits(1).Stderr, "conflict markers are left in f")
	}
	Equal(t, "the file", w.Read("f"), "user"+nineLines[1:])
	w.WantNoFile("new")

	inWorktree(w, "a", "(echo both; tail -8 f) >f.new && mv f.new f")
	w.KillDaemon()
	w.Sh(replace("5", "later"))
	landed := w.Errand("land", "--json", "a").OK().JSON().Task
	WantFailure(t, landed, task.ErrMergeConflict) // The turn stays as it ended.
	Equal(t, "the files", w.Read("f")+w.Read("new"), "both\n2\n3\n4\nlater\n6\n7\n8\nby hand\n")
	w.Errand("path", "a").Exits(2)
	w.Errand("undo", "a").OK()
	Equal(t, "the file", w.Read("f"), "user\n2\n3\n4\nlater\n6\n7\n8\n9\n")
}

func TestAConflictCanBeResolvedInTheCheckout(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write("f", nineLines)
	WantChanges(t, runDuringEdit(w, isolated("a", replace("1", "worker")), replace("1", "user")), task.ChangesConflict)
	w.Write("f", nineLines)
	w.Errand("land", "a").OK()
	Equal(t, "the file", w.Read("f"), "worker"+nineLines[1:])
}

func TestAConflictWithNoMarkersShowsEachSide(t *testing.T) {
	for name, c := range map[string]struct{ worker, user, shown, resolve, landed string }{
		"binary": {
			`printf 'a\0' >f`, `printf 'b\0' >f`, "f f~errand-target f~errand-task",
			"mv f~errand-task f; rm f~*", "f",
		},
		"deleted by the user":   {replace("1", "worker"), "rm f", "f f~errand-task", "rm f~*", "f"},
		"deleted by the worker": {"rm f", replace("1", "user"), "f f~errand-target", "rm f f~*; touch fine", "fine"},
		"renamed twice":         {"mv f f1", "mv f f2", "f1 f1~errand-task f2 f2~errand-target", "rm f2 f?~*", "f1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t, Setup{Git: true})
			w.Write("f", nineLines)
			WantChanges(t, runDuringEdit(w, isolated("a", c.worker), c.user), task.ChangesConflict)
			Equal(t, "the worktree", inWorktree(w, "a", "echo f*"), c.shown)
			inWorktree(w, "a", "touch unrelated")
			w.Errand("land", "a").Exits(1)
			inWorktree(w, "a", c.resolve)
			w.Errand("land", "a").OK()
			Equal(t, "the checkout", strings.TrimSpace(w.Sh("echo f*")), c.landed)
		})
	}
}

func TestAMessageBringsTheAgentItsConflict(t *testing.T) {
	for name, byHand := range map[string]string{"untouched": "true", "half merged": "touch other"} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t, Setup{Git: true})
			spec := Agent("a", BashStep("echo worker >README.md"), scripted.Say("done"))
			spec.Land = task.LandManual
			spec.Base = "HEAD"
			w.Run(spec)
			w.Write("README.md", "user\n")
			w.Errand("land", "a").Exits(1)
			inWorktree(w, "a", byHand)

			w.Tell("a", scripted.Script(BashStep("grep -q '^<<<<<<<' README.md && echo both >README.md"),
				scripted.Say("done")))
			Contains(t, "the transcript", w.TranscriptOf("a"), "your edits conflict with that in README.md")
			w.Errand("land", "a").OK()
			Equal(t, "the file", w.Read("README.md"), "both\n")
		})
	}
}
