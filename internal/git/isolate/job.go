package isolate

import (
	"context"
	"fmt"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/task"
)

// job is one task's isolation state, loaded for one piece of work such as an attempt, a landing
// or a diff. Only the holder of the task's locks may save it.
type job struct {
	state
	// changes is the part of the state that users see.
	changes task.Changes
	task    task.Task

	service *Service
	env     config.Env
	// repo is set by openRepo.
	repo *workspace.Repo
	// checkoutGone is true if repo has outlived the task's checkout, so that work can only go to a branch.
	checkoutGone bool
	// attempt runs the project's commands. It is nil for a job that needs none.
	attempt *engine.Attempt
	// inTurn is true if the task's ending is still to come. A save then waits out a store that is
	// unavailable, since the ending must say where the edits are.
	inTurn bool
	// onPoolNode is true for the attempt that does a task's work for another node.
	onPoolNode bool

	// treeOnDisk is the git tree that the worktree is known to hold, or "".
	treeOnDisk string
	// wasOffered is true if the user has had the worktree since the job was loaded.
	wasOffered bool
	// gateRanHere is true once the gate has run in the task's own worktree.
	gateRanHere bool
	// moved is true once a landing or an undo has changed files or a branch.
	moved bool
	// givenMessage is the commit message that the user gave for this landing, or "".
	givenMessage string
	// replacement is set while a try of a best of N lands.
	replacement *replacement
	// changesChecks is true if the work on its way to land changes check files, so that it may share no check.
	changesChecks bool
	// message, for the agent, and warnings are stored with the next save.
	message  string
	warnings []string
	// messageFor is the step that gets a group's message.
	messageFor string
}

// load reads a task's state. With no env, git gets the daemon's.
func (s *Service) load(ctx context.Context, id string, env config.Env) (*job, error) {
	j := &job{service: s, env: env, task: task.Task{ID: id}}
	if len(env) == 0 {
		j.env = s.env
	}
	return j, j.reload(ctx)
}

// open reads a task's state and opens its repository.
func (s *Service) open(ctx context.Context, id string, env config.Env) (*job, error) {
	j, err := s.load(ctx, id, env)
	if err != nil {
		return j, err
	}
	if j.changes.InPlace && j.Settings.Repo.Top == "" {
		return j, task.Errorf(task.ErrConflict, "%s has no checkpoint; its warnings say why", j.task.Name)
	}
	return j, j.openRepo(ctx)
}

// reload replaces the state with what is stored.
func (j *job) reload(ctx context.Context) error {
	var stored state
	current, err := j.service.engine.LoadIsolated(ctx, j.task.ID, &stored)
	if err != nil {
		return err
	}
	j.state, j.task = stored, current
	j.wasOffered = j.wasOffered || j.status().phase == editable
	j.changes = task.Changes{State: task.ChangesNone}
	if current.Changes != nil {
		j.changes = *current.Changes
	}
	verify, err := j.service.engine.ReplacedVerify(ctx, j.task.ID)
	if err != nil {
		return err
	}
	j.replaceCheck(verify)
	return nil
}

// openRepo opens the task's repository, or this node's replica of it. It adds the commits that a
// pool has sent back.
func (j *job) openRepo(ctx context.Context) (err error) {
	ctx = context.WithoutCancel(ctx)
	if j.repoIsElsewhere() {
		j.repo, err = j.openReplica(ctx)
		if err == nil && j.isOrphan() {
			return j.fetchOrphan(ctx)
		}
	} else {
		err = j.findRepo(ctx)
	}
	if err != nil || j.onPoolNode || j.Remote.ResultPack == "" {
		return err
	}
	if err := j.download(ctx, j.task.ID, j.Remote.ResultPack, j.repo.Unpack); err != nil {
		return fmt.Errorf("fetch its work: %w", err)
	}
	return j.repo.Pin(ctx, j.task.ID, j.pinName(), j.commits()...)
}

// saveAfter applies events to the status, and saves.
func (j *job) saveAfter(ctx context.Context, events ...event) error {
	if err := j.advance(events...); err != nil {
		return err
	}
	return j.save(ctx)
}

// save stores the state, the changes, the message and the warnings in one transaction.
func (j *job) save(ctx context.Context) error {
	replacedPack, err := j.uploadResult(ctx)
	if err != nil {
		return err
	}
	j.Serial++
	j.noteTurn()
	j.changes.GatheredIn = ""
	if j.changes.State == task.ChangesLanded && j.changes.Branch == "" {
		j.changes.GatheredIn = j.GatheredIn
	}
	j.changes.Path = ""
	if j.worktreeInUse() {
		j.changes.Path = j.worktree().Dir
	}
	next := engine.Isolated{
		State: j.state, Changes: j.changes, Message: j.message, MessageFor: j.messageFor, Warnings: j.warnings,
	}
	store := func() error { return j.service.engine.SaveIsolated(ctx, j.task.ID, next) }
	if j.inTurn {
		err = j.attempt.RetryWrite(store)
	} else {
		err = store()
	}
	if err != nil {
		return err
	}
	j.message, j.warnings = "", nil
	j.deletePacks(ctx, replacedPack)
	return nil
}

func (j *job) warnf(format string, args ...any) {
	j.warnings = append(j.warnings, fmt.Sprintf(format, args...))
}

// worktree is the task's own, or nil.
func (j *job) worktree() *workspace.Worktree { return j.service.spares.Owned(j.task.ID) }

// worktreeInUse reports whether the task has a worktree that others may work and land in.
func (j *job) worktreeInUse() bool { return j.status().phase != pinned && j.worktree() != nil }

// workerHasWorktree reports whether the task's worktree is on this node, with edits that are not pinned.
func (j *job) workerHasWorktree() bool { return j.status().phase == working && j.worktree() != nil }

// midTurn reports whether a worker may be editing the worktree now.
func (j *job) midTurn() bool {
	return j.workerHasWorktree() && j.status().progress == workDue && !j.task.State.Ended()
}

func (j *job) isAgent() bool { return j.task.Kind == task.KindAgent }
