// Package task is Errand's vocabulary: what can be asked for, what a task looks
// like, and what each verb replies. The CLI, the MCP tools and the HTTP API all
// use these JSON shapes. It imports only the standard library.
package task

import (
	"encoding/json"
	"time"
)

// Kind says what runs a task.
type Kind string

// The kinds of task.
const (
	KindAgent    Kind = "subagent"
	KindCommand  Kind = "background_tool"
	KindGroup    Kind = "group"
	KindMonitor  Kind = "monitor"
	KindRemote   Kind = "external_agent"
	KindTeam     Kind = "team"
	KindWorkflow Kind = "workflow"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{KindAgent, KindCommand, KindGroup, KindMonitor, KindRemote, KindTeam, KindWorkflow}
}

// Composite reports whether a task of this kind is made of other tasks, and only waits for them.
func (k Kind) Composite() bool { return k.HasSteps() || k == KindTeam }

// HasSteps reports whether a task of this kind runs its children by a plan or a script, and can gather their edits.
func (k Kind) HasSteps() bool { return k == KindGroup || k == KindWorkflow }

// Converses reports whether a task of this kind reads messages, and goes on from one.
func (k Kind) Converses() bool { return k == KindAgent || k == KindRemote }

// RunsCommand reports whether a task of this kind has a command's output.
func (k Kind) RunsCommand() bool { return k == KindCommand || k == KindMonitor }

// Task is one piece of delegated work, as of one turn: by default its latest.
// Fields that do not apply are absent.
type Task struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Kind        Kind   `json:"kind"`
	DisplayName string `json:"display_name"`
	State       State  `json:"state"`
	// StateDetail says what a queued or parked task waits for.
	StateDetail string `json:"state_detail,omitempty"`
	// Activity is what a running task is doing, such as its current tool call.
	Activity  string `json:"activity,omitempty"`
	Turn      int    `json:"turn,omitempty"`
	Attempt   int    `json:"attempt,omitempty"`
	SessionID string `json:"session_id,omitempty"`
	ParentID  string `json:"parent_id,omitempty"`
	// StepID is the id that a group's plan gave the task, and Needs holds the ids of the tasks that it waits for.
	StepID string   `json:"step_id,omitempty"`
	Needs  []string `json:"needs,omitempty"`
	// Phase is the one that its parent, such as a workflow, was in when it started the task.
	Phase string `json:"phase,omitempty"`

	Agent    string `json:"agent,omitempty"`
	Category string `json:"category,omitempty"`
	Harness  string `json:"harness,omitempty"`
	Model    string `json:"model,omitempty"`
	Access   Access `json:"access,omitempty"`
	Cwd      string `json:"cwd,omitempty"`
	// Node is where in a cluster the work runs or ran.
	Node string `json:"node,omitempty"`
	// Project is the root of the project that the work is for. Events and lists that cross sessions have it.
	Project string `json:"project,omitempty"`

	// HarnessSession is the harness's own record of the conversation.
	HarnessSession *HarnessSession `json:"harness_session,omitempty"`

	Progress     *Progress     `json:"progress,omitempty"`
	InputRequest *InputRequest `json:"input_request,omitempty"`
	Summary      string        `json:"summary,omitempty"`
	// Output is an agent's final answer, or the last 64 KiB that a command printed.
	Output    string          `json:"output,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	ExitCode  *int            `json:"exit_code,omitempty"`
	Artifacts []Artifact      `json:"artifacts,omitempty"`
	Error     *Error          `json:"error,omitempty"`
	Usage     Usage           `json:"usage,omitzero"`
	Changes   *Changes        `json:"changes,omitempty"`
	Children  []Child         `json:"children,omitempty"`
	Monitor   *Monitor        `json:"monitor,omitempty"`
	Team      *Team           `json:"team,omitempty"`
	// Tries is set on a best of N.
	Tries *Tries `json:"tries,omitempty"`
	// Unsettled is true while a finished task is left to a person, with no agent above to see to it: it has
	// failed, or its edits are on a branch. A message, a retry, a landing in the checkout or a discard clears it.
	Unsettled bool `json:"unsettled,omitempty"`
	// Failing is true of a running monitor whose latest firing failed.
	Failing bool `json:"failing,omitempty"`
	// Warnings are one-line remarks on how the task runs, such as a missing sandbox.
	Warnings []string `json:"warnings,omitempty"`
	// NoticeID is set when the reply that holds this task delivers a notice.
	NoticeID string `json:"notice_id,omitempty"`

	CreatedAt         time.Time `json:"created_at,omitzero"`
	StartedAt         time.Time `json:"started_at,omitzero"`
	FinishedAt        time.Time `json:"finished_at,omitzero"`
	CancelRequestedAt time.Time `json:"cancel_requested_at,omitzero"`
}

// Thinking is the Activity of an agent that waits for its model's reply.
const Thinking = "thinking"

// Verifying starts the Activity of a task whose verify command runs.
const Verifying = "verify"

// WaitingForSlot starts the StateDetail of a task that could run, but for the limit on concurrency.
const WaitingForSlot = "waiting for a slot"

// HarnessSession names a session of a coding agent.
type HarnessSession struct {
	Harness string `json:"harness"`
	ID      string `json:"id"`
	// Dir is where the session works.
	Dir string `json:"dir"`
}

// Row is the short form of t that lists and events carry. It holds none of the
// task's output, so showing it delivers nothing.
func (t Task) Row() Task {
	row := Task{
		ID: t.ID, Name: t.Name, Kind: t.Kind, DisplayName: t.DisplayName, State: t.State,
		StateDetail: t.StateDetail, Activity: t.Activity, Turn: t.Turn, Attempt: t.Attempt, ParentID: t.ParentID,
		Agent: t.Agent, Model: t.Model, Node: t.Node, Progress: t.Progress, ExitCode: t.ExitCode, Usage: t.Usage,
		CreatedAt: t.CreatedAt, StartedAt: t.StartedAt, FinishedAt: t.FinishedAt, Unsettled: t.Unsettled,
		Failing: t.Failing, Phase: t.Phase,
	}
	if t.Error != nil {
		row.Error = &Error{Kind: t.Error.Kind}
	}
	if t.Changes != nil {
		c := t.Changes
		row.Changes = &Changes{
			State: c.State, Branch: c.Branch, GatheredIn: c.GatheredIn, InPlace: c.InPlace, Landing: c.Landing,
		}
	}
	return row
}

// Progress is what a worker last reported of its own advance.
type Progress struct {
	Current int    `json:"current"`
	Total   int    `json:"total,omitempty"`
	Label   string `json:"label,omitempty"`
}

// Artifact is a file or link that a worker named as part of its result. In a
// task, Path is that of the copy that Errand keeps.
type Artifact struct {
	Name string `json:"name"`
	Path string `json:"path,omitempty"`
	URL  string `json:"url,omitempty"`
}

// Tries describes a best of N. Its first Count children are the tries.
type Tries struct {
	Count int `json:"count"`
	// Winner is the id of the try that was picked, once one has been, and Reason says why.
	Winner string `json:"winner,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Child is a task's line in its parent.
type Child struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	State   State  `json:"state"`
	Summary string `json:"summary,omitempty"`
	Phase   string `json:"phase,omitempty"`
	// Changes is the state of an isolated child's edits.
	Changes ChangeState `json:"changes,omitempty"`
	// Branch and GatheredIn say where landed edits are, if not in the user's checkout.
	Branch     string `json:"branch,omitempty"`
	GatheredIn string `json:"gathered_in,omitempty"`
}
