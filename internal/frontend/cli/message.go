package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

func (a *app) messageCommand() *cobra.Command {
	var request task.MessageRequest
	cmd := &cobra.Command{
		Use:   "message [flags] TASK TEXT",
		Short: "Steer an agent, answer it, or continue it",
		Long: `Send a message to an agent, and return at once. A running agent reads it at its
next step, one that asked takes it as the answer, and a finished one goes on with
its whole conversation. A text of - is read from standard input.`,
		Example: `  errand message brisk-otter "Leave the public API as it is"
  errand message brisk-otter yes
  errand message docs "Go on" --budget-usd 5 && errand wait docs`,
		Args:              takes(2, many),
		ValidArgsFunction: a.completeTask(func(t task.Task) bool { return !t.Kind.RunsCommand() }),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
			request.Task = args[0]
			if request.Message, err = a.textOf("message", args[1:]); err != nil {
				return err
			}
			reply, err := c.Message(ctx, request)
			switch {
			case err != nil:
				return err
			case a.json:
				a.stdout.json(reply)
			case reply.Delivery == task.Delivered || reply.Delivery == task.Pending:
				called := mentionOf(ctx, c, reply.TaskID, reply.TaskName)
				a.stdout.printf("Message %s for turn %s of %s.\n", reply.Delivery, reply.Turn, called.title)
				if open := reply.OpenRequest; open != "" {
					a.stderr.hint("Its request for approval is still open. Answer it with: "+
						"errand message %s --reply-to %s yes (or no)", called.ref, open)
					break
				}
				a.stderr.hint("Collect the result with: errand wait %s", called.ref)
			default:
				a.stdout.printf("Message recorded, but its delivery %s\n", a.stdout.paint(red, string(reply.Delivery)))
			}
			return nil
		}),
	}
	cmd.Flags().Var(into(&request.InReplyTo, "ID", anyText), "reply-to", "the question that this answers")
	cmd.Flags().Var(into(&request.Model, "PROVIDER/MODEL", anyText), "model", "go on with another model")
	addVerifyFlag(cmd, &request.Verify)
	addBudgetFlags(cmd, &request.Budget)
	return cmd
}
