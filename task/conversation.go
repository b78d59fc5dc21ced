package task

// ConversationRequest asks for a page of an agent's conversation.
type ConversationRequest struct {
	Task string `json:"task_id"`
	// Before is an earlier reply's Earlier. Zero gives the latest page.
	Before int `json:"before,omitempty"`
}

// ConversationReply is a page of a conversation, oldest first. It is bounded: the
// transcript has every text whole.
type ConversationReply struct {
	Passages []Passage `json:"passages"`
	// Earlier gives the page before this one. It is absent on the first.
	Earlier int `json:"earlier,omitempty"`
}

// PassageKind says who or what made a passage.
type PassageKind string

// The kinds of passage.
const (
	PassageUser      PassageKind = "user"
	PassageAssistant PassageKind = "assistant"
	PassageSummary   PassageKind = "summary" // it stands for all before it
	PassageTool      PassageKind = "tool"
)

// Passage is a message, or a tool call with its result.
type Passage struct {
	// ID stays the same as the conversation grows.
	ID   string      `json:"id"`
	Kind PassageKind `json:"kind"`
	Turn int         `json:"turn"`
	// Text is a message, or a call's name and subject on one line.
	Text      string `json:"text"`
	Arguments string `json:"arguments,omitempty"`
	// Result is nil until the call has one.
	Result *string `json:"result,omitempty"`
	Failed bool    `json:"failed,omitempty"`
}
