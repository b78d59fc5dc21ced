package e2e

import (
	"path/filepath"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/task"
)

// midwayDir has archives of whole homes, worktrees included, whose daemon was killed at work.
const midwayDir = storedDir + "/midway"

func TestAHomeOfEveryReleasedFormatCarriesOn(t *testing.T) {
	forEachMidway(t, "sqlite", func(t *testing.T, archive string) {
		w := newStoredWorld(NewWorld(t, Setup{}))
		w.unpack(archive)
		w.carryOn()
	})
}

func forEachMidway(t *testing.T, store string, test func(t *testing.T, archive string)) {
	t.Parallel()
	archives, err := filepath.Glob(InRepository("e2e/" + midwayDir + "/format-*-" + store + ".tar.gz"))
	Check(t, err)
	Equal(t, "whether there are fixtures", len(archives) > 0, true)
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) { test(t, archive) })
	}
}

// unpack gives the world the home and the project of an archive, and returns the folder with the rest of it.
func (w storedWorld) unpack(archive string) string {
	dir := w.T.TempDir()
	w.Finish(w.Program("tar", "-xzf", archive, "-C", dir)).OK()
	w.rewrite(dir, w.toLocal())
	w.Finish(w.Program("cp", "-R", dir+"/errand", dir+"/project", filepath.Dir(w.Home))).OK()
	w.movePins("stored", filepath.Base(w.pinStore()), w.Home)
	return dir
}

// carryOn takes all that recordMidway left to its end.
func (w storedWorld) carryOn() {
	t := w.T
	w.Write(w.Worktree("held")+"/later.txt", "added after the upgrade\n")
	w.Errand("land", "held").OK()
	Equal(t, "the held work, with the user's edits to it",
		w.Read("greeting.txt")+w.Read("by-hand.txt")+w.Read("later.txt"),
		"hello there\nadded by hand\nadded after the upgrade\n")

	w.Errand("undo", "landed").OK()
	Equal(t, "the undone file", w.Read("README.md"), "# A project\n")

	w.Model.Release("midway")
	w.AwaitState("asker", task.AwaitingInput)
	w.Errand("message", "asker", "blue").OK()
	w.wantAnswer("asker", `You said **{"answer":"blue"}**`)

	w.Write("signal", "raised\n")
	w.Poll("the monitor to fire", func() bool { return w.Get("monitor").Output == "raised\n" })
	w.Errand("cancel", "monitor").OK()

	wantVerified(w.World, "half-done")
	Equal(t, "what the group's steps wrote", w.Read("steps.txt"), "first\nsecond\nthird\nlast\n")
	first := w.Get("first")
	Equal(t, "the turn and attempt of its finished step", [2]int{first.Turn, first.Attempt}, [2]int{1, 1})
}
