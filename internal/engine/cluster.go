package engine

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/engine/tasklog"
	"github.com/errand/errand/task"
)

// Cluster joins an engine to the others that share its store. Package cluster has it.
//
// A task belongs to the node that took it, its owner. Any node may change any record,
// but a node starts and stops only its own workers, when it is told of the change.
type Cluster interface {
	Dispatcher
	Blobs
	// Node is this node's name.
	Node() string
	// Broadcast makes the other engines call Invalidate, once it has committed.
	Broadcast(record.Tx, Invalidation)
	// Presence reports whether a placement has a node now, and whether it ever will again.
	Presence(placement string) (served, known bool)
	// Claim reports whether no other node is delivering a notice, and keeps it so for a time.
	Claim(notice string, keep time.Duration) bool
	// PruneBlobs removes the blobs whose users are all gone or swept, and returns their size. It waits
	// for a later call if one of the active tasks has yet to say what it uses. A dry run only counts.
	PruneBlobs(tx record.Tx, active, swept []string, dryRun bool) (bytes int64)
	Logs() tasklog.Keeper
	Nodes(context.Context) ([]task.Node, error)
	Change(ctx context.Context, node string, action task.NodeAction) error
}

// Dispatcher finds nodes for the tasks of pools.
type Dispatcher interface {
	// Offer has a node that serves the pool call Take, once the transaction has committed.
	Offer(tx record.Tx, pool string)
}

// Blobs keeps large values where every node can read them. Those whose owner is a
// task's id go with that task's log.
type Blobs interface {
	PutBlob(ctx context.Context, owner, name string, content io.ReadSeeker) error
	// CopyBlob fails if there is no such value.
	CopyBlob(ctx context.Context, owner, name string, w io.Writer) error
	// BlobNames lists an owner's values, sorted.
	BlobNames(ctx context.Context, owner string) ([]string, error)
	DeleteBlob(ctx context.Context, owner, name string) error
	// UseBlobs keeps the values of an owner that is no task for as long as a pool's task is stored.
	UseBlobs(ctx context.Context, owner, taskID string) error
	// KeepsBlobs reports whether such an owner still has values or users.
	KeepsBlobs(ctx context.Context, owner string) (bool, error)
}

// Invalidation tells other nodes what to read again.
type Invalidation struct {
	Topics []string `json:"topics,omitempty"`
	// Tasks lists, by node, the records that it must act on.
	Tasks map[string][]string `json:"tasks,omitempty"`
	// All stands for an invalidation that was too long to send, or may have been lost.
	All bool `json:"all,omitempty"`
}

// LogInvalidation says that a task's log has grown.
func LogInvalidation(taskID string) Invalidation {
	return Invalidation{Topics: []string{logTopic(taskID)}}
}

// broadcast tells the other nodes what the transaction did.
func (t *txn) broadcast() {
	e := t.engine
	if e.cluster == nil || len(t.topics) == 0 {
		return
	}
	changes := Invalidation{
		Topics: slices.Compact(slices.Sorted(slices.Values(t.topics))), Tasks: map[string][]string{},
	}
	for _, r := range t.changed {
		if _, woken := slices.BinarySearch(changes.Topics, r.Task.ID); !woken {
			continue
		}
		nodes := []string{r.Placement}
		if r.Stage == record.Done || r.Landing != nil {
			nodes = append(nodes, r.OwnerNode) // It holds the environment, and runs the landing.
		}
		for _, node := range nodes {
			if node != e.node && !record.IsPoolQueue(node) && !slices.Contains(changes.Tasks[node], r.Task.ID) {
				changes.Tasks[node] = append(changes.Tasks[node], r.Task.ID)
			}
		}
	}
	e.cluster.Broadcast(t.Tx, changes)
}

const (
	// topicStale is woken when there are records to read again.
	topicStale = "stale"
	// everything stands in Engine.stale for every task.
	everything = ""
)

// Invalidate acts on what another node has broadcast. It does not block.
func (e *Engine) Invalidate(changes Invalidation) {
	stale := changes.Tasks[e.node]
	e.hub.Wake(changes.Topics...)
	if changes.All {
		e.hub.WakeAll()
		stale = []string{everything}
	}
	if len(stale) > 0 {
		e.mu.Lock()
		for _, id := range stale {
			e.stale[id] = true
		}
		e.mu.Unlock()
		e.hub.Wake(topicStale)
	}
}

// followCluster brings this node's workers in line with what the others have committed.
func (e *Engine) followCluster() {
	invalidated, stop := e.hub.Watch(topicStale)
	defer stop()
	for e.running() {
		e.mu.Lock()
		stale := e.stale
		e.stale = map[string]bool{}
		if stale[everything] {
			for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(e.attempts)), maps.Keys(e.heldEnvs)) {
				stale[id] = true
			}
			for id := range e.landings {
				stale[id] = true
			}
		}
		e.mu.Unlock()
		var again <-chan time.Time
		if err := e.refresh(stale); err != nil && e.running() {
			e.log.Error("read other nodes' changes", "error", err)
			e.mu.Lock()
			e.stale[everything] = true
			e.mu.Unlock()
			again = time.After(time.Second)
		}
		select {
		case <-invalidated:
		case <-again:
		case <-e.life.Done():
		}
	}
}

// refresh reads in a transaction, so that what it dispatches is in order with this node's own commits.
func (e *Engine) refresh(stale map[string]bool) error {
	if len(stale) == 0 {
		return nil
	}
	defer e.hub.Wake(slices.Collect(maps.Keys(stale))...)
	return e.update(e.life, func(t *txn) error {
		t.slotFreed = true
		for id := range stale {
			filter := record.Filter{ID: id}
			if id == everything {
				filter = record.Filter{Placement: e.node, Unfinished: true}
			}
			found, err := t.Tasks(filter)
			if err != nil {
				return err
			}
			t.changed = append(t.changed, found...)
		}
		return nil
	})
}

// requireOwnerNode refuses a verb that needs the files of another node, unless that has been forgotten.
func (e *Engine) requireOwnerNode(ctx context.Context, r *record.Record) error {
	if r.OwnerNode == e.node {
		return nil
	}
	if e.cluster != nil {
		// Presence may lag behind a node that has just come or gone.
		nodes, err := e.cluster.Nodes(ctx)
		if err != nil || !slices.ContainsFunc(nodes, func(node task.Node) bool { return node.Name == r.OwnerNode }) {
			return err
		}
	}
	return task.Errorf(task.ErrConflict, "the checkout of %s is on the node %s; do this there",
		r.Task.Name, r.OwnerNode)
}

// requireAtHand is requireOwnerNode for a verb that also needs the task's worktree.
func (e *Engine) requireAtHand(ctx context.Context, r *record.Record) error {
	if r.Stage != record.Done && (r.PoolPhase == record.PhaseUpload || r.PoolPhase == record.PhaseRemote) {
		return task.Errorf(task.ErrConflict,
			"the files of %s are with the pool %s until its turn ends; until then, read its diff",
			r.Task.Name, r.Rules.Pool)
	}
	return e.requireOwnerNode(ctx, r)
}

// keeps reports whether it is for this node to remove a finished task.
func (e *Engine) keeps(r *record.Record) bool {
	if r.OwnerNode == e.node {
		return true
	}
	_, known := e.cluster.Presence(r.OwnerNode)
	return !known
}
