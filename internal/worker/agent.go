// Package worker joins the workers in the folders below it.
package worker

import (
	"context"
	"errors"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/harness"
)

// Agent runs an agent on whichever harness its model is for. A task that falls back
// to another takes its conversation and its files along.
type Agent struct {
	Builtin, Harnesses engine.Worker
}

// Run implements engine.Worker.
func (w Agent) Run(ctx context.Context, a *engine.Attempt) (engine.Outcome, error) {
	for {
		next := w.Harnesses
		if a.Task().Harness == harness.Builtin {
			next = w.Builtin
		}
		if outcome, err := next.Run(ctx, a); !errors.Is(err, engine.ErrHandOver) {
			return outcome, err
		}
	}
}
