package record

import (
	"testing"
	"time"

	"github.com/errand/errand/task"
)

func TestALandingIsOneAtATimeAndOutlastsANewTurn(t *testing.T) {
	apply := func(r Record, c Change) *Record {
		t.Helper()
		next, err := Apply(r, c, time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		return &next
	}
	ended := Record{Task: task.Task{State: task.Succeeded}, Turn: Turn{Stage: Done}}
	for _, c := range []Change{CancelLanding{}, EndLanding{}} {
		if _, err := Apply(ended, c, time.Time{}); err == nil {
			t.Errorf("a task with no landing took %T", c)
		}
	}
	landing := apply(ended, BeginLanding{Landing{ID: "first"}})
	if landing.AtRest() || landing.Task.State != task.Succeeded {
		t.Errorf("during a landing the record is %+v", landing)
	}
	if _, err := Apply(*landing, BeginLanding{Landing{ID: "second"}}, time.Time{}); !task.IsKind(err,
		task.ErrConflict) {
		t.Errorf("a second landing gave %v", err)
	}
	if canceled := apply(*landing, CancelLanding{}); !canceled.Landing.CancelRequested ||
		landing.Landing.CancelRequested {
		t.Error("the cancel must show in the new record, and only there")
	}
	if !apply(*landing, Open{}).HasLanding("first") {
		t.Error("a new turn dropped the landing")
	}
	if !apply(*landing, EndLanding{}).AtRest() {
		t.Error("the landing did not end")
	}
}

func TestAnUndoThatLeavesTheWorkInPlaceSettlesNothing(t *testing.T) {
	for _, undo := range []bool{false, true} {
		failed := Record{
			Task:    task.Task{State: task.Failed, Unsettled: true, Changes: &task.Changes{State: task.ChangesLanded}},
			Turn:    Turn{Stage: Done, Recipient: SessionPrefix + "cli"},
			Landing: &Landing{Request: task.LandRequest{Undo: undo}},
		}
		after, err := Apply(failed, EndLanding{}, time.Time{})
		if err != nil || after.Task.Unsettled != undo {
			t.Errorf("with undo %t, unsettled is %t: %v", undo, after.Task.Unsettled, err)
		}
	}
}
