package task

import "time"

// Limits on a team's mail and board. Larger input is refused at once.
const (
	MaxMailBytes  = 32 << 10 // a body with its summary and references, or an item's description
	MaxBoardItems = 1000
)

// The names that mail has besides those of a team's members.
const (
	Lead     = "lead"
	Everyone = "*"
	// User is whoever made a team that has an agent of its own as its lead.
	User = "user"
	// Errand sends what a team is told of itself, such as that all are idle.
	Errand = "errand"
)

// TeamSpec asks for a team. With no members, it asks for the saved team of that name.
type TeamSpec struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Members are agents, each with a name.
	Members []Spec `json:"members,omitempty"`
	// Goal, if set, is given to Lead, which then runs as an agent too. Otherwise the caller leads.
	Goal string `json:"goal,omitempty"`
	Lead *Spec  `json:"lead,omitempty"`
	// TimeoutSeconds shortens team.timeout_seconds.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
	Budget
	// Conversation is as in a Spec, for the members whose context is fork.
	Conversation []Remark `json:"conversation,omitempty"`
}

// Team is what a task of that kind is made of. Its mail is the task's messages.
type Team struct {
	Members []Member `json:"members"`
	// Unread counts the mail that whoever made the team has yet to read.
	Unread int `json:"unread"`
	// Sent counts the mail so far, against team.max_messages.
	Sent int `json:"sent"`
	// Board leaves out the items' descriptions.
	Board []Item `json:"board"`
}

// MemberStatus says what a member is doing.
type MemberStatus string

// The statuses of a member.
const (
	MemberStarting MemberStatus = "starting"
	MemberWorking  MemberStatus = "working"
	MemberIdle     MemberStatus = "idle"
	MemberLeft     MemberStatus = "left" // it was shut down or canceled, or its team has ended
)

// Member is an agent's line in its team.
type Member struct {
	ID     string       `json:"id"`
	Name   string       `json:"name"`
	Lead   bool         `json:"lead,omitempty"`
	Status MemberStatus `json:"status"`
	// State is that of its latest turn.
	State    State  `json:"state"`
	Agent    string `json:"agent,omitempty"`
	Category string `json:"category,omitempty"`
	Harness  string `json:"harness,omitempty"`
	Model    string `json:"model,omitempty"`
	Unread   int    `json:"unread"`
}

// Envelope is what mail has that another message lacks.
type Envelope struct {
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
	Summary string `json:"summary,omitempty"`
	// References are paths or links.
	References []string `json:"references,omitempty"`
}

// Mail is a message for the lead of a team, as a wait delivers it.
type Mail struct {
	// ID is also that of its notice, and is the same if it comes again.
	ID     string `json:"id"`
	TeamID string `json:"team_id"`
	Envelope
	Body      string    `json:"body"`
	CreatedAt time.Time `json:"created_at,omitzero"`
}

// SendRequest sends mail. Here and below, Team is an id or a name. A member, and a
// lead of only one team, may leave it out.
type SendRequest struct {
	Team string `json:"team,omitempty"`
	// To is a member's name, Lead or Everyone.
	To         string   `json:"to"`
	Body       string   `json:"body"`
	Summary    string   `json:"summary,omitempty"`
	References []string `json:"references,omitempty"`
	// Key makes sending repeatable: the same key gets the same reply, and sends nothing.
	Key string `json:"key,omitempty"`
}

// SendReply names the mail. The team's messages show whether it has arrived.
type SendReply struct {
	MessageID string `json:"message_id"`
}

// ItemStatus says how far an item has come.
type ItemStatus string

// The statuses of an item.
const (
	ItemPending    ItemStatus = "pending"
	ItemClaimed    ItemStatus = "claimed"
	ItemInProgress ItemStatus = "in_progress"
	ItemCompleted  ItemStatus = "completed"
	ItemDeleted    ItemStatus = "deleted"
)

// ItemStatuses lists every status of an item.
func ItemStatuses() []ItemStatus {
	return []ItemStatus{ItemPending, ItemClaimed, ItemInProgress, ItemCompleted, ItemDeleted}
}

// Closed reports whether an item with this status needs no more work, and so blocks no other.
func (s ItemStatus) Closed() bool { return s == ItemCompleted || s == ItemDeleted }

// Item is a piece of work on a team's board.
type Item struct {
	ID          string     `json:"id"`
	Subject     string     `json:"subject"`
	Description string     `json:"description,omitempty"`
	Status      ItemStatus `json:"status"`
	Owner       string     `json:"owner,omitempty"`
	// BlockedBy names the items that must be closed before this one can be claimed.
	BlockedBy []string `json:"blocked_by,omitempty"`
}

// BoardAction is something to do with a board.
type BoardAction string

// The actions on a board.
const (
	BoardAdd     BoardAction = "add"
	BoardList    BoardAction = "list"
	BoardClaim   BoardAction = "claim"
	BoardUpdate  BoardAction = "update"
	BoardRelease BoardAction = "release"
)

// BoardActions lists every action on a board.
func BoardActions() []BoardAction {
	return []BoardAction{BoardAdd, BoardList, BoardClaim, BoardUpdate, BoardRelease}
}

// BoardRequest reads or changes a team's board. An update leaves what it does not give.
type BoardRequest struct {
	Team   string      `json:"team,omitempty"`
	Action BoardAction `json:"action"`
	// ID names an item. An add with none gets the next number, and a list with one
	// gives that item with its description.
	ID          string   `json:"id,omitempty"`
	Subject     string   `json:"subject,omitempty"`
	Description string   `json:"description,omitempty"`
	BlockedBy   []string `json:"blocked_by,omitzero"`
	// Status, in a list, keeps the items that have it.
	Status ItemStatus `json:"status,omitempty"`
	// Key makes an add repeatable.
	Key string `json:"key,omitempty"`
}

// BoardReply has Items after a list, and else Item.
type BoardReply struct {
	Item  *Item  `json:"item,omitempty"`
	Items []Item `json:"items,omitzero"`
	// Note says what became of the caller's files, if that calls for something.
	Note string `json:"note,omitempty"`
}

// ShutdownAction is a step towards the end of a member or a team.
type ShutdownAction string

// The lead's two actions, and a member's two answers.
const (
	ShutdownAsk     ShutdownAction = "request"
	ShutdownEnd     ShutdownAction = "end"
	ShutdownApprove ShutdownAction = "approve"
	ShutdownReject  ShutdownAction = "reject"
)

// ShutdownActions lists them all.
func ShutdownActions() []ShutdownAction {
	return []ShutdownAction{ShutdownAsk, ShutdownEnd, ShutdownApprove, ShutdownReject}
}

// ShutdownRequest asks a member to leave, answers that, or ends the team.
type ShutdownRequest struct {
	Team   string         `json:"team,omitempty"`
	Action ShutdownAction `json:"action"`
	Member string         `json:"member,omitempty"`
	Reason string         `json:"reason,omitempty"`
	// Force lets an end cancel the members that are working. Their edits are held.
	Force bool `json:"force,omitempty"`
	// TimeoutSeconds is the longest wait for an end, which lands the members' work. Nil is no limit.
	TimeoutSeconds *float64 `json:"timeout_seconds,omitempty"`
}
