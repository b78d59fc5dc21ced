package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/errand/errand/task"
)

// Delegate stores a task and returns it at once, whatever spec.Background says.
// Call Wait for its result.
func (c *Client) Delegate(ctx context.Context, spec task.Spec) (task.Reply, error) {
	spec.Background = nil
	return call[task.Reply](ctx, c, request{
		method: http.MethodPost, path: "/tasks", body: spec, withEnv: true, repeatable: spec.Key != "",
	})
}

// Preview checks a spec whole, and says what it would run. It starts nothing.
func (c *Client) Preview(ctx context.Context, spec task.Spec) (task.Preview, error) {
	return call[task.Preview](ctx, c,
		request{method: http.MethodPost, path: "/previews", body: spec, withEnv: true, repeatable: true})
}

// List returns one page of rows.
func (c *Client) List(ctx context.Context, req task.ListRequest) (task.ListReply, error) {
	return call[task.ListReply](ctx, c, get("/tasks", map[string]any{
		"all": req.All, "state": string(req.State), "kind": string(req.Kind), "under": req.Under,
		"cursor": req.Cursor, "limit": req.Limit, "top_level": req.TopLevel, "held": req.Held,
		"unsettled": req.Unsettled, "name": req.Name, "search": req.Search, "project": req.Project,
		"since": req.Since, "until": req.Until, "details": req.Details,
	}))
}

// Get returns a task whole.
func (c *Client) Get(ctx context.Context, req task.GetRequest) (task.GetReply, error) {
	return call[task.GetReply](ctx, c, get(taskPath(req.Task, ""), map[string]any{
		"turn": req.Turn, "all_messages": req.AllMessages,
	}))
}

// Message steers, answers or continues an agent.
func (c *Client) Message(ctx context.Context, req task.MessageRequest) (task.MessageReply, error) {
	return call[task.MessageReply](ctx, c, request{
		method: http.MethodPost, path: taskPath(req.Task, "/messages"), body: req, withEnv: true,
	})
}

// Retry starts a finished task again from its first prompt.
func (c *Client) Retry(ctx context.Context, req task.RetryRequest) (task.Reply, error) {
	return call[task.Reply](ctx, c, request{
		method: http.MethodPost, path: taskPath(req.Task, "/retry"), body: req, withEnv: true,
	})
}

// Cancel stops a task and everything below it. It returns once they have
// stopped, or after a few seconds with the request stored.
func (c *Client) Cancel(ctx context.Context, ref string) (task.CancelReply, error) {
	return call[task.CancelReply](ctx, c,
		request{method: http.MethodPost, path: taskPath(ref, "/cancel"), repeatable: true})
}

// longestTimeout keeps a time-out within what a time.Duration holds.
const longestTimeout = 100 * 365 * 24 * time.Hour

// Wait blocks as req describes. It goes on through a restart of the daemon.
func (c *Client) Wait(ctx context.Context, req task.WaitRequest) (task.WaitReply, error) {
	began := time.Now()
	limit := req.TimeoutSeconds
	if limit != nil && *limit < longestTimeout.Seconds() {
		var stop context.CancelFunc
		timeout := time.Duration(max(0, *limit) * float64(time.Second))
		ctx, stop = context.WithTimeoutCause(ctx, timeout+Patience, ErrNoAnswer)
		defer stop()
	}
	for reconnects := 0; ; reconnects++ {
		reply, err := callOnce[task.WaitReply](ctx, c, request{method: http.MethodPost, path: "/wait", body: req})
		if err != nil && errors.Is(context.Cause(ctx), ErrNoAnswer) {
			return reply, ErrNoAnswer
		}
		if !c.reconnects(ctx, err, reconnects) {
			return reply, err
		}
		if limit != nil {
			req.TimeoutSeconds = new(max(0, *limit-time.Since(began).Seconds()))
		}
	}
}

// Confirm says which notices of a reply were delivered, and which stay pending.
// It is for a client with ManualReceipt.
func (c *Client) Confirm(ctx context.Context, receipt task.Receipt) error {
	if len(receipt.Delivered)+len(receipt.Returned) == 0 {
		return nil
	}
	_, err := call[struct{}](ctx, c,
		request{method: http.MethodPost, path: "/receipts", body: receipt, repeatable: true})
	return err
}

// Agents lists or searches the agents that the caller can delegate to.
func (c *Client) Agents(ctx context.Context, req task.AgentsRequest) (task.AgentsReply, error) {
	listing := get("/agents", map[string]any{"query": req.Query, "scope": req.Scope})
	listing.withEnv = true
	return call[task.AgentsReply](ctx, c, listing)
}

// Workflows lists the saved workflows and plans that the caller can run.
func (c *Client) Workflows(ctx context.Context) (task.WorkflowsReply, error) {
	listing := get("/workflows", nil)
	listing.withEnv = true
	return call[task.WorkflowsReply](ctx, c, listing)
}

// Ask puts a question to the parent of the calling task, and waits for the answer.
func (c *Client) Ask(ctx context.Context, question task.Question) (task.Answer, error) {
	return call[task.Answer](ctx, c, request{method: http.MethodPost, path: "/self/questions", body: question})
}

// ReportProgress records how far the calling task has come.
func (c *Client) ReportProgress(ctx context.Context, progress task.Progress) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodPost, path: "/self/progress", body: progress})
	return err
}

// ReportResult records the calling task's structured result.
func (c *Client) ReportResult(ctx context.Context, report task.Report) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodPost, path: "/self/result", body: report})
	return err
}

// Status describes the daemon. Every version answers it.
func (c *Client) Status(ctx context.Context) (task.Status, error) {
	return call[task.Status](ctx, c, get("/daemon", nil))
}

// Stop asks the daemon to exit. Agents resume when it next starts; commands are
// interrupted. A daemon of another version that has commands running refuses,
// unless force is set.
func (c *Client) Stop(ctx context.Context, force bool) error {
	_, err := call[struct{}](ctx, c, request{
		method: http.MethodPost, path: "/daemon/stop", query: query(map[string]any{"force": force}),
	})
	return err
}

func get(path string, values map[string]any) request {
	return request{method: http.MethodGet, path: path, query: query(values), repeatable: true}
}

// query leaves out zero values.
func query(values map[string]any) url.Values {
	set := url.Values{}
	for name, value := range values {
		if value != "" && value != false && value != 0 && value != int64(0) {
			set.Set(name, fmt.Sprint(value))
		}
	}
	return set
}

func taskPath(ref, rest string) string {
	// A router would read these as parts of a path. No task has such a name.
	if ref == "" || ref == "." || ref == ".." {
		ref = `"` + ref + `"`
	}
	return "/tasks/" + url.PathEscape(ref) + rest
}
