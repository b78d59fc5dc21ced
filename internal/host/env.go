// Package host knows the coding agents that act as Errand's parents.
package host

import (
	"slices"
	"strings"
)

// sessionVariables tie a process to one conversation of a host. A worker that
// kept them could post into that conversation, or take itself for part of it.
var sessionVariables = []string{
	"ERRAND_SESSION", "ERRAND_URL", "ERRAND_TOKEN",
	"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT", "CLAUDE_PROJECT_DIR",
	"CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN",
	"CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED",
	"OPENCODE", "OPENCODE_PID",
	"GEMINI_CLI",
}

// WithoutSession returns env less the variables of the host's own session.
func WithoutSession(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(sessionVariables, name)
	})
}
