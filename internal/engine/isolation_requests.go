package engine

import (
	"context"
	"slices"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/task"
)

// Requests is a task with all that it was asked for.
type Requests struct {
	Task task.Task
	Spec task.Spec
	// FollowUps are its parent's messages, oldest first, without the answers to its questions.
	FollowUps []task.Message
	// Steps has the ids of a group's steps, in the order of its spec.
	Steps []string
}

// LoadRequests returns what a task was asked for, up to its latest turn.
func (e *Engine) LoadRequests(ctx context.Context, id string) (Requests, error) {
	return view(ctx, e, func(reader record.Reader) (asked Requests, err error) {
		r, err := load(reader, id)
		if err != nil {
			return asked, err
		}
		if asked.Task, err = e.showTask(reader, r, r.Task.Turn); err != nil {
			return asked, err
		}
		var planned plan.Plan
		if _, err := attachment(reader, id, planAttachment, &planned); err != nil {
			return asked, err
		}
		asked.Spec = planned.Spec
		if r.Task.Kind.HasSteps() {
			steps, err := childrenOf(reader, id)
			for _, step := range slices.Backward(steps) {
				asked.Steps = append(asked.Steps, step.Task.ID)
			}
			return asked, err
		}
		messages, err := reader.Messages(record.MessageFilter{TaskID: id})
		for _, message := range messages {
			if message.Role == task.FromParent && message.InReplyTo == "" {
				asked.FollowUps = append(asked.FollowUps, message.Message)
			}
		}
		return asked, err
	})
}
