package task

import (
	"slices"
	"strings"
	"time"
	"unicode"
)

// InputRequest is a question that a task waits on.
type InputRequest struct {
	ID     string `json:"id"`
	Prompt string `json:"prompt"`
	// Approval marks a request for permission. The answer "yes" grants it.
	Approval bool      `json:"approval,omitempty"`
	AskedAt  time.Time `json:"asked_at,omitzero"`
	// Deadline is when an unanswered approval is denied.
	Deadline time.Time `json:"deadline,omitzero"`
}

var (
	approvals = []string{"yes", "y", "ok", "approve", "approved", "allow", "allowed"}
	denials   = []string{"no", "n", "deny", "denied", "reject", "rejected"}
)

// Approves reports whether an answer grants a request for approval. Anything unclear denies it.
func Approves(answer string) bool {
	words := strings.FieldsFunc(strings.ToLower(answer), func(r rune) bool { return !unicode.IsLetter(r) })
	return len(words) > 0 && slices.Contains(approvals, words[0])
}

// AnsweredBy reports whether a message that names no request is meant as the answer to this one. For
// an approval it must be the one word: "OK, but do not delete anything" only steers.
func (r InputRequest) AnsweredBy(message string) bool {
	word := strings.ToLower(strings.Trim(message, ".! \t\r\n"))
	return !r.Approval || slices.Contains(approvals, word) || slices.Contains(denials, word)
}
