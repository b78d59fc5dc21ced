package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Calls is a workflow's way to start its children, and to keep its history of them. A child starts, and its
// notice is taken, in the commit that stores the page which says so.
type Calls struct{ attempt *Attempt }

// Calls returns the calls of the attempt's workflow.
func (a *Attempt) Calls() Calls { return Calls{a} }

func pageAttachment(number int) string { return fmt.Sprintf("calls/%d", number) }

// Pages returns all that Commit has stored, in any turn.
func (c Calls) Pages(ctx context.Context) ([]json.RawMessage, error) {
	return view(ctx, c.attempt.engine, func(reader record.Reader) (pages []json.RawMessage, err error) {
		for {
			page, err := reader.Attachment(c.attempt.ID(), pageAttachment(len(pages)))
			if page == nil || err != nil {
				return pages, err
			}
			pages = append(pages, page)
		}
	})
}

// Mends is true if this turn is only for an agent below to mend what a gate has rejected.
func (c Calls) Mends() bool { return c.attempt.first.Mends }

// Budget is the workflow's own, which a retry may have raised.
func (c Calls) Budget() task.Budget {
	rules := c.attempt.first.Rules
	return task.Budget{BudgetUSD: rules.BudgetUSD, BudgetTokens: rules.BudgetTokens}
}

// NewTurn is a turn to start below a workflow: that of a new task, or a later one of Task. A later one is a
// retry unless it has a Message.
type NewTurn struct {
	Plan    *plan.Plan
	Task    string
	Message string
	chunks  []record.Chunk

	// Commit sets Started or Refusal.
	Started task.Task
	Refusal error
}

// Plan resolves a call's spec, for a task that does without some tools.
func (c Calls) Plan(ctx context.Context, spec task.Spec, deniedTools []string) (*NewTurn, error) {
	caller := c.attempt.Caller()
	from := caller.planCaller()
	from.IsScript = true
	if len(deniedTools) > 0 {
		from.Parent.Plan = new(*from.Parent.Plan)
		from.Parent.Plan.Tools = from.Parent.Plan.Tools.Without(deniedTools)
	}
	planned, err := caller.engine.planner.Plan(from, spec)
	if err != nil {
		return nil, err
	}
	forked := &forkSources{Caller: caller, origins: map[string]*plan.Origin{}}
	err = forked.gather(ctx, &planned)
	return &NewTurn{Plan: &planned, chunks: forked.chunks}, err
}

// Commit is what a workflow decides at once.
type Commit struct {
	Starts []*NewTurn
	// Page returns what to store as the page with that Number, once the starts have been decided.
	Page   func() any
	Number int
	// Notices holds the notices that led to it.
	Notices  []string
	Progress task.Progress
}

// Commit stores a workflow's decisions. A start that is refused does not keep the others back.
func (c Calls) Commit(ctx context.Context, commit Commit) error {
	a := c.attempt
	commit.Progress.Label = text.Line(a.mask.Text(commit.Progress.Label), labelLength)
	return a.Caller().update(ctx, func(t *txn, workflow *record.Record) error {
		for _, start := range commit.Starts {
			r, err := c.start(t, workflow, start)
			if err != nil && !isRefusal(err) && !task.IsKind(err, task.ErrNotFound) {
				return err
			}
			start.Refusal = err
			if err == nil {
				start.Started = r.Task
			}
		}
		if err := t.confirm(a.ID(), task.Receipt{Delivered: commit.Notices}); err != nil {
			return err
		}
		if before := workflow.Task.Progress; before == nil || *before != commit.Progress {
			t.progress(workflow, commit.Progress)
		}
		if workflow.Park.Reason == record.ForAnswer && workflow.Task.InputRequest == nil {
			if err := t.enqueue(workflow); err != nil { // It waits for its tasks again.
				return err
			}
		}
		return t.attach(a.ID(), pageAttachment(commit.Number), commit.Page())
	})
}

func (c Calls) start(t *txn, workflow *record.Record, start *NewTurn) (*record.Record, error) {
	caller := c.attempt.Caller()
	if start.Plan != nil {
		t.PutChunks(start.chunks)
		return caller.admit(t, workflow, start.Plan, workflow.EnvID)
	}
	r, err := caller.findOther(t, start.Task)
	if err != nil {
		return nil, err
	}
	if r.Stage != record.Done {
		return nil, task.Errorf(task.ErrConflict, "%s is %s; await its ending first", r.Task.Name, r.Task.State)
	}
	follow := followUp{envID: workflow.EnvID, ceiling: workflow.Task.Access}
	switch {
	case start.Message == "":
		return r, t.retry(r, workflow.Task.ID, follow)
	case len(start.Message) > task.MaxTextBytes:
		return nil, task.Errorf(task.ErrTooLarge, "the message is over the limit of 1 MiB")
	case !r.Task.Kind.Converses():
		return nil, task.Errorf(task.ErrInvalid, "%s is no agent, and reads no messages", r.Task.Name)
	}
	if err := caller.may(toolname.MessageTask); err != nil {
		return nil, err
	}
	if err := t.reopen(r, follow, record.Turn{Recipient: workflow.Task.ID, EnvID: follow.envID}); err != nil {
		return nil, err
	}
	t.putFromParent(r, record.Message{TaskID: r.Task.ID, Sender: workflow.Task.ID, Message: task.Message{
		ID: newID("msg"), Role: task.FromParent, Text: start.Message, Delivery: task.Pending, Turn: r.Task.Turn,
		CreatedAt: t.now,
	}})
	return r, nil
}

// Watch signals when News may have more.
func (c Calls) Watch() (changed <-chan struct{}, stop func()) {
	return c.attempt.engine.hub.Watch(c.attempt.ID())
}

// News returns the tasks of the workflow's notices, oldest first, until Commit has taken those.
func (c Calls) News(ctx context.Context) ([]task.Task, error) {
	a := c.attempt
	return view(ctx, a.engine, func(reader record.Reader) (news []task.Task, err error) {
		notices, err := reader.Notices(record.NoticeFilter{Recipient: a.ID(), Limit: maxNoticesInReply})
		for _, notice := range notices {
			shown, err := c.show(reader, notice.TaskID, notice.Turn)
			if err != nil {
				return nil, err
			}
			shown.NoticeID = notice.ID
			news = append(news, shown)
		}
		return news, err
	})
}

// Turn returns a child as of one turn.
func (c Calls) Turn(ctx context.Context, id string, turn int) (task.Task, error) {
	return view(ctx, c.attempt.engine, func(reader record.Reader) (task.Task, error) {
		return c.show(reader, id, turn)
	})
}

func (c Calls) show(reader record.Reader, id string, turn int) (task.Task, error) {
	r, err := load(reader, id)
	if err != nil {
		return task.Task{}, err
	}
	return c.attempt.engine.showTask(reader, r, turn)
}

// Printed returns the last limit bytes of what an ended command printed, and whether there was more.
func (c Calls) Printed(ctx context.Context, command task.Task, limit int) (output string, cut bool, err error) {
	if len(command.Output) < outputTail/2 {
		return command.Output, false, nil
	}
	end := text.Last{Limit: limit + 1}
	err = c.attempt.Children().CopyLog(ctx, command.ID, &end)
	output = strings.ToValidUTF8(end.String(), "\uFFFD")
	return text.Tail(output, limit), len(output) > limit, err
}

// Land lands a child's work, after any landing of it that is under way, such as one from before a restart.
func (c Calls) Land(ctx context.Context, req task.LandRequest) (task.Task, error) {
	caller := c.attempt.Caller()
	r, err := caller.lookUp(ctx, req.Task)
	if err != nil {
		return task.Task{}, err
	}
	err = caller.engine.until(ctx, []string{r.Task.ID}, func(reader record.Reader) (bool, error) {
		now, err := load(reader, r.Task.ID)
		return err == nil && now.Landing == nil, err
	})
	if err != nil {
		return task.Task{}, err
	}
	reply, err := caller.Land(ctx, req)
	return reply.Task, err
}

// AwaitMending runs the children that a gate has sent work back to, and returns them once they have ended.
func (c Calls) AwaitMending(ctx context.Context) (menders []task.Task, err error) {
	a := c.attempt
	err = a.Caller().update(ctx, func(t *txn, _ *record.Record) error {
		open, err := t.Tasks(record.Filter{Recipient: a.ID(), Unfinished: true})
		menders = nil
		for _, r := range open {
			menders = append(menders, r.Task)
			if r.Stage == record.Blocked && err == nil {
				err = t.enqueue(r)
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	err = a.engine.until(ctx, []string{a.ID()}, func(reader record.Reader) (over bool, err error) {
		for i, mender := range menders {
			if menders[i], err = c.show(reader, mender.ID, mender.Turn); err != nil {
				return false, err
			}
		}
		return !slices.ContainsFunc(menders, func(t task.Task) bool { return !t.State.Ended() }), nil
	})
	return menders, err
}

// gaveUpEdits reports whether a task's edits have been undone or discarded.
func gaveUpEdits(changes *task.Changes) bool {
	return changes != nil &&
		(changes.State == task.ChangesUndone || changes.State == task.ChangesNone && changes.Reason != "")
}

func countWorkflows(chain []*record.Record) (count int) {
	for _, r := range chain {
		if r.Task.Kind == task.KindWorkflow {
			count++
		}
	}
	return count
}
