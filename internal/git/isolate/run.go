package isolate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/git/redirect"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const briefing = "You work in a private copy of the project, and your edits are merged when you finish. " +
	"Leave them in its files: commit if you like, but do not push, stash, amend a commit that you did not make, " +
	"or change branch. Files that git ignores are not merged."

// Run implements engine.Isolator.
func (s *Service) Run(ctx context.Context, a *engine.Attempt, worker engine.Worker) (engine.Outcome, error) {
	if a.Plan.Isolation == nil && !a.Plan.Kind.EditsFiles() {
		return worker.Run(ctx, a) // Each task below it finds its own target.
	}
	if a.Plan.Reviews != nil {
		return s.runReviewer(ctx, a, worker)
	}
	if a.Plan.Isolation == nil && len(a.Workspace().IsolatedAbove()) == 0 {
		return s.runInPlace(ctx, a, worker)
	}
	j, err := s.load(ctx, a.ID(), a.Env)
	if err != nil {
		return engine.Outcome{}, err
	}
	j.attempt = a
	j.inTurn = true
	j.onPoolNode = a.PoolPhase() == record.PhaseRemote

	// A task that is not isolated works right in its target. But if a task above has given up its
	// worktree, this one gets a worktree in its stead, and keeps it until its work has landed.
	hasOwnWork := j.Latest.Turn == a.Task().Turn || !j.pending().Empty()
	if a.Plan.Isolation == nil && !hasOwnWork {
		found, err := s.findTarget(ctx, a)
		if err != nil {
			return engine.Outcome{}, err
		}
		if len(found.bypassed) == 0 {
			defer found.release()
			return s.runInTarget(ctx, a, worker, found.enclosing)
		}
		found.release()
	}

	r := &runner{job: j, worker: worker, unlock: s.worktreeLocks.mustLock(a.ID(), exclusive)}
	defer func() { r.unlock() }()
	if err := j.reload(ctx); err != nil {
		return engine.Outcome{}, err
	}
	if j.onPoolNode {
		return r.runOnPoolNode(ctx)
	}
	return r.run(ctx)
}

// runInTarget runs a task in the worktree of the enclosing task, or if that is nil in the checkout.
func (s *Service) runInTarget(
	ctx context.Context, a *engine.Attempt, worker engine.Worker, enclosing *job,
) (engine.Outcome, error) {
	if enclosing == nil {
		return s.runInPlace(ctx, a, worker)
	}
	inside, err := enclosing.enter(a, enclosing.place(enclosing.worktree(), a.Task().Cwd))
	if err != nil {
		return engine.Outcome{}, err
	}
	var outcome engine.Outcome
	run := func() bool {
		outcome, err = worker.Run(ctx, enclosing.askForCommitMessage(ctx, inside))
		return err == nil
	}
	if !enclosing.isGroupOf(a) {
		run()
	} else if err := enclosing.runStep(ctx, a, run); err != nil {
		return outcome, err
	}
	outcome.Output = withCheckoutPaths(a, outcome.Output)
	s.logError(s.checkpointIfRemote(ctx, enclosing.task.ID))
	if enclosing.status().phase == editable {
		s.logError(s.refresh(context.WithoutCancel(ctx), enclosing.task.ID, a.Env))
	}
	return outcome, err
}

// enter moves an attempt into the task's worktree. It returns the attempt to give to the worker, whose
// prompt has its paths pointed there, and whose plan has the rules of working in a worktree.
func (j *job) enter(a *engine.Attempt, place engine.Place) (*engine.Attempt, error) {
	place, err := redirected(place, redirect.New(place.Checkout, j.worktree(), a.Env))
	if err != nil {
		return nil, err
	}
	moved := a.Plan
	moved.Spec.Prompt = place.InwardText(moved.Spec.Prompt)
	moved.WorktreeNote = text.Paragraphs(briefing, portsBriefing(j.worktree()))
	if moved.Spec.Access.Exceeds(task.AccessRead) {
		moved.WorktreeNote = text.Paragraphs(moved.WorktreeNote, j.gateBriefing())
		// So that git can commit from a subfolder too.
		moved.Writable = append(slices.Clip(moved.Writable), filepath.Join(place.Worktree, ".git"))
	}
	a.Workspace().Move(place)
	return a.WithPlan(moved), os.MkdirAll(place.Dir, 0o777) // git stores no empty folder.
}

// withCheckoutPaths points the paths in an agent's answer at the checkout, since another task will get the worktree.
func withCheckoutPaths(a *engine.Attempt, output string) string {
	if a.Task().Kind != task.KindAgent {
		return output
	}
	return a.Place().OutwardText(output)
}

// runner takes one attempt of a task that has its own worktree to its end. It holds the
// worktree's lock exclusively, except while the worker runs.
type runner struct {
	*job
	worker engine.Worker
	// unlock releases the worktree's lock.
	unlock func()
	// checkpointing serializes checkpoints, which come from the worker and from the tasks below it.
	checkpointing sync.Mutex
}

// run is the attempt on the node that has the checkout.
func (r *runner) run(ctx context.Context) (engine.Outcome, error) {
	a := r.attempt
	how := r.status().resume(r.Latest.Turn == a.Task().Turn && r.Latest.Try == a.Try())
	if ctx.Err() != nil && (how == byBeginning || how == byWaitingForPool) {
		return engine.Outcome{}, context.Cause(ctx) // There is nothing to save.
	}
	var err error
	switch how {
	case byBeginning:
		err = r.begin(ctx)
	case byWaitingForPool:
		return engine.Outcome{NextPhase: true}, nil
	case byTakingBack:
		err = r.takeBack(context.WithoutCancel(ctx))
	case byContinuing:
		err = r.reopen(ctx)
	}
	if r.repo == nil || r.Latest.Turn != a.Task().Turn {
		return engine.Outcome{}, err // It failed before the state was this turn's.
	}
	for err == nil && r.status().progress != finished {
		switch now := r.status(); {
		case now.side == remote:
			return engine.Outcome{NextPhase: true}, nil
		case now.progress == workDue:
			err = r.runWorker(ctx)
		default:
			err = r.landOrRepair(ctx)
		}
	}
	if a.ShuttingDown() && r.status().progress != finished {
		return r.Latest.Outcome, cmp.Or(context.Cause(ctx), err)
	}
	if err := r.endTry(err); err != nil {
		return r.Latest.Outcome, err
	}
	r.tearDownOwn(ctx)
	r.service.logError(r.leave(context.WithoutCancel(ctx))) // The work is safe even if this fails.
	return r.result()
}

// reopen picks up a try that a restart cut off.
func (r *runner) reopen(ctx context.Context) error {
	if err := r.openRepo(ctx); err != nil {
		return err
	}
	if r.status().progress == landingDue {
		// While the task was queued, `errand path` may have handed its worktree to the user.
		return r.pinUserEdits(context.WithoutCancel(ctx))
	}
	return nil
}

// endTry notes that the try is over. failure may be nil, and does not replace an earlier one.
func (r *runner) endTry(failure error) error {
	r.Latest.Failure = cmp.Or(r.Latest.Failure, task.AsError(failure))
	return r.advance(tryEnded)
}

// result is what the attempt reports for the try.
func (r *runner) result() (engine.Outcome, error) {
	if r.Latest.Failure != nil {
		return r.Latest.Outcome, r.Latest.Failure
	}
	return r.Latest.Outcome, nil
}

// runWorker runs the worker, and pins what it leaves. The worker's own failure is stored, not returned.
func (r *runner) runWorker(ctx context.Context) error {
	a := r.attempt
	worktree := r.worktree()
	if worktree == nil {
		return workspace.ErrGone
	}
	place := r.place(worktree, r.task.Cwd)
	if r.onPoolNode {
		place.Checkpoint = r.checkpoint
	}
	inside, err := r.enter(a, place)
	if err != nil {
		return err
	}
	inside = r.askForCommitMessage(ctx, inside)
	if r.Latest.Repairs > 0 {
		_ = a.Conversation().Record(ctx, engine.Batch{}) // It only stops showing the check that failed.
	}

	r.unlock()
	var outcome engine.Outcome
	failure := a.GateWait().Resume(ctx)
	if failure == nil {
		outcome, failure = r.worker.Run(ctx, inside)
	}
	if failure != nil && ctx.Err() != nil {
		failure = context.Cause(ctx)
	}
	if failure == nil {
		failure = r.relockAfterSuccess(ctx)
	} else {
		r.relockAfterFailure(ctx)
	}
	if a.ShuttingDown() {
		return cmp.Or(failure, context.Cause(ctx))
	}

	// While the lock was free, a landing in mid-turn may have changed the state.
	if err := r.reload(ctx); err != nil {
		return err
	}
	outcome.Output = withCheckoutPaths(a, outcome.Output)
	if r.Latest.Repairs > 0 && outcome.Output == "" {
		outcome.Output = r.Latest.Outcome.Output
	}
	r.Latest.Outcome, r.Latest.Failure = outcome, task.AsError(failure)
	if r.status().phase == pinned && ctx.Err() != nil {
		// The worker was stopped because its worktree was left half overwritten. Those files are not its edits.
		r.treeOnDisk = ""
		return context.Cause(ctx)
	}
	return r.pinResult(context.WithoutCancel(ctx), worktree)
}

// pinResult pins the edits of a worker that has ended.
func (r *runner) pinResult(ctx context.Context, worktree *workspace.Worktree) error {
	before := r.Work.Result.Tree
	err := r.collect(ctx)
	if err == nil {
		r.nameIgnoredOutput(ctx, worktree)
	}
	if verdict := r.changes.Review; verdict != nil && verdict.Approved && r.Work.Result.Tree != before {
		r.changes.Review = nil // It was about other edits.
	}
	switch {
	case errors.Is(err, workspace.ErrGone):
		return errors.Join(err, r.advance(worktreeGone))
	case err != nil:
		if r.pending().Empty() {
			r.resetChanges() // The files and the ref were those of an earlier landing.
		}
		r.mark(task.ChangesHeld)
		if r.changes.Ref == r.changes.Base {
			r.changes.Ref = "" // It has none of the edits.
		}
		r.changes.Reason = fmt.Sprintf("its edits could not be recorded: %v", err)
		return fmt.Errorf("%s. They are safe in %s; mend the cause, and then land them",
			r.changes.Reason, worktree.Dir)
	case r.Latest.Failure != nil:
		return r.saveAfter(ctx, workerFailed)
	}
	return r.saveAfter(ctx, workerEnded)
}

// relockAfterSuccess takes the worktree's lock again, once the tasks below have left the worktree.
// If the wait is cut short, it cancels them and returns why.
func (r *runner) relockAfterSuccess(ctx context.Context) error {
	locks := &r.service.worktreeLocks
	if unlock, ok := locks.tryLock(r.task.ID, exclusive); ok {
		r.unlock = unlock
		return nil
	}
	// A parked task needs a slot to go on, and a task that wants the lock may have the last one.
	// So the lock is only waited for while parked, and taken afterwards.
	err := r.attempt.Children().Await(ctx, false, func() error {
		release, err := locks.lock(ctx, r.task.ID, exclusive)
		release()
		return err
	})
	if err == nil {
		r.unlock, err = locks.lock(ctx, r.task.ID, exclusive)
	}
	if err != nil {
		r.relockAfterFailure(ctx)
	}
	return err
}

// relockAfterFailure takes the worktree's lock again, and cancels the tasks below if they are in the way.
func (r *runner) relockAfterFailure(ctx context.Context) {
	locks := &r.service.worktreeLocks
	if unlock, ok := locks.tryLock(r.task.ID, exclusive); ok {
		r.unlock = unlock
		return
	}
	if !r.attempt.ShuttingDown() {
		r.service.logError(r.attempt.Children().Await(ctx, true, func() error { return nil }))
	}
	r.unlock = locks.mustLock(r.task.ID, exclusive)
}
