package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/secret"
	"github.com/errand/errand/task"
)

// Attempt is a worker's hold on a task, and its only way to the store. Once the
// task has moved on to another worker, its writes are refused.
//
// What only some workers need is in roles: [Models], [Processes], [Conversation],
// [Questions], [Results], [Children], [Calls], [Workspace], [GateWait] and [Watchdog].
//
// The fields are read-only. A worker that wraps another passes on a copy made by [Attempt.WithPlan]
// or [Attempt.WithStdin].
type Attempt struct {
	// Plan is what was asked for, as it was resolved at admission.
	Plan plan.Plan
	// Env is the environment of the turn's caller.
	Env config.Env
	// Log is the task's log.
	Log io.WriteCloser
	// Stdin is a command's input, or nil.
	Stdin io.Reader

	*attemptState
}

// attemptState is what the copies of an Attempt share.
type attemptState struct {
	engine *Engine
	epoch  int
	// landing is set if the attempt runs the commands of a landing, and holds no turn.
	landing *landingRun
	// first is the record as it was when the attempt began, and latest as it was last committed.
	first   record.Record
	latest  atomic.Pointer[record.Record]
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout stopwatch
	waits   waits
	mask    secret.Mask

	gateWait    GateWait
	models      Models
	questions   Questions
	supervisors supervisors
	watchdog    Watchdog
	workspace   Workspace
}

var (
	errCanceled = errors.New("the task was canceled")
	errStale    = task.Errorf(task.ErrConflict, "the calling task has ended")
)

func newAttempt(e *Engine, r *record.Record) *Attempt {
	id := r.Task.ID
	a := &Attempt{attemptState: &attemptState{engine: e, epoch: r.Epoch, first: *r}}
	a.latest.Store(&a.first)
	a.gateWait = GateWait{attempt: a, parks: a}
	a.models = Models{attempt: a}
	a.questions = Questions{attempt: a, turnstile: semaphore.NewWeighted(1)}
	a.watchdog = Watchdog{attempt: a}
	a.workspace = Workspace{attempt: a}
	a.workspace.Move(Place{Dir: r.Task.Cwd})
	a.ctx, a.cancel = context.WithCancelCause(e.life)
	a.Log = &boundedLog{WriteCloser: e.logs.Append(id, func() { e.hub.Wake(logTopic(id)) }), attempt: a}
	if r.Task.Kind == task.KindMonitor {
		return a // Each firing has a time-out of its own.
	}
	a.timeout.arm(r.Rules.Timeout, r.Elapsed, func() {
		a.cancel(task.Errorf(task.ErrTimeout, "timed out after %s; %s", r.Rules.Timeout, HowToGoOn(r.Task)))
	})
	return a
}

// HowToGoOn says what to do about a task that a limit stopped.
func HowToGoOn(stopped task.Task) string {
	switch stopped.Kind {
	case task.KindAgent:
		return "its work is kept, and a message continues it"
	case task.KindTeam:
		return "its members' edits are kept, and a new team can go on from them"
	}
	return "it can be run again"
}

// ID is the task's id.
func (a *Attempt) ID() string { return a.first.Task.ID }

// Task is the task as it was last committed, without output, result or children.
func (a *Attempt) Task() task.Task { return a.latest.Load().Task }

// WithPlan returns the same attempt with another plan, for the worker that the caller wraps.
func (a *Attempt) WithPlan(changed plan.Plan) *Attempt {
	inner := *a
	inner.Plan = changed
	return &inner
}

// WithStdin returns the same attempt with input for its command.
func (a *Attempt) WithStdin(stdin io.Reader) *Attempt {
	inner := *a
	inner.Stdin = stdin
	return &inner
}

// Try counts how often the turn has started over. Each try begins afresh.
func (a *Attempt) Try() int { return a.first.Try }

// FromPrompt is true if the turn starts from the task's prompt, and false if a
// message started it.
func (a *Attempt) FromPrompt() bool { return a.first.FromPrompt }

// Fail stops the worker, which ends with that cause.
func (a *Attempt) Fail(cause error) { a.cancel(cause) }

// ShuttingDown reports whether the daemon is stopping. An error from the worker then ends nothing:
// the task stays as it is for the next start, so work that runs elsewhere is left running.
func (a *Attempt) ShuttingDown() bool { return !a.engine.running() }

// Caller returns the verbs, as this task.
func (a *Attempt) Caller() *Caller { return a.engine.As(Identity{Attempt: a}) }

// observe acts on a committed change of the task. It must not block.
func (a *Attempt) observe(r *record.Record) {
	a.latest.Store(new(*r))
	if r.Stopping() {
		a.cancel(errCanceled)
	}
	a.timeout.run(r.Stage == record.Active || r.Park != nil && r.Park.Reason.Timed())
	a.watchdog.observe(r)
}

// update runs write in a transaction, if the task is still this attempt's. It
// goes ahead after ctx has ended: what a stopping worker has done must be stored.
func (a *Attempt) update(ctx context.Context, write func(*txn, *record.Record) error) error {
	return a.engine.update(context.WithoutCancel(ctx), func(t *txn) error {
		r, err := load(t, a.ID())
		if err != nil {
			return err
		}
		if !r.Live || r.Epoch != a.epoch || a.landing != nil {
			return errStale
		}
		r.Elapsed = a.timeout.elapsed()
		return write(t, r)
	})
}

// run takes the attempt from its start to a stored end.
func (a *Attempt) run() {
	defer a.cancel(nil)
	outcome, err := a.work()
	a.timeout.arm(0, a.timeout.elapsed(), nil) // A timer would keep the attempt in memory for hours.
	if closeErr := a.Log.Close(); err == nil {
		err = closeErr
	}
	if cause := context.Cause(a.ctx); err != nil && cause != nil {
		err = cause
	}
	if err != nil && a.ShuttingDown() {
		return
	}
	a.storeEnding(outcome, a.masked(err))
}

func (a *Attempt) work() (outcome Outcome, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			a.engine.log.Error("worker panic", "task", a.ID(), "panic", fault, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v; the daemon's log has the details", fault)
		}
	}()
	if _, err := a.Load(a.ctx, planAttachment, &a.Plan); err != nil {
		return outcome, err
	}
	if a.PoolPhase() == record.PhaseRemote {
		if err := a.engine.planner.FitToNode(&a.Plan); err != nil {
			return outcome, fmt.Errorf("on the node %s: %w", a.engine.node, err)
		}
	}
	if a.Env, err = a.environment(); err != nil {
		return outcome, task.Errorf(task.ErrInterrupted, "%v; %s", err, HowToGoOn(a.first.Task))
	}
	a.maskSecrets()
	if question := a.first.Task.InputRequest; question != nil && a.Plan.Kind != task.KindWorkflow {
		// The question outlived a restart. The worker will find the answer by its key.
		// A script has more to do meanwhile.
		if err := a.questions.awaitLateAnswer(a.ctx, *question); err != nil && a.ctx.Err() == nil {
			return outcome, err
		}
	}
	return a.observed(a.ctx, a.engine.observers, func(ctx context.Context) (Outcome, error) {
		worker := a.engine.workers[a.first.Task.Kind]
		if len(a.first.IsolatedIDs) > 0 || a.first.Rules.Writes && a.engine.isolator != nil {
			return a.engine.isolator.Run(ctx, a, worker)
		}
		return worker.Run(ctx, a)
	})
}

// Load decodes the value that Save stored under name, in any attempt of the task,
// and reports whether there is one.
func (a *Attempt) Load(ctx context.Context, name string, target any) (bool, error) {
	return view(context.WithoutCancel(ctx), a.engine, func(reader record.Reader) (bool, error) {
		return attachment(reader, a.ID(), name, target)
	})
}

// Save stores a value with the task, durably.
func (a *Attempt) Save(ctx context.Context, name string, value any) error {
	return a.update(ctx, func(t *txn, r *record.Record) error { return t.attach(r.Task.ID, name, value) })
}

// Notef adds a line to the account that `errand logs` shows of an agent. The
// transcript is the record, so a line that cannot be written fails nothing.
func (a *Attempt) Notef(format string, args ...any) {
	if line := strings.TrimSpace(fmt.Sprintf(format, args...)); line != "" {
		_, _ = a.Log.Write([]byte(line + "\n"))
	}
}

// LogTail returns the end of what this try has written to the log.
func (a *Attempt) LogTail() (string, error) {
	if err := a.flushLog(); err != nil {
		return "", err
	}
	return a.engine.logs.Tail(a.ID(), a.first.LogStart, outputTail)
}

// CreateFile creates a file that is kept for as long as the task's log.
func (a *Attempt) CreateFile(name string) (*os.File, error) {
	return a.engine.logs.Create(a.ID(), name)
}
