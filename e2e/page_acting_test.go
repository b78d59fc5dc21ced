//go:build programs

package e2e

import (
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func TestSmokePageActsOnlyOnWhatWasSeen(t *testing.T) {
	w := NewWorld(t, Setup{Git: true, Timeout: pageTimeout})
	browser := w.Browser()

	w.Run(WithAccess(task.AccessAsk,
		Agent("careful", BashStep("touch first"), BashStep("touch second"), scripted.Say("Done."))))
	browser.Play("approveTwice", nil)
	Contains(t, "what it still asks", w.Get("careful").InputRequest.Prompt, "touch second")
	browser.Play("typeYesForAnApproval", nil)
	WantState(t, w.Wait("careful")[0], task.Succeeded)
	w.Read("second")

	check, writer := w.Gate(), HeldWriter("writer")
	writer.Verify = "if [ -e slow ]; then " + check.Pass + "; fi"
	w.Run(writer)
	browser.Play("clickACardThatMoved", Cues{"ask": func() { w.Start(Asker("obstacle", "In the way?")) }})
	WantChanges(t, w.Get("writer"), task.ChangesHeld)
	w.Write("slow", "")
	browser.Play("landTwice", Cues{"let the check end": check.Open})
	WantChanges(t, w.Get("writer"), task.ChangesLanded)

	browser.Play("holdAnEmptyFieldThatGoes", Cues{"answer elsewhere": func() { w.Tell("obstacle", "No") }})
	w.Start(Agent("steered",
		scripted.Hold("ask"), scripted.Call("ask_parent", Args{"question": "Which?"}), scripted.Say("Done.")))
	browser.Play("typeWhileTheAgentAsks", Cues{"ask": func() { w.Model.Release("ask") }})
}

func TestSmokePageRunsATeam(t *testing.T) {
	w := NewWorld(t, Setup{Git: true, Timeout: pageTimeout})
	browser := w.Browser()
	w.Team(IdleMember("ann"), Agent("bob", BashStep("touch by-bob"), scripted.Say("Done.")), IdleMember("cy"))
	w.AwaitTeamIdle()
	_, err := w.Client.Board(w.Ctx,
		task.BoardRequest{Action: task.BoardAdd, Subject: "Write the parser", Description: "Start from the grammar."})
	Check(t, err)

	browser.Play("mailOneMember", Cues{"ann leaves": func() { w.Errand("cancel", "ann").OK() }})
	var notes []string
	for _, mail := range w.TeamMail() {
		if strings.HasSuffix(mail.Text, " note") {
			notes = append(notes, mail.To+": "+mail.Text)
		}
	}
	Equal(t, "the mail", strings.Join(notes, ", "), "ann: First note, ann: Second note")

	w.MailScript("cy", scripted.Hold("for ever"))
	w.AwaitHeld("for ever", 1)
	browser.Play("removeAMemberAndForceTheEnd", nil)
	WantState(t, w.Get("cy"), task.Canceled)
	WantChanges(t, w.Get("bob"), task.ChangesHeld)
	w.WantNoFile("by-bob")
}
