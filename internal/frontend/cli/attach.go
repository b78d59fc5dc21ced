package cli

import (
	"context"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/agents/harness"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/task"
)

// attachment is how a task is opened in its harness.
type attachment struct {
	Command []string `json:"command"`
	Dir     string   `json:"dir"`
}

func (a *app) attachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach TASK",
		Short: "Open a finished task in its coding agent's own interface",
		Long: `Open a finished task's conversation in the coding agent that ran it, where its
files are. The agent then works for you, outside Errand's sandbox. What you
change in the worktree of held work becomes part of that work.

With --json, only say what would be run.`,
		Example: "  errand attach brisk-otter",
		Args:    takes(1, 1),
		ValidArgsFunction: a.completeTask(func(t task.Task) bool {
			return t.State.Ended() && t.Kind == task.KindAgent
		}),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			t, err := a.resolve(ctx, c, args[0])
			if err != nil {
				return err
			}
			h, err := a.harnessOf(t)
			if err != nil {
				return err
			}
			how, err := attachmentOf(ctx, c, t, h)
			if err != nil {
				return err
			}
			if a.json {
				a.stdout.json(how)
				return nil
			}
			return a.execHarness(how, t, h)
		}),
	}
}

// harnessOf returns a task's harness. Its adapter need not be installed to open a session.
func (a *app) harnessOf(t task.Task) (harness.Harness, error) {
	home, err := config.FindHome(a.env)
	if err != nil {
		return harness.Harness{}, err
	}
	settings, err := config.NewLoader(home).Load(a.env, t.Cwd)
	if err != nil {
		return harness.Harness{}, err
	}
	return harness.Configured(settings, a.env, t.Harness), nil
}

func attachmentOf(ctx context.Context, c *client.Client, t task.Task, h harness.Harness) (attachment, error) {
	session := t.HarnessSession
	switch {
	case !t.State.Ended():
		return attachment{}, task.Errorf(task.ErrConflict, "%s is %s; wait for it or cancel it first", t.Name, t.State)
	case session == nil || session.Harness != t.Harness || h.Program == "":
		return attachment{}, task.Errorf(task.ErrInvalid,
			"%s has no session in a coding agent that Errand can open; errand message continues an agent",
			t.Name)
	}
	dir := t.Cwd
	if t.Changes != nil {
		// Work that has landed has no worktree, and is in the checkout.
		if tree, err := c.Path(ctx, task.PathRequest{Task: t.ID}); err == nil {
			dir = tree.Path
		} else if !task.IsKind(err, task.ErrConflict) {
			return attachment{}, err
		}
		if dir != t.Cwd && fspath.Inside(dir, session.Dir) {
			dir = session.Dir
		}
	}
	if dir != session.Dir && !h.Portable {
		return attachment{}, task.Errorf(task.ErrConflict,
			"%s opens a session only where it began, and %s has given that worktree back; "+
				"errand message continues it, and --land manual keeps a task's worktree", h.Title, t.Name)
	}
	return attachment{Command: slices.Concat([]string{h.Program}, h.Resume, []string{session.ID}), Dir: dir}, nil
}

// execHarness replaces this process with the harness, so that the terminal and its signals are the harness's own.
func (a *app) execHarness(how attachment, t task.Task, h harness.Harness) error {
	env := harness.WithoutSession(a.env).With(h.Env...).With("PWD=" + how.Dir)
	program, err := proc.LookPath(h.Program, t.Cwd, env)
	if err != nil {
		return task.Errorf(task.ErrInvalid, "%s itself is needed for this, and %s is not on PATH", h.Title, h.Program)
	}
	if err := os.Chdir(how.Dir); err != nil {
		return err
	}
	return syscall.Exec(program, how.Command, env)
}
