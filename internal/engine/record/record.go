// Package record is the stored model: what is kept of a task, the one function that
// changes its stage ([Apply]), and the interface of the [Store] that keeps it.
//
// JSON keys and the values of constants are in users' databases. A Go name may change; they may not.
package record

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/task"
)

// Stage is where the scheduler has a task. The public state follows from it.
type Stage string

// The stages of a turn.
const (
	Blocked Stage = "blocked" // a step that its group has not released
	Ready   Stage = "ready"   // waits for a slot
	Active  Stage = "active"  // holds a slot
	Parked  Stage = "parked"  // holds no slot; Record.Park says why
	Closing Stage = "closing" // its ending waits for the tasks below it to stop
	Done    Stage = "done"
)

// ParkReason says what a parked task waits for.
type ParkReason string

// The reasons to park.
const (
	ForTasks    ParkReason = "tasks"    // other tasks; the time-out runs on
	ForAnswer   ParkReason = "answer"   // an answer to its question
	ForModel    ParkReason = "model"    // a rate limit, or a turn under a provider's cap
	ForGate     ParkReason = "gate"     // a check of other tasks' work, in a landing queue
	ForLanding  ParkReason = "landing"  // nothing: it has had that wait, and lands; the time-out runs on
	ForSchedule ParkReason = "schedule" // a monitor's next firing
	ForNode     ParkReason = "node"     // its node, which is down
	ForUpload   ParkReason = "sending"  // nothing: its worker only sends its files to a pool
	ForWrapUp   ParkReason = "wrapup"   // nothing: its worker only saves what a stop left
)

// Timed reports whether a task's time-out runs while it is parked for this reason.
func (p ParkReason) Timed() bool { return p == ForTasks || p == ForLanding }

// Park is the stored reason why a started task holds no slot.
type Park struct {
	Reason ParkReason `json:"reason"`
	Detail string     `json:"detail"`
}

// Ending is how a turn ends.
type Ending struct {
	State    task.State  `json:"state"`
	Error    *task.Error `json:"error,omitempty"`
	Output   string      `json:"output,omitempty"`
	ExitCode *int        `json:"exit_code,omitempty"`
}

// Record is all that the engine decides by. It is rewritten at every change, so
// whatever is large (the plan, output, transcript and messages) is stored beside it.
type Record struct {
	// Task is the public view, less its output, result and children.
	Task  task.Task `json:"task"`
	Rules Rules     `json:"rules"`
	// GivenModel is the id of the model that a harness was given, once Task.Model names the one that it really runs.
	GivenModel string `json:"given_model,omitempty"`
	// Path is the ids from the top-level task down to this one, each followed by a slash.
	Path string `json:"path"`
	// Project is that of the top-level task, so that no worktree counts as one.
	Project string       `json:"project,omitempty"`
	Outline task.Outline `json:"outline,omitzero"`
	// Contender is true for a try of a best of N, whose group decides what becomes of its edits.
	Contender bool `json:"contender,omitempty"`
	// OwnerNode is the node that took the task, and has its checkout. It is empty on one machine.
	OwnerNode string `json:"home,omitempty"`
	// Depth counts the workers above the task, and itself. Groups and teams add none.
	Depth int    `json:"depth"`
	Key   string `json:"key,omitempty"`
	// GroupTurn is the turn of a step that counts for its group. A message can start later ones.
	GroupTurn int `json:"group_turn,omitempty"`
	// IsolatedIDs lists the isolated tasks on Path, from the top down.
	IsolatedIDs []string `json:"trees,omitempty"`
	// Delegated is true once the task has started another.
	Delegated bool `json:"delegated,omitempty"`
	// Spawned counts, on a top-level task, the tasks that workers started below it.
	Spawned int `json:"spawned,omitempty"`
	// SpentUSD is the part of the cost that is known.
	SpentUSD float64 `json:"spent_usd,omitempty"`
	// Epoch counts the task's workers. Each write by a worker names its own, so
	// that one left over from an earlier turn or attempt changes nothing.
	Epoch int `json:"epoch,omitempty"`
	// Team is a team's, Member a member's, and MadeTeam is true once the task has made one.
	Team     TeamState  `json:"team,omitzero"`
	Member   Membership `json:"member,omitzero"`
	MadeTeam bool       `json:"made_team,omitempty"`
	// Landing is set while a landing or an undo that was asked for is under way.
	Landing *Landing `json:"landing,omitempty"`

	Turn
}

// Turn is the part of a record that each new turn starts afresh.
type Turn struct {
	Stage Stage `json:"stage"`
	// Placement is where the task has its worker or waits for one: a node, or the queue
	// of a pool. It is empty on one machine.
	Placement string `json:"station,omitempty"`
	// NoNode is true while the task waits at a placement that has no node.
	NoNode    bool      `json:"unserved,omitempty"`
	PoolPhase PoolPhase `json:"leg,omitempty"`
	// Rank orders the ready tasks. One that resumes has rank 0, and goes first.
	Rank int64 `json:"rank,omitempty"`
	// Live is true while a worker has the task, parked or not.
	Live bool  `json:"live,omitempty"`
	Park *Park `json:"park,omitempty"`
	// Recipient gets the turn's notices: a task's id, or a session's address.
	Recipient string `json:"recipient"`
	// Forgotten is true when the recipient has started over, and wants no notice.
	Forgotten bool `json:"forgotten,omitempty"`
	// AskedOf is the recipient that the open question has reached.
	AskedOf string `json:"asked_of,omitempty"`
	// ApproverAccess is the access that a task needs to grant it, if it is a request for approval.
	ApproverAccess task.Access `json:"grantor,omitempty"`
	// Addressee is the agent that took the last message to this group.
	Addressee string `json:"addressee,omitempty"`
	// EnvID names the environment that the turn runs with.
	EnvID string `json:"env_id,omitempty"`
	// FromPrompt is false for a turn that a message started, and for a retry that builds on earlier steps.
	FromPrompt bool `json:"from_prompt,omitempty"`
	// Mends is true for a step's turn in which one agent mends what a gate has rejected, and nothing else runs.
	Mends bool `json:"mends,omitempty"`
	// Try counts how often the turn has started over.
	Try int `json:"try,omitempty"`
	// Begun is true once this try has had a worker, so that the next one continues it.
	Begun bool `json:"begun,omitempty"`
	// BegunOn lists the harnesses that have been given this turn. Their reserves no longer hold it back.
	BegunOn []string `json:"begun_on,omitempty"`
	// Supervised is true once this try may have started a process.
	Supervised bool `json:"supervised,omitempty"`
	// Elapsed is the time that counts towards the turn's time-out.
	Elapsed time.Duration `json:"elapsed,omitempty"`
	// LogStart is where this try's output starts in the log.
	LogStart int64 `json:"log_start,omitempty"`
	// Reported is true once this try has reported a result.
	Reported bool `json:"reported,omitempty"`
	// Outcome is the one that this try has last reported.
	Outcome task.Outcome `json:"outcome,omitempty"`
	// TicketAt is the provider at which the task holds a Ticket.
	TicketAt string `json:"ticket_at,omitempty"`
	// Ending is set while the stage is Closing.
	Ending *Ending `json:"ending,omitempty"`
}

// ShowKnownCost gives the task's usage the known part of its cost, if the whole is not known.
func (r *Record) ShowKnownCost() {
	if r.Task.Usage.CostUSD == nil {
		r.Task.Usage.KnownCostUSD = r.SpentUSD
	}
}

// RootID is the id of the top-level task that r is, or is below.
func (r *Record) RootID() string {
	root, _, _ := strings.Cut(r.Path, "/")
	return root
}

// Ancestors lists the ids above r, from the top down.
func (r *Record) Ancestors() []string {
	ids := strings.Split(r.Path, "/")
	return ids[:len(ids)-2]
}

// HasChildren saves most tasks a search for what is below them.
func (r *Record) HasChildren() bool { return r.Delegated || r.Task.Kind.Composite() }

// Stopping reports whether r is on its way to an end, and so takes no more work.
func (r *Record) Stopping() bool {
	return r.Stage == Closing || r.Stage != Done && !r.Task.CancelRequestedAt.IsZero()
}

// CannotResume reports whether a task that lost its worker gets another only to end.
func (r *Record) CannotResume() bool {
	return r.Stopping() || r.Task.Kind == task.KindCommand && r.Supervised && r.PoolPhase != PhaseLand
}

// SessionPrefix starts the address of a session. Any other address is a task's id.
const SessionPrefix = "session:"

// IsSession reports whether an address is a session's.
func IsSession(recipient string) bool { return strings.HasPrefix(recipient, SessionPrefix) }

// Row is the short form of r's task.
func (r *Record) Row() task.Task {
	row := r.Task.Row()
	if row.Changes != nil {
		row.Changes.Landing = r.Landing != nil
	}
	return row
}

// GlobalRow is r's row for a reader who sees more than one session.
func (r *Record) GlobalRow() task.Task {
	row := r.Row()
	row.SessionID, row.Project = r.Task.SessionID, r.Project
	return row
}

// AccessToApprove is the access that it takes to answer r's request for approval from an address.
// A host has prompts of its own for the user, and needs only write.
func (r *Record) AccessToApprove(address string) task.Access {
	if IsSession(address) {
		return task.AccessWrite
	}
	return cmp.Or(r.ApproverAccess, task.AccessWrite)
}

// Warn adds the warnings that the task does not have yet.
func (r *Record) Warn(warnings []string) {
	for _, warning := range warnings {
		if !slices.Contains(r.Task.Warnings, warning) {
			r.Task.Warnings = append(slices.Clip(r.Task.Warnings), warning)
		}
	}
}
