package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

func (a *app) teamCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "team",
		Short: "Run named agents that share mail and a board",
		Long: `A team is for work whose steps are not known at the start. It is saved in
.errand/teams/NAME.yaml, or in the teams folder beside your config.toml.
A team is a task, so get, wait and cancel work on it and on its members.`,
		Example: `  errand team start feature "Add CSV export to the billing page"
  errand get feature`,
		Args: knownCommand,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.teamStartCommand(), a.teamSendCommand(), a.teamBoardCommand(), a.teamStopCommand())
	return cmd
}

func (a *app) completeTeam() cobra.CompletionFunc {
	return a.completeTask(func(t task.Task) bool { return t.Kind == task.KindTeam })
}

func (a *app) teamStartCommand() *cobra.Command {
	var spec task.TeamSpec
	cmd := &cobra.Command{
		Use:   "start [flags] NAME [GOAL]",
		Short: "Start a saved team",
		Long: `With a goal, an agent leads the team, and this command stays until the team ends
or has mail for you. Ctrl-C then cancels the team; closing the terminal leaves it
running. With no goal you lead it: the command returns at once, and errand wait
gives you its mail. A goal of - is read from standard input.
` + exitStatusHelp,
		Example: `  errand team start feature "Add CSV export to the billing page"
  errand team start -b --budget-usd 20 feature - <issue.md`,
		Args:              takes(1, many),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	background := cmd.Flags().BoolP("background", "b", false, "print the team's id and return at once")
	a.addPanesFlag(cmd)
	cmd.Flags().Var(into(&spec.TimeoutSeconds, "DURATION", positive(seconds)), "timeout",
		"fail the team after this long")
	cmd.Flags().Var(into(&spec.BudgetUSD, "DOLLARS", positive(amount)), "budget-usd", budgetUSDHelp)
	cmd.Flags().Var(into(&spec.BudgetTokens, "N", positive(wholeNumber[int64])), "budget-tokens", budgetTokensHelp)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		if isYAMLFile(args[0]) {
			return usageError(cmd,
				"a team is started by its name; copy the file to .errand/teams/NAME.yaml, and give NAME")
		}
		spec.Name = args[0]
		if len(args) > 1 {
			if spec.Goal, err = a.textOf("goal", args[1:]); err != nil {
				return err
			}
		}
		ctx, stop := interruptible(ctx)
		defer stop()
		turn := foreground{app: a, client: c}
		return turn.start(ctx, *background || spec.Goal == "",
			func(ctx context.Context, c *client.Client) (task.Reply, error) {
				return c.CreateTeam(ctx, spec)
			})
	})
	return cmd
}

func (a *app) teamSendCommand() *cobra.Command {
	var request task.SendRequest
	cmd := &cobra.Command{
		Use:   "send [flags] [TEAM] TO TEXT",
		Short: "Send mail to a member, the lead or all",
		Long: `TO is a member's name, lead or '*'. A member, or the lead of only one team, may
leave the team out. A text of - is read from standard input.`,
		Example:           `  errand team send feature lead "Leave the PDF export for later"`,
		Args:              takes(2, 3),
		ValidArgsFunction: a.completeTeam(),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
			if len(args) == 3 {
				request.Team = args[0]
				args = args[1:]
			}
			request.To = args[0]
			if request.Body, err = a.textOf("mail", args[1:]); err != nil {
				return err
			}
			reply, err := c.Send(ctx, request)
			if err == nil && a.json {
				a.stdout.json(reply)
			} else if err == nil {
				a.stdout.printf("Mail sent to %s.\n", request.To)
			}
			return err
		}),
	}
	cmd.Flags().Var(into(&request.Summary, "TEXT", anyText), "summary", "one line that says what it is about")
	cmd.Flags().StringArrayVar(&request.References, "reference", nil,
		"a `PATH` or link that belongs to it; can be repeated")
	return cmd
}

func (a *app) teamBoardCommand() *cobra.Command {
	var request task.BoardRequest
	cmd := &cobra.Command{
		Use:   "board [flags] [TEAM] [add SUBJECT | list [ID] | claim ID | update ID | release ID]",
		Short: "Show or change a team's board",
		Example: `  errand team board feature
  errand team board feature add "Document the export" --blocked-by 1,2
  errand team board feature update 3 --status deleted`,
		Args:              takes(0, 3),
		ValidArgsFunction: a.completeTeam(),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) == 3 || len(args) > 0 && !slices.Contains(task.BoardActions(), task.BoardAction(args[0])) {
				request.Team = args[0]
				args = args[1:]
			}
			request.Action = task.BoardList
			if len(args) > 0 {
				request.Action = task.BoardAction(args[0])
			}
			if len(args) > 1 && request.Action == task.BoardAdd {
				request.Subject = args[1]
			} else if len(args) > 1 {
				request.ID = args[1]
			}
			reply, err := c.Board(ctx, request)
			if err == nil {
				a.printBoard(reply)
			}
			return err
		}),
	}
	cmd.Flags().Var(into(&request.Subject, "TEXT", anyText), "subject", "a new subject")
	cmd.Flags().Var(into(&request.Description, "TEXT", anyText), "description", "what the item asks for")
	cmd.Flags().StringSliceVar(&request.BlockedBy, "blocked-by", nil, "the `IDS` of the items that come first")
	cmd.Flags().StringVar((*string)(&request.Status), "status", "",
		"a new `STATUS`, or the one to list: pending, claimed, in_progress, completed or deleted")
	return cmd
}

func (a *app) teamStopCommand() *cobra.Command {
	request := task.ShutdownRequest{Action: task.ShutdownEnd}
	cmd := &cobra.Command{
		Use:   "stop [flags] [TEAM]",
		Short: "End a team, and land its members' edits",
		Long:  "End a team whose members are idle, and land the edits that are left.\n" + exitStatusHelp,
		Example: `  errand team stop feature
  errand team stop --force feature`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeTeam(),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			request.Team = strings.Join(args, "")
			reply, err := c.Shutdown(ctx, request)
			if err != nil {
				return err
			}
			if a.json {
				a.stdout.json(reply)
			} else {
				a.printOutput(reply.Task)
			}
			a.printVerdict(ctx, c, reply.Task)
			a.confirm(ctx, c, a.stdout.failure() == nil, reply.Task)
			return statusOf([]task.Task{reply.Task})
		}),
	}
	cmd.Flags().BoolVar(&request.Force, "force", false, "cancel the members that are working, and hold their edits")
	return cmd
}

func (a *app) printBoard(reply task.BoardReply) {
	if a.json {
		a.stdout.json(reply)
		return
	}
	items := reply.Items
	if reply.Item != nil {
		items = []task.Item{*reply.Item}
	}
	a.stdout.table(a.itemRows(items))
	if len(items) == 1 {
		a.stdout.paragraph(indented(text.Paragraphs(items[0].Description, reply.Note)))
	} else if len(items) == 0 {
		a.stderr.hint("No items.")
	}
}

func (a *app) itemRows(items []task.Item) (rows [][]styled) {
	out := a.stdout
	for _, item := range items {
		var after string
		if len(item.BlockedBy) > 0 {
			after = text.Line("after "+strings.Join(item.BlockedBy, ", "), lineLimit)
		}
		rows = append(rows, []styled{
			"  " + out.paint(bold, item.ID), out.paint(plain, string(item.Status)), out.paint(plain, item.Owner),
			out.paint(plain, item.Subject), out.paint(faint, after),
		})
	}
	return rows
}

func (a *app) memberRows(members []task.Member) (rows [][]styled) {
	out := a.stdout
	for _, member := range members {
		var failed, unread string
		if member.State == task.Failed {
			failed = "its last turn failed"
		}
		if member.Unread > 0 {
			unread = fmt.Sprint(member.Unread, " unread")
		}
		rows = append(rows, []styled{
			"  " + out.paint(bold, member.Name),
			out.paint(stateStyles[member.State], text.Joined(", ", string(member.Status), failed, unread)),
			out.paint(faint, text.Joined(", ", member.Agent, member.Category, member.Harness, member.Model)),
		})
	}
	return rows
}

func (a *app) printMail(all []task.Mail) {
	for _, mail := range all {
		a.stdout.printf("%s\n", a.stdout.paint(bold, text.Joined(" ", "Mail from "+mail.From+":", mail.Summary)))
		a.stdout.paragraph(indented(text.Paragraphs(mail.Body, strings.Join(mail.References, "\n"))))
	}
}

// author says who wrote a message, and for mail to whom.
func author(message task.Message) string {
	if message.Role == task.FromTeam {
		return text.Joined(", ", message.From+" to "+message.To, message.Summary)
	}
	return string(message.Role)
}
