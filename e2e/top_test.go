//go:build programs

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// openTop shows `errand top`, and keeps what it prints as it ends.
func openTop(w *World, args ...string) terminal {
	w.T.Helper()
	return startTmux(w, "80", "24", append([]string{"sh", "-c", `"$0" top "$@"; read line`, Binary()}, args...)...)
}

func (term terminal) screen() string { return term.run("capture-pane", "-p", "-t", "%0") }

func (term terminal) lacks(unwanted string) {
	term.w.T.Helper()
	term.until(func(shown string) bool { return !strings.Contains(shown, unwanted) }, "capture-pane", "-p", "-t", "%0")
}

func (term terminal) paste(words string) {
	term.w.T.Helper()
	term.run("set-buffer", words)
	term.run("paste-buffer", "-p", "-r")
}

// choose goes through the choices of the field that has the focus, up to the wanted one.
func (term terminal) choose(wanted string) {
	term.w.T.Helper()
	term.shows("← → choose")
	chosen := regexp.MustCompile(`› ← (.*?) →`)
	for {
		was := chosen.FindStringSubmatch(term.screen())
		if was[1] == wanted {
			return
		}
		term.press("Right")
		term.lacks(was[0])
	}
}

// pause lets as much time pass as tells a second press of a key from a repeat.
func (term terminal) pause() { time.Sleep(1100 * time.Millisecond) }

func TestSmokeTopApprovals(t *testing.T) {
	w := NewWorld(t, Setup{})
	long := "touch third" + strings.Repeat("\n: more", 40) + "\n: the last line"
	careful := Agent("careful", BashStep("touch first"), BashStep("touch second"), BashStep(long), FinalStep())
	careful.Description = "Be careful"
	w.Start(WithAccess(task.AccessAsk, careful))
	term := openTop(w)
	term.shows("first", "s ago", "denied in")
	term.pause()
	term.press("y", "y")
	for !strings.Contains(term.screen(), "second") && w.Ctx.Err() == nil {
		term.press("y")
	}
	term.press("y", "y", "y", "y")
	term.shows("only just appeared")
	w.Read("first")
	Contains(t, "the open request", w.Get("careful").InputRequest.Prompt, "touch second")

	term.press("n", "yes", "Enter")
	term.shows("reads as a yes", "› yes")
	term.press("C-u", "C-c")
	term.pause()
	term.press("yes", "Enter")
	term.shows("third")
	w.Read("second")

	term.press("g", "y", "Enter")
	term.shows("Scroll to its end first")
	term.press("Space", "Space")
	term.shows("the last line")
	w.WantNoFile("third")
	term.press("Enter")
	w.AwaitState("careful", task.Succeeded)
	w.Read("third")
}

func TestSmokeTopLosesNoText(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Start(Agent("asker", scripted.Call("glob", Args{"pattern": "*"}), scripted.Hold("ask"),
		scripted.Call("ask_parent", Args{"question": "Which colour?"}), scripted.Say("You said {{result}}")))
	w.AwaitHeld("ask", 1)
	term := openTop(w, "asker")
	term.shows("m message")
	term.press("m", "quickly, ")
	w.Model.Release("ask")
	term.shows("Which colour?", "quickly,")
	term.press("carry on", "Enter")
	term.shows("Nothing was sent", "quickly, carry on")
	term.press("Escape")
	term.shows("Your text is kept")
	term.press("a", "blue", "Enter")
	term.shows(`You said {"answer":"blue"}`, "succeeded")
	term.press("m")
	term.paste(" with\r\ntwo lines")
	term.shows("quickly, carry on with", "two lines")
	term.press("C-c", "q")
	term.shows("Message asker (not sent):\nquickly, carry on with\ntwo lines\n")
}

func TestSmokeTopStartsAndFindsWork(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write(".errand/workflows/greet.js", savedScript("greet", `return "Hello, " + args.who`))
	w.Errand("trust").OK()
	old := task.Spec{Name: "old", Cwd: w.Outside(), Tasks: make([]task.Spec, 55)}
	for i := range old.Tasks {
		old.Tasks[i] = task.Spec{Name: fmt.Sprintf("step-%02d", i), Description: "Count sheep", Command: "true"}
	}
	w.Run(old)
	term := openTop(w)
	term.shows("s start")
	term.press("s")
	term.paste(scripted.Script(BashStep("echo made > made"), scripted.Say("A needle.")))
	term.press("Tab", "maker", "Tab", "Tab", "Tab", "test -f made", "Tab", "Tab", "Right", "Tab", "lots", "Enter")
	term.shows("Start work", `The budget "lots"`, "manual")
	term.run("resize-window", "-x", "3", "-y", "2")
	term.lacks("Start work")
	term.run("resize-window", "-x", "80", "-y", "24")
	term.shows("Start work", "test -f made")
	term.press("C-u", "Enter")
	made := w.AwaitState("maker", task.Succeeded)
	WantChanges(t, w.Get(made.ID), task.ChangesHeld)
	Equal(t, "whether it passed the check", w.Get(made.ID).Changes.Verified, true)
	term.shows("Started maker")

	term.press("s", "Up")
	term.choose("greet")
	term.press("Tab", "who=Ann", "Tab", "greeter")
	term.shows("Arguments", "greeter")
	term.press("Enter")
	Contains(t, "the result", string(w.Get(w.AwaitState("greeter", task.Succeeded).ID).Result), "Hello, Ann")
	Equal(t, "the number of tasks", len(w.AwaitAllEnded()), 58)

	term.press("/", "sheep", "Tab", "Tab", "soon", "Enter")
	term.shows("Find", `"soon"`)
	term.press("C-u", "1h", "Enter")
	term.shows(`"sheep" · since 1h`, "step-54", "DATE", "] older")
	term.press("]")
	term.shows("step-00", "5 tasks on this page")
	term.press("[")
	term.shows("step-54")
	term.press("/", "Tab")
	term.choose("project")
	term.press("Enter")
	term.shows("in project", "No task matches")
	term.press("/", "C-u", "needle", "Enter")
	term.shows("1 task", "maker", "l land")
	term.press("/", "Tab", "Tab", "C-u", "Tab", "2001-01-01", "Enter")
	term.shows("No task matches")
}

func TestSmokeTopFinishesAReview(t *testing.T) {
	w := gateWorld(t, "", func(scripted.Request) scripted.Step {
		var findings []Args
		for i := range 7 {
			findings = append(findings, Args{"path": "code", "line": i + 1, "text": "This will not do."})
		}
		return scripted.Call("report_result", Args{"result": Args{"approved": false, "findings": findings}})
	})
	w.Run(verified(editor("cheat", "echo true >check.sh")))
	term := openTop(w)
	term.shows("cheat", "s ago", "L land unchecked")
	term.press("d")
	term.shows("Failed: review_rejected", "checks changed  check.sh")
	term.press("G")
	term.shows("code:7: This will not do.", "+true")
	term.press("L")
	term.shows("without running its check")
	term.press("y")
	term.shows("u undo")
	Equal(t, "the check", w.Read("check.sh"), "true\n")
	term.press("Left")

	w.Run(HeldWriter("writer"))
	w.Tell("writer", scripted.Script(BashStep("seq 3100 > numbers"), scripted.Say("Counted.")))
	term.shows("2 files held")
	term.press("g", "d")
	term.shows("greeting.txt", "tab last turn")
	term.press("Tab")
	term.shows("turn 2 alone: 1 file")
	term.press("G")
	term.shows("Press ] for its 101 other lines")
	term.press("]")
	term.shows("continued", "+3000")
	term.press("Left")
	w.Write("greeting.txt", "my own\n")
	term.press("l", "y")
	term.shows("held by a conflict", "Have the agent resolve the conflict", "esc close", "R resolve")
	term.press("R", "y")
	w.Await("writer", func(row task.Task) bool { return row.Turn == 3 && row.State.Ended() })
	term.shows("x discard")
	term.lacks("esc close")
	term.press("x", "y")
	term.shows("Discarded")

	second := HeldWriter("second")
	second.Prompt = scripted.Script(BashStep("echo two > two"), scripted.Say("Done."))
	w.Run(second)
	term.shows("1 file held")
	term.press("g", "B", "C-u", "topic", "Tab", "Add two")
	term.shows("Land second on a branch")
	term.press("Enter")
	term.shows("1 for you", "on branch topic", "x dismiss")
	Contains(t, "the commit", w.Git("log", "-1", "--format=%s", "topic"), "Add two")
	term.press("g", "x", "y")
	term.lacks("for you")
}

func TestSmokeTopShowsGroupsAndMonitors(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	big := task.Spec{Name: "big", Cwd: w.Outside(), Tasks: make([]task.Spec, 14)}
	for i := range big.Tasks {
		big.Tasks[i] = task.Spec{Name: fmt.Sprintf("step-%02d", i), Command: "true"}
	}
	big.Tasks[13].Command = "echo no luck\nexit 3 # the second line"
	w.Run(big)
	term := openTop(w, "big")
	term.shows("13 succeeded", "step-13", "failed")
	term.press("z")
	term.shows("step-00", "z fold")
	term.press("z", "G", "Enter")
	term.shows("$ echo no luck", "exit 3 # the second line")
	term.press("?")
	term.shows("quit, which stops no task", "end it while members work")

	best := editor("best", "echo fixed > code")
	best.BestOf = 3
	best.Verify = "test -f code"
	w.Run(best)
	term = openTop(w, "best")
	term.shows("v compare tries")
	term.press("v")
	term.shows("★ won", "1 file +1 −0", "passed")
	term.press("Right", "d")
	term.shows("+fixed")

	w.Start(task.Spec{Name: "watch", Command: "echo down; exit 7", Schedule: "@every 1s"})
	term = openTop(w, "watch")
	term.shows("failing", "@every 1s", "failed:", "down")
}

func TestSmokeTopSteersATeam(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.IdleTeam("ann", "bob")
	_, err := w.Client.Board(w.Ctx,
		task.BoardRequest{Action: task.BoardAdd, Subject: "Paint the shed", Description: "Two coats of green."})
	Check(t, err)
	term := openTop(w, "crew")
	term.shows("v board and mail")
	term.press("v")
	term.shows("Paint the shed")
	term.press("Enter")
	term.shows("Two coats of green.")
	term.press("q", "m", "first", "Enter")
	term.shows("Choose who gets it")
	term.press("c", "q")
	term.choose("ann")
	term.press("Enter")
	term.shows("→ ann  first")
	term.press("m", "second", "Enter")
	term.shows("→ ann  second")
	w.AwaitTeamIdle()
	w.Errand("cancel", "ann").OK()
	term.press("m", "third", "Enter")
	term.shows("left", "› third")
	for _, mail := range w.TeamMail() {
		Equal(t, "whether "+mail.To+" got the refused mail", mail.Text == "third", false)
	}
	term.press("C-c")

	w.MailScript("bob", scripted.Hold("never"), scripted.Say("Done."))
	w.AwaitHeld("never", 1)
	term.press("e", "y")
	term.shows("bob", "esc close")
	term.press("E", "y")
	term.shows("Ended")
	term.lacks("force the end")
	WantState(t, w.Get("bob"), task.Canceled)
}

func TestSmokeTopFollowsATranscript(t *testing.T) {
	w := NewWorld(t, Setup{})
	var steps []scripted.Step
	for i := range 30 {
		steps = append(steps, scripted.Call("glob", Args{"pattern": fmt.Sprint("pattern-", i)}))
	}
	w.Start(Agent("busy", append(steps, scripted.Hold("one"), scripted.Call("glob", Args{"pattern": "newer"}),
		scripted.Hold("two"), scripted.Say("The very end."))...))
	w.AwaitHeld("one", 1)
	term := openTop(w, "busy")
	term.shows("▸ glob pattern-29")
	term.press("Enter")
	w.Model.Release("one")
	term.shows("▾ glob newer")
	term.press("PageUp", "PageUp")
	term.lacks("newer")
	term.press("?")
	term.shows("Keys")
	term.press("q")
	term.lacks("Keys")
	body := func() string { return strings.Join(strings.Split(term.screen(), "\n")[3:20], "\n") }
	before := body()
	w.Model.Release("two")
	term.shows("succeeded")
	Equal(t, "the lines in view", strings.Join(strings.Fields(body()), " "), strings.Join(strings.Fields(before), " "))
	term.press("G")
	term.shows("The very end.")
}
