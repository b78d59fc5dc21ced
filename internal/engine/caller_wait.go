package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

const (
	maxNoticesInReply = 500
	// maxWaitSeconds keeps a huge time-out from overflowing a duration.
	maxWaitSeconds = 1e9
)

// Wait returns when the named tasks have ended or one of them, or a task below
// them, asks for input. With none named it returns the caller's undelivered
// notices, or waits for the next if anything is outstanding. A task that waits is
// parked, and a message for it ends an agent's wait as a time-out would.
func (c *Caller) Wait(ctx context.Context, req task.WaitRequest) (task.WaitReply, error) {
	// Whoever may start a task must be able to wait for its end.
	if err := c.may(toolname.WaitTask); err != nil && c.may(toolname.Delegate) != nil {
		return task.WaitReply{}, err
	}
	if len(req.Tasks) > task.MaxPlanSteps {
		return task.WaitReply{}, task.Errorf(task.ErrTooLarge, "a wait names at most %d tasks", task.MaxPlanSteps)
	}
	limited := ctx
	if seconds := req.TimeoutSeconds; seconds != nil {
		if *seconds < 0 {
			return task.WaitReply{}, task.Errorf(task.ErrInvalid, "timeout_seconds cannot be negative")
		}
		var stop context.CancelFunc
		limited, stop = context.WithTimeoutCause(ctx,
			time.Duration(min(*seconds, maxWaitSeconds)*float64(time.Second)), errWaitOver)
		defer stop()
	}
	w := &waiter{Caller: c, req: req, reply: task.WaitReply{Tasks: []task.Task{}}}
	if err := c.engine.store.View(ctx, w.resolve); err != nil {
		return task.WaitReply{}, err
	}
	if len(w.ids) > 1 {
		woken, stop := c.engine.hub.Track(w.ids...)
		defer stop()
		w.tally = &tally{woken: woken, recheck: w.ids, ended: map[string]bool{}}
	}
	var err error
	if c.Attempt == nil {
		err = c.engine.until(limited, w.topics(), w.collect)
	} else {
		err = w.waitParked(ctx, limited)
	}
	if errors.Is(err, errWaitOver) {
		err = c.engine.store.View(ctx, w.timeOut)
	}
	c.noteCollected(ctx, w.reply.Tasks...)
	return w.reply, err
}

var errWaitOver = errors.New("the wait timed out")

type waiter struct {
	*Caller
	req task.WaitRequest
	ids []string
	// teams are those that ids name, or name a member of.
	teams        []string
	namesMonitor bool
	// tally is set if more than one task is named.
	tally *tally
	reply task.WaitReply
}

func (w *waiter) resolve(reader record.Reader) error {
	reader = w.engine.withWorking(reader)
	listed := map[string]bool{}
	for _, ref := range w.req.Tasks {
		r, err := w.findAwaitable(reader, ref)
		if err != nil {
			return err
		}
		if r.AtRest() {
			// The group's ending is old, and would be taken for the answer.
			step, err := w.answerer(reader, r)
			if err != nil {
				return err
			}
			r = cmp.Or(step, r)
		}
		if !listed[r.Task.ID] {
			listed[r.Task.ID] = true
			w.ids = append(w.ids, r.Task.ID)
		}
		w.namesMonitor = w.namesMonitor || r.Task.Kind == task.KindMonitor
		if r.IsMember() {
			w.teams = append(w.teams, r.Task.ParentID)
		} else if r.Task.Kind == task.KindTeam {
			w.teams = append(w.teams, r.Task.ID)
		}
	}
	return nil
}

// topics leaves out the caller's address unless a notice can end the wait. Otherwise each
// ending in a session would wake all its waits.
func (w *waiter) topics() []string {
	if w.Attempt == nil && len(w.ids) > 0 && !w.namesMonitor && !w.takesMail() {
		return w.ids
	}
	return append([]string{w.address()}, w.ids...)
}

// waitParked is the wait of a task. It collects only while it holds its slot, so
// that no notice is claimed for as long as the task is queued for one.
func (w *waiter) waitParked(ctx, limited context.Context) error {
	a := w.Attempt
	if err := a.questions.passUp(ctx); err != nil {
		return err
	}
	for {
		done, err := view(ctx, w.engine, w.collect)
		if done || err != nil {
			return err
		}
		if limited.Err() != nil {
			return context.Cause(limited)
		}
		err = a.park(ctx, record.Park{Reason: record.ForTasks, Detail: "waiting for the tasks that it started"},
			func() error {
				return w.engine.until(limited, w.topics(), func(reader record.Reader) (bool, error) {
					if over, err := w.isOver(reader); over || err != nil {
						return over, err
					}
					mail, err := hasMail(reader, a.ID())
					if mail {
						err = errWaitOver
					}
					return false, err
				})
			})
		if err != nil {
			return err
		}
	}
}

func hasMail(reader record.Reader, taskID string) (bool, error) {
	unread, err := reader.Messages(record.MessageFilter{TaskID: taskID, Pending: true, Last: 1})
	return len(unread) > 0, err
}

// isOver reports whether collect would succeed.
func (w *waiter) isOver(reader record.Reader) (bool, error) {
	if mail, err := w.unclaimedMail(reader); len(mail) > 0 || err != nil {
		return true, err
	}
	if len(w.ids) == 0 {
		_, over, err := w.unclaimedNotices(reader)
		return over, err
	}
	if possible, err := w.mayBeOver(reader); !possible {
		return false, err
	}
	_, over, err := w.named(reader)
	return over, err
}

// collect fills in the reply, if the wait is over.
func (w *waiter) collect(reader record.Reader) (bool, error) {
	w.reply.Tasks, w.reply.Mail = w.reply.Tasks[:0], nil
	if err := w.collectMail(reader); err != nil {
		return false, err
	}
	mail := len(w.reply.Mail) > 0
	if len(w.ids) == 0 {
		over, err := w.collectNotices(reader)
		return over || mail, err
	}
	if possible, err := w.mayBeOver(reader); err != nil || !possible && !mail {
		return false, err
	}
	records, over, err := w.named(reader)
	if !over && !mail || err != nil {
		return false, err
	}
	for _, r := range records {
		shown := r.Row()
		if r.Stage == record.Done || r.Task.InputRequest != nil || r.Task.Kind == task.KindMonitor && w.req.Any {
			if shown, err = w.engine.showTask(reader, r, r.Task.Turn); err == nil {
				err = w.attachNotice(reader, &shown)
			}
		}
		if err != nil {
			return false, err
		}
		w.reply.Tasks = append(w.reply.Tasks, shown)
	}
	return true, nil
}

// named returns the named tasks and then those below them that ask, and whether
// that ends the wait.
func (w *waiter) named(reader record.Reader) (records []*record.Record, over bool, err error) {
	if records, err = w.awaited(w.engine.withWorking(reader)); err != nil {
		return nil, false, err
	}
	var below []*record.Record
	ended := 0
	for _, r := range records {
		if r.AtRest() {
			ended++
			continue
		}
		changed, err := w.hasChange(reader, r)
		if err != nil {
			return nil, false, err
		}
		over = over || changed || w.wakesFor(r)
		if r.HasChildren() {
			askers, err := reader.Tasks(record.Filter{Below: r.Path, State: task.AwaitingInput})
			if err != nil {
				return nil, false, err
			}
			for _, asker := range slices.Backward(askers) {
				same := func(r *record.Record) bool { return r.Task.ID == asker.Task.ID }
				if w.wakesFor(asker) && !slices.ContainsFunc(below, same) && !slices.ContainsFunc(records, same) {
					below = append(below, asker)
				}
			}
		}
	}
	over = over || len(below) > 0 || ended == len(records) || w.req.Any && ended > 0
	return append(records, below...), over, nil
}

// wakesFor reports whether r has a question that ends this wait.
func (w *waiter) wakesFor(r *record.Record) bool {
	switch {
	case r.Task.InputRequest == nil:
		return false
	case r.AskedOf == w.address():
		return true
	case w.Attempt != nil && (w.Attempt.first.Task.Kind == task.KindAgent || w.Attempt.Plan.Fires != nil):
		// An agent or a schedule is not woken again and again by a question that has gone past it.
		if record.IsSession(r.AskedOf) || slices.Contains(w.Attempt.first.Ancestors(), r.AskedOf) {
			return false
		}
	}
	return !w.req.Foreground || record.IsSession(r.AskedOf)
}

// unclaimedNotices returns the caller's notices that no other reply is carrying, and
// whether the wait is over: there are some, or none can come.
func (w *waiter) unclaimedNotices(reader record.Reader) (free []record.Notice, over bool, err error) {
	notices, err := reader.Notices(record.NoticeFilter{Recipient: w.address(), Limit: maxNoticesInReply})
	if err != nil {
		return nil, false, err
	}
	if len(notices) > 0 {
		free = slices.DeleteFunc(notices, func(notice record.Notice) bool {
			return notice.Kind == record.NoticeMail || w.engine.claims.held(notice.ID)
		})
		return free, len(free) > 0, nil
	}
	outstanding, err := exists(reader,
		record.Filter{Recipient: w.address(), Unfinished: true, Noticed: true, Awaited: true})
	if outstanding || err != nil {
		return nil, false, err
	}
	landings, err := withLandings(reader, func(r *record.Record) bool { return r.Landing.Recipient == w.address() })
	if len(landings) > 0 || err != nil {
		return nil, false, err
	}
	teams, err := w.busyTeams(reader)
	return nil, len(teams) == 0, err
}

func (w *waiter) collectNotices(reader record.Reader) (bool, error) {
	free, over, err := w.unclaimedNotices(reader)
	if err != nil || len(free) == 0 {
		return over, err
	}
	for _, notice := range free {
		if !w.engine.claim(notice) {
			continue
		}
		r, err := load(reader, notice.TaskID)
		if err != nil {
			return false, err
		}
		shown, err := w.engine.showTask(reader, r, notice.Turn)
		if err != nil {
			return false, err
		}
		shown.NoticeID = notice.ID
		w.reply.Tasks = append(w.reply.Tasks, shown)
	}
	return len(w.reply.Tasks) > 0, nil
}

// timeOut fills in the reply of a wait that ran out. It delivers nothing.
func (w *waiter) timeOut(reader record.Reader) error {
	w.reply.Tasks, w.reply.TimedOut = w.reply.Tasks[:0], true
	records, err := w.awaited(reader)
	for _, r := range records {
		w.reply.Tasks = append(w.reply.Tasks, r.Row())
	}
	return err
}
