package task

import "time"

// EventType says what happened to a task.
type EventType string

// The types of event.
const (
	EventState    EventType = "state"    // a new turn, attempt, state or state detail
	EventStep     EventType = "step"     // a model call, a tool call or the gate
	EventProgress EventType = "progress" // the worker reported progress
	EventMessage  EventType = "message"  // a message was recorded
	EventChange   EventType = "change"   // a monitor's output or status changed
	EventChanges  EventType = "changes"  // the state of an isolated task's edits changed, or a landing began or ended
	EventBoard    EventType = "board"    // a team's board changed
)

// Event is one entry of the log from which every view is drawn. It commits
// together with the change that it describes.
type Event struct {
	// Cursor is opaque. Reading on from it misses nothing and repeats nothing.
	Cursor string    `json:"cursor"`
	Type   EventType `json:"type"`
	At     time.Time `json:"at"`
	TaskID string    `json:"task_id"`
	// Task is the task's row after the change.
	Task Task `json:"task"`
	// Journal is set when the event begins or ends a turn.
	Journal *Journal `json:"journal,omitempty"`
}

// Delivery says whether a message has reached its task: Delivered, Pending, or
// "failed: " and the reason.
type Delivery string

// The deliveries that are not failures.
const (
	Delivered Delivery = "delivered"
	Pending   Delivery = "queued"
)

// Undeliverable is the delivery of a message that its task will never read.
func Undeliverable(why string) Delivery { return Delivery("failed: " + why) }

// Role says which side of a task's conversation wrote a message.
type Role string

// Those who write.
const (
	FromParent Role = "parent" // a steer, an answer or a follow-up
	FromWorker Role = "worker" // a question
	FromErrand Role = "errand" // Errand itself, such as a request to resolve a conflict
	FromTeam   Role = "team"   // mail, which has an Envelope
)

// Message is something said to a task or asked by it.
type Message struct {
	ID        string    `json:"id"`
	Role      Role      `json:"role"`
	Text      string    `json:"text"`
	InReplyTo string    `json:"in_reply_to,omitempty"`
	Delivery  Delivery  `json:"delivery,omitempty"`
	Turn      int       `json:"turn"`
	CreatedAt time.Time `json:"created_at"`
	Envelope
}
