package task

import "time"

// Monitor is what a task of that kind has done, and will do. The task's own
// output and exit code are those of its latest firing.
type Monitor struct {
	Schedule string `json:"schedule"`
	Timezone string `json:"timezone,omitempty"`
	// NextAt is absent during a firing, and once the monitor has ended.
	NextAt  time.Time `json:"next_at,omitzero"`
	Firings int       `json:"firings"`
	// History holds the last 20 firings, newest first.
	History []Firing `json:"history,omitempty"`
}

// Firing is one run of a monitor's command.
type Firing struct {
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	ExitCode   *int      `json:"exit_code,omitempty"`
	Error      *Error    `json:"error,omitempty"`
	// Changed is true if its output or status differs from that of the one before.
	Changed bool `json:"changed,omitempty"`
}
