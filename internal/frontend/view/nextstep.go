package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// resolveMessage has an agent resolve the conflict that its files then show.
const resolveMessage = "Resolve the conflict"

// NextStep is a command that takes a task further, and why one would run it.
type NextStep struct{ Why, Command string }

// NextSteps lists the commands that take a stopped task further. name is how they are to name it.
// No error or output holds such a command, so this is the one place where a person is told of them.
func NextSteps(t task.Task, name string) []NextStep {
	return append(ChangeSteps(t, name), taskSteps(t, name)...)
}

// ChangeSteps is NextSteps for a task's edits alone.
func ChangeSteps(t task.Task, name string) []NextStep {
	c := t.Changes
	if c == nil || !t.State.Ended() {
		return nil
	}
	see := NextStep{"See its edits", "errand diff " + name}
	land := "errand land " + name
	discard := NextStep{"Give them up", "errand discard " + name}
	switch {
	case len(c.Files) == 0 && c.State == task.ChangesHeld && c.Path != "":
		return []NextStep{{"Land its edits", land}, discard} // They could not be recorded.
	case len(c.Files) == 0 && c.State.Waits():
		return []NextStep{{"Clear it", discard.Command}}
	case len(c.Files) == 0:
		return nil
	case len(c.Undone) > 0:
		return []NextStep{see, {"Put all back", land}}
	case c.State == task.ChangesLanded && c.InPlace:
		return []NextStep{see, {"Undo them", "errand undo " + name}}
	case c.State == task.ChangesUndone:
		return []NextStep{see, {"Put them back", land}, discard}
	case c.State.Waits():
		return slices.Concat([]NextStep{see}, landingSteps(t, name), []NextStep{discard})
	}
	return nil
}

// landingSteps lists the ways to get edits that wait past whatever holds them.
func landingSteps(t task.Task, name string) (steps []NextStep) {
	c := t.Changes
	land := "errand land " + name
	edit := `cd "$(errand path ` + name + `)"`
	mended := NextStep{"Once mended, land them", land}
	onBranch := NextStep{"Land them on a branch", land + " --branch NAME"}
	switch {
	case c.State == task.ChangesConflict:
		if t.Kind == task.KindAgent {
			steps = []NextStep{{"Have it resolved", fmt.Sprintf("errand message %s %q", name, resolveMessage)}}
		}
		return append(steps, NextStep{"Merge by hand", edit}, mended, onBranch)
	case c.State == task.ChangesRejected:
		if t.Kind == task.KindAgent {
			steps = []NextStep{{"Have them mended", "errand message " + name + ` "WHAT TO CHANGE"`}}
		}
		steps = append(steps, NextStep{"Mend them by hand", edit}, mended)
	case c.Reason == "":
		return []NextStep{{"Edit them", edit}, {"Land them", land}}
	case !gateIsBroken(t):
		return []NextStep{mended, onBranch}
	default:
		steps = []NextStep{{"Try the gate again", land}}
	}
	failedAnyway := func(run task.GateRun) bool { return run.Kind == task.GateBase && !run.Passed }
	if gateIsBroken(t) || slices.ContainsFunc(c.Gate, failedAnyway) {
		steps = append(steps, NextStep{"Use another check", land + ` --verify "COMMAND"`})
	}
	if Offers(t, LandUnchecked) {
		steps = append(steps, NextStep{"Land them unchecked", land + " --no-verify"})
	}
	return steps
}

// Advice says in a sentence what a person can do from a view about a task that is stuck. It is empty if all is well.
func Advice(t task.Task) string {
	byHand := "the folder that `errand path " + t.ID + "` prints,"
	switch edits := changesOf(t); {
	case !t.State.Ended() || t.Changes != nil && t.Changes.Landing:
		return ""
	case Offers(t, Resolve):
		return "Have the agent resolve the conflict, or merge by hand in " + byHand +
			" and land again. Or land on a branch, or discard the edits."
	case edits == task.ChangesConflict:
		return "Merge by hand in " + byHand + " and land again. Or land on a branch, or discard the edits."
	case edits == task.ChangesRejected && len(t.Changes.Protected) > 0:
		return "Put the protected files back in " + byHand + " and land again. Or discard the edits."
	case edits == task.ChangesRejected && t.Kind == task.KindAgent:
		return "Tell the agent what to mend, or mend the edits in " + byHand +
			" and land again. Or land without the check, or discard them."
	case edits == task.ChangesRejected:
		return "Mend the edits in " + byHand + " and land again. Or land without the check, or discard them."
	case edits == task.ChangesHeld && t.Changes.Reason != "":
		return "Land again once that is mended. Or land on a branch, or discard the edits."
	case t.Skipped():
		return "It runs when you rerun what failed in its group."
	case t.OutOfBudget() && len(raiseBudget(t, t.ID)) > 0:
		return "To raise its budget and go on: `" + raiseBudget(t, t.ID)[0].Command + "`"
	}
	return ""
}

func taskSteps(t task.Task, name string) []NextStep {
	if t.InputRequest != nil {
		reply := fmt.Sprintf("errand message %s --reply-to %s ", name, text.ShellWords(t.InputRequest.ID))
		if t.InputRequest.Approval {
			return []NextStep{{"Allow", reply + "yes"}, {"Deny", reply + "no"}}
		}
		return []NextStep{{"Answer", reply + `"YOUR ANSWER"`}}
	}
	if t.Kind == task.KindTeam && t.State == task.Running {
		return []NextStep{
			{"Write to it", "errand team send " + name + ` TO "TEXT"`}, {"Follow it", "errand wait " + name},
			{"End it", "errand team stop " + name},
		}
	}
	if t.State != task.Failed || t.Skipped() || t.LandedAfterFailure() {
		return nil
	}
	if t.Kind == task.KindTeam {
		return []NextStep{{"See its members", "errand get " + name}}
	}
	steps := []NextStep{{"See the log", "errand logs " + name}}
	if t.Kind == task.KindGroup {
		steps = []NextStep{{"See its steps", "errand get " + name}}
	}
	switch {
	case t.OutOfBudget():
		return append(steps, raiseBudget(t, name)...)
	case t.Kind.HasSteps():
		return append(steps, NextStep{"Rerun what failed", "errand retry " + name})
	case t.Kind.Converses() && t.Error != nil && t.Error.Kind == task.ErrBlocked:
		steps = append(steps, NextStep{"Unblock it", "errand message " + name + ` "WHAT IT NEEDS"`})
	case t.Kind.Converses() && changesOf(t) != task.ChangesConflict && changesOf(t) != task.ChangesRejected:
		steps = append(steps, NextStep{"Go on", "errand message " + name + ` "Go on"`})
	}
	return append(steps, NextStep{"Start over", "errand retry " + name})
}

// raiseBudget gives the command that raises t's budget, if that is the one that was spent. It may be
// that of a task above or below, or of a token, and the error says what to do then.
func raiseBudget(t task.Task, name string) []NextStep {
	_, spent, isOwn := strings.Cut(" "+t.Error.Message, " "+t.Name+" has ")
	flag := " --budget-tokens N"
	if strings.HasPrefix(spent, "spent") {
		flag = " --budget-usd DOLLARS"
	}
	switch {
	case !isOwn:
		return nil
	case t.Kind == task.KindAgent:
		return []NextStep{{"Go on", "errand message " + name + ` "Go on"` + flag}}
	}
	return []NextStep{{"Go on", "errand retry " + name + flag}}
}
