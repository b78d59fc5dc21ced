package cli

import (
	"context"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/launch"
	"github.com/errand/errand/internal/frontend/tui"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/frontend/web"
	"github.com/errand/errand/task"
)

// withSource makes a command of a view. It starts the daemon once, at its own start.
func (a *app) withSource(
	show func(ctx context.Context, source view.Source, args []string) error,
) func(*cobra.Command, []string) error {
	return a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		if launch.Remote(a.env) {
			return invalid("a view shows this machine's daemon; unset %s, or run it where that daemon is",
				launch.URLVariable)
		}
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		reader := launch.Viewer(status.Socket)
		defer reader.Close()
		return show(ctx, view.Source{Reader: reader, Actor: c}, args)
	})
}

// resolve returns the task that a person names, and delivers nothing.
func (a *app) resolve(ctx context.Context, c *client.Client, ref string) (task.Task, error) {
	reply, err := c.Get(ctx, task.GetRequest{Task: ref})
	if err == nil {
		a.confirm(ctx, c, false, reply.Task)
	}
	return reply.Task, err
}

func (a *app) topCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "top [TASK]",
		Short: "Watch and steer every task in the terminal",
		Long: `Show every session's tasks as they change, with those that need you first. Open
one for its transcript and its diff, find an old one, or start work. Press ? for
the keys.`,
		Example:           "  errand top\n  errand top brisk-otter",
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeTask(anyTask),
		PreRunE: func(*cobra.Command, []string) error {
			if a.json || !a.stdout.redraws || !isTerminal(a.stdin) {
				return invalid("top needs a terminal; a script can use `errand list --all` or `errand events -f --all`")
			}
			return nil
		},
		RunE: a.withSource(func(ctx context.Context, source view.Source, args []string) (err error) {
			var opened task.Task
			if len(args) > 0 {
				if opened, err = a.resolve(ctx, source.Actor, args[0]); err != nil {
					return err
				}
			}
			unsent, err := tui.Run(ctx, source, opened)
			a.stdout.printf("%s", unsent)
			return err
		}),
	}
}

func (a *app) uiCommand() *cobra.Command {
	var port int
	var noOpen bool
	cmd := &cobra.Command{
		Use:   "ui [flags]",
		Short: "Watch and steer every task in the browser",
		Long: `Serve a page of every session's tasks on loopback, print its link and open it.
Whoever has the link can act as you, until Ctrl-C ends it. That stops no task.`,
		Example:           "  errand ui\n  errand ui --no-open --port 7777",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withSource(func(ctx context.Context, source view.Source, _ []string) error {
			ctx, stop := interruptible(ctx)
			defer stop()
			server, err := web.Listen(source, port)
			if err != nil {
				return err
			}
			if a.json {
				a.stdout.jsonLine(map[string]string{"url": server.Link()})
			} else {
				a.stdout.printf("%s\n", server.Link())
				a.stderr.hint("Ctrl-C closes the page, and stops no task.")
			}
			if !noOpen {
				go a.openInBrowser(server.SingleUseLink())
			}
			return server.Serve(ctx)
		}),
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the link")
	cmd.Flags().Var(into(&port, "N", wholeNumber[int]), "port", "the loopback port (default: any that is free)")
	return cmd
}

func (a *app) openInBrowser(link string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	open := exec.Command(opener, link)
	open.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or Ctrl-C would end a browser that it starts
	if err := open.Run(); err != nil {
		a.stderr.warn("could not open a browser (" + err.Error() + "); open the link yourself")
	}
}
