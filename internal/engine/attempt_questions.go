package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// Questions is an attempt's side of the questions that its task asks.
type Questions struct {
	attempt *Attempt
	// turnstile admits one question at a time, so that a second cannot hide the first.
	turnstile *semaphore.Weighted
	// kept is a question that stays open though its asker has been stopped, and late is its answer.
	kept atomic.Pointer[task.InputRequest]
	late atomic.Pointer[Exchange]
}

// Questions returns the attempt's way to ask.
func (a *Attempt) Questions() *Questions { return &a.questions }

// RequestApproval asks for permission, and returns an error unless it is granted. Access is what
// it takes to do the thing without asking. The request skips the tasks above that have less, which
// could otherwise allow a child what they may not do. The key is that of a task.Question.
func (q *Questions) RequestApproval(ctx context.Context, key, request string, access task.Access) (task.Answer, error) {
	answer, err := q.attempt.Caller().ask(ctx, task.Question{Prompt: request, Approval: true, Key: key}, access)
	if err == nil && !answer.Approved {
		err = fmt.Errorf("the answer to its request for approval was: %s", answer.Answer)
	}
	return answer, err
}

// Exchange is a question and its answer.
type Exchange struct {
	Question task.InputRequest
	Answer   task.Answer
}

// StopKeepingQuestion calls stop, which ends the process that asked the task's open question,
// and leaves the question open. It returns once that is answered, or at once if there is none.
func (q *Questions) StopKeepingQuestion(ctx context.Context, stop func() error) error {
	question := q.attempt.Task().InputRequest
	if question == nil {
		return stop()
	}
	q.kept.Store(question)
	if err := stop(); err != nil {
		return err
	}
	return q.awaitLateAnswer(ctx, *question)
}

func (q *Questions) awaitLateAnswer(ctx context.Context, question task.InputRequest) error {
	answer, err := q.awaitAnswer(ctx, question)
	if err == nil {
		q.late.Store(&Exchange{question, answer})
	}
	return err
}

// LateAnswer returns, once, an answer that came when whoever had asked was gone, or nil.
func (q *Questions) LateAnswer() *Exchange { return q.late.Swap(nil) }

// awaitAnswer parks the task until its question is no longer open.
func (q *Questions) awaitAnswer(ctx context.Context, request task.InputRequest) (task.Answer, error) {
	a := q.attempt
	err := a.park(ctx, record.Park{Reason: record.ForAnswer, Detail: "resuming"}, func() error {
		limited := ctx
		if !request.Deadline.IsZero() {
			var stop context.CancelFunc
			limited, stop = context.WithDeadline(ctx, request.Deadline)
			defer stop()
		}
		err := a.engine.until(limited, []string{a.ID()}, func(reader record.Reader) (bool, error) {
			r, err := load(reader, a.ID())
			return err == nil && !isOpen(r, request), err
		})
		if err == nil || !a.engine.running() {
			return err // A restart finds the question still open.
		}
		expired := ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded)
		if expired {
			err = nil
		} else if kept := q.kept.Load(); kept != nil && kept.ID == request.ID {
			return err
		}
		return errors.Join(err,
			a.update(ctx, func(t *txn, r *record.Record) error { return t.giveUp(r, request, expired) }))
	})
	if err != nil {
		return task.Answer{}, err
	}
	var answer task.Answer
	err = a.engine.store.View(ctx, func(reader record.Reader) error {
		replies, err := reader.Messages(record.MessageFilter{TaskID: a.ID(), InReplyTo: request.ID})
		if err == nil && (len(replies) == 0 || replies[0].Delivery != task.Delivered) {
			err = task.Errorf(task.ErrConflict, "the question was withdrawn")
		}
		if err == nil {
			answer = task.Answer{Answer: replies[0].Text, Approved: request.Approval && task.Approves(replies[0].Text)}
		}
		return err
	})
	return answer, err
}

// passUp is for an agent that goes back to waiting: a question that it
// has seen and not answered goes on to its own parent.
func (q *Questions) passUp(ctx context.Context) error {
	a := q.attempt
	if a.first.Task.Kind != task.KindAgent {
		return nil
	}
	return a.update(ctx, func(t *txn, r *record.Record) error { return t.passQuestionsUp(r, false) })
}
