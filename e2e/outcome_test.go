package e2e

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// needsYou names the tasks in the inbox of errand top and errand ui.
func needsYou(w *World) string {
	board, err := view.Source{Reader: w.Client}.Board(w.Ctx)
	Check(w.T, err)
	var names []string
	for _, waiting := range board.Inbox {
		names = append(names, waiting.Name)
	}
	return strings.Join(names, " ")
}

func TestAnEarlierRemarkIsNoAnswer(t *testing.T) {
	// A script does not get past a reply with no text, so this answers the reminder after a musing.
	respond := func(_ context.Context, request scripted.Request) scripted.Step {
		if request.Contains("Hm, how many?") && request.Contains("You gave no answer") {
			return scripted.Say("Five.")
		}
		return scripted.Follow(request)
	}
	w := NewWorld(t, Setup{Settings: ToyHarness("toy"), Model: scripted.Options{Respond: respond}})
	look := scripted.Together(scripted.Say("I will look."), BashStep("true"))
	silence := scripted.Say("")
	wantOutput(t, w.Run(Agent("", look, scripted.Say("<think>Hm, how many?</think>"))), "Five.")
	WantFailure(t, w.Run(Agent("", look, scripted.Forever(silence))), task.ErrNoResult)
	WantFailure(t, w.Run(Agent("", scripted.Truncate(), scripted.Say("Half"), scripted.Forever(silence))),
		task.ErrNoResult)
	reported := w.Run(Agent("", look, scripted.Call("report_result", Args{"result": Args{"n": 5}}), silence))
	WantState(t, reported, task.Succeeded)
	Equal(t, "the output beside a result", reported.Output, "")

	for _, last := range []string{"sh true", "plan go on"} {
		WantFailure(t, w.Run(task.Spec{Harness: "toy", Prompt: ToyScript("say I will look.", last)}), task.ErrNoResult)
	}
}

func TestALostCallIsAskedForAgain(t *testing.T) {
	w := NewWorld(t, Setup{Settings: ToyHarness("toy")})
	const markup = `<tool_call>{"name": "bash", "arguments": {}}</tool_call>`
	for name, lost := range map[string]scripted.Step{
		"dropped": scripted.Together(scripted.DropCall(), scripted.Say("Creating it now.")),
		"markup":  scripted.Say(markup),
		"object":  scripted.Say(`{"name": "bash", "arguments": {}}`),
	} {
		made := w.Run(Agent("", lost, BashStep("echo x >"+name), scripted.Say("Made.")))
		Equal(t, "the answer", made.Output, "Made.")
		Equal(t, "the file", w.Read(name), "x\n")
		WantFailure(t, w.Run(Agent("", scripted.Forever(lost))), task.ErrNoResult)
	}
	WantFailure(t, w.Run(task.Spec{Harness: "toy", Prompt: ToyScript("say " + markup)}), task.ErrNoResult)
}

func TestABlockedAgentWaitsForAMessage(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := Agent("stuck", BashStep("echo x >half"), scripted.Say("**Blocked:** which key?"), scripted.Say("Done."))
	spec.ID, spec.Isolated, spec.Retries = "stuck", new(true), new(2)
	group := w.Run(task.Spec{Name: "plan", Tasks: []task.Spec{spec, step("after", "cp half whole", "stuck")}})
	Contains(t, "the group's output", group.Output, "## stuck (blocked)")
	Contains(t, "the group's output", group.Output, "## after (skipped)")
	w.KillDaemon()

	stuck := w.Get("stuck")
	WantFailure(t, stuck, task.ErrBlocked)
	WantChanges(t, stuck, task.ChangesHeld)
	Equal(t, "its attempts", stuck.Attempt, 1)
	w.WantNoFile("half")
	Equal(t, "the inbox", needsYou(w), "stuck plan")
	listed := w.Errand("list").OK().Stdout
	Contains(t, "the list", listed, "(needs you)")
	Contains(t, "the list", listed, "skipped")
	Contains(t, "list_tasks", w.MCP().Call("list_tasks", Args{"all": true}).Raw, `"state_detail":"skipped"`)
	Contains(t, "the page", w.UI().Get("/"), `action="/tasks/`+stuck.ID+`/message"`)
	Contains(t, "the hint", w.MCP().Call("get_task", Args{"task_id": stuck.ID}).Raw, "The work is not done.")

	WantState(t, w.Tell("stuck", "This one."), task.Succeeded)
	Equal(t, "the inbox", needsYou(w), "plan")
	w.Errand("retry", "plan").OK()
	Equal(t, "the inbox", needsYou(w), "")
	Equal(t, "the dependant's file", w.Read("whole"), "x\n")
}

func TestAnOutcomeCanBeReported(t *testing.T) {
	w := NewWorld(t, Setup{Settings: ToyHarness("toy")})
	report := func(outcome string) scripted.Step { return scripted.Call("report_result", Args{"outcome": outcome}) }
	spec := Agent("part", report("incomplete"), scripted.Say("Two are left."))
	spec.ResultSchema = json.RawMessage(`{"type": "object"}`)
	part := w.Run(spec)
	WantFailure(t, part, task.ErrIncomplete)
	Contains(t, "the error", part.Error.Message, "Two are left.")
	Equal(t, "the inbox", needsYou(w), "part")
	w.Errand("gc", "--discard", "part").OK()
	Equal(t, "the inbox after a discard", needsYou(w), "")

	WantState(t, w.Run(Agent("", report("blocked"), report("done"), scripted.Say(""))), task.Succeeded)
	w.Run(Agent("", report("stuck"), scripted.Say("Oh.")))
	Contains(t, "the refusal", w.LastRequest().Messages[2].Results[0].Text, "outcome")

	// A parent deals with its own child.
	child := Agent("child", scripted.Say("Blocked: no key."))
	WantState(t, w.Run(Agent("", DelegateStep(child), scripted.Say("I did it myself."))), task.Succeeded)
	WantFailure(t, w.Get("child"), task.ErrBlocked)
	Equal(t, "the inbox", needsYou(w), "")

	for _, script := range [][]string{
		{`errand report_result {"outcome": "blocked"}`}, {"message 1 I will look.", "message 2 Blocked: no key."},
	} {
		WantFailure(t, w.Run(task.Spec{Harness: "toy", Prompt: ToyScript(script...)}), task.ErrBlocked)
	}
}

func TestBlockedTriesAndMembersLandNothing(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := Agent("best", BashStep("touch half"), scripted.Say("Partly done: the tests are left."))
	tries := spec
	tries.BestOf = 2
	WantFailure(t, w.Run(tries), task.ErrIncomplete)
	Equal(t, "the inbox", needsYou(w), "best")

	spec.Name, spec.Isolated = "ann", new(true)
	w.Team(spec)
	Contains(t, "the lead's mail", Bodies(w.AwaitTeamIdle()), "ann failed with incomplete")
	w.Errand("team", "stop", "crew").OK()
	w.WantNoFile("half")
	Equal(t, "the inbox", needsYou(w), "best ann")
	w.Errand("land", "ann").OK()
	Equal(t, "the inbox after a landing", needsYou(w), "best")
}

func TestLandedMeansTheCheckout(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	host, site := w.MCP(), w.UI()
	wantShown := func(name, words string) {
		t.Helper()
		id := w.Get(name).ID
		Contains(t, "errand get", w.Errand("get", name).OK().Stdout, "1 file "+words)
		Contains(t, "errand list", w.Errand("list").OK().Stdout, words)
		Contains(t, "the page", site.Get("/tasks/"+id), "1 file "+words)
		Contains(t, "get_task", host.Call("get_task", Args{"task_id": id}).Raw, `"state_detail":"`+words+`"`)
		Contains(t, "list_tasks", host.Call("list_tasks", Args{"all": true}).Raw, `"state_detail":"`+words+`"`)
		top := onTerminal(w, "top", name)
		top.await(words)
		top.press("q")
	}
	w.Run(task.Spec{Name: "side", Command: "touch a", Land: task.LandBranch})
	wantShown("side", "on branch errand/side")

	inner := step("inner", "touch b")
	inner.Isolated = new(true)
	w.Run(task.Spec{Name: "whole", Isolated: new(true), Land: task.LandManual, Tasks: []task.Spec{inner}})
	wantShown("inner", "gathered in whole")
	WantChanges(t, w.Get("inner"), task.ChangesLanded)

	WantFailure(t, w.Run(task.Spec{Name: "late", Command: "touch c", Verify: "test ! -e c"}), task.ErrVerifyFailed)
	w.Errand("land", "late", "--no-verify").OK()
	wantShown("late", "landed")
	WantFailure(t, w.Get("late"), task.ErrVerifyFailed)
	if shown := w.Errand("get", "late").OK().Stdout; strings.Contains(shown, "Nothing has landed") {
		t.Errorf("errand get still says that nothing has landed:\n%s", shown)
	}
}

func TestANoticeSaysWhereATaskStands(t *testing.T) {
	w := NewWorld(t, Setup{})
	stuck := w.RunUnread("chat", Agent("", scripted.Say("Blocked: no key.")))
	Contains(t, "the wake-up", Receive(w, "a wake-up", w.Claude("chat").Posted), "Errand: "+stuck+" blocked. ")
}

func TestEveryViewShowsWhatWasChecked(t *testing.T) {
	w := gateWorld(t, "", reject)
	spec := reviewed(verified(editor("fix", "echo fixed >code; echo '# tidy' >>check.sh")))
	spec.Rounds = 1
	held := w.Run(spec)
	WantFailure(t, held, task.ErrReviewRejected)

	site, top := w.UI(), onTerminal(w, "top")
	top.await("fix")
	top.press("\r")
	top.await("checks changed")
	for name, shown := range map[string]string{
		"errand get": w.Errand("get", "fix").OK().Stdout, "errand top": top.sent,
		"the summary": site.Get("/tasks/" + held.ID), "the diff": site.Get("/tasks/" + held.ID + "/diff"),
	} {
		for _, words := range []string{
			"round 1: ", "original checks passed", "review failed", "checks changed", "not approved",
			"code:1: This will not do.",
		} {
			Contains(t, name, shown, words)
		}
	}
	top.press("q")
	got := w.MCP().Call("get_task", Args{"task_id": held.ID}).Task.Changes
	Equal(t, "the changed checks over MCP", ToJSON(got.ChecksChanged), `["check.sh"]`)
	Equal(t, "the last run over MCP", got.Gate[len(got.Gate)-1].Kind, task.GateReview)
}
