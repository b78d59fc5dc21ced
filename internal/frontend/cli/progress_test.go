package cli

import (
	"testing"

	"github.com/errand/errand/task"
)

func TestProgressDoesNotRepeatWhatATaskDidBeforeItWaited(t *testing.T) {
	resumed := task.Task{State: task.Running, Activity: "verify: make test"}
	waiting := resumed
	waiting.StateDetail = "waiting for its reviewer"
	if line := plainLine(waiting, resumed, true); line != "" {
		t.Errorf("after the wait, the line is %q, want none", line)
	}
	if line := plainLine(task.Task{State: task.Running}, resumed, true); line != resumed.Activity {
		t.Errorf("for a new activity, the line is %q, want %q", line, resumed.Activity)
	}
}
