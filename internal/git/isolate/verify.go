package isolate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/errand/errand/internal/git/redirect"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// A shell exits with these for a program that it cannot execute, and one that it cannot find.
const exitNotExecutable, exitNotFound = 126, 127

// nothingToRun matches what a runner prints if the script, module or target that it was given does not exist.
var nothingToRun = regexp.MustCompile(`(?m)^(\S*sh: 0: (cannot|Can't) open ` +
	`|\S*python[\d.]*: (No module named|can't open file) ` +
	`|make: \*\*\* No rule to make target .[^']*'\.` +
	`|npm (error|ERR!) Missing script)`)

var errCheckTimedOut = errors.New("the verify command timed out")

// checkRun is how a run of setup and verify commands on one tree went.
type checkRun struct {
	Tree    string  `json:"tree"`
	Seconds float64 `json:"seconds"`
	// Failure is empty if the tree passed. Otherwise it names the command and has the end of its output.
	Failure string `json:"failure,omitempty"`
	// Broken is true if that command could not run, or was stopped for taking too long.
	Broken bool `json:"broken,omitempty"`
	// InSetup is true if that command is setup.
	InSetup bool `json:"in_setup,omitempty"`
}

func (r checkRun) passed() bool { return r.Failure == "" }

// obstacle is for a run that failed. It has no advice until blame has found who is at fault.
func (r checkRun) obstacle() *obstacle {
	return &obstacle{state: task.ChangesRejected, kind: task.ErrVerifyFailed, reason: r.Failure, run: &r}
}

// runChecks runs setup and then each verify command in a worktree, until one fails.
func (j *job) runChecks(ctx context.Context, worktree *workspace.Worktree) (checkRun, error) {
	if err := j.removeStrays(ctx, worktree); err != nil {
		return checkRun{}, err
	}
	if err := j.setUp(ctx, worktree); task.IsKind(err, task.ErrSetupFailed) {
		return checkRun{Failure: err.Error(), Broken: true, InSetup: true}, nil
	} else if err != nil {
		return checkRun{}, err
	}
	for _, c := range j.checks() {
		if run, err := j.runCheck(ctx, worktree, c); err != nil || !run.passed() {
			return run, err
		}
	}
	return checkRun{}, nil
}

func (j *job) runCheck(ctx context.Context, worktree *workspace.Worktree, c check) (checkRun, error) {
	inward := redirect.New(j.Settings.Repo.Top, worktree, j.attempt.Env)
	if leak := inward.Leak(c.Command); leak != "" {
		failure := fmt.Sprintf(
			"verify (`%s`) was not run, since it would test the checkout's code: %s",
			text.Line(c.Command, 200), leak)
		return checkRun{Failure: failure, Broken: true}, nil
	}
	place, err := redirected(j.place(worktree, c.Dir), inward)
	if err != nil {
		return checkRun{}, err
	}
	command := inward.Command(c.Command, func(name string) bool { return j.repo.Ignores(ctx, name) })
	limit := j.Settings.VerifyTimeout
	if limit > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, limit, errCheckTimedOut)
		defer stop()
	}
	ran, err := j.execute(ctx, worktree, task.Verifying, command, place)
	switch {
	case errors.Is(context.Cause(ctx), errCheckTimedOut) && (err != nil || ran.exit.Code != 0):
		failure := fmt.Sprintf("verify (`%s`) was stopped after %s (workspace.verify_timeout_seconds)\n%s",
			text.Line(c.Command, 200), limit, ran.printed)
		return checkRun{Failure: strings.TrimSpace(failure), Broken: true}, nil
	case err != nil || ran.exit.Code == 0:
		return checkRun{}, err
	}
	code := ran.exit.Code
	broken := code == exitNotExecutable || code == exitNotFound || nothingToRun.MatchString(ran.printed)
	return checkRun{Failure: ran.failure("verify", c.Command), Broken: broken}, nil
}
