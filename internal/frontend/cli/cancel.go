package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel [flags] TASK",
		Short:             "Stop a task and everything below it",
		Long:              "Stop a task, its children, its model requests and its processes. Its edits stay.",
		Example:           "  errand cancel brisk-otter",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeTask(unfinished),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			reply, err := c.Cancel(ctx, args[0])
			switch {
			case err != nil:
				return err
			case a.json:
				a.stdout.json(reply)
			default:
				a.stdout.printf("%s\n", view.Cancellation(reply, args[0]))
			}
			return nil
		}),
	}
}
