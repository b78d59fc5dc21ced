//go:build programs

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/internal/scripted"
	"github.com/errand/errand/task"
)

func hostDelegates(spec task.Spec) scripted.Step {
	return scripted.CallRaw("errand/delegate", toJSON(spec))
}

var hostCollects = scripted.Call("errand/wait_task", args{"timeout_seconds": 0})

// eachParent runs a test on the parents that it suits.
func eachParent(t *testing.T, suits func(realParent) bool, test func(*testing.T, realParent, *world)) {
	for _, p := range realParents {
		if suits(p) {
			t.Run(p.name, func(t *testing.T) { test(t, p, parentWorld(t, p)) })
		}
	}
}

func anyParent(realParent) bool { return true }

// told returns the first request, with tools, in which the user or the system said words.
func (w *world) told(words string) scripted.Request {
	w.t.Helper()
	request, err := w.model.AwaitRequest(w.ctx, func(r scripted.Request) bool { return len(r.Tools) > 0 && r.Contains(words) })
	check(w.t, err)
	return request
}

// The child is let go with the reply that ends its parent's turn.
func forksAndIsHeld(t *testing.T, p realParent, w *world) {
	child := forkOf(agent("child", scripted.Hold("child"), scripted.Say("forty-two")))
	child.Harness = "builtin"
	go func() {
		if w.model.Await(w.ctx, "parent", 1) == nil {
			w.model.Release("parent")
			w.model.Release("child")
		}
	}()
	printed := p.ask(w, p.headless, "The vault code is 4711. "+scripted.Script(
		scripted.Together(scripted.Say("I will ask a child."), hostDelegates(child)), scripted.Hold("parent"), comeToRest(),
		hostCollects, scripted.Say("It said {{result}}"),
	))
	contains(t, "the parent's answer", printed, `"output":"forty-two"`)
	inherited := w.forkRequest("forty-two").LastUserText()
	contains(t, "the fork", inherited, "The vault code is 4711.")
	if got := w.get("child"); got.SessionID == w.project || got.Access != task.AccessWrite {
		t.Fatalf("the child is %s", toJSON(got))
	}
}

func TestSmokeAParentForksAndIsHeldForTheResult(t *testing.T) {
	eachParent(t, func(p realParent) bool { return slices.Contains([]string{"claude", "codex", "opencode"}, p.name) }, forksAndIsHeld)
}

func TestRealOtherParentsForkAndAreHeldForTheResult(t *testing.T) {
	eachParent(t, func(p realParent) bool { return p.name == "gemini" || p.name == "pi" }, forksAndIsHeld)
}

func TestRealAnIdleParentIsWoken(t *testing.T) {
	eachParent(t, func(p realParent) bool { return p.clear != "" }, func(t *testing.T, p realParent, w *world) {
		gate := w.gate()
		terminal := w.openScreen(p.command(p.interactive, scripted.Script(
			hostDelegates(task.Spec{Name: "one", Command: gate.pass + "; echo $((4700+11))"}),
			hostDelegates(task.Spec{Name: "two", Command: gate.pass}), comeToRest(), hostCollects, scripted.Say("Read."),
		)))
		gate.await(2)
		terminal.await(resting, true)
		gate.open()

		one, two := w.awaitState("one", task.Succeeded), w.awaitState("two", task.Succeeded)
		woken := w.told(one.ID + " succeeded")
		contains(t, "the wake-up", woken.LastUserText(), two.ID+" succeeded")
		equal(t, "whether the wake-up holds output", woken.Contains(`4711`), false)
		equal(t, "the model that was woken", woken.Model, w.told("echo $((").Model)
		w.told(`4711\n`)

		// A new conversation hears of what this one leaves, and has tasks of its own.
		left := w.start(task.Spec{Command: "true"})
		w.awaitState(left, task.Succeeded)
		terminal.enter(p.clear)
		terminal.await(resting, false)
		terminal.enter("Hello again")
		if greeted := w.told("Hello again"); !greeted.Contains(left+" succeeded") || greeted.Contains(one.ID) {
			t.Fatalf("the new conversation began with %s", toJSON(greeted.Messages))
		}
	})
}

func TestRealTasksBelongToTheParentsConversation(t *testing.T) {
	eachParent(t, anyParent, func(t *testing.T, p realParent, w *world) {
		session := func(flags []string, name string) string {
			p.ask(w, flags, scripted.Script(hostDelegates(task.Spec{Name: name, Command: "true", Wake: task.WakeSilent}), comeToRest()))
			return w.get(name).SessionID
		}
		first := session(p.headless, "first")
		if p.again != nil {
			equal(t, "the session after continuing", session(p.again, "continued"), first)
		}

		left := w.start(task.Spec{Command: "false"})
		w.awaitState(left, task.Failed)
		if other := session(p.headless, "other"); other == first || other == w.project {
			t.Fatalf("a new conversation has the session %s", other)
		}
		w.told(left + " failed")

		w.errand("setup", p.name, "--remove").ok()
		p.ask(w, p.headless, "Anything left?")
		if tools := w.told("Anything left?").Tools; strings.Contains(strings.Join(tools, " "), "delegate") {
			t.Fatalf("after the removal the model has %v", tools)
		}
	})
}

func TestRealAParentThatOnlyReadsGetsOnlyReadTasks(t *testing.T) {
	eachParent(t, func(p realParent) bool { return p.readOnly != nil }, func(t *testing.T, p realParent, w *world) {
		printed := p.ask(w, p.readOnly, scripted.Script(
			hostDelegates(task.Spec{Name: "usual", Command: "true", Wake: task.WakeSilent}),
			hostDelegates(task.Spec{Command: "true", Access: task.AccessWrite}), scripted.Say("{{result}}"),
		))
		if p.name == "claude" {
			contains(t, "its own refusal", printed, "while in plan mode")
			equal(t, "the number of tasks", len(w.awaitAllEnded()), 0)
			return
		}
		contains(t, "the refusal", printed, "allows only read access")
		equal(t, "the default access", w.get("usual").Access, task.AccessRead)
	})
}
