package e2e

import (
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func hints(w *World, ref string) string {
	shown := w.Errand("get", ref)
	return shown.Stdout + shown.Stderr
}

// advised returns the command that a message gives after a label.
func advised(t *testing.T, message, label string) string {
	t.Helper()
	Contains(t, "the advice", message, label+":")
	_, rest, _ := strings.Cut(message, label+":")
	command, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(command)
}

func TestAHintNamesATaskByItsIDUnlessItsNameLeadsToIt(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	theirs := w.RunUnread("other", task.Spec{Name: "fix", Command: "touch theirs", Land: task.LandManual})
	older := w.Run(task.Spec{Name: "fix", Command: "touch older", Land: task.LandManual}).ID
	w.Run(task.Spec{Name: "fix", Command: "touch ours", Land: task.LandManual})
	for _, id := range []string{theirs, older} {
		Equal(t, "the hint for a namesake", advised(t, hints(w, id), "Give them up"), "errand discard "+id)
	}
	Contains(t, "the heading", w.Errand("wait", older).OK().Stderr, "fix ("+older+") succeeded")
	Equal(t, "the hint for the latest", advised(t, hints(w, "fix"), "Give them up"), "errand discard fix")
}

func TestAdviceWorksWhenPastedInItsOrder(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	shown := w.Errand("exec", "--name", "fix", "--verify", "test ! -e bad", "--", "touch", "good", "bad").
		Exits(1).Stderr
	Equal(t, "whether the message has an id", strings.Contains(shown, "task_"), false)
	w.Sh(advised(t, shown, "Mend them by hand") + " && rm bad && " + advised(t, shown, "Once mended, land them"))
	Equal(t, "the checkout", w.Git("status", "--porcelain"), "?? good")
}

func TestAdviceFitsWhatHoldsTheEdits(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	protected := w.Errand("exec", "--protect", "ci", "--", "touch", "ci").Exits(1).Stderr
	Contains(t, "the verdict", protected, "1 file held, a protected file changed")
	Equal(t, "whether it offers to skip the gate", strings.Contains(protected, "--no-verify"), false)

	mistyped := w.Errand("exec", "--verify", "ture", "--", "touch", "a").Exits(1).Stderr
	w.Sh(strings.Replace(advised(t, mistyped, "Use another check"), "COMMAND", "test -e a", 1))
	Equal(t, "the checkout", w.Git("status", "--porcelain"), "?? a")

	w.Write("held.js", "export const meta = {name: 'held', description: 'Holds'}\n"+
		"await errand.task({name: 'step', command: 'touch b', land: 'manual'})")
	workflow := w.Errand("run", "-f", "held.js").OK().Stderr
	Equal(t, "the hint for a child", advised(t, workflow, "step has not landed"), "errand get step")
}

func TestAModelIsToldOfToolsAndAPersonOfRounds(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	prompt := scripted.Script(BashStep("touch bad"))
	shown := w.Errand("run", "--name", "fix", "--verify", "test ! -e bad", prompt).Exits(1).Stderr
	Contains(t, "the progress", shown, "fix: sent back: verify (`test ! -e bad`) failed")

	reply := w.MCP().Call("get_task", Args{"task_id": "fix"}).Raw
	Contains(t, "the reply", reply, "message_task has the agent mend")
	Equal(t, "whether it names a command", strings.Contains(reply, "errand land"), false)
}
