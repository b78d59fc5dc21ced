package engine

import (
	"context"
	"time"

	"github.com/errand/errand/task"
)

const topicOutbox = "outbox"

// Outgoing is a notification on its way to one of the owner's hooks.
type Outgoing struct {
	task.Notification
	Hook string `json:"hook"`
	// Tries counts the deliveries that failed. The next is due at Due.
	Tries int       `json:"tries,omitempty"`
	Due   time.Time `json:"due"`
}

// OutboxReader reads the notifications that have yet to be delivered.
type OutboxReader interface {
	// Outbox returns, for each hook, the one that is due first; of equals, the oldest.
	Outbox() ([]Outgoing, error)
}

// OutboxWriter writes them. They outlive the tasks that they are about.
type OutboxWriter interface {
	// PutOutgoing stores a notification, or replaces the one with its id.
	PutOutgoing(Outgoing)
	DeleteOutgoing(id string)
}

// alert tells the owner's hooks of news that reaches a session. It commits with
// that news, and pays no heed to the task's wake, which a model may have set.
func (t *txn) alert(r *Record, kind NoticeKind, recipient string) {
	if t.engine.hooks == nil || kind == NoticeActivity || !isSession(recipient) {
		return
	}
	about := task.NotificationType("task." + r.Task.State)
	if kind == NoticeChange {
		about = task.NotifyChange
	}
	for _, hook := range t.engine.hooks(about) {
		t.PutOutgoing(Outgoing{Hook: hook, Due: t.now, Notification: task.Notification{
			ID: newID("event"), Type: about, Timestamp: t.now, Data: r.Task,
		}})
		t.wake(topicOutbox)
	}
}

// alertHandedOver is alert for an ending that its own recipient left unheard.
func (t *txn) alertHandedOver(notice Notice) error {
	if notice.Kind != NoticeEnding {
		return nil
	}
	var ended Record
	found, err := attachment(t, notice.TaskID, turnAttachment(notice.Turn), &ended.Task)
	if found {
		ended.Task.Output, ended.Task.Result = "", nil
		t.alert(&ended, notice.Kind, notice.Recipient)
	}
	return err
}

// WatchOutbox returns a channel that is ready whenever a notification has been added.
func (e *Engine) WatchOutbox() (added <-chan struct{}, stop func()) { return e.hub.Watch(topicOutbox) }

// Outbox returns each hook's next notification.
func (e *Engine) Outbox(ctx context.Context) (next []Outgoing, err error) {
	err = e.store.View(ctx, func(reader Reader) error {
		next, err = reader.Outbox()
		return err
	})
	return next, err
}

// Settle takes a notification out of the outbox, or else, if again is set, makes it due then.
func (e *Engine) Settle(ctx context.Context, sent Outgoing, again time.Time) error {
	return e.update(ctx, func(t *txn) error {
		if again.IsZero() {
			t.DeleteOutgoing(sent.ID)
		} else {
			sent.Tries, sent.Due = sent.Tries+1, again.UTC()
			t.PutOutgoing(sent)
		}
		return nil
	})
}
