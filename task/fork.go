package task

// Context says what an agent knows when it starts.
type Context string

// The values of Spec.Context.
const (
	ContextFresh Context = "fresh" // only its prompt; the default
	ContextFork  Context = "fork"  // a conversation, and then its prompt
)

// Contexts lists every value of Spec.Context.
func Contexts() []Context { return []Context{ContextFresh, ContextFork} }

// RemarkKind says what a part of a conversation is.
type RemarkKind string

// The kinds of remark.
const (
	RemarkUser      RemarkKind = "user"
	RemarkAssistant RemarkKind = "assistant"
	RemarkCall      RemarkKind = "call"   // a tool's arguments
	RemarkResult    RemarkKind = "result" // a tool's answer
)

// RemarkKinds lists every kind of remark.
func RemarkKinds() []RemarkKind {
	return []RemarkKind{RemarkUser, RemarkAssistant, RemarkCall, RemarkResult}
}

// Remark is one part of a conversation that was held outside Errand.
type Remark struct {
	Kind RemarkKind `json:"kind"`
	// Tool is the name of the tool in a call.
	Tool string `json:"tool,omitempty"`
	Text string `json:"text"`
}
