package isolate

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	// evidenceBytes is how much of a failed command's output, or of git's account of a conflict, is passed on.
	evidenceBytes = 4000
	// teardownTimeout bounds a teardown, which runs after a cancel too.
	teardownTimeout = time.Minute
	// checkoutVariable gives setup and teardown the top of the checkout, or what a pool's node has in its stead.
	checkoutVariable = "ERRAND_CHECKOUT"
)

// setUp runs the setup command, if the worktree needs it.
func (j *job) setUp(ctx context.Context, worktree *workspace.Worktree) error {
	command := j.Settings.Setup
	if command == "" || !worktree.NeedsSetup(command) {
		return nil
	}
	// Whatever is there afterwards counts as installed.
	if err := j.removeStrays(ctx, worktree); err != nil {
		return err
	}
	return worktree.Setup(ctx, j.repo, command, j.Settings.Clean, func() error {
		failure, err := j.runCommand(ctx, worktree, "setup", command, j.Settings.Repo.Top)
		if failure != "" {
			return task.Errorf(task.ErrSetupFailed, "%s", failure)
		}
		return err
	})
}

// tearDown runs the teardown command. Its failure is only a warning.
func (j *job) tearDown(ctx context.Context, worktree *workspace.Worktree) {
	if j.Settings.Teardown == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), teardownTimeout)
	defer cancel()
	failure, err := j.runCommand(ctx, worktree, "teardown", j.Settings.Teardown, j.Settings.Repo.Top)
	if err != nil {
		failure = "teardown: " + err.Error()
	}
	if failure != "" {
		j.warnf("%s", text.Line(failure, 300))
	}
}

// tearDownOwn runs the teardown command in the task's own worktree, if it has one.
func (j *job) tearDownOwn(ctx context.Context) {
	if worktree := j.worktree(); worktree != nil {
		j.tearDown(ctx, worktree)
	}
}

// runCommand runs one of the project's commands in the worktree's counterpart of dir, a folder of the
// checkout. If the command exits with an error, failure says so, with the end of its output.
func (j *job) runCommand(
	ctx context.Context, worktree *workspace.Worktree, label, command, dir string,
) (failure string, err error) {
	place := j.place(worktree, dir)
	place.Env = append(place.Env, checkoutVariable+"="+j.ignoredFilesDir())
	ran, err := j.execute(ctx, worktree, label, command, place)
	if err != nil || ran.exit.Code == 0 {
		return "", err
	}
	return ran.failure(label, command), nil
}

// commandRun is how a command exited, and the end of its output.
type commandRun struct {
	exit    proc.Exit
	printed string
}

func (r commandRun) failure(label, command string) string {
	return strings.TrimSpace(fmt.Sprintf("%s (`%s`) failed with %s\n%s",
		label, text.Line(command, 200), r.exit, r.printed))
}

// execute is runCommand for a caller that needs the exit status.
func (j *job) execute(
	ctx context.Context, worktree *workspace.Worktree, label, command string, place engine.Place,
) (commandRun, error) {
	if worktree == j.worktree() {
		j.treeOnDisk = "" // The command may write anything.
	}
	if err := os.MkdirAll(place.Dir, 0o777); err != nil {
		return commandRun{}, err
	}
	tail := text.Last{Limit: evidenceBytes}
	output := io.Writer(&tail)
	// The log of a command task is its output, and must hold nothing else.
	if j.task.Kind != task.KindCommand {
		output = io.MultiWriter(&tail, j.attempt.Log)
		_, _ = fmt.Fprintf(j.attempt.Log, "%s: %s\n", label, command) // A broken log fails the command below.
	}
	if j.inTurn {
		j.showActivity(ctx, label+": "+command)
	}
	exit, err := j.attempt.Processes().Check(ctx, place, command, output)
	return commandRun{exit, strings.TrimSpace(place.OutwardText(tail.String()))}, err
}

// showActivity tells those who watch the task what it is doing.
func (j *job) showActivity(ctx context.Context, activity string) {
	_ = j.attempt.Conversation().Record(ctx, engine.Batch{Activity: activity}) // It is only for show.
}
