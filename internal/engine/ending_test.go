package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/task"
)

func TestAMemberEndsThoughItsLeadCannotBeWoken(t *testing.T) {
	withRig(t, func(r *rig) {
		creator := r.delegate(task.Spec{})
		r.tell(creator, func(ctx context.Context, a *engine.Attempt) error {
			_, err := a.Caller().CreateTeam(ctx, task.TeamSpec{
				Name: "crew", Lead: &task.Spec{Model: unpriced}, Members: []task.Spec{{Name: "ann"}},
			})
			return err
		})
		r.tell(r.get(task.Lead).ID, succeed)
		// The budget cannot count the idle lead's model, so the lead may have no more turns.
		budget := task.Budget{BudgetUSD: 5}
		_, err := r.user.Message(r.Context(), task.MessageRequest{Task: creator, Message: "go on", Budget: budget})
		r.check(err)

		r.tell(r.get("ann").ID, succeed)

		if ann := r.requireState("ann", task.Succeeded); len(ann.Warnings) > 0 {
			r.Errorf("a refusal was taken for a fault: %v", ann.Warnings)
		}
		lead, err := r.user.Get(r.Context(), task.GetRequest{Task: task.Lead})
		r.check(err)
		if len(lead.Messages) != 1 || !strings.Contains(string(lead.Messages[0].Delivery), "cannot be measured") {
			r.Errorf("the lead's mail does not say why it failed: %+v", lead.Messages)
		}
	})
}

func TestATaskWhoseResultCannotBeReadFails(t *testing.T) {
	withRig(t, func(r *rig) {
		id := r.delegate(task.Spec{})
		r.tell(id, func(ctx context.Context, a *engine.Attempt) error {
			return a.Caller().ReportResult(ctx, task.Report{Result: json.RawMessage("1")})
		})
		r.damage(id, "report")

		r.tell(id, succeed)

		shown := r.requireState(id, task.Failed)
		if shown.Output != "done" || !strings.Contains(shown.Error.Message, "cannot be decoded") {
			r.Errorf("the output or the cause is lost: %q, %v", shown.Output, shown.Error)
		}
		reply, err := r.user.Wait(r.Context(), task.WaitRequest{})
		r.check(err)
		if len(reply.Tasks) != 1 {
			r.Errorf("the parent got %d endings", len(reply.Tasks))
		}
	})
}

func TestATeamThatCannotBeReviewedFailsAndItsMemberEnds(t *testing.T) {
	withRig(t, func(r *rig) {
		made, err := r.user.CreateTeam(r.Context(), task.TeamSpec{Name: "crew", Members: []task.Spec{{Name: "ann"}}})
		r.check(err)
		ann := r.get("ann").ID
		r.damage(made.Task.ID, "board")

		r.tell(ann, succeed)

		if shown := r.requireState(ann, task.Succeeded); len(shown.Warnings) != 1 {
			r.Errorf("the member does not say what was skipped: %v", shown.Warnings)
		}
		failed, err := r.user.List(r.Context(), task.ListRequest{State: task.Failed})
		r.check(err)
		if len(failed.Tasks) != 1 || failed.Tasks[0].ID != made.Task.ID {
			r.Errorf("the team did not fail: %+v", failed.Tasks)
		}
	})
}

func TestAnEndingWaitsOutAFullDisk(t *testing.T) {
	withRig(t, func(r *rig) {
		id := r.delegate(task.Spec{})
		synctest.Wait()
		r.store.full.Store(true)
		r.tell(id, succeed)
		time.Sleep(time.Minute)
		r.store.full.Store(false)

		if shown := r.requireState(id, task.Succeeded); len(shown.Warnings) > 0 {
			r.Errorf("it has warnings: %v", shown.Warnings)
		}
	})
}

func TestATeamsEndWaitsForALandingThatTheUserAskedFor(t *testing.T) {
	withRig(t, func(r *rig) {
		members := []task.Spec{{Name: "ann", Isolated: new(true)}, {Name: "bob", Isolated: new(true)}}
		_, err := r.user.CreateTeam(r.Context(), task.TeamSpec{Name: "crew", Members: members})
		r.check(err)
		r.tell(r.get("ann").ID, succeed)
		r.tell(r.get("bob").ID, succeed)
		_, err = r.user.Land(r.Context(), task.LandRequest{Task: "ann", TimeoutSeconds: new(0.0)})
		r.check(err)

		_, err = r.user.Shutdown(r.Context(), task.ShutdownRequest{Team: "crew", Action: task.ShutdownEnd})
		r.check(err)

		r.requireState("crew", task.Succeeded)
		for _, member := range members {
			if state := r.get(member.Name).Changes.State; state != task.ChangesLanded {
				r.Errorf("the work of %s is %s", member.Name, state)
			}
		}
	}, func(o *engine.Options) { o.Isolator = newIsolator() })
}

func TestAWaitThatRunsOutDuringALandingShowsIt(t *testing.T) {
	withRig(t, func(r *rig) {
		members := []task.Spec{{Name: "ann", Isolated: new(true)}, {Name: "bob"}}
		_, err := r.user.CreateTeam(r.Context(), task.TeamSpec{Name: "crew", Members: members})
		r.check(err)
		r.tell(r.get("ann").ID, succeed)
		_, err = r.user.Land(r.Context(), task.LandRequest{Task: "ann", TimeoutSeconds: new(0.0)})
		r.check(err)

		reply, err := r.user.Wait(r.Context(), task.WaitRequest{Tasks: []string{"ann"}, TimeoutSeconds: new(1.0)})
		r.check(err)

		if changes := reply.Tasks[0].Changes; !reply.TimedOut || !changes.Landing {
			r.Errorf("timed out: %t, with the changes %+v", reply.TimedOut, changes)
		}
	}, func(o *engine.Options) { o.Isolator = newIsolator() })
}
