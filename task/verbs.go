package task

import "encoding/json"

// Wherever a request has a Task field, it takes an id or a name.

// Reply is the answer of a verb that gives one task.
type Reply struct {
	Task Task `json:"task"`
	// Already is set by a landing or an undo that found its work done, and changed nothing.
	Already bool `json:"already,omitempty"`
}

// ListRequest selects tasks, newest first.
type ListRequest struct {
	// All crosses sessions. A worker still sees only what is below it.
	All   bool  `json:"all,omitempty"`
	State State `json:"state,omitempty"`
	Kind  Kind  `json:"kind,omitempty"`
	// TopLevel keeps the tasks that have no parent, and Held those whose edits wait to be landed,
	// less the tries of a best of N.
	TopLevel bool `json:"top_level,omitempty"`
	Held     bool `json:"held,omitempty"`
	// Unsettled keeps the tasks that have Task.Unsettled.
	Unsettled bool `json:"unsettled,omitempty"`
	// Name keeps the tasks of exactly that name. In the session, the first is the one that the name refers to.
	Name string `json:"name,omitempty"`
	// Search keeps the tasks that have each of its words, in any case, in their name, title, prompts or answers.
	Search string `json:"search,omitempty"`
	// Project keeps the tasks of the project that this folder is in, in any session.
	Project string `json:"project,omitempty"`
	// Since and Until bound when a task was created. Each is a day (2030-01-31, today, yesterday) in the
	// daemon's time zone, a time in RFC 3339, or a time ago (90m, 12h, 7d). Both include their whole day.
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
	// Details adds to each row its question, summary, error and changes. It still delivers nothing.
	Details bool `json:"details,omitempty"`
	// Under keeps only that task and what is below it, in any session.
	Under  string `json:"under,omitempty"`
	Cursor string `json:"cursor,omitempty"`
	// Limit is the size of the page: by default 50, and at most 1,000.
	Limit int `json:"limit,omitempty"`
}

// ListReply is one page of rows.
type ListReply struct {
	Tasks []Task `json:"tasks"`
	// Count is the number of rows in this page.
	Count int `json:"count"`
	// Cursor gives the next page. It is absent on the last.
	Cursor string `json:"cursor,omitempty"`
	// NewerCursor gives the page before this one. It is absent on the first.
	NewerCursor string `json:"newer_cursor,omitempty"`
	// EventCursor is where to follow events from, to keep these rows current.
	EventCursor string `json:"event_cursor,omitempty"`
}

// GetRequest names a task and, optionally, one of its earlier turns.
type GetRequest struct {
	Task string `json:"task_id"`
	Turn int    `json:"turn,omitempty"`
	// AllMessages asks for every message, in place of the last 20.
	AllMessages bool `json:"all_messages,omitempty"`
}

// GetReply is a task with its messages, oldest first.
type GetReply struct {
	Task     Task      `json:"task"`
	Messages []Message `json:"messages"`
	// LogBytes is the length of the task's log, and so the offset to follow it from.
	LogBytes int64 `json:"log_bytes,omitempty"`
}

// Budget raises a task's budget. A zero field leaves that budget as it is.
type Budget struct {
	BudgetUSD    float64 `json:"budget_usd,omitempty"`
	BudgetTokens int64   `json:"budget_tokens,omitempty"`
}

// MessageRequest steers a running agent, answers its question, or continues a
// finished one with its whole conversation.
type MessageRequest struct {
	Task      string `json:"task_id,omitempty"`
	Message   string `json:"message"`
	InReplyTo string `json:"in_reply_to,omitempty"`
	// Model is the model to go on with.
	Model string `json:"model,omitempty"`
	// Verify replaces the task's verify command.
	Verify string `json:"verify,omitempty"`
	Budget
}

// MessageReply says what became of a message.
type MessageReply struct {
	// TaskID and TaskName are the reader's: for a message to a group, its agent's.
	TaskID    string   `json:"task_id"`
	TaskName  string   `json:"task_name,omitempty"`
	MessageID string   `json:"message_id"`
	Recorded  bool     `json:"recorded"`
	Delivery  Delivery `json:"delivery"`
	// Turn is the turn that gets the message.
	Turn int `json:"turn"`
	// OpenRequest is the id of a request for approval that the message did not answer.
	OpenRequest string `json:"open_request,omitempty"`
}

// RetryRequest starts a new turn of a finished task from its first prompt.
type RetryRequest struct {
	Task string `json:"task_id,omitempty"`
	// Verify replaces the task's verify command.
	Verify string `json:"verify,omitempty"`
	Budget
}

// CancelReply says where a task stands after a request to cancel it.
type CancelReply struct {
	TaskID string `json:"task_id"`
	State  State  `json:"state"`
	// CancelRequested is false when the task and all below it had already ended.
	CancelRequested bool `json:"cancel_requested"`
	// LeftTeam is true if the task was a member of a running team. What it has not landed is then held.
	LeftTeam bool `json:"left_team,omitempty"`
}

// WaitRequest waits for tasks to end or to ask for input. With no task named it
// waits for the caller's undelivered notices.
type WaitRequest struct {
	Tasks []string `json:"task_ids,omitempty"`
	// Any returns at the first ending, in place of the last, or at a monitor's change.
	Any bool `json:"any,omitempty"`
	// TimeoutSeconds is the longest wait. Nil is no limit, and zero only looks.
	TimeoutSeconds *float64 `json:"timeout_seconds,omitempty"`
	// Foreground leaves a question from further down to the agent that it was
	// put to, until that agent passes it over.
	Foreground bool `json:"foreground,omitempty"`
}

// WaitReply holds the named tasks, in order, and then any task below them that
// asks for input. A task that has neither ended nor asked is a short row.
type WaitReply struct {
	Tasks    []Task `json:"tasks"`
	TimedOut bool   `json:"timed_out"`
	// Mail is for the lead of a team, oldest first. It ends a wait that names no task,
	// or that team or a member of it, and any wait over MCP.
	Mail []Mail `json:"mail,omitempty"`
}

// MailIDs returns the ids of the notices that the reply's mail delivers.
func (r WaitReply) MailIDs() (ids []string) {
	for _, mail := range r.Mail {
		ids = append(ids, mail.ID)
	}
	return ids
}

// NoticeIDs returns the ids of all the notices that the reply delivers, for a Receipt.
func (r WaitReply) NoticeIDs() []string {
	ids := r.MailIDs()
	for _, t := range r.Tasks {
		if t.NoticeID != "" {
			ids = append(ids, t.NoticeID)
		}
	}
	return ids
}

// Receipt tells the daemon what became of the notices in a reply.
type Receipt struct {
	// Delivered notices were written to their reader, and are not sent again.
	Delivered []string `json:"delivered,omitempty"`
	// Returned notices were cut from the reply, and stay pending.
	Returned []string `json:"returned,omitempty"`
}

// Part names a text of a task that can be too long for one reply.
type Part string

// The parts that can be read as a stream.
const (
	PartLog        Part = "log"        // all that a command printed, or an account of an agent's steps
	PartTranscript Part = "transcript" // an agent's conversation
	PartDiff       Part = "diff"       // a task's edits
	PartPatch      Part = "patch"      // the same with binary files, for git apply
)

// ReadRequest reads a part of a task from a byte offset.
type ReadRequest struct {
	Task   string `json:"task_id"`
	Part   Part   `json:"part"`
	Offset int64  `json:"offset,omitempty"`
	// Current leaves out what a log holds of earlier turns and tries.
	Current bool `json:"current,omitempty"`
	// Follow keeps a log open until the task ends.
	Follow bool `json:"follow,omitempty"`
	// Turn limits a diff to the edits of one turn.
	Turn int `json:"turn,omitempty"`
	// Stat gives a diff as a count of changed lines for each file.
	Stat bool `json:"stat,omitempty"`
}

// ArtifactRequest names a file that a task reported, by default in its latest turn.
type ArtifactRequest struct {
	Task string `json:"task_id"`
	Name string `json:"name"`
	Turn int    `json:"turn,omitempty"`
}

// EventsRequest selects events from the log.
type EventsRequest struct {
	// All crosses sessions.
	All bool `json:"all,omitempty"`
	// Under keeps the events of that task and what is below it, in any session.
	Under string `json:"under,omitempty"`
	// After is the cursor to read on from. Empty is the start, and CursorNow the end.
	After string `json:"after,omitempty"`
	// Follow waits for new events at the end of the log.
	Follow bool `json:"follow,omitempty"`
}

// CursorNow stands for the end of the event log.
const CursorNow = "now"

// Question is what a worker asks its parent.
type Question struct {
	Prompt string `json:"prompt"`
	// Approval asks for permission, where a question asks for information.
	Approval bool `json:"approval,omitempty"`
	// Key makes asking repeatable: the same key gets the same answer.
	Key string `json:"key,omitempty"`
}

// Answer is the parent's reply to a Question.
type Answer struct {
	Answer string `json:"answer"`
	// Approved is true when a request for permission was granted.
	Approved bool `json:"approved,omitempty"`
}

// Report is a worker's structured result.
type Report struct {
	Result    json.RawMessage `json:"result,omitempty"`
	Artifacts []Artifact      `json:"artifacts,omitempty"`
	// Outcome is done by default. With another, the task fails when it ends, and needs no result.
	Outcome Outcome `json:"outcome,omitempty"`
}

// Outcome is how far a worker says that it got.
type Outcome string

// The values of Report.Outcome.
const (
	OutcomeDone       Outcome = "done"
	OutcomeIncomplete Outcome = "incomplete"
	OutcomeBlocked    Outcome = "blocked"
)

// Outcomes lists the values of Report.Outcome.
func Outcomes() []Outcome { return []Outcome{OutcomeDone, OutcomeIncomplete, OutcomeBlocked} }

// Fails reports whether the outcome says that the work is not done.
func (o Outcome) Fails() bool { return o == OutcomeIncomplete || o == OutcomeBlocked }

// Status describes the daemon.
type Status struct {
	Running bool   `json:"running"`
	PID     int    `json:"pid,omitempty"`
	Socket  string `json:"socket"`
	Version string `json:"version,omitempty"`
	// URL is where the API is on TCP, if it is.
	URL string `json:"url,omitempty"`
	// Unfinished counts the tasks that have not ended, in every session.
	Unfinished int `json:"unfinished,omitempty"`
	// Caller is the id of the task from inside which the request came, if any.
	Caller string `json:"caller,omitempty"`
	// Withheld names the team tools that can be of no use to that task.
	Withheld []string `json:"withheld,omitempty"`
	// Problem says why a daemon that runs cannot serve.
	Problem string `json:"problem,omitempty"`
}

// Preview is what a spec would run, with nothing started.
type Preview struct {
	// Task has what is known before a start: who would run it, where and with what access.
	Task Task `json:"task"`
	// PaidBy names the subscription or key that an agent would use.
	PaidBy string `json:"paid_by,omitempty"`
	// Wave is 1 for a step that starts with its group, and otherwise one more than
	// that of the last step that it waits for.
	Wave     int       `json:"wave,omitempty"`
	WaitsFor []string  `json:"waits_for,omitempty"`
	Steps    []Preview `json:"steps,omitempty"`
}
