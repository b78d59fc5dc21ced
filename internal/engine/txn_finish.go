package engine

import (
	"fmt"
	"slices"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const reportAttachment = "report"

func turnAttachment(turn int) string { return fmt.Sprintf("turn/%d", turn) }

// finish is the only way a turn ends. One that does not succeed cancels what is
// below it, and its ending is held back until all that has stopped.
func (t *txn) finish(r *record.Record, ending record.Ending) error {
	if !r.Task.CancelRequestedAt.IsZero() {
		ending.State, ending.Error = task.Canceled, nil
	}
	if err := t.releaseWaits(r); err != nil {
		return err
	}
	if ending.State == task.Succeeded {
		t.markStarted(r)
		return t.end(r, ending, record.Close{Ending: ending}, record.End{})
	}
	var busy bool
	err := t.skippable("stop the tasks below it", func() (err error) {
		if _, err := t.cancelBelow(r); err != nil {
			return err
		}
		busy, err = unfinishedBelow(t, r)
		return err
	})
	if err != nil {
		return err
	}
	if busy {
		return t.apply(r, record.Close{Ending: ending})
	}
	return t.end(r, ending, record.Close{Ending: ending}, record.End{})
}

// releaseWaits gives up what a worker that has stopped may have left: an open question, and a ticket.
func (t *txn) releaseWaits(r *record.Record) error {
	if err := t.dropQuestion(r); err != nil {
		return err
	}
	return t.skippable("pass on its turn under a concurrency cap", func() error { return t.returnTicket(r) })
}

func unfinishedBelow(reader record.Reader, r *record.Record) (bool, error) {
	if !r.HasChildren() {
		return false, nil
	}
	return exists(reader, record.Filter{Below: r.Path, Unfinished: true})
}

// end makes an ending final: the turn's record, its event and its notice commit together.
func (t *txn) end(r *record.Record, ending record.Ending, changes ...record.Change) error {
	if err := t.apply(r, changes...); err != nil {
		return err
	}
	if err := t.keepTurn(r, ending.Output); err != nil {
		return err
	}
	if r.Task.Kind == task.KindMonitor {
		// The ending shows the last firing.
		t.DeleteNotices(record.NoticeFilter{TaskID: r.Task.ID, Kind: record.NoticeChange})
	}
	t.notify(r, record.NoticeEnding, r.Recipient)
	if ending.State == task.Succeeded {
		err := t.skippable("pass on the tasks that it started", func() error { return t.reassignOrphans(r) })
		if err != nil {
			return err
		}
	}
	if err := t.skippable("deal with its unread messages", func() error { return t.resolveUnread(r) }); err != nil {
		return err
	}
	t.wake(r.Recipient)
	return t.skippable("end the tasks above it", func() error { return t.endAncestors(r) })
}

// keepTurn stores the finished turn as it will always read.
func (t *txn) keepTurn(r *record.Record, output string) error {
	turn := r.Task
	turn.Output, turn.StateDetail = output, ""
	turn.Unsettled = false // It can change after the turn has ended.
	if r.Reported {
		var report task.Report
		if _, err := attachment(t, turn.ID, reportAttachment, &report); err != nil {
			return err
		}
		turn.Result, turn.Artifacts = report.Result, report.Artifacts
		t.Attach(turn.ID, reportAttachment, nil)
	}
	if turn.Kind.Converses() || turn.Kind == task.KindWorkflow {
		t.AddSearchText(turn.ID, text.Joined("\n", turn.Output, string(turn.Result)))
	}
	return t.attach(turn.ID, turnAttachment(turn.Turn), turn)
}

// reassignOrphans passes what a succeeded task leaves running or undelivered to its own
// recipient, so that those endings still reach somebody.
func (t *txn) reassignOrphans(r *record.Record) error {
	if r.Task.Kind.Composite() || !r.Delegated {
		return nil
	}
	successor, err := t.liveRecipient(r.Recipient)
	if err != nil {
		return err
	}
	orphans, err := t.Tasks(record.Filter{Recipient: r.Task.ID, Unfinished: true})
	if err != nil {
		return err
	}
	for _, orphan := range orphans {
		orphan.Recipient = successor
		t.save(orphan)
	}
	undelivered, err := t.Notices(record.NoticeFilter{Recipient: r.Task.ID})
	if err != nil {
		return err
	}
	for _, notice := range undelivered {
		notice.Recipient = successor
		t.PutNotice(notice)
		if err := t.alertReassigned(notice); err != nil {
			return err
		}
		// A claim that ran out would wake only the recipient that is gone.
		t.AfterCommit(func() { t.engine.claims.release([]string{notice.ID}) })
	}
	t.wake(successor)
	return t.passQuestionsUp(r, true)
}

// resolveUnread deals with the messages that arrived too late for a turn. After a
// success they start the next one; otherwise their senders can see that they failed.
func (t *txn) resolveUnread(r *record.Record) error {
	if !r.Task.Kind.Converses() {
		return nil
	}
	unread, err := t.Messages(record.MessageFilter{TaskID: r.Task.ID, Pending: true})
	if err != nil || len(unread) == 0 {
		return err
	}
	fail := func(why string) error {
		for _, message := range unread {
			message.Delivery = task.Undeliverable(why)
			t.PutMessage(message)
		}
		return nil
	}
	if r.Task.State != task.Succeeded {
		return fail("the task " + pastTense(r.Task.State) + " before it read this")
	}
	turn := record.Turn{EnvID: r.EnvID}
	if turn.Recipient, err = t.liveRecipient(unread[0].Sender); err != nil { // The sender may have ended since.
		return err
	}
	turn, err = t.memberTurn(r, turn)
	if isRefusal(err) {
		return fail(err.Error())
	} else if err != nil {
		return err
	}
	if err := t.open(r, turn); err != nil {
		return err
	}
	return t.enqueue(r)
}

func pastTense(state task.State) string {
	if state == task.Canceled {
		return "was canceled"
	}
	return string(state)
}

// endAncestors ends the nearest task above r that waited for r to stop.
func (t *txn) endAncestors(r *record.Record) error {
	for _, id := range slices.Backward(r.Ancestors()) {
		t.wake(id)
		ancestor, err := load(t, id)
		if err != nil {
			return err
		}
		if ancestor.Stage != record.Closing {
			continue
		}
		if busy, err := unfinishedBelow(t, ancestor); busy || err != nil {
			return err
		}
		return t.end(ancestor, *ancestor.Ending, record.End{})
	}
	return nil
}

// startOver drops a failed try, and whatever it had started, for a fresh one.
func (t *txn) startOver(r *record.Record) error {
	if _, err := t.cancelBelow(r); err != nil {
		return err
	}
	if err := t.forgetChildren(r); err != nil {
		return err
	}
	if err := t.releaseWaits(r); err != nil {
		return err
	}
	if err := t.apply(r, record.StartOver{LogStart: t.engine.logs.Size(r.Task.ID)}); err != nil {
		return err
	}
	return t.enqueue(r)
}

// forgetChildren keeps the tasks that r started earlier from reporting to a
// conversation that begins afresh and knows nothing of them.
func (t *txn) forgetChildren(r *record.Record) error {
	t.DeleteNotices(record.NoticeFilter{Recipient: r.Task.ID})
	children, err := t.Tasks(record.Filter{Recipient: r.Task.ID, Unfinished: true})
	for _, child := range children {
		child.Forgotten = true
		t.save(child)
	}
	return err
}
