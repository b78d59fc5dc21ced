package engine

import (
	"errors"
	"os"
	"strings"

	"github.com/errand/errand/task"
)

// A monitor may never end, so retention would never reach what it leaves behind.
const (
	keptFirings   = 20
	keptEvents    = 200
	keptChildren  = 100
	maxMonitorLog = 8 << 20
)

// trimHistory removes a monitor's oldest events, and the oldest tasks that it started.
func (t *txn) trimHistory(r *Record) error {
	t.TrimEvents(r, keptEvents)
	if !r.Delegated {
		return nil
	}
	children, err := t.Tasks(Filter{Parent: r.Task.ID})
	if err != nil {
		return err
	}
	for _, child := range children[min(len(children), keptChildren):] {
		tree, err := t.Tasks(Filter{Below: child.Path})
		if err == nil {
			err = t.deleteIfSettled(child, append(tree, child))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deleteIfSettled deletes top's tree, unless a task in it still runs, has edits
// that have not landed, or has an unread ending within limits.retention_days.
func (t *txn) deleteIfSettled(top *Record, tree []*Record) error {
	for _, r := range tree {
		changes := r.Task.Changes
		if r.Stage != Done || changes != nil && changes.State != task.ChangesNone && changes.State != task.ChangesLanded {
			return nil
		}
		unread, err := t.Notices(NoticeFilter{TaskID: r.Task.ID})
		if err != nil || len(unread) > 0 && t.now.Before(r.Task.FinishedAt.AddDate(0, 0, r.Rules.Limits.RetentionDays)) {
			return err
		}
	}
	t.DeleteTree(strings.TrimSuffix(top.Path, "/"))
	e := t.engine
	t.AfterCommit(func() {
		for _, r := range tree {
			go e.removeFiles(r.Task.ID)
		}
	})
	return nil
}

// removeFiles deletes what a deleted task kept outside the store.
func (e *Engine) removeFiles(taskID string) {
	if err := errors.Join(e.logs.Remove(taskID), os.RemoveAll(e.artifactDir(taskID))); err != nil {
		e.log.Error("remove a task's files", "task", taskID, "error", err)
	}
}
