package e2e

import (
	"testing"

	"github.com/errand/errand/task"
)

func TestTheMachineIsKeptAwakeWhileWorkIsOutstanding(t *testing.T) {
	w := newWorld(t, setup{env: []string{"XDG_RUNTIME_DIR=" + t.TempDir()}})
	inhibitor, work := w.gate(), w.gate()
	inhibitor.open()
	w.install("systemd-inhibit", inhibitor.pass+"\nshift 3; exec \"$@\"")
	check(t, w.startDaemon(w.ctx))
	id := w.start(task.Spec{Command: work.pass})
	pid := inhibitor.await(1)[0]
	equal(t, "the inhibitor is alive", alive(pid), true)
	work.open()
	wantState(t, w.wait(id)[0], task.Succeeded)
	w.awaitExit(pid)
}
