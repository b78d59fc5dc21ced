package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

func (a *app) logsCommand() *cobra.Command {
	var follow, transcript bool
	cmd := &cobra.Command{
		Use:   "logs [flags] TASK",
		Short: "Print all that a command printed, or an agent's steps",
		Long: `Print a task's whole log. Into a pipe or a file, a command's bytes pass
unchanged. With --json, each line is {"text": ...} with the next piece.

Ctrl-C cancels nothing.`,
		Example: `  errand logs -f build
  errand logs build | grep FAIL
  errand logs --transcript brisk-otter`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeTask(anyTask),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			request := task.ReadRequest{Task: args[0], Part: task.PartLog, Follow: follow}
			if transcript {
				if follow {
					return invalid("only the log can be followed; leave out -f or --transcript")
				}
				request.Part = task.PartTranscript
			}
			return a.logs(ctx, c, request)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the task ends")
	cmd.Flags().BoolVar(&transcript, "transcript", false, "print an agent's whole conversation")
	return cmd
}

func (a *app) logs(ctx context.Context, c *client.Client, request task.ReadRequest) error {
	if a.json {
		return copyLog(ctx, c, request, &logWriter{emit: func(piece string) error {
			a.stdout.jsonLine(map[string]string{"text": piece})
			return a.stdout.failure()
		}})
	}
	if !a.stdout.terminal {
		t, err := a.resolve(ctx, c, request.Task)
		if err != nil {
			return err
		}
		if t.Kind.RunsCommand() {
			return c.Read(ctx, request, a.stdout)
		}
	}
	return copyLog(ctx, c, request, readableLog(a.stdout))
}

func copyLog(ctx context.Context, c *client.Client, request task.ReadRequest, to *logWriter) error {
	readErr := c.Read(ctx, request, to)
	closeErr := to.Close()
	return cmp.Or(readErr, closeErr)
}
