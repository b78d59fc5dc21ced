package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

func (a *app) discardCommand() *cobra.Command {
	var request task.DiscardRequest
	cmd := &cobra.Command{
		Use:   "discard [flags] TASK",
		Short: "Give up a task's unlanded work, and clear it from what needs you",
		Long: `Give up the unlanded work of a task and of all below it, and clear them from what
needs you. A task that waits for an answer is canceled. What has landed stays,
and so does a branch.`,
		Example:           "  errand discard brisk-otter",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeTask(func(t task.Task) bool { return landable(t) || t.Unsettled || asks(t) }),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			request.Task = args[0]
			reply, err := c.Discard(ctx, request)
			switch {
			case err != nil:
				return err
			case a.json:
				a.stdout.json(reply)
			case request.KeepWork:
				a.stdout.printf("%s is dismissed, and its work is kept.\n", reply.Task.Name)
			case len(reply.Discarded) == 0:
				a.stdout.printf("%s has no unlanded work, and does not need you now.\n", reply.Task.Name)
			default:
				for _, t := range reply.Discarded {
					a.stdout.printf("Discarded the work of %s.\n", t.Name)
				}
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&request.KeepWork, "keep-work", false,
		"give nothing up, and only dismiss this task's failure or branch")
	return cmd
}
