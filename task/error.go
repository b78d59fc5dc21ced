package task

import (
	"errors"
	"fmt"
)

// ErrorKind says why a task failed or why a request was refused.
type ErrorKind string

// Why a task failed.
const (
	ErrExitStatus       ErrorKind = "exit_status"
	ErrModel            ErrorKind = "model_error"
	ErrTimeout          ErrorKind = "timeout"
	ErrStalled          ErrorKind = "stalled"
	ErrLoop             ErrorKind = "loop"
	ErrBudget           ErrorKind = "budget"
	ErrNoResult         ErrorKind = "no_result"
	ErrInterrupted      ErrorKind = "interrupted"
	ErrSetupFailed      ErrorKind = "setup_failed"
	ErrMergeConflict    ErrorKind = "merge_conflict"
	ErrVerifyFailed     ErrorKind = "verify_failed"
	ErrReviewRejected   ErrorKind = "review_rejected"
	ErrGateBroken       ErrorKind = "gate_broken" // the check or the reviewer could not run
	ErrChildFailed      ErrorKind = "child_failed"
	ErrDependencyFailed ErrorKind = "dependency_failed"
	ErrRemoteFailed     ErrorKind = "remote_failed"
	ErrScript           ErrorKind = "script_error" // a workflow threw, or passed a limit
	ErrOther            ErrorKind = "error"
)

// Why a task failed whose agent said that the work is not done. Errand does not retry it.
const (
	ErrBlocked    ErrorKind = "blocked"    // it cannot go on without help
	ErrIncomplete ErrorKind = "incomplete" // it did only a part
)

// Declared reports whether this is a failure that the task's own agent declares.
func (k ErrorKind) Declared() bool { return k == ErrBlocked || k == ErrIncomplete }

// Why a request was refused. A refusal changes nothing.
const (
	ErrInvalid      ErrorKind = "invalid"      // the request or a setting is wrong
	ErrNotFound     ErrorKind = "not_found"    // no such task, turn or question
	ErrTooLarge     ErrorKind = "too_large"    // past a size limit
	ErrLimit        ErrorKind = "limit"        // past a limit on depth or count
	ErrForbidden    ErrorKind = "forbidden"    // more than the caller may do
	ErrUnauthorized ErrorKind = "unauthorized" // the token is missing, wrong or revoked
	ErrTooFast      ErrorKind = "too_fast"     // past a token's limit on requests a second
	ErrUntrusted    ErrorKind = "untrusted"    // the project's settings need `errand trust`
	ErrConflict     ErrorKind = "conflict"     // not possible in the task's present state
	ErrVersion      ErrorKind = "version"      // the daemon is of another release
	ErrUnavailable  ErrorKind = "unavailable"  // the daemon or its store cannot serve now

	ErrNoConversation ErrorKind = "no_conversation" // a fork of the caller needs Spec.Conversation
)

// Error is a task's failure or a refused request. A person or a model may read its message, in any session and
// much later, so it leaves the command or tool that acts on a task to the front end that shows it.
type Error struct {
	Kind    ErrorKind `json:"kind"`
	Message string    `json:"message,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an Error of the given kind.
func Errorf(kind ErrorKind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// AsError gives err the shape of a reply: the kind of the Error inside it, or
// ErrOther, and the whole of its message. It returns nil for nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	kind := ErrOther
	if inner, ok := errors.AsType[*Error](err); ok {
		kind = inner.Kind
	}
	return &Error{Kind: kind, Message: err.Error()}
}

// IsKind reports whether err is, or wraps, an Error of the given kind.
func IsKind(err error, kind ErrorKind) bool {
	return err != nil && AsError(err).Kind == kind
}
