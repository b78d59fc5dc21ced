package engine

import (
	"cmp"
	"context"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// Discard gives up the unlanded work of a task and of all below it, and takes them off what needs a person.
// A task that waits for an answer is canceled first.
func (c *Caller) Discard(ctx context.Context, req task.DiscardRequest) (task.DiscardReply, error) {
	r, err := view(ctx, c.engine, func(reader record.Reader) (*record.Record, error) {
		return c.findOther(reader, req.Task)
	})
	if err != nil {
		return task.DiscardReply{}, err
	}
	id := r.Task.ID
	if err := c.mayDiscard(ctx, r); err != nil {
		return task.DiscardReply{}, err
	}
	done := task.GCReply{Discarded: []task.Task{}}
	if req.KeepWork {
		err = c.engine.settle(ctx, id)
	} else {
		err = c.cancelAndDiscard(ctx, r, &done)
	}
	if err != nil {
		return task.DiscardReply{}, err
	}
	after, err := view(ctx, c.engine, func(reader record.Reader) (task.Task, error) {
		r, err := load(reader, id)
		if err != nil {
			return task.Task{}, err
		}
		return c.engine.showTask(reader, r, r.Task.Turn)
	})
	return task.DiscardReply{Task: after, Discarded: done.Discarded}, err
}

func (c *Caller) mayDiscard(ctx context.Context, r *record.Record) error {
	return cmp.Or(c.may(toolname.LandTask), c.mayLand(r), c.engine.requireOwnerNode(ctx, r))
}

func (c *Caller) cancelAndDiscard(ctx context.Context, r *record.Record, done *task.GCReply) error {
	if r.Task.State == task.AwaitingInput {
		if _, err := c.Cancel(ctx, r.Task.ID); err != nil {
			return err
		}
	}
	return c.discard(ctx, task.GCRequest{Discard: []string{r.Task.ID}}, done)
}

func (c *Caller) discard(ctx context.Context, req task.GCRequest, reply *task.GCReply) error {
	var all []*record.Record
	err := c.engine.store.View(ctx, func(reader record.Reader) error {
		all = nil
		for _, ref := range req.Discard {
			r, err := c.findOther(reader, ref)
			if err != nil {
				return err
			}
			members, err := family(reader, r)
			if err := cmp.Or(err, c.mayDiscard(ctx, r)); err != nil {
				return err
			}
			for _, member := range members {
				if !member.AtRest() {
					return task.Errorf(task.ErrConflict, "%s has not ended; wait for it, or cancel it first",
						member.Task.Name)
				}
			}
			all = append(all, members...)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, r := range all {
		remains, err := c.engine.remains(ctx, r)
		// Work that failed its gate waits for a person even if it changed no file.
		if err == nil && (remains.Unlanded || r.Task.Changes != nil && r.Task.Changes.State.Waits()) {
			reply.Discarded = append(reply.Discarded, r.Task.Row())
			if !req.DryRun {
				err = c.engine.isolator.Discard(ctx, r.Task.ID)
			}
		}
		if err == nil && r.Task.Unsettled && !req.DryRun {
			err = c.engine.settle(ctx, r.Task.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// settle takes a task off what needs a person.
func (e *Engine) settle(ctx context.Context, id string) error {
	return e.update(ctx, func(t *txn) error {
		r, err := load(t, id)
		if err != nil {
			return err
		}
		r.Task.Unsettled = false
		t.save(r)
		t.emit(r, task.EventChanges)
		return nil
	})
}
