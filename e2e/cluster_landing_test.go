//go:build programs

package e2e

import (
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/task"
)

func TestSmokeOtherNodesWaitForALandingAndCancelIt(t *testing.T) {
	f := NewCluster(t, Setup{}, "lease_seconds = 6")
	a, b := f.Add("a", "[]"), f.Add("b", "[]").Up()
	onB := b.Client.WithSession("both")
	gate := a.Gate()
	begin := func(n *Node, id string) (verify int) {
		t.Helper()
		request := task.LandRequest{Task: id, TimeoutSeconds: new(0.0)}
		Check(t, ErrOf(n.Client.WithSession("both").Land(n.Ctx, request)))
		return gate.Await(1)[0]
	}

	id := a.Run(task.Spec{Command: "touch new; exit 1", Verify: gate.Pass}).ID
	verify := begin(a, id)
	Equal(t, "whether b shows the landing", b.Get(id).Changes.Landing, true)
	for _, named := range [][]string{{id}, nil} {
		reply, err := onB.Wait(b.Ctx, task.WaitRequest{Tasks: named, TimeoutSeconds: new(0.0)})
		Check(t, err)
		Equal(t, "whether the wait timed out", reply.TimedOut, true)
	}
	canceled, err := onB.Cancel(b.Ctx, id)
	Check(t, err)
	Equal(t, "whether there was anything to cancel", canceled.CancelRequested, true)
	Equal(t, "whether verify still runs", Alive(verify), false)
	noticed, err := onB.Wait(b.Ctx, task.WaitRequest{})
	Check(t, err)
	Contains(t, "the reason", noticed.Tasks[0].Changes.Reason, "canceled")

	// A node that is gone for good takes its landing along.
	c := f.Add("c", "[]")
	stranded := c.Run(task.Spec{Command: "touch new; exit 1", Verify: gate.Pass}).ID
	begin(c, stranded)
	c.KillDaemon()
	b.Poll("c to be forgotten", func() bool { return b.Errand("nodes", "forget", "c").Status == 0 })
	WantChanges(t, b.Wait(stranded)[0], task.ChangesHeld)

	begin(a, id)
	gate.Open()
	WantChanges(t, b.Wait(id)[0], task.ChangesLanded)
}

func TestRealWorkOfAForgottenNodeIsReadBranchedAndDiscarded(t *testing.T) {
	f := NewCluster(t, Setup{}, "lease_seconds = 6")
	a, b := f.Add("a", "[]"), f.Add("b", `["default"]`).Up()
	clone := t.TempDir()
	a.Git("clone", "-q", ".", clone)
	a.Write("wip", "the user's\n")
	local := a.Run(task.Spec{Command: "touch lost", Land: task.LandManual}).ID
	gate := a.Gate()
	id := a.Start(Pooled(task.Spec{Command: gate.Pass + "; echo precious >work"}))
	gate.Await(1)
	a.KillDaemon()
	gate.Open()
	b.Await(id, func(row task.Task) bool {
		return row.Changes != nil && row.Changes.State.Waits() && strings.Contains(row.StateDetail, "node a")
	})
	b.Poll("a to be forgotten", func() bool { return b.Errand("nodes", "forget", "a").Status == 0 })
	a.Sh("mv .git .git-lost")

	Contains(t, "the diff", b.Errand("diff", id).OK().Stdout, "+precious")
	land := b.Program(Binary(), "land", id, "--branch", "rescue")
	land.Dir = clone
	b.Finish(land).OK()
	Equal(t, "the branch", b.Git("-C", clone, "show", "rescue:work"), "precious")

	Contains(t, "the refusal", b.Errand("diff", local).Exits(2).Stderr, "can only be discarded")
	b.Errand("discard", local).OK()
	WantChanges(t, b.Get(local), task.ChangesNone)
}
