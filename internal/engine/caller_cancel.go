package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// cancelTimeout is how long past the grace period Cancel waits for things to stop.
const cancelTimeout = 5 * time.Second

// Cancel stores a request to stop a task and everything below it, through
// finished tasks too. It returns when they have stopped, or after a time-out.
func (c *Caller) Cancel(ctx context.Context, ref string) (task.CancelReply, error) {
	if err := c.may(toolname.CancelTask); err != nil {
		return task.CancelReply{}, err
	}
	c.engine.reserve.Draw()
	var target record.Record
	var reply task.CancelReply
	var landings map[string]string
	err := c.update(ctx, func(t *txn, _ *record.Record) error {
		r, err := c.findOther(t, ref)
		if err != nil {
			return err
		}
		landings, err = t.cancelLandings(func(other *record.Record) bool {
			return strings.HasPrefix(other.Path, r.Path) || requestedUnder(r.Path)(other)
		})
		if err != nil {
			return err
		}
		if reply.LeftTeam, err = t.cancelMembership(r); err != nil {
			return err
		}
		unfinished, err := t.cancelTree(r)
		reply.CancelRequested = unfinished || len(landings) > 0 || reply.LeftTeam
		target = *r
		return err
	})
	reply.TaskID, reply.State = target.Task.ID, target.Task.State
	if err != nil {
		return reply, err
	}
	if !reply.CancelRequested {
		return reply, nil
	}
	limited, stop := context.WithTimeout(ctx, target.Rules.Limits.CancelGrace+cancelTimeout)
	defer stop()
	topics := slices.AppendSeq([]string{reply.TaskID}, maps.Keys(landings))
	err = c.engine.until(limited, topics, func(reader record.Reader) (bool, error) {
		r, err := load(reader, reply.TaskID)
		if err != nil {
			return false, err
		}
		reply.State = r.Task.State
		if landing, err := anyUnderWay(reader, landings); landing || err != nil {
			return false, err
		}
		busy, err := unfinishedBelow(reader, r)
		return r.Stage == record.Done && !busy, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return reply, err
}

// cancelMembership takes a member out of a team that goes on, and reports whether r was one.
// The team then holds its edits, as it does those of a turn that was canceled.
func (t *txn) cancelMembership(r *record.Record) (bool, error) {
	if !r.IsMember() || !r.Task.CancelRequestedAt.IsZero() {
		return false, nil
	}
	team, err := load(t, r.Task.ParentID)
	if err != nil || team.Stage == record.Done || team.TeamEnding() {
		return false, err
	}
	if err := t.dismiss(r); err != nil {
		return false, err
	}
	return true, t.apply(r, record.LeaveTeam{Canceled: r.Stage == record.Done})
}

// cancelTree reports whether r, or anything below it, had yet to end.
func (t *txn) cancelTree(r *record.Record) (bool, error) {
	unfinished := r.Stage != record.Done
	anyBelow, err := t.cancelBelow(r)
	if err != nil {
		return false, err
	}
	if err := t.dismiss(r); err != nil {
		return false, err
	}
	return unfinished || anyBelow, t.cancel(r)
}

// cancelBelow stops the tasks below r, and the landings that it or they have asked for.
func (t *txn) cancelBelow(r *record.Record) (bool, error) {
	// A turn that never started has asked for none, which spares a query for each step that is skipped.
	if !r.Task.StartedAt.IsZero() {
		if _, err := t.cancelLandings(requestedUnder(r.Path)); err != nil {
			return false, err
		}
	}
	if !r.HasChildren() {
		return false, nil
	}
	// Newest first, which puts children before their parents.
	below, err := t.Tasks(record.Filter{Below: r.Path, Unfinished: true})
	if err != nil {
		return false, err
	}
	for _, descendant := range below {
		if err := t.cancel(descendant); err != nil {
			return false, err
		}
	}
	return len(below) > 0, nil
}

// cancel stops one task. One whose try has begun always ends through a worker,
// which may have output to collect or edits to save.
func (t *txn) cancel(r *record.Record) error {
	if r.Stage == record.Done || r.Stopping() {
		return nil
	}
	if err := t.apply(r, record.RequestCancel{}); err != nil {
		return err
	}
	switch {
	case r.Live:
		return t.dropQuestion(r)
	case r.Begun:
		return t.wrapUp(r)
	default:
		return t.finish(r, record.Ending{State: task.Canceled})
	}
}

// wrapUp gives a task a worker but no slot, only to save what it has and end.
func (t *txn) wrapUp(r *record.Record) error {
	if err := t.dropQuestion(r); err != nil {
		return err
	}
	if r.Placement == record.PoolQueue(r.Rules.Pool) {
		r.Placement = t.engine.node // It has no worktree, so any node will do.
	}
	return t.apply(r, record.Yield{Park: record.Park{Reason: record.ForWrapUp, Detail: "stopping"}})
}
