package engine

import (
	"context"
	"strings"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// Message records a message, and with it answers the task's question, steers its
// agent at the next step, or starts a finished agent's next turn.
func (c *Caller) Message(ctx context.Context, req task.MessageRequest) (task.MessageReply, error) {
	if err := c.may(toolname.MessageTask); err != nil {
		return task.MessageReply{}, err
	}
	switch {
	case len(req.Message) > task.MaxTextBytes:
		return task.MessageReply{}, task.Errorf(task.ErrTooLarge,
			"the message is over the limit of 1 MiB; put it in a file and name that")
	case strings.TrimSpace(req.Message) == "":
		return task.MessageReply{}, task.Errorf(task.ErrInvalid, "the message is empty")
	}
	brought, err := c.prepareFollowUp(ctx, req.Task, req.Model, req.Verify, req.Budget)
	if err != nil {
		return task.MessageReply{}, err
	}
	defer c.engine.envs.Release(brought.envID)

	var name, openRequest string
	message := record.Message{Sender: c.address(), Message: task.Message{
		ID: newID("msg"), Role: task.FromParent, Text: req.Message, InReplyTo: req.InReplyTo,
	}}
	err = c.update(ctx, func(t *txn, _ *record.Record) error {
		follow := brought
		r, err := c.findOther(t, req.Task)
		if err == nil {
			err = c.replaceVerify(t, r, req.Verify, follow.ceiling)
		}
		if err == nil && r.Task.Kind.Composite() && !asksItself(r, req.InReplyTo) {
			r, follow, err = t.passToStep(r, req.InReplyTo, brought)
		}
		if err != nil {
			return err
		}
		message.TaskID = r.Task.ID
		message.CreatedAt = t.now
		name = r.Task.Name
		if message.Delivery, err = t.deliver(r, &message, follow); err != nil {
			return err
		}
		openRequest = ""
		if r.Task.InputRequest != nil {
			openRequest = r.Task.InputRequest.ID
		}
		message.Turn = r.Task.Turn
		t.putFromParent(r, message)
		return nil
	})
	if err != nil {
		return task.MessageReply{}, err
	}
	return task.MessageReply{
		TaskID: message.TaskID, TaskName: name, MessageID: message.ID, Recorded: true, Delivery: message.Delivery,
		Turn: message.Turn, OpenRequest: openRequest,
	}, nil
}

// putFromParent stores a message to r. Like a prompt, it is one of the texts by which a search finds r.
func (t *txn) putFromParent(r *record.Record, message record.Message) {
	t.PutMessage(message)
	t.AddSearchText(r.Task.ID, message.Text)
	t.emit(r, task.EventMessage)
	t.wake(r.Task.ID)
}

// deliver does what a message calls for, and says what became of it.
func (t *txn) deliver(r *record.Record, message *record.Message, follow followUp) (task.Delivery, error) {
	question := r.Task.InputRequest
	switch {
	case question != nil && (message.InReplyTo == question.ID ||
		message.InReplyTo == "" && question.AnsweredBy(message.Text)):
		if needed := r.AccessToApprove(message.Sender); question.Approval && needed.Exceeds(follow.ceiling) {
			return "", task.Errorf(task.ErrForbidden,
				"only a caller with %s access may answer this approval; it has gone to one. Do not try again", needed)
		}
		message.InReplyTo = question.ID
		if err := t.applyFollowUp(r, follow); err != nil {
			return "", err
		}
		return task.Delivered, t.dropQuestion(r)
	case message.InReplyTo != "":
		return lateAnswer(t, r, message.InReplyTo)
	case question != nil && !r.Task.Kind.Converses():
		return task.Undeliverable("a command reads no messages; answer its request with yes or no"), nil
	case !r.Task.Kind.Converses():
		return task.Undeliverable("a command reads no messages; retry runs it again"), nil
	case r.Stopping():
		return task.Undeliverable("the task is stopping; send it again once that has ended"), nil
	case r.Stage == record.Done:
		return task.Pending, t.reopen(r, follow, record.Turn{Recipient: message.Sender, EnvID: follow.envID})
	default:
		return task.Pending, t.applyFollowUp(r, follow)
	}
}

// Retry starts a finished task's next turn from its first prompt. A group reruns
// only the steps that did not succeed, if there are any.
func (c *Caller) Retry(ctx context.Context, req task.RetryRequest) (task.Reply, error) {
	if err := c.may(toolname.Delegate); err != nil {
		return task.Reply{}, err
	}
	follow, err := c.prepareFollowUp(ctx, req.Task, "", req.Verify, req.Budget)
	if err != nil {
		return task.Reply{}, err
	}
	defer c.engine.envs.Release(follow.envID)

	var reply task.Reply
	err = c.update(ctx, func(t *txn, _ *record.Record) error {
		r, err := c.findOther(t, req.Task)
		if err != nil {
			return err
		}
		if r.Task.Kind == task.KindTeam {
			return task.Errorf(task.ErrInvalid,
				"a team cannot be retried; start a new one, or send a message to a member to continue its work")
		}
		if r.Stage != record.Done {
			return task.Errorf(task.ErrConflict, "%s is %s; wait for it, or cancel it first", r.Task.Name, r.Task.State)
		}
		if err := c.replaceVerify(t, r, req.Verify, follow.ceiling); err != nil {
			return err
		}
		err = t.retry(r, c.address(), follow)
		reply.Task = r.Task
		return err
	})
	return reply, err
}

// retry opens a finished task's next turn, and those of the steps that are to run again.
func (t *txn) retry(r *record.Record, recipient string, follow followUp) error {
	if err := t.forgetChildren(r); err != nil {
		return err
	}
	turn := record.Turn{Recipient: recipient, EnvID: follow.envID, FromPrompt: true}
	all, err := retriesAllSteps(t, r)
	if err != nil {
		return err
	}
	how := rerun{all: all, raisesBudget: follow.budget != task.Budget{}}
	if turn.FromPrompt, err = t.reopenSteps(r, turn, how); err != nil {
		return err
	}
	return t.reopen(r, follow, turn)
}

// followUp is what a caller brings to a task that exists already.
type followUp struct {
	envID   string
	ceiling task.Access
	model   *record.Model
	budget  task.Budget
}

// prepareFollowUp does the work that needs no transaction. The caller releases the environment.
func (c *Caller) prepareFollowUp(
	ctx context.Context, ref, model, verify string, budget task.Budget,
) (followUp, error) {
	if err := c.checkVerify(verify); err != nil {
		return followUp{}, err
	}
	if budget.BudgetUSD < 0 || budget.BudgetTokens < 0 {
		return followUp{}, task.Errorf(task.ErrInvalid, "a budget cannot be negative")
	}
	from := c.planCaller()
	ceiling, err := c.engine.planner.Ceiling(from)
	if err != nil {
		return followUp{}, err
	}
	follow := followUp{ceiling: ceiling, budget: budget}
	if model != "" {
		r, err := c.lookUp(ctx, ref)
		if err != nil {
			return followUp{}, err
		}
		resolved, err := c.engine.planner.Model(from, r.Task.Cwd, r.Task.Harness, model)
		if err != nil {
			return followUp{}, err
		}
		follow.model = &resolved
	}
	follow.envID, err = c.engine.envs.Put(from.Env)
	return follow, err
}

// applyFollowUp checks that the caller may direct r, and gives r the caller's model and budget.
func (t *txn) applyFollowUp(r *record.Record, follow followUp) error {
	if r.Task.Access.Exceeds(follow.ceiling) {
		return task.Errorf(task.ErrForbidden, "%s has %s access, and the caller at most %s. Do not try again",
			r.Task.Name, r.Task.Access, follow.ceiling)
	}
	if follow.model == nil && follow.budget == (task.Budget{}) {
		return nil
	}
	if r.Task.Kind == task.KindRemote {
		return task.Errorf(task.ErrInvalid, "%s is a remote agent, which takes no model or budget", r.Task.Name)
	}
	if follow.model != nil && r.Task.Kind == task.KindAgent {
		r.Rules.Models = []record.Model{*follow.model}
		r.UseModel(*follow.model)
	}
	if follow.budget.BudgetUSD > 0 {
		r.Rules.BudgetUSD = follow.budget.BudgetUSD
	}
	if follow.budget.BudgetTokens > 0 {
		r.Rules.BudgetTokens = follow.budget.BudgetTokens
	}
	t.save(r)
	chain, err := lineage(t, r)
	if err != nil {
		return err
	}
	return t.checkMeasurableTree(chain)
}

// reopen starts a finished task's next turn.
func (t *txn) reopen(r *record.Record, follow followUp, turn record.Turn) error {
	if err := t.applyFollowUp(r, follow); err != nil {
		return err
	}
	chain, err := lineage(t, r)
	if err != nil {
		return err
	}
	for _, above := range chain[1:] {
		if above.Stopping() {
			return task.Errorf(task.ErrConflict, "%s, above this task, is stopping; try again once that has ended",
				above.Task.Name)
		}
	}
	// A task above may have been given a budget since.
	if err := t.checkMeasurableTree(chain); err != nil {
		return err
	}
	if turn, err = t.memberTurn(r, turn); err != nil {
		return err
	}
	if err := t.open(r, turn); err != nil {
		return err
	}
	return t.enqueue(r)
}
