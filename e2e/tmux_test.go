//go:build programs

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// terminal is a tmux server of one world's own, with one window.
type terminal struct {
	w      *World
	socket string
}

func startTmux(w *World, columns, rows string, command ...string) terminal {
	w.T.Helper()
	dir, err := os.MkdirTemp("", "tmux") // A test's own folder can be too deep for a socket.
	Check(w.T, err)
	term := terminal{w, filepath.Join(dir, "socket")}
	w.T.Cleanup(func() {
		_ = exec.Command("tmux", "-S", term.socket, "kill-server").Run() // It ends by itself with its last pane.
		Check(w.T, os.RemoveAll(dir))
	})
	term.run(append([]string{"-f", os.DevNull, "new-session", "-d", "-x", columns, "-y", rows, "-e", "LANG=C.UTF-8"},
		command...)...)
	return term
}

func (term terminal) run(words ...string) string {
	term.w.T.Helper()
	return term.w.Finish(term.w.Program("tmux", append([]string{"-u", "-S", term.socket}, words...)...)).OK().Stdout
}

func (term terminal) press(keys ...string) {
	term.w.T.Helper()
	term.run(append([]string{"send-keys"}, keys...)...)
}

// until polls, since tmux does not tell when a screen has changed.
func (term terminal) until(holds func(output string) bool, words ...string) string {
	term.w.T.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(30 * time.Millisecond) {
		if output := term.run(words...); holds(output) {
			return output
		} else if time.Now().After(deadline) {
			term.w.T.Fatalf("tmux %v still prints:\n%s", words, output)
		}
	}
}

func hasAll(wanted ...string) func(string) bool {
	return func(output string) bool {
		return !slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(output, want) })
	}
}

// shows waits for the first pane to show all of those texts.
func (term terminal) shows(wanted ...string) {
	term.w.T.Helper()
	term.until(hasAll(wanted...), "capture-pane", "-p", "-t", "%0")
}

// paneOf waits for a task's pane, and returns its id.
func (term terminal) paneOf(name string) string {
	term.w.T.Helper()
	_, rest, _ := strings.Cut(term.until(hasAll("<"+name+">"), "list-panes", "-a", "-F", "<#{pane_title}>#{pane_id} "),
		"<"+name+">")
	return strings.Fields(rest)[0]
}

func TestSmokeTop(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	term := startTmux(w, "80", "24", Binary(), "top")
	term.shows("No tasks yet")

	w.Start(HeldWriter("writer"))
	w.AwaitState("writer", task.Succeeded)
	term.shows("Needs you", "writer", "held", "l land")
	term.press("d")
	term.shows("greeting.txt", "+hello there")
	term.press("l", "y")
	term.shows("1 file landed", "u undo")
	Equal(t, "the landed file", w.Read("greeting.txt"), "hello there\n")
	term.press("u", "y")
	term.shows("1 file undone")
	term.press("Left")

	w.KillDaemon()
	term.shows("The daemon is not running")
	w.Start(Asker("asker", "Which colour?"))
	term.shows("1 for you", "asker", "asks", "Which colour?")
	term.press("g", "Enter")
	term.shows("▸ ask_parent Which colour?", "a answer")
	term.press("a", "deep blue", "Enter")
	term.shows("succeeded", `You said {"answer":"deep blue"}`)
	term.press("Enter")
	term.shows(`│ {"answer":"deep blue"}`)
	term.press("m", "thank you", "Enter")
	term.shows("Done. thank you", "r retry")
	term.press("r", "y")
	term.shows("a answer")
	term.press("c", "y")
	term.shows("canceled", "r retry")
	term.press("Left")

	term.run("resize-window", "-x", "130", "-y", "10")
	term.shows("PROJECT", "q quit")
	term.run("resize-window", "-x", "3", "-y", "2")
	term.run("resize-window", "-x", "80", "-y", "24")
	careful := Agent("careful", scripted.Call("bash", Args{"command": "touch approved"}), scripted.Say("Done."))
	careful.Access = task.AccessAsk
	w.Start(careful)
	term.shows("1 for you", "careful")
	term.press("g", "y")
	term.shows("approved", "Approve careful?")
	term.press("Enter")
	w.AwaitState("careful", task.Succeeded)
	w.Read("approved")
}

func TestRealTopUnderAFlood(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Run(Flood(5000))
	term := startTmux(w, "80", "24", Binary(), "top", "flood")
	term.shows("flood", `\x1b]2;taken\x07`, "the end")
	term.press("d")
	term.shows("files 1–100 of 5000", "more bytes]")
	term.press("]")
	term.shows("files 101–200 of 5000")
	Equal(t, "whether the output set the title",
		strings.Contains(term.run("display", "-p", "#{pane_title}"), "taken"), false)
}

func TestSmokePanes(t *testing.T) {
	w := NewWorld(t, Setup{})
	held := func(name string) task.Spec {
		return Agent(name, scripted.Call("glob", Args{"pattern": "*." + name}), scripted.Hold("end"),
			scripted.Say("Done."))
	}
	w.Write("plan.json", ToJSON(task.Spec{
		Name: "plan", Tasks: []task.Spec{held("closed"), held("stopped"), Asker("asker", "Which colour?")},
	}))
	w.Errand("daemon", "start").OK()
	term := startTmux(w, "160", "48", "/bin/sh")
	term.press("errand run -b --panes -f plan.json", "Enter")

	closed, stopped, asks := term.paneOf("closed"), term.paneOf("stopped"), term.paneOf("asker")
	term.until(func(sizes string) bool { return strings.Count(sizes, "79\n")+strings.Count(sizes, "80\n") == 4 },
		"list-panes", "-F", "#{pane_width}")
	term.until(hasAll("> glob *.stopped"), "capture-pane", "-p", "-t", stopped)
	term.run("kill-pane", "-t", closed)
	term.press("-t", stopped, "C-c")
	w.AwaitState("stopped", task.Canceled)
	term.until(hasAll("Your answer:"), "capture-pane", "-p", "-t", asks)
	term.press("-t", asks, "blue", "Enter")
	Contains(t, "the output", w.Get(w.AwaitState("asker", task.Succeeded).ID).Output, "blue")
	term.until(func(panes string) bool { return panes == "%0\n" }, "list-panes", "-F", "#{pane_id}")
	WantState(t, w.Get("closed"), task.Running)

	w.Configure(Setup{Settings: "panes = true"})
	w.Write("plan.json", ToJSON(held("by-setting")))
	term.press("errand run -b -f plan.json", "Enter")
	term.paneOf("by-setting")
	w.Model.Release("end")
	w.AwaitState("closed", task.Succeeded)

	w.Write(".errand/teams/crew.yaml",
		ToJSON(Args{"name": "crew", "members": []task.Spec{IdleMember("ann"), IdleMember("bob")}}))
	term.press("errand team start crew", "Enter")
	ann := term.paneOf("ann")
	term.paneOf("bob")
	term.until(hasAll("crew 2"), "list-windows", "-F", "#{window_name} #{window_panes}")
	w.AwaitTeamIdle()
	w.MailScript("ann", scripted.Say("A second turn."))
	term.until(hasAll("A second turn.\nidle"), "capture-pane", "-p", "-t", ann)
	Contains(t, "the windows", term.run("list-windows", "-F", "#{window_name} #{window_panes}"), "crew 2")
	w.Errand("team", "stop", "crew").OK()
	term.until(func(panes string) bool { return panes == "%0\n" }, "list-panes", "-a", "-F", "#{pane_id}")
}
