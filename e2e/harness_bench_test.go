package e2e

import (
	"slices"
	"time"

	"github.com/errand/errand/task"
)

// timeRun is how long a task takes from its delegation to the news of its success.
func (w *world) timeRun(spec task.Spec) time.Duration {
	began := time.Now()
	wantState(w.t, w.run(spec), task.Succeeded)
	return time.Since(began)
}

// median is in nanoseconds.
func median(times []time.Duration) float64 {
	return float64(slices.Sorted(slices.Values(times))[len(times)/2])
}
