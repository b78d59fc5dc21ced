package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// failsOnce adds a line to a file, and fails the first time.
const failsOnce = "echo alter >>migration; test -e $HOME/ran || { touch $HOME/ran; false; }"

func TestARetriedTaskStartsClean(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	failed := w.Run(isolated("migrate", failsOnce))
	again := w.Errand("retry", "--json", "migrate").OK().JSON().Task
	Equal(t, "the work", w.Read("migration"), "alter\n")
	Contains(t, "the warning", ToJSON(again.Warnings), failed.Changes.Ref)
	Equal(t, "the old edits", w.Git("show", failed.Changes.Ref+":migration"), "alter")

	w.Run(task.Spec{Name: "plain", Command: "echo line >>plain"})
	w.Errand("retry", "plain").OK()
	Equal(t, "the checkout, which is never reset", w.Read("plain"), "line\nline\n")
}

func TestARetriedStepStartsCleanAndFinishedOnesStay(t *testing.T) {
	for name, flaky := range map[string]task.Spec{
		"in the group's worktree": {Command: failsOnce},
		"isolated":                isolated("flaky", failsOnce),
		"with retries":            {Command: failsOnce, Retries: new(1)},
		"nested":                  {Chain: []task.Spec{{Command: "true"}, {Command: failsOnce}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t, Setup{Git: true})
			steps := []task.Spec{{Command: "echo create >>migration"}, flaky}
			group := w.Run(task.Spec{Isolated: new(true), Chain: steps})
			if flaky.Retries == nil {
				WantFailure(t, group, task.ErrChildFailed)
				w.Errand("retry", group.ID).OK()
			}
			Equal(t, "the work", w.Read("migration"), "create\nalter\n")
		})
	}
}

func TestARetryKeepsWhatAStepWroteBesideTheFailedOne(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	gate, later := w.Gate(), w.Gate()
	id := w.Start(task.Spec{Isolated: new(true), Tasks: []task.Spec{
		{Name: "flaky", Isolated: new(false), Command: gate.Pass + "; " + failsOnce},
		{Name: "good", Isolated: new(false), Command: later.Pass + "; echo good >good"},
	}})
	gate.Await(1)
	later.Await(1)
	later.Open()
	w.AwaitState("good", task.Succeeded)
	gate.Open()
	w.Wait(id)
	w.Errand("retry", id).OK()
	Equal(t, "the finished step's work", w.Read("good"), "good\n")
}

func TestAGroupThatRerunsEveryStepStartsClean(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	steps := []task.Spec{{Command: "echo a >>log"}, {Command: "echo b >>log"}}
	w.Run(task.Spec{Name: "group", Land: task.LandManual, Chain: steps})
	w.Errand("retry", "group").OK()
	w.Errand("land", "group").OK()
	Equal(t, "the work", w.Read("log"), "a\nb\n")
}

func TestAHigherBudgetContinuesAGroupsSteps(t *testing.T) {
	var steps []scripted.Step
	for i := range 6 {
		steps = append(steps, BashStep(fmt.Sprintf("echo %d >>count", i)))
	}
	for _, isolate := range []bool{false, true} {
		w := NewWorld(t, Setup{Git: true, Additional: isolate})
		spec := task.Spec{Name: "group", Isolated: &isolate, Tasks: []task.Spec{Agent("counter", steps...)}}
		spec.BudgetTokens = 3000
		WantFailure(t, w.Run(spec), task.ErrChildFailed)
		Contains(t, "the group's hint", hints(w, "group"), "errand retry group --budget-tokens N")
		advisesMessage := strings.Contains(hints(w, "counter"), "errand message")
		Equal(t, "whether the step's hint advises a message", advisesMessage, false)

		w.Errand("retry", "group", "--budget-tokens", "500000").OK()
		Equal(t, "the work", w.Read("count"), "0\n1\n2\n3\n4\n5\n")
	}
}
