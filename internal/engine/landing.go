package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/task"
)

// landingRun carries out a stored record.Landing on the task's owner node, as an Attempt does a turn.
// Every decision about it is made from the record.
type landingRun struct {
	record.Landing
	// attempt runs the landing's commands. It holds no turn, so neither it nor they can change the task.
	attempt *Attempt
	// done is closed once the end is stored. refusal is then the Isolator's, if it gave one.
	done    chan struct{}
	refusal error
	// moved is then true if it changed files or a branch.
	moved bool
}

// startLanding runs the landing of a record that has just been committed. env is that of whoever asked.
// waiter is the group or the team that asked, or nil.
func (e *Engine) startLanding(r record.Record, env config.Env, waiter *Attempt) *landingRun {
	r.Elapsed = 0 // A landing has a whole time-out of its own.
	l := &landingRun{Landing: *r.Landing, attempt: newAttempt(e, &r), done: make(chan struct{})}
	l.attempt.Env = env
	l.attempt.landing = l
	l.attempt.gateWait.parks = waiter
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.running() {
		e.landings[r.Task.ID] = l
		e.wg.Go(l.run)
	} else {
		l.refusal = task.Errorf(task.ErrUnavailable, "%v", errShutdown) // The next start ends it.
		close(l.done)
	}
	return l
}

func (l *landingRun) run() {
	a := l.attempt
	defer close(l.done)
	defer a.cancel(nil)
	_, l.refusal = a.Load(a.ctx, planAttachment, &a.Plan)
	if l.refusal == nil {
		a.maskSecrets()
		a.timeout.run(true)
		l.moved, l.refusal = a.engine.isolator.Land(a.ctx, a, l.Request, l.Recipient == "")
		a.timeout.run(false)
		_ = a.gateWait.Resume(a.engine.life) // If this fails, so does the next write of the group or the team.
	}
	_ = a.Log.Close() // The task's changes have the end of what was logged.
	err := a.RetryWrite(func() error {
		// A refusal goes to the caller as an error, and leaves nothing to tell of.
		return l.update(func(t *txn, r *record.Record) error { return t.endLanding(r, l.refusal == nil) })
	})
	if err != nil && !errors.Is(err, errStale) {
		a.engine.log.Error("store the end of a landing", "task", a.ID(), "error", err)
	}
}

// update runs write in a transaction, if this landing is still the task's.
func (l *landingRun) update(write func(*txn, *record.Record) error) error {
	a := l.attempt
	return a.engine.update(context.WithoutCancel(a.ctx), func(t *txn) error {
		r, err := load(t, a.ID())
		if err != nil {
			return err
		}
		if !r.HasLanding(l.ID) {
			return errStale
		}
		return write(t, r)
	})
}

// storeSupervisors lets the start after a crash end the landing's processes.
func (l *landingRun) storeSupervisors(ids []proc.ID) error {
	return l.update(func(t *txn, r *record.Record) error {
		return t.attach(r.Task.ID, record.LandingProcessesAttachment, ids)
	})
}

// dispatchLanding stops a task's landing if its committed record says so. The caller holds e.mu.
func (e *Engine) dispatchLanding(r *record.Record) {
	switch l := e.landings[r.Task.ID]; {
	case l == nil:
	case !r.HasLanding(l.ID):
		l.attempt.cancel(errStale) // It has ended, unless another node ended it.
		delete(e.landings, r.Task.ID)
	case r.Landing.CancelRequested:
		l.attempt.cancel(errCanceled)
	}
}

// withLandings returns the tasks whose landing is under way, and that match.
func withLandings(reader record.Reader, match func(*record.Record) bool) ([]*record.Record, error) {
	all, err := reader.Tasks(record.Filter{Landing: true})
	return slices.DeleteFunc(all, func(r *record.Record) bool { return !match(r) }), err
}

// requestedUnder matches the landings that the task with a Record.Path, or one below it, asked for.
func requestedUnder(path string) func(*record.Record) bool {
	return func(r *record.Record) bool { return strings.HasPrefix(r.Landing.RequesterPath, path) }
}

// ownedBy matches the landings that run on a node.
func ownedBy(node string) func(*record.Record) bool {
	return func(r *record.Record) bool { return r.OwnerNode == node }
}

// cancelLandings asks the matching landings to stop, and returns their ids by task id.
func (t *txn) cancelLandings(match func(*record.Record) bool) (map[string]string, error) {
	found, err := withLandings(t, match)
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, r := range found {
		if err := t.apply(r, record.CancelLanding{}); err != nil {
			return nil, err
		}
		ids[r.Task.ID] = r.Landing.ID
	}
	return ids, nil
}

// anyUnderWay reports whether one of some landings, given by task id, has yet to end.
func anyUnderWay(reader record.Reader, ids map[string]string) (bool, error) {
	if len(ids) == 0 {
		return false, nil
	}
	found, err := withLandings(reader, func(r *record.Record) bool { return r.HasLanding(ids[r.Task.ID]) })
	return len(found) > 0, err
}

// endLanding removes a task's landing. Its event and its notice commit with that.
func (t *txn) endLanding(r *record.Record, notify bool) error {
	recipient := r.Landing.Recipient
	if err := t.apply(r, record.EndLanding{}); err != nil {
		return err
	}
	t.Attach(r.Task.ID, record.LandingProcessesAttachment, nil)
	t.emit(r, task.EventChanges)
	if recipient == "" {
		return nil
	}
	t.wake(recipient)
	if !notify {
		return nil
	}
	return t.notifyOfLanding(r, recipient)
}

// endLandings ends the matching landings, which nothing runs any more.
func (t *txn) endLandings(match func(*record.Record) bool) error {
	found, err := withLandings(t, match)
	if err != nil {
		return err
	}
	for _, r := range found {
		if err := t.endLanding(r, true); err != nil {
			return err
		}
	}
	return nil
}

// notifyOfLanding tells a recipient to look at a task's changes again. The notice replaces an
// unread one of the same turn, which would show the same.
func (t *txn) notifyOfLanding(r *record.Record, recipient string) error {
	recipient, err := t.liveRecipient(recipient)
	if task.IsKind(err, task.ErrNotFound) {
		return nil // The task that asked has been removed.
	} else if err != nil {
		return err
	}
	unread, err := t.Notices(record.NoticeFilter{Recipient: recipient, TaskID: r.Task.ID, Kind: record.NoticeEnding})
	if err != nil {
		return err
	}
	for _, notice := range unread {
		if notice.Turn == r.Task.Turn {
			t.DeleteNotices(record.NoticeFilter{ID: notice.ID})
		}
	}
	t.PutNotice(record.Notice{
		ID: newID("notice"), Recipient: recipient, Kind: record.NoticeEnding, TaskID: r.Task.ID, Turn: r.Task.Turn,
	})
	t.wake(recipient)
	return nil
}

// recoverLandings ends the landings that a crash cut off, once their processes are gone and the
// Isolator has finished or taken back their files.
func (e *Engine) recoverLandings(ctx context.Context) error {
	if e.isolator == nil {
		return nil
	}
	if err := e.isolator.Start(ctx, e); err != nil {
		return fmt.Errorf("recover landings: %w", err)
	}
	if err := e.update(ctx, func(t *txn) error { return t.endLandings(ownedBy(e.node)) }); err != nil {
		return err
	}
	return e.importLandingMarkers(ctx)
}

// importLandingMarkers is for a home of format 3, which has no stored landings. It has a file for each
// that was cut off, named after the task and holding the recipient. Each becomes its notice.
func (e *Engine) importLandingMarkers(ctx context.Context) error {
	dir := filepath.Join(e.home.Data, "asked-landings")
	markers, _ := os.ReadDir(dir) // Most homes have none.
	for _, marker := range markers {
		recipient, err := os.ReadFile(filepath.Join(dir, marker.Name()))
		if err != nil {
			return err
		}
		err = e.update(ctx, func(t *txn) error {
			r, err := first(t, record.Filter{ID: marker.Name()})
			if r == nil || len(recipient) == 0 {
				return err
			}
			return t.notifyOfLanding(r, string(recipient))
		})
		if err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}
