package isolate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Work outlives the place that it was made for: a checkout that is moved or removed, a node that is
// forgotten, and a daemon that ends with its home.

// findRepo opens the task's repository on this node. If that has moved, the caller's folder may lead to it.
func (j *job) findRepo(ctx context.Context) error {
	home := j.service.home
	mark := cmp.Or(j.changes.Ref, j.onto().ID)
	at, checkoutGone, err := j.Settings.Repo.Find(ctx, j.env, home, j.env.Get("PWD"), mark)
	if err != nil {
		return err
	}
	j.checkoutGone = checkoutGone
	if j.inTurn {
		if err := j.requireCheckout(); err != nil {
			return err
		}
	}
	j.repo, err = workspace.Open(ctx, at, j.env, home)
	return err
}

func (j *job) requireCheckout() error {
	if !j.checkoutGone {
		return nil
	}
	return task.Errorf(task.ErrConflict,
		"the checkout %s is gone; the work of %s can still land on a new branch (--branch NAME)",
		j.Settings.Repo.Top, j.task.Name)
}

// isOrphan reports whether the task has ended, and the node with its repository has been forgotten.
// The engine lets no request for another node's task through otherwise.
func (j *job) isOrphan() bool {
	return j.repoIsElsewhere() && j.task.State.Ended() && !j.worktreeInUse() && !j.onPoolNode
}

// fetchOrphan fills this node's replica with what the cluster still has of an orphan's work.
func (j *job) fetchOrphan(ctx context.Context) error {
	if j.status().side == remote {
		return j.downloadWork(ctx)
	}
	present, err := j.repo.Present(ctx, j.commits())
	if err == nil && len(present) < len(j.commits()) {
		return task.Errorf(task.ErrConflict,
			"the work of %s is only on the node %s, which was forgotten; it can only be discarded",
			j.task.Name, j.OwnerNode)
	}
	return err
}

// adoptOrphan takes an orphan's work from the cluster into the caller's clone of the project.
func (j *job) adoptOrphan(ctx context.Context) error {
	if !j.isOrphan() || j.status().side != remote {
		return nil
	}
	before := *j
	err := j.findRepo(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		err = task.Errorf(task.ErrConflict,
			"the node %s, which had the checkout of %s, was forgotten; run this in a clone that has the commit %s",
			j.OwnerNode, j.task.Name, j.onto().ID)
	}
	if err == nil {
		j.OwnerNode = j.service.cluster.Node
		err = j.downloadWork(ctx)
	}
	if err == nil {
		err = (&runner{job: j}).takeBack(ctx)
	}
	if err != nil {
		*j = before
	}
	return err
}

// WindUp is for a daemon that has stopped, and whose home is about to be removed. It leaves one ref in
// the user's repository for each task with work that has not landed, and no other. It returns a line
// for each that says how to get the work. A task that it fails on keeps its pins.
func (s *Service) WindUp(ctx context.Context) (notes []string) {
	for _, id := range workspace.PinOwners(s.home) {
		note, err := s.windUpTask(ctx, id)
		if err != nil {
			note = fmt.Sprintf("The edits of %s could not be saved (%v). They stay under %s.", id, err, s.home)
		}
		if note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}

// HoldsWork reports whether any task has pins in the home.
func (s *Service) HoldsWork() bool { return len(workspace.PinOwners(s.home)) > 0 }

func (s *Service) windUpTask(ctx context.Context, id string) (note string, err error) {
	j, err := s.load(ctx, id, nil)
	if err != nil {
		return "", err
	}
	if j.Settings.Repo.Top == "" {
		return "", workspace.UnpinEverywhere(s.home, id) // It was cut off before it had changed anything.
	}
	if err := j.openRepo(ctx); err != nil {
		return "", err
	}
	if j.worktreeInUse() {
		if err := j.collect(ctx); err != nil && !errors.Is(err, workspace.ErrGone) {
			return "", err
		}
	}
	keep := ""
	if !j.pending().Empty() || len(j.Aside) > 0 {
		if err := j.publish(ctx, j.pending()); err != nil {
			return "", err
		}
		keep = j.changes.Ref
		note = fmt.Sprintf("The edits of %s have not landed, and are kept at %s. To apply them:\n"+
			"  cd %s && git diff-tree -p --binary %[2]s~ %[2]s | git apply",
			j.task.Name, keep, text.ShellWords(j.repo.Top))
		if j.pending().Empty() {
			note = fmt.Sprintf("%s left commits or stashes; `git log %s` shows them.", j.task.Name, j.changes.Aside)
		}
	}
	if err := j.repo.Unpublish(ctx, id, keep); err != nil {
		return "", err
	}
	return note, workspace.UnpinEverywhere(s.home, id)
}
