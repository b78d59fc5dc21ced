package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	// topicRoster asks for the roster to be read again, and topicDraining says that this node's draining has changed.
	topicRoster   = "roster"
	topicDraining = "draining"
)

// roster is the nodes, as this one last read them.
type roster struct {
	nodes []task.Node
	// served has each known placement, and whether it has a node.
	served map[string]bool
	// overdue is true if a lease has run out, and lost if a node without one still has workers.
	overdue, lost, draining bool
}

func (n *Node) readRoster(ctx context.Context) (*roster, error) {
	rows, err := n.pool.Query(ctx,
		`SELECT name, version, pools, slots, seen_at, lease IS NOT NULL, lease_until < now(), cleared, draining
		FROM nodes ORDER BY name`)
	if err != nil {
		return nil, err
	}
	read := &roster{served: map[string]bool{}}
	read.nodes, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (node task.Node, err error) {
		var leased, expired, cleared, draining bool
		err = row.Scan(&node.Name, &node.Version, &node.Pools, &node.Slots, &node.SeenAt, &leased, &expired,
			&cleared, &draining)
		node.Self = node.Name == n.name
		node.SeenAt = node.SeenAt.UTC()
		node.State = task.NodeDown
		read.served[node.Name] = leased
		if leased && draining {
			node.State = task.NodeDraining
		} else if leased {
			node.State = task.NodeUp
			for _, pool := range node.Pools {
				read.served[record.PoolQueue(pool)] = true
			}
		}
		read.overdue = read.overdue || leased && expired
		read.lost = read.lost || !leased && !cleared
		read.draining = read.draining || node.Self && draining
		return node, err
	})
	if err == nil {
		if before := n.roster.Swap(read); before != nil && before.draining != read.draining {
			n.hub.Wake(topicDraining)
		}
	}
	return read, err
}

// Presence implements engine.Cluster.
func (n *Node) Presence(placement string) (served, known bool) {
	served, known = n.roster.Load().served[placement]
	return served, known
}

// watch does, at each heartbeat and whenever a node comes or goes, what any node may do for the rest.
func (n *Node) watch(ctx context.Context, e *engine.Engine) {
	changed, stop := n.hub.Watch(topicRoster)
	defer stop()
	if n.renew(ctx) == nil { // It shows the node's slots.
		n.broadcastRoster(ctx)
	}
	var described map[string]bool
	for ctx.Err() == nil {
		// A connection that hangs must not end the watch.
		limited, cancel := context.WithTimeout(ctx, n.options.Lease)
		if err := n.maintain(limited, e, &described); err != nil && ctx.Err() == nil {
			n.options.Log.Error("watch the cluster", "error", err)
		}
		cancel()
		select {
		case <-changed:
		case <-time.After(n.heartbeat()):
		case <-ctx.Done():
		}
	}
}

func (n *Node) maintain(ctx context.Context, e *engine.Engine, described *map[string]bool) error {
	now, err := n.readRoster(ctx)
	if err == nil && now.overdue {
		if err = n.revoke(ctx); err == nil {
			n.broadcastRoster(ctx)
			now, err = n.readRoster(ctx)
		}
	}
	if err == nil && now.lost {
		err = n.clear(ctx, e)
	}
	if err == nil && !maps.Equal(now.served, *described) {
		if err = e.RefreshNoNode(ctx); err == nil {
			*described = now.served
		}
	}
	if err != nil {
		return err
	}
	_, err = n.pool.Exec(ctx, "DELETE FROM claims WHERE until < now()")
	for _, pool := range n.options.Pools {
		err = errors.Join(err, n.replenish(ctx, pool))
	}
	return err
}

// Nodes implements engine.Cluster.
func (n *Node) Nodes(ctx context.Context) (nodes []task.Node, err error) {
	err = n.retry(ctx, func(ctx context.Context) error {
		now, err := n.readRoster(ctx)
		if err == nil {
			nodes = slices.Clone(now.nodes)
		}
		return err
	})
	return nodes, err
}

// Change implements engine.Cluster.
func (n *Node) Change(ctx context.Context, name string, action task.NodeAction) error {
	nodes, err := n.Nodes(ctx)
	if err != nil {
		return err
	}
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	statement, args := "UPDATE nodes SET draining = $2 WHERE name = $1", []any{name, action == task.Drain}
	switch i := slices.Index(names, name); {
	case i < 0:
		return task.Errorf(task.ErrNotFound, "%s", text.Unknown("node", name, names))
	case action == task.Forget && nodes[i].State != task.NodeDown:
		return task.Errorf(task.ErrConflict, "%s is %s; stop its daemon first", name, nodes[i].State)
	case action == task.Forget:
		if err := n.clear(ctx, n.engine.Load()); err != nil {
			return err
		}
		statement, args = "DELETE FROM nodes WHERE name = $1 AND lease IS NULL", args[:1]
	}
	if err := n.exec(ctx, statement, args...); err != nil {
		return err
	}
	n.broadcastRoster(ctx)
	n.hub.Wake(topicRoster)
	return nil
}
