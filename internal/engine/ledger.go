package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/period"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// book enters usage under the model that a's last request went to, since a message
// may have given the task another while that request was in flight.
func (t *txn) book(a *Attempt, r *record.Record, usage task.Usage) {
	if usage == (task.Usage{}) {
		return
	}
	model := r.Task.Model
	if called := a.models.called.Load(); called != nil {
		model = *called
	}
	t.Book(task.Spending{
		Day: t.now.Local().Format(time.DateOnly), Model: model, Agent: r.Task.Agent, Project: r.Project, Usage: usage,
	})
}

// Usage sums the ledger.
func (c *Caller) Usage(ctx context.Context, req task.UsageRequest) (task.UsageReply, error) {
	if c.Attempt != nil {
		return task.UsageReply{}, task.Errorf(task.ErrForbidden, "a task sees only its own usage, which get_task gives")
	}
	today := time.Now()
	req, err := resolveUsage(req, today)
	if err != nil {
		return task.UsageReply{}, task.Errorf(task.ErrInvalid, "%v", err)
	}
	var rows []task.Spending
	var quotas []task.Quota
	err = c.engine.store.View(ctx, func(reader record.Reader) (err error) {
		if rows, err = reader.Ledger(req.Since, req.Until); err != nil {
			return err
		}
		quotas, err = reader.Quotas(now())
		return err
	})
	reply := sumBy(req.Split(), rows)
	reply.Today = today.Format(time.DateOnly)
	reply.Quotas = quotas
	return reply, err
}

// resolveUsage checks a request, and gives its days as dates. The ledger's days are the daemon's,
// so a caller in another time zone must not count them itself.
func resolveUsage(req task.UsageRequest, today time.Time) (_ task.UsageRequest, err error) {
	for _, dimension := range req.Split() {
		if !slices.Contains(task.Dimensions(), dimension) {
			return req, errors.New(text.Unknown("dimension", dimension, task.Dimensions()))
		}
	}
	if req.Since, err = period.Day(req.Since, today); err != nil {
		return req, err
	}
	if req.Until, err = period.Day(req.Until, today); err != nil {
		return req, err
	}
	_, _, err = period.Between(req.Since, req.Until, today)
	return req, err
}

func sumBy(by []task.Dimension, ledger []task.Spending) task.UsageReply {
	var total task.Spending
	sums := map[task.Spending]task.Spending{}
	for _, row := range ledger {
		var key task.Spending
		for _, dimension := range by {
			*key.Field(dimension) = *row.Field(dimension)
		}
		sum := cmp.Or(sums[key], key)
		sum.Add(row)
		sums[key] = sum
		total.Add(row)
	}
	rows := slices.AppendSeq([]task.Spending{}, maps.Values(sums))
	slices.SortFunc(rows, func(a, b task.Spending) (order int) {
		for _, dimension := range by {
			order = cmp.Or(order, cmp.Compare(*a.Field(dimension), *b.Field(dimension)))
		}
		return order
	})
	return task.UsageReply{Rows: rows, Total: total}
}
