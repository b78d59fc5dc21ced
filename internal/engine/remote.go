package engine

import (
	"context"
	"errors"
)

// AwaitMail returns the task's unread messages, once there are any.
func (a *Attempt) AwaitMail(ctx context.Context) (unread []Message, err error) {
	err = a.engine.until(ctx, []string{a.ID()}, func(reader Reader) (bool, error) {
		unread, err = reader.Messages(MessageFilter{TaskID: a.ID(), Pending: true})
		return len(unread) > 0, err
	})
	return unread, err
}

// Suspended is true if the attempt was stopped with the daemon. The task then goes
// on at the next start, so work that runs elsewhere is left running.
func (a *Attempt) Suspended() bool { return errors.Is(context.Cause(a.ctx), errShutdown) }
