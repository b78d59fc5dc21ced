package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/engine/envfile"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/engine/tasklog"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/disk"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/internal/support/wakeup"
	"github.com/errand/errand/task"
)

// Worker does the work of one kind of task.
type Worker interface {
	// Run carries an attempt to its end, and leaves no process behind. An error
	// fails the turn, with its kind if it is a *task.Error. When ctx ends, Run saves
	// what it can and returns an error; ctx may have ended before Run is called.
	Run(ctx context.Context, attempt *Attempt) (Outcome, error)
}

// Outcome is what a worker has to show, whether or not it failed. The Isolator stores it.
type Outcome struct {
	Output   string `json:"Output"`
	ExitCode *int   `json:"ExitCode"`
	// Transient marks a failure that another try might not meet.
	Transient bool `json:"Passing"`
	// NextPhase ends only this record.PoolPhase, and not the turn.
	NextPhase bool `json:"-"`
}

// Planner turns what a caller asks for into what will run, by that caller's settings.
type Planner interface {
	Plan(plan.Caller, task.Spec) (plan.Plan, error)
	Team(plan.Caller, task.TeamSpec) (plan.Plan, error)
	PlanReviewer(plan.Parent, plan.Review) (plan.Plan, error)
	// CheckVerify refuses a verify command that the caller may not give.
	CheckVerify(caller plan.Caller, command string) error
	// Model resolves a model that a message names.
	Model(caller plan.Caller, dir, harness, ref string) (record.Model, error)
	// Reach returns a model as this node calls it.
	Reach(record.Model) (record.Model, error)
	// FitToNode adds this node's own settings to the plan of a pool's task.
	FitToNode(*plan.Plan) error
	// Confinement returns the rules of a task that works in dir on this node.
	Confinement(planned *plan.Plan, env config.Env, dir string, mirror plan.Mirror) confine.Rules
	// Ceiling is the most access that the caller may use.
	Ceiling(plan.Caller) (task.Access, error)
	Agents(plan.Caller, task.AgentsRequest) (task.AgentsReply, error)
	Workflows(plan.Caller) (task.WorkflowsReply, error)
	// Slots is how many tasks may work at once.
	Slots() int
	// ReservePercent is how much of each window of a harness's subscription new work in dir must leave.
	ReservePercent(env config.Env, dir, harness string) (float64, error)
}

// Options holds the engine's parts.
type Options struct {
	Store   record.Store
	Planner Planner
	Workers map[task.Kind]Worker
	// Isolator runs the workers of isolated tasks.
	Isolator Isolator
	// Retention is how long a finished task is kept. Nil is for ever.
	Retention   func() time.Duration
	Transcripts Transcripts
	Observers   []Observer
	// Cluster is nil on one machine. Env is the node's own environment.
	Cluster Cluster
	Env     config.Env
	// Home holds the logs and the environments, in its Data.
	Home config.Home
	Log  *slog.Logger
	// Reserve, if set, lets a cancel and a sweep be stored on a full disk.
	Reserve *disk.Reserve
	// SleepUntil waits for a time of the wall clock. Nil is wakeup.At, whose kernel timer no fake clock moves.
	SleepUntil func(context.Context, time.Time) error
	// Hooks, if set, names the hooks that want a type of notification. It must not block.
	Hooks func(task.NotificationType) []string
	// Listen, if set, is called once an earlier engine's processes are gone, and
	// before any task resumes. A call from one of those would pass for the owner's.
	Listen func() error
}

// Engine is safe for concurrent use. Those that share a store must be in one Cluster.
type Engine struct {
	store   record.Store
	planner Planner
	workers map[task.Kind]Worker
	home    config.Home
	log     *slog.Logger
	logs    tasklog.Logs
	envs    *envfile.Vault
	reserve *disk.Reserve
	hub     wakeup.Hub
	claims  claims

	transcripts Transcripts
	bookmarks   bookmarks
	announced   announcements
	observers   []Observer
	hooks       func(task.NotificationType) []string

	isolator   Isolator
	retention  func() time.Duration
	sleepUntil func(context.Context, time.Time) error

	// node is empty on one machine.
	cluster Cluster
	node    string
	env     config.Env

	// life ends when the engine stops.
	life context.Context
	stop context.CancelCauseFunc
	wg   sync.WaitGroup
	// resumed is false while a live record may still name a worker that died with the last engine.
	resumed atomic.Bool

	mu          sync.Mutex
	attempts    map[string]*Attempt
	supervisors map[proc.ID]*Attempt
	landings    map[string]*landingRun
	// heldEnvs has the environment that each task holds, and stale the tasks that other nodes have changed.
	heldEnvs map[string]string
	stale    map[string]bool
}

// errShutdown is the cause given to workers when the engine stops. It is no
// cancel: their tasks stay as they are, for the next start to pick up.
var errShutdown = errors.New("the daemon is stopping")

// Start ends the processes that an earlier engine left, resumes its tasks, and
// returns once each task's state is true again.
func Start(ctx context.Context, options Options) (*Engine, error) {
	files := tasklog.Dir(filepath.Join(options.Home.Data, "logs"))
	e := &Engine{
		cluster: options.Cluster, env: options.Env, heldEnvs: map[string]string{}, stale: map[string]bool{},
		store: options.Store, planner: options.Planner, workers: options.Workers,
		home: options.Home, log: options.Log, logs: tasklog.Logs{Keeper: files, Files: files},
		attempts: map[string]*Attempt{}, supervisors: map[proc.ID]*Attempt{},
		isolator: options.Isolator, retention: options.Retention, landings: map[string]*landingRun{},
		claims: claims{expiry: map[string]*time.Timer{}}, transcripts: options.Transcripts,
		observers: options.Observers, hooks: options.Hooks, reserve: options.Reserve,
	}
	e.sleepUntil = options.SleepUntil
	if e.sleepUntil == nil {
		e.sleepUntil = wakeup.At
	}
	e.life, e.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	if e.cluster != nil {
		e.node, e.logs.Keeper = e.cluster.Node(), e.cluster.Logs()
	}
	if err := os.MkdirAll(string(files), 0o700); err != nil {
		return nil, err
	}
	if err := e.recover(ctx, options.Listen); err != nil {
		e.Stop()
		return nil, fmt.Errorf("recover tasks: %w", err)
	}
	if e.cluster != nil {
		e.wg.Go(e.followCluster)
	}
	if e.retention != nil {
		e.wg.Go(e.retain)
	}
	return e, nil
}

// Stop stops every worker and waits for them. It cancels no task.
func (e *Engine) Stop() {
	e.mu.Lock()
	e.stop(errShutdown)
	e.mu.Unlock()
	e.hub.WakeAll() // If the store has failed, those who wait must find out.
	e.wg.Wait()
}

func (e *Engine) running() bool { return e.life.Err() == nil }

// Unfinished counts the tasks that have not ended, in every session.
func (e *Engine) Unfinished(ctx context.Context) (int, error) {
	return view(ctx, e, func(reader record.Reader) (int, error) {
		return reader.Count(record.Filter{Unfinished: true})
	})
}

// dispatch brings the workers in line with a record that has just been committed.
func (e *Engine) dispatch(r *record.Record) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dispatchLanding(r)
	attempt := e.attempts[r.Task.ID]
	here := r.Live && r.Placement == e.node
	if attempt != nil && (!here || attempt.epoch != r.Epoch) {
		attempt.cancel(errStale) // It has ended, unless another node ended its task.
		delete(e.attempts, r.Task.ID)
	}
	switch {
	case !here:
	case attempt != nil && attempt.epoch == r.Epoch:
		attempt.observe(r)
	case e.running() && e.resumed.Load():
		attempt = newAttempt(e, r)
		e.attempts[r.Task.ID] = attempt
		attempt.observe(r)
		e.wg.Go(attempt.run)
	}
}

// until calls check at once and after each wake-up of a topic, until it reports
// true or fails, or ctx ends.
func (e *Engine) until(ctx context.Context, topics []string, check func(record.Reader) (bool, error)) error {
	changed, stop := e.hub.Watch(topics...)
	defer stop()
	for {
		done, err := view(context.WithoutCancel(ctx), e, check)
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// view returns what read finds in one snapshot of the store.
func view[T any](ctx context.Context, e *Engine, read func(record.Reader) (T, error)) (found T, err error) {
	err = e.store.View(ctx, func(reader record.Reader) (err error) {
		found, err = read(reader)
		return err
	})
	return found, err
}
