package e2e

import (
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// runTries runs a best of three, whose tries each write their id to one file and make a file of their own.
// The first wins.
func runTries(w *World, land task.Land) (ids []string) {
	group := w.Run(task.Spec{
		Name: "best", BestOf: 3, Land: land, Command: "echo $ERRAND_TASK >shared; touch only-$ERRAND_TASK",
	})
	WantState(w.T, group, task.Succeeded)
	for _, try := range group.Children {
		ids = append(ids, try.ID)
	}
	return ids
}

func wantOnlyTry(w *World, id string) {
	w.T.Helper()
	Equal(w.T, "the try in the checkout", strings.TrimSpace(w.Sh("cat shared; echo only-*")), id+"\nonly-"+id)
}

func TestLandingAnotherTryReplacesTheWinner(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	tries := runTries(w, task.LandAuto)
	w.Write("mine", "user\n")
	Contains(t, "the reply", w.Errand("land", tries[1]).OK().Stderr, "replaces the try")
	wantOnlyTry(w, tries[1])
	WantChanges(t, w.Get("best"), task.ChangesUndone)
	Contains(t, "its diff", w.Errand("diff", tries[1]).OK().Stdout, "--- /dev/null\n+++ b/shared")
	for _, verb := range []string{"land", "undo"} {
		Contains(t, "the refusal", w.Errand(verb, "best").Exits(2).Stderr, tries[1]+") has landed in the place")
	}

	w.KillDaemon()
	for _, step := range []struct {
		verb       string
		try, gives int
	}{{"land", 2, 2}, {"undo", 2, 1}, {"land", 0, 0}, {"undo", 0, 1}, {"undo", 1, 0}} {
		w.Errand(step.verb, tries[step.try]).OK()
		wantOnlyTry(w, tries[step.gives])
		WantChanges(t, w.Get(tries[step.gives]), task.ChangesLanded)
	}
	w.Errand("undo", "best").OK()
	Equal(t, "the checkout", w.Git("status", "--porcelain"), "?? mine")
	w.Errand("land", tries[2]).OK()
	wantOnlyTry(w, tries[2])
}

func TestATryThatCannotReplaceTheWinnerChangesNothing(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	tries := runTries(w, task.LandAuto)
	w.Write("shared", "user\n")
	Contains(t, "the reason", w.Errand("land", tries[1]).Exits(1).Stderr, "would lose later edits to shared")
	WantChanges(t, w.Get("best"), task.ChangesLanded)
	Equal(t, "the checkout", w.Git("status", "--porcelain"), "?? only-"+tries[0]+"\n?? shared")
}

func TestAnotherTryReplacesAWinnerThatIsHeld(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	tries := runTries(w, task.LandManual)
	w.Errand("land", tries[2]).OK()
	w.Errand("land", "best").OK()
	wantOnlyTry(w, tries[2])
}

func TestAnotherTryReplacesTheWinnerOnItsBranch(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	tries := runTries(w, task.LandBranch)
	before := w.Git("rev-parse", "errand/best")
	landed := w.MCP().Call("land_task", Args{"task_id": tries[1]}).Task
	Equal(t, "the branch", landed.Changes.Branch, "errand/best")
	Equal(t, "its files", w.Git("diff", "--name-only", "main", "errand/best"), "only-"+tries[1]+"\nshared")
	w.Errand("undo", tries[1]).OK()
	Equal(t, "the branch", w.Git("rev-parse", "errand/best"), before)
	Equal(t, "the checkout", w.Git("status", "--porcelain"), "")
}

func TestALaterTurnOfATryStaysAnAlternative(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := Agent("best", BashStep("echo $ERRAND_TASK >shared; touch only-$ERRAND_TASK"), scripted.Say("done"))
	spec.BestOf = 2
	loser := w.Run(spec).Children[1].ID
	WantState(t, w.Tell(loser, scripted.Script(BashStep("touch more"), scripted.Say("done"))), task.Succeeded)
	w.Errand("land", loser).OK()
	wantOnlyTry(w, loser)
	Equal(t, "the later edit", w.Read("more"), "")
}
