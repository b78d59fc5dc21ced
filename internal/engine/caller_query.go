package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

const (
	recentMessages = 20
	outputTail     = 64 << 10
)

// Get returns a task whole, with its messages.
func (c *Caller) Get(ctx context.Context, req task.GetRequest) (task.GetReply, error) {
	if err := c.may(toolname.GetTask); err != nil {
		return task.GetReply{}, err
	}
	reply := task.GetReply{Messages: []task.Message{}}
	err := c.engine.store.View(ctx, func(reader record.Reader) error {
		r, err := c.find(reader, req.Task)
		if err != nil {
			return err
		}
		if reply.Task, err = c.engine.showTask(reader, r, cmp.Or(req.Turn, r.Task.Turn)); err != nil {
			return err
		}
		reply.LogBytes = c.engine.logs.Size(r.Task.ID)
		filter := record.MessageFilter{TaskID: r.Task.ID, Last: recentMessages}
		if req.AllMessages {
			filter.Last = 0
		}
		messages, err := reader.Messages(filter)
		if r.Task.Kind == task.KindTeam {
			messages, err = teamMail(reader, r, filter.Last)
		}
		if err != nil {
			return err
		}
		reply.Messages = reply.Messages[:0]
		for _, message := range messages {
			reply.Messages = append(reply.Messages, message.Message)
		}
		return c.attachNotice(reader, &reply.Task)
	})
	c.noteCollected(ctx, reply.Task)
	return reply, err
}

// showTask returns a task whole, as of one turn.
func (e *Engine) showTask(reader record.Reader, r *record.Record, turn int) (shown task.Task, err error) {
	if turn < 1 || turn > r.Task.Turn {
		return shown, task.Errorf(task.ErrNotFound, "%s has no turn %d; choose from 1 to %d",
			r.Task.Name, turn, r.Task.Turn)
	}
	var kept task.Task
	if turn < r.Task.Turn || r.Stage == record.Done {
		if _, err := attachment(reader, r.Task.ID, turnAttachment(turn), &kept); err != nil {
			return shown, err
		}
	} else if r.Task.Kind == task.KindCommand {
		if kept.Output, err = e.logs.Tail(r.Task.ID, r.LogStart, outputTail); err != nil {
			return shown, err
		}
	}
	shown = kept
	if turn == r.Task.Turn {
		// Usage and changes can move on after the turn has ended.
		shown = r.Task
		shown.Output, shown.Result, shown.Artifacts = kept.Output, kept.Result, kept.Artifacts
		if r.Task.Kind == task.KindMonitor {
			if err := showWatch(reader, r, &shown); err != nil {
				return shown, err
			}
		}
		if err := completeChanges(reader, r, &shown); err != nil {
			return shown, err
		}
		if shown.Tries, err = triesOf(reader, r); err != nil {
			return shown, err
		}
	}
	e.relocate(shown.Artifacts)
	if r.Task.Kind == task.KindTeam {
		if err := showTeam(reader, r, &shown); err != nil {
			return shown, err
		}
	}
	if !r.HasChildren() {
		return shown, nil
	}
	listed := record.Filter{Parent: r.Task.ID}
	if r.Task.Kind == task.KindMonitor {
		listed.Limit = keptChildren // It may have one for each firing of a month.
	}
	children, err := reader.Tasks(listed)
	for _, child := range slices.Backward(children) {
		entry := task.Child{
			ID: child.Task.ID, Name: child.Task.Name, State: child.Task.State, Summary: child.Task.Summary,
			Phase: child.Task.Phase,
		}
		if changes := child.Task.Changes; changes != nil {
			entry.Changes = changes.State
			entry.Branch = changes.Branch
			entry.GatheredIn = changes.GatheredIn
		}
		if failure := child.Task.Error; failure != nil && !child.Task.LandedAfterFailure() {
			entry.Summary = record.Summarize(string(failure.Kind) + ": " + strings.TrimSpace(failure.Message))
		}
		shown.Children = append(shown.Children, entry)
	}
	return shown, err
}
