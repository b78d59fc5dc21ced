package task

import "time"

// NodeState says whether a node of a cluster takes work.
type NodeState string

// The states of a node.
const (
	NodeUp       NodeState = "up"
	NodeDraining NodeState = "draining" // it takes no more work from its pools
	NodeDown     NodeState = "down"     // it has stopped, or its lease has run out
)

// Node is one daemon of a cluster.
type Node struct {
	Name    string    `json:"name"`
	State   NodeState `json:"state"`
	Self    bool      `json:"self,omitempty"`
	Version string    `json:"version"`
	Pools   []string  `json:"pools"`
	// Working is how many of its slots are taken, and Waiting how many other unfinished tasks it has.
	Slots   int `json:"slots"`
	Working int `json:"working"`
	Waiting int `json:"waiting"`
	// SeenAt is its last sign of life, by the database's clock.
	SeenAt time.Time `json:"seen_at"`
}

// NodesReply describes a cluster.
type NodesReply struct {
	Nodes []Node `json:"nodes"`
	// Queued counts, by pool, the tasks that no node has taken yet.
	Queued map[string]int `json:"queued"`
}

// NodeAction is what to do with a node.
type NodeAction string

// The actions on a node.
const (
	Drain  NodeAction = "drain"  // take no more work from its pools
	Resume NodeAction = "resume" // take it again
	Forget NodeAction = "forget" // remove a node that is down, and fail the tasks that wait for it
)

// NodeRequest acts on a node.
type NodeRequest struct {
	// Node is by default the one that is called.
	Node   string     `json:"node,omitempty"`
	Action NodeAction `json:"action"`
	// Wait makes a drain return only once the node has no pool's task left.
	Wait bool `json:"wait,omitempty"`
}

// Migration says what was copied from a home into a cluster's database.
type Migration struct {
	Database string `json:"database"`
	Node     string `json:"node"`
	// Rows counts by table, and Files counts the logs and artifacts.
	Rows  map[string]int64 `json:"rows"`
	Files int              `json:"files"`
}
