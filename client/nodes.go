package client

import (
	"context"
	"net/http"

	"github.com/errand/errand/task"
)

// Nodes describes the nodes of the daemon's cluster.
func (c *Client) Nodes(ctx context.Context) (task.NodesReply, error) {
	return call[task.NodesReply](ctx, c, get("/nodes", nil))
}

// ChangeNode drains, resumes or forgets a node.
func (c *Client) ChangeNode(ctx context.Context, req task.NodeRequest) (task.NodesReply, error) {
	return call[task.NodesReply](ctx, c, request{method: http.MethodPost, path: "/nodes", body: req})
}
