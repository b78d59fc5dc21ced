package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/task"
)

// Land lands a finished task's held work through its gate, or takes its landing
// back. The task's changes say how it went, or that it is still under way.
func (c *Caller) Land(ctx context.Context, req task.LandRequest) (reply task.Reply, err error) {
	if err := c.may(toolname.LandTask); err != nil {
		return reply, err
	}
	var timedOut <-chan time.Time
	if seconds := req.TimeoutSeconds; seconds != nil {
		timedOut = time.After(time.Duration(min(*seconds, maxWaitSeconds) * float64(time.Second)))
	}
	asked := record.Landing{Request: req, Recipient: c.address()}
	if c.Attempt != nil {
		asked.RequesterPath = c.Attempt.first.Path
	}
	l, err := c.beginLanding(ctx, asked)
	if err != nil {
		return reply, err
	}
	select {
	case <-l.done:
		if l.refusal != nil {
			return reply, l.refusal
		}
	case <-timedOut:
	case <-ctx.Done():
		return reply, context.Cause(ctx)
	}
	err = c.engine.store.View(ctx, func(reader record.Reader) error {
		r, err := load(reader, l.attempt.ID())
		if err == nil {
			reply.Task, err = c.engine.showTask(reader, r, r.Task.Turn)
		}
		if err != nil || reply.Task.Changes.Landing {
			return err
		}
		<-l.done // Its end is stored.
		reply.Already = req.Message == "" && !l.moved && alreadyDone(*l.attempt.first.Task.Changes, *reply.Task.Changes)
		return c.attachNotice(reader, &reply.Task)
	})
	return reply, err
}

// alreadyDone reports whether a landing or an undo found the work where it was to put it.
func alreadyDone(before, after task.Changes) bool {
	done := after.Reason == "" && (after.State == task.ChangesLanded || after.State == task.ChangesUndone)
	return done && before.State == after.State && before.Branch == after.Branch
}

// Land lands a task of a group or a team, on behalf of that group or team. It waits to the end,
// and sends no notice. It also takes a task in mid-turn: what that has written so far lands,
// and it works on undisturbed.
func (c Children) Land(ctx context.Context, req task.LandRequest) (task.Changes, error) {
	a := c.attempt
	l, err := a.Caller().beginLanding(ctx, record.Landing{Request: req})
	if _, busy := errors.AsType[record.LandingUnderWayError](err); busy {
		return c.landAfterOther(ctx, req)
	} else if err != nil {
		return task.Changes{}, err
	}
	defer context.AfterFunc(ctx, func() { l.attempt.cancel(context.Cause(ctx)) })()
	<-l.done
	if l.refusal != nil {
		return task.Changes{}, l.refusal
	}
	if ctx.Err() != nil {
		return task.Changes{}, context.Cause(ctx)
	}
	landed, err := a.engine.LoadIsolated(ctx, l.attempt.ID(), new(any))
	if err != nil {
		return task.Changes{}, err
	}
	return *landed.Changes, nil
}

// landAfterOther waits out a landing that somebody else asked for, and lands only what that leaves.
func (c Children) landAfterOther(ctx context.Context, req task.LandRequest) (task.Changes, error) {
	e := c.attempt.engine
	err := e.until(ctx, []string{req.Task}, func(reader record.Reader) (bool, error) {
		r, err := load(reader, req.Task)
		return err == nil && r.Landing == nil, err
	})
	if err != nil {
		return task.Changes{}, err
	}
	after, err := e.LoadIsolated(ctx, req.Task, new(any))
	if err != nil {
		return task.Changes{}, err
	}
	if !after.Changes.State.Waits() {
		return *after.Changes, nil
	}
	return c.Land(ctx, req)
}

// beginLanding stores a landing, and starts it once that has committed.
func (c *Caller) beginLanding(ctx context.Context, asked record.Landing) (l *landingRun, err error) {
	if err := checkLandRequest(asked.Request); err != nil {
		return nil, err
	}
	if req := asked.Request; req.Verify != "" && (req.Undo || req.NoVerify) {
		return nil, task.Errorf(task.ErrInvalid, "verify goes with neither undo nor no_verify")
	}
	if err := c.checkVerify(asked.Request.Verify); err != nil {
		return nil, err
	}
	asked.ID = newID("landing")
	requester := c.planCaller()
	// A group or a team lands by its plan, which was checked at admission.
	byPlan := asked.Recipient == ""
	var waiter *Attempt
	if byPlan && c.Attempt.first.Task.Kind.Composite() {
		waiter = c.Attempt
	}
	var ceiling task.Access
	if !byPlan {
		if ceiling, err = c.engine.planner.Ceiling(requester); err != nil {
			return nil, err
		}
	}
	err = c.update(ctx, func(t *txn, _ *record.Record) error {
		r, err := c.findOther(t, asked.Request.Task)
		if err != nil {
			return err
		}
		if !byPlan {
			if err := requireLandingAccess(ceiling, r); err != nil {
				return err
			}
		}
		if err := cmp.Or(requireChanges(r), c.engine.requireAtHand(ctx, r)); err != nil {
			return err
		}
		if !byPlan && r.Stage != record.Done {
			return task.Errorf(task.ErrConflict, "%s is %s; wait for it, or cancel it first", r.Task.Name, r.Task.State)
		}
		if !c.engine.running() {
			return task.Errorf(task.ErrUnavailable, "%v", errShutdown)
		}
		if err := c.replaceVerify(t, r, asked.Request.Verify, ceiling); err != nil {
			return err
		}
		r.OwnerNode = c.engine.node // Another can only be one that has been forgotten.
		if err := t.apply(r, record.BeginLanding{Landing: asked}); err != nil {
			return err
		}
		t.emit(r, task.EventChanges)
		t.AfterCommit(func() { l = c.engine.startLanding(*r, c.isolatorEnv(), waiter) })
		return nil
	})
	return l, err
}

func checkLandRequest(req task.LandRequest) error {
	switch {
	case req.Undo && req.Branch != "":
		return task.Errorf(task.ErrInvalid, "give branch or undo, not both")
	case !req.Undo && len(req.Paths) > 0:
		return task.Errorf(task.ErrInvalid, "paths go with undo")
	case slices.Contains(req.Paths, ""):
		return task.Errorf(task.ErrInvalid, "one of the paths is empty")
	case req.Undo && req.Message != "":
		return task.Errorf(task.ErrInvalid, "give message or undo, not both")
	case req.Message != "" && strings.TrimSpace(req.Message) == "":
		return task.Errorf(task.ErrInvalid, "the commit message is empty")
	case len(req.Message) > task.MaxTextBytes:
		return task.Errorf(task.ErrTooLarge, "the commit message is over the limit of 1 MiB")
	}
	return nil
}

// mayLand refuses a caller that could not have made the task's changes without approval.
func (c *Caller) mayLand(r *record.Record) error {
	ceiling, err := c.engine.planner.Ceiling(c.planCaller())
	if err != nil {
		return err
	}
	return requireLandingAccess(ceiling, r)
}

func requireLandingAccess(ceiling task.Access, r *record.Record) error {
	if task.AccessWrite.Exceeds(ceiling) || r.Task.Access.Exceeds(ceiling) {
		return task.Errorf(task.ErrForbidden,
			"a caller with %s access may not decide on the work of %s. Do not try again", ceiling, r.Task.Name)
	}
	return nil
}

func requireChanges(r *record.Record) error {
	switch {
	case r.Task.Changes != nil:
		return nil
	case r.Rules.Isolated:
		return task.Errorf(task.ErrConflict, "%s has not worked in a worktree yet", r.Task.Name)
	case r.Task.Kind.Composite():
		return task.Errorf(task.ErrConflict,
			"%s has no changes of its own: each of its children lands by itself, so name one of them", r.Task.Name)
	case editsInPlace(r):
		return task.Errorf(task.ErrConflict, "%s has no recorded edits", r.Task.Name)
	}
	return task.Errorf(task.ErrConflict, "%s is not isolated, so it has no changes of its own", r.Task.Name)
}

// isolatorEnv is the caller's environment, with its folder as PWD. That leads to a repository which has moved.
func (c *Caller) isolatorEnv() config.Env {
	from := c.planCaller()
	if len(from.Env) == 0 {
		return nil
	}
	return from.Env.With("PWD=" + from.Dir)
}

// Path returns the worktree of a task that is running or has unlanded work.
func (c *Caller) Path(ctx context.Context, req task.PathRequest) (reply task.PathReply, err error) {
	r, err := c.lookUp(ctx, req.Task)
	if err != nil {
		return reply, err
	}
	if err := cmp.Or(c.may(toolname.GetTask), requireChanges(r), c.engine.requireAtHand(ctx, r)); err != nil {
		return reply, err
	}
	reply.Path, err = c.engine.isolator.Path(ctx, r.Task.ID, c.isolatorEnv())
	return reply, err
}

func (c *Caller) readDiff(ctx context.Context, r *record.Record, req task.ReadRequest, w io.Writer) error {
	if req.Turn < 0 || req.Turn > r.Task.Turn {
		return task.Errorf(task.ErrNotFound, "%s has no turn %d; choose from 1 to %d",
			r.Task.Name, req.Turn, r.Task.Turn)
	}
	if r.Task.Changes == nil && editsInPlace(r) {
		return nil // It has had no checkpoint, since it has only read.
	}
	if err := cmp.Or(requireChanges(r), c.engine.requireOwnerNode(ctx, r)); err != nil {
		return err
	}
	req.Task = r.Task.ID
	return c.engine.isolator.Diff(ctx, req, c.isolatorEnv(), &skipper{to: w, left: req.Offset})
}

// editsInPlace reports whether a task is an agent that may write right in a checkout.
func editsInPlace(r *record.Record) bool {
	return r.Task.Kind == task.KindAgent && r.Rules.Writes && len(r.IsolatedIDs) == 0
}

// skipper drops the first bytes that are written to it.
type skipper struct {
	to   io.Writer
	left int64
}

func (s *skipper) Write(p []byte) (int, error) {
	skipped := min(s.left, int64(len(p)))
	s.left -= skipped
	n, err := s.to.Write(p[skipped:])
	return int(skipped) + n, err
}
