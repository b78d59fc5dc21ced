package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/schedule"
	"github.com/errand/errand/task"
)

const watchAttachment = "watch"

// watch is the stored state of a monitor's turn.
type watch struct {
	task.Monitor
	Turn int `json:"turn"`
	// Began is set during a firing, whose output starts at LogStart.
	Began    time.Time `json:"began,omitzero"`
	LogStart int64     `json:"log_start,omitempty"`
	// Output is the end of what the last firing printed. Digest covers all of
	// that, and how the firing ended.
	Output string `json:"output,omitempty"`
	Digest string `json:"digest,omitempty"`
}

// last returns how the latest firing ended.
func (w *watch) last() (Outcome, error) {
	if len(w.History) == 0 {
		return Outcome{}, nil
	}
	outcome := Outcome{Output: w.Output, ExitCode: w.History[0].ExitCode}
	if failure := w.History[0].Error; failure != nil {
		return outcome, failure
	}
	return outcome, nil
}

// monitor is an attempt that runs its command again and again.
type monitor struct {
	*Attempt
	watch
	when schedule.Schedule
	// sweptTo is the child at which the last sweep reached its limit. The next goes on from there,
	// so that children which must stay, as for unlanded work, hide no older ones.
	sweptTo string
}

// Repeat calls fire each time that the task's schedule is due, and parks the task
// in between. What fire writes to the log is that firing's output. It returns when
// ctx ends, or with the result of the last firing when no more is due.
func (a *Attempt) Repeat(ctx context.Context, fire func(context.Context) (exitCode *int, err error)) (Outcome, error) {
	m := &monitor{Attempt: a}
	err := m.resume(ctx)
	for err == nil && !m.NextAt.IsZero() {
		detail := "next firing at " + m.NextAt.In(m.when.Zone()).Format("2006-01-02 15:04:05 MST")
		if err = a.park(ctx, record.Park{Reason: record.ForSchedule, Detail: detail},
			func() error { return a.SleepUntil(ctx, m.NextAt) }); err == nil {
			err = m.fire(ctx, fire)
		}
	}
	outcome, failure := m.last()
	return outcome, cmp.Or(err, failure)
}

// resume takes up the schedule where the last worker left it. A firing that was
// cut off counts as one, and is not made again.
func (m *monitor) resume(ctx context.Context) (err error) {
	spec, turn := m.Plan.Spec, m.first.Task.Turn
	if m.when, err = schedule.Parse(spec.Schedule, spec.Timezone, now()); err != nil {
		return err
	}
	if _, err := m.Load(ctx, watchAttachment, &m.watch); err != nil {
		return err
	}
	if m.Turn != turn {
		begun := m.first.Task.StartedAt
		if turn == 1 {
			begun = m.first.Task.CreatedAt // It may have stood in the queue past its first time.
		}
		m.watch = watch{Turn: turn, Monitor: task.Monitor{
			Schedule: spec.Schedule, Timezone: spec.Timezone, NextAt: m.when.First(begun).UTC(),
		}}
		return m.Save(ctx, watchAttachment, m.watch)
	}
	if m.Began.IsZero() || ctx.Err() != nil {
		return nil
	}
	return m.record(ctx, m.Began, nil, task.Errorf(task.ErrInterrupted, "the daemon stopped during the firing"))
}

func (m *monitor) fire(ctx context.Context, run func(context.Context) (*int, error)) error {
	if err := m.sweepChildren(ctx); err != nil && ctx.Err() == nil {
		m.engine.log.Error("remove a monitor's old tasks", "task", m.ID(), "error", err)
	}
	if m.engine.logs.Size(m.ID()) > maxMonitorLog {
		if err := m.engine.logs.Empty(m.ID()); err != nil {
			return err
		}
	}
	m.NextAt = time.Time{}
	m.Began = now()
	m.LogStart = m.engine.logs.Size(m.ID())
	err := m.update(ctx, func(t *txn, r *record.Record) error {
		// Each firing of a top-level monitor may start limits.max_tree_tasks.
		r.Spawned = 0
		r.LogStart = min(r.LogStart, m.LogStart)
		t.save(r)
		return t.attach(r.Task.ID, watchAttachment, m.watch)
	})
	if err != nil {
		return err
	}
	firing, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limit := m.first.Rules.Timeout
	m.timeout.arm(limit, 0, func() { stop(task.Errorf(task.ErrTimeout, "the firing timed out after %s", limit)) })
	exitCode, err := run(firing)
	m.timeout.arm(0, 0, nil)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		err = cmp.Or(context.Cause(firing), err)
	}
	return m.record(ctx, now(), exitCode, task.AsError(err))
}

// record stores a firing, and tells the parent if it differs from the one before.
func (m *monitor) record(ctx context.Context, ended time.Time, exitCode *int, failure *task.Error) error {
	logs, hash := m.engine.logs, sha256.New()
	_, hashErr := logs.CopyTo(hash, m.ID(), m.LogStart)
	output, err := logs.Tail(m.ID(), m.LogStart, outputTail)
	if err := errors.Join(hashErr, err); err != nil {
		return err
	}
	digest := fmt.Sprintf("%x %v", hash.Sum(nil), failure)
	firing := task.Firing{
		StartedAt: m.Began, FinishedAt: now(), ExitCode: exitCode, Error: failure, Changed: digest != m.Digest,
	}
	m.History = append([]task.Firing{firing}, m.History[:min(len(m.History), keptFirings-1)]...)
	m.NextAt, m.Began = m.when.Next(m.Began, ended).UTC(), time.Time{}
	m.Firings++
	m.Output = output
	m.Digest = digest
	return m.update(ctx, func(t *txn, r *record.Record) error {
		if err := t.attach(r.Task.ID, watchAttachment, m.watch); err != nil || m.NextAt.IsZero() {
			return err // The last firing is told as the task's ending.
		}
		r.Task.ExitCode = exitCode
		r.Task.Failing = failure != nil
		r.Task.Summary = record.Summarize(output)
		r.Task.Progress = nil
		t.save(r)
		if failure != nil && failure.Kind == task.ErrTimeout {
			if err := t.cancelStarted(r); err != nil {
				return err
			}
		}
		if firing.Changed {
			t.emit(r, task.EventChange)
			t.DeleteNotices(record.NoticeFilter{TaskID: r.Task.ID, Kind: record.NoticeChange})
			t.notify(r, record.NoticeChange, r.Recipient)
		}
		t.TrimEvents(r, keptEvents)
		return t.reassignOrphans(r)
	})
}

// cancelStarted cancels the tasks that report to r. For a monitor, those are the
// present firing's.
func (t *txn) cancelStarted(r *record.Record) error {
	started, err := t.Tasks(record.Filter{Recipient: r.Task.ID, Unfinished: true})
	for _, child := range started {
		if _, err := t.cancelTree(child); err != nil {
			return err
		}
	}
	return err
}

// showWatch adds a monitor's firings to the view of its latest turn.
func showWatch(reader record.Reader, r *record.Record, shown *task.Task) error {
	var w watch
	if _, err := attachment(reader, r.Task.ID, watchAttachment, &w); err != nil || w.Turn != r.Task.Turn {
		return err
	}
	shown.Monitor = &w.Monitor
	if r.Stage == record.Done {
		w.NextAt = time.Time{}
		return nil
	}
	var report task.Report
	_, err := attachment(reader, r.Task.ID, reportAttachment, &report)
	shown.Output, shown.Result, shown.Artifacts = w.Output, report.Result, report.Artifacts
	return err
}

// hasChange reports whether a change of the monitor r has yet to reach the waiter.
func (w *waiter) hasChange(reader record.Reader, r *record.Record) (bool, error) {
	if r.Task.Kind != task.KindMonitor || !w.req.Any {
		return false, nil
	}
	notices, err := reader.Notices(record.NoticeFilter{
		Recipient: w.address(), TaskID: r.Task.ID, Kind: record.NoticeChange,
	})
	return len(notices) > 0 && !w.engine.claims.held(notices[0].ID), err
}
