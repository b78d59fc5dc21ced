package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// largestPage is the most rows that the daemon gives at once.
const largestPage = 1000

func (a *app) listCommand() *cobra.Command {
	var request task.ListRequest
	cmd := &cobra.Command{
		Use:     "list [flags]",
		Aliases: []string{"ls"},
		Short:   "List or search tasks, newest first",
		Long: `List this session's tasks, newest first. The session is the project that you
are in, unless ERRAND_SESSION names another. Your coding agent's tasks are in
sessions of their own, which --all and --project include.`,
		Example: `  errand list
  errand list --all --state running
  errand list --search "login form" --since 7d --project .
  errand list --under brisk-otter --json`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			page, err := c.List(ctx, request)
			switch {
			case err != nil:
				return err
			case a.json:
				a.stdout.json(page)
			case len(page.Tasks) == 0 && !request.All && request.Project == "":
				a.stderr.hint("No tasks to list in this session. --all lists every session's.")
			case len(page.Tasks) == 0:
				a.stderr.hint("No tasks to list.")
			default:
				a.printTasks(page.Tasks)
				if page.Cursor != "" {
					a.stderr.hint("There are more. For the next page, add: --cursor %s", text.ShellWords(page.Cursor))
				}
			}
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&request.All, "all", "a", false, "list every session's tasks")
	flags.Var(into(&request.State, "STATE", oneOf("state", task.States())), "state",
		"only queued, running, awaiting_input, succeeded, failed or canceled tasks")
	flags.Var(into(&request.Kind, "KIND", oneOf("kind", task.Kinds())), "kind",
		"only this kind, such as subagent or background_tool")
	flags.Var(into(&request.Search, "TEXT", anyText), "search",
		"only tasks that have each of these words in their name, title, prompts or answers")
	flags.Var(into(&request.Project, "DIR", anyText), "project", "only this folder's project, in every session")
	flags.Var(into(&request.Since, "WHEN", anyText), "since",
		"only tasks created since a day (2030-01-31, today) or a time ago (12h, 7d)")
	flags.Var(into(&request.Until, "WHEN", anyText), "until", "only tasks created until then")
	flags.Var(into(&request.Under, "TASK", anyText), "under", "only this task and those below it")
	flags.Var(into(&request.Limit, "N", positive(wholeNumber[int])), "limit",
		"rows in a page (default 50, at most 1000)")
	flags.Var(into(&request.Cursor, "CURSOR", anyText), "cursor", "go on from an earlier page")
	completeFlag(cmd, "state", completeChoices(task.States()))
	completeFlag(cmd, "kind", completeChoices(task.Kinds()))
	completeFlag(cmd, "project", completeDirectories)
	completeFlag(cmd, "under", a.completeTasks(anyTask))
	return cmd
}

func (a *app) printTasks(tasks []task.Task) {
	out := a.stdout
	now := time.Now()
	rows := [][]styled{out.heading("NAME", "STATE", "CREATED", "TIME", "TOKENS", "COST", "TASK")}
	for _, b := range view.Tree(tasks) {
		title := out.paint(plain, text.Line(b.DisplayName, lineLimit))
		if status := view.Note(b.Task); status != "" && view.StatusOf(b.Task).Tone != view.Bad {
			title += " " + out.paint(faint, "("+status+")")
		}
		rows = append(rows, []styled{
			out.paint(bold, label(b)), out.paint(stateStyles[shownState(b.Task)], view.StateText(b.Task)),
			out.paint(faint, view.Date(b.CreatedAt, now)),
			out.paint(plain, view.Elapsed(b.Task, now)), out.paint(plain, view.Tokens(b.Usage)),
			out.paint(plain, view.Cost(b.Usage)), title,
		})
	}
	out.table(rows)
}
