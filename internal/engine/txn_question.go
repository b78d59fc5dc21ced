package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// maxQuestionBytes bounds a question, which is part of its task's record.
const maxQuestionBytes = 16 << 10

// Ask puts a question to the calling task's parent, and parks the task until the
// answer comes. A request for approval is denied at its deadline.
func (c *Caller) Ask(ctx context.Context, question task.Question) (task.Answer, error) {
	return c.ask(ctx, question, task.AccessWrite)
}

// ask is Ask, where only a task with the given access may grant an approval.
func (c *Caller) ask(ctx context.Context, question task.Question, grantor task.Access) (task.Answer, error) {
	a, err := c.self()
	switch {
	case err != nil:
		return task.Answer{}, err
	case strings.TrimSpace(question.Prompt) == "":
		return task.Answer{}, task.Errorf(task.ErrInvalid, "the question is empty")
	case len(question.Prompt) > maxQuestionBytes:
		return task.Answer{}, task.Errorf(task.ErrTooLarge,
			"the question is over the limit of 16 KiB; put the details in a file and name that")
	case a.first.Rules.Unattended && question.Approval:
		return task.Answer{Answer: "denied: this run is unattended, so nobody can approve. Do not ask again"}, nil
	case a.first.Rules.Unattended:
		return task.Answer{
			Answer: "This run is unattended, so nobody will answer. " +
				"Decide for yourself, and state your assumptions in your final answer.",
		}, nil
	}
	if err := a.questions.turnstile.Acquire(ctx, 1); err != nil {
		return task.Answer{}, err
	}
	defer a.questions.turnstile.Release(1)

	var request task.InputRequest
	err = c.update(ctx, func(t *txn, r *record.Record) (err error) {
		r.ApproverAccess = grantor
		request, err = t.ask(r, question)
		return err
	})
	if err != nil {
		return task.Answer{}, err
	}
	return a.questions.awaitAnswer(ctx, request)
}

func (c *Caller) self() (*Attempt, error) {
	if c.Attempt == nil {
		return nil, task.Errorf(task.ErrForbidden, "only a caller inside a task can do this")
	}
	return c.Attempt, nil
}

// ask opens a question, unless one with its key has been asked before.
func (t *txn) ask(r *record.Record, question task.Question) (task.InputRequest, error) {
	request := task.InputRequest{ID: newID("msg"), Prompt: question.Prompt, Approval: question.Approval, AskedAt: t.now}
	if question.Key != "" {
		earlier, err := t.Messages(record.MessageFilter{TaskID: r.Task.ID, Key: question.Key})
		if err != nil {
			return request, err
		}
		if len(earlier) > 0 {
			request.ID = earlier[0].ID
			return request, nil
		}
	}
	if question.Approval {
		request.Deadline = t.now.Add(r.Rules.Limits.Answer)
	}
	t.PutMessage(record.Message{TaskID: r.Task.ID, Key: question.Key, Message: task.Message{
		ID: request.ID, Role: task.FromWorker, Text: question.Prompt, Turn: r.Task.Turn, CreatedAt: t.now,
	}})
	if err := t.apply(r, record.Ask{Request: request}); err != nil {
		return request, err
	}
	return request, t.putQuestion(r, r.Recipient)
}

// putQuestion takes r's question to the first recipient, from the given one up,
// that can answer it.
func (t *txn) putQuestion(r *record.Record, from string) (err error) {
	r.AskedOf, err = t.findRecipient(from, func(above *record.Record) bool {
		return !above.Task.Kind.Composite() &&
			(!r.Task.InputRequest.Approval || !r.AccessToApprove(above.Task.ID).Exceeds(above.Task.Access))
	})
	if err != nil {
		return err
	}
	t.save(r)
	t.DeleteNotices(record.NoticeFilter{TaskID: r.Task.ID, Kind: record.NoticeQuestion})
	t.notify(r, record.NoticeQuestion, r.AskedOf)
	t.wake(r.Ancestors()...)
	return nil
}

// passQuestionsUp sends the questions that were put to r on to its own parent:
// all, or those that r has seen and left unanswered.
func (t *txn) passQuestionsUp(r *record.Record, all bool) error {
	askers, err := t.Tasks(record.Filter{Below: r.Path, State: task.AwaitingInput})
	if err != nil {
		return err
	}
	for _, asker := range askers {
		unseen, err := t.Notices(record.NoticeFilter{
			Recipient: r.Task.ID, TaskID: asker.Task.ID, Kind: record.NoticeQuestion,
		})
		if err == nil && asker.AskedOf == r.Task.ID && (all || len(unseen) == 0) {
			err = t.putQuestion(asker, r.Recipient)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropQuestion closes r's open question, if it has one.
func (t *txn) dropQuestion(r *record.Record) error {
	if r.Task.InputRequest == nil {
		return nil
	}
	t.DeleteNotices(record.NoticeFilter{TaskID: r.Task.ID, Kind: record.NoticeQuestion})
	return t.apply(r, record.Answer{})
}

// lateAnswer says why an answer to a question that is not open came to nothing.
func lateAnswer(reader record.Reader, r *record.Record, questionID string) (task.Delivery, error) {
	asked, err := reader.Messages(record.MessageFilter{TaskID: r.Task.ID, ID: questionID})
	if err != nil {
		return "", err
	}
	if len(asked) == 0 || asked[0].Role != task.FromWorker {
		var open []string
		if r.Task.InputRequest != nil {
			open = append(open, r.Task.InputRequest.ID)
		}
		return "", task.Errorf(task.ErrNotFound, "%s", text.Unknown("question", questionID, open))
	}
	return task.Undeliverable("already decided: that question is no longer open"), nil
}

func isOpen(r *record.Record, request task.InputRequest) bool {
	return r.Task.InputRequest != nil && r.Task.InputRequest.ID == request.ID
}

// giveUp closes a question that nobody answered. One that expired is denied.
func (t *txn) giveUp(r *record.Record, request task.InputRequest, expired bool) error {
	if !isOpen(r, request) {
		return nil
	}
	if expired {
		t.PutMessage(record.Message{TaskID: r.Task.ID, Message: task.Message{
			ID: newID("msg"), Role: task.FromParent, InReplyTo: request.ID, Delivery: task.Delivered, Turn: r.Task.Turn,
			CreatedAt: t.now,
			Text:      fmt.Sprintf("denied: nobody answered within %s (limits.answer_seconds)", r.Rules.Limits.Answer),
		}})
	}
	return t.dropQuestion(r)
}
