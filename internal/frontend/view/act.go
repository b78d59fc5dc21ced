package view

import (
	"context"
	"fmt"
	"strings"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Request is an action on one task.
type Request struct {
	Action Action
	Task   string
	// Question is the id of the question that the person saw, so that no other gets the answer.
	Question string
	// Turn is the turn that the person saw, so that no decision is about work that came later. Zero is any.
	Turn int
	// To names who in a team gets mail.
	To string
	// Text is an answer, a message, a reason to deny, or the message of a branch's commit.
	Text   string
	Branch string
	// Comments go with a message.
	Comments []Comment
}

// Act carries out a request, and says what came of it.
func (s Source) Act(ctx context.Context, request Request) (string, error) {
	switch request.Action {
	case Answer:
		return s.answer(ctx, request, request.Text, "Answered.")
	case Approve:
		return s.approve(ctx, request)
	case Deny:
		return s.deny(ctx, request)
	case Message:
		return s.message(ctx, request.Task, withComments(request.Text, request.Comments))
	case Mail:
		_, err := s.Actor.Send(ctx, task.SendRequest{Team: request.Task, To: request.To, Body: request.Text})
		return "Sent.", err
	case End, ForceEnd:
		return s.end(ctx, request.Task, request.Action == ForceEnd)
	case Cancel:
		reply, err := s.Actor.Cancel(ctx, request.Task)
		return Cancellation(reply, "It"), err
	}
	if err := s.requireTurn(ctx, request); err != nil {
		return "", err
	}
	return s.decide(ctx, request)
}

// decide carries out a request that is about the work of a finished turn.
func (s Source) decide(ctx context.Context, request Request) (string, error) {
	id := request.Task
	switch request.Action {
	case Retry:
		_, err := s.Actor.Retry(ctx, task.RetryRequest{Task: id})
		return "Started again.", err
	case Resolve:
		return s.send(ctx, task.MessageRequest{Task: id, Message: resolveMessage}, "The agent is resolving it.")
	case Land, LandUnchecked, Undo:
		return s.land(ctx,
			task.LandRequest{Task: id, NoVerify: request.Action == LandUnchecked, Undo: request.Action == Undo})
	case LandOnBranch:
		branch := strings.TrimSpace(request.Branch)
		if branch == "" {
			return "", task.Errorf(task.ErrInvalid, "The branch needs a name.")
		}
		return s.land(ctx, task.LandRequest{Task: id, Branch: branch, Message: strings.TrimSpace(request.Text)})
	case Discard:
		_, err := s.Actor.Discard(ctx, task.DiscardRequest{Task: id})
		return "Discarded.", err
	case Dismiss:
		_, err := s.Actor.Discard(ctx, task.DiscardRequest{Task: id, KeepWork: true})
		return "Dismissed.", err
	}
	return "", task.Errorf(task.ErrInvalid, "there is no action %q", text.Clip(string(request.Action), 40))
}

func (s Source) requireTurn(ctx context.Context, request Request) error {
	if request.Turn == 0 {
		return nil
	}
	got, err := s.Reader.Get(ctx, task.GetRequest{Task: request.Task})
	if err == nil && got.Task.Turn != request.Turn {
		return task.Errorf(task.ErrConflict, "Nothing was done: %s has worked again since you looked at it.",
			got.Task.Name)
	}
	return err
}

// message refuses words that would count as the answer to a question that came while they were typed.
func (s Source) message(ctx context.Context, id, words string) (string, error) {
	asking, err := s.Actor.List(ctx,
		task.ListRequest{All: true, Under: id, State: task.AwaitingInput, Details: true, Limit: largestPage})
	if err != nil {
		return "", err
	}
	for _, t := range asking.Tasks {
		if t.ID == id && t.InputRequest != nil && t.InputRequest.AnsweredBy(words) {
			return "", task.Errorf(task.ErrConflict,
				"Nothing was sent: %s now asks something, and would take this for the answer.", t.Name)
		}
	}
	return s.send(ctx, task.MessageRequest{Task: id, Message: words}, "Sent.")
}

// approve sends no words but "yes", so it refuses any that would be lost or that say otherwise.
func (s Source) approve(ctx context.Context, request Request) (string, error) {
	typed := strings.TrimSpace(request.Text)
	plainYes := task.Approves(typed) && task.InputRequest{Approval: true}.AnsweredBy(typed)
	if typed != "" && !plainYes {
		return "", task.Errorf(task.ErrInvalid,
			"Nothing was sent, since an approval carries no words. Clear them to approve, or deny with them.")
	}
	return s.answer(ctx, request, "yes", "Approved.")
}

func (s Source) deny(ctx context.Context, request Request) (string, error) {
	if task.Approves(request.Text) {
		return "", task.Errorf(task.ErrInvalid,
			"Nothing was sent, since that reads as a yes. Approve it, or give a reason to deny it.")
	}
	return s.answer(ctx, request, text.Joined(": ", "no", strings.TrimSpace(request.Text)), "Denied.")
}

func (s Source) answer(ctx context.Context, request Request, answer, done string) (string, error) {
	if request.Question == "" {
		return "", task.Errorf(task.ErrInvalid, "an answer must name its question")
	}
	return s.send(ctx, task.MessageRequest{Task: request.Task, Message: answer, InReplyTo: request.Question}, done)
}

func (s Source) send(ctx context.Context, request task.MessageRequest, done string) (string, error) {
	reply, err := s.Actor.Message(ctx, request)
	if err == nil && reply.Delivery != task.Delivered && reply.Delivery != task.Pending {
		err = task.Errorf(task.ErrConflict, "%s", reply.Delivery)
	}
	return done, err
}

func (s Source) land(ctx context.Context, request task.LandRequest) (string, error) {
	reply, err := s.Actor.Land(ctx, request)
	if err != nil {
		return "", err
	}
	t := reply.Task
	s.leaveUnread(ctx, t)
	if Refused(request, t) {
		return "", task.Errorf(task.ErrConflict, "%s",
			text.Joined("\n", text.Joined(": ", Landing(request, reply), t.Changes.Reason), Advice(t)))
	}
	return Landing(request, reply) + ".", nil
}

func (s Source) end(ctx context.Context, team string, force bool) (string, error) {
	reply, err := s.Actor.Shutdown(ctx, task.ShutdownRequest{Team: team, Action: task.ShutdownEnd, Force: force})
	if err != nil {
		return "", err
	}
	s.leaveUnread(ctx, reply.Task)
	if failure := reply.Task.Error; failure != nil {
		return "", task.Errorf(task.ErrConflict, "%s", failure.Message)
	}
	return "Ended.", nil
}

// leaveUnread gives a task's notice back: its parent has not seen its output just because a person acted on it.
func (s Source) leaveUnread(ctx context.Context, t task.Task) {
	if t.NoticeID != "" {
		_ = s.Actor.Confirm(ctx, task.Receipt{Returned: []string{t.NoticeID}}) // Otherwise its claim runs out.
	}
}

// Cancellation says what came of a cancel of the task that name stands for.
func Cancellation(reply task.CancelReply, name string) string {
	switch {
	case reply.LeftTeam:
		return name + " has left its team. Any edits that it has not landed are held."
	case !reply.CancelRequested:
		return fmt.Sprintf("%s had already ended: %s.", name, reply.State)
	case !reply.State.Ended():
		return name + " is stopping."
	case reply.State == task.Canceled:
		return name + " is canceled."
	}
	return fmt.Sprintf("%s had already ended: %s. What still ran for it is canceled.", name, reply.State)
}
