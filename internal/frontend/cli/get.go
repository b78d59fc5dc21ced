package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

func (a *app) getCommand() *cobra.Command {
	var request task.GetRequest
	cmd := &cobra.Command{
		Use:   "get [flags] TASK",
		Short: "Show a task, its messages and its output",
		Long:  "Show a task as it stands, without waiting. TASK is an id or a name.",
		Example: `  errand get brisk-otter
  errand get brisk-otter --turn 1
  errand get brisk-otter --json | jq -r .task.output`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeTask(anyTask),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			request.Task = args[0]
			reply, err := c.Get(ctx, request)
			if err != nil {
				return err
			}
			if a.json {
				a.stdout.json(reply)
			} else {
				a.printTask(reply.Task, a.treeBelow(ctx, c, reply.Task), reply.Messages)
				_, steps := a.advise(ctx, c, reply.Task, view.NextSteps)
				printSteps(a.stdout, append(steps, a.childSteps(ctx, c, reply.Task)...))
			}
			a.confirm(ctx, c, a.stdout.failure() == nil, reply.Task)
			return nil
		}),
	}
	cmd.Flags().Var(into(&request.Turn, "N", positive(wholeNumber[int])), "turn", "show an earlier turn")
	cmd.Flags().BoolVar(&request.AllMessages, "all-messages", false, "show every message, not only the last 20")
	return cmd
}

// treeBelow draws the tasks below t as the live view does, each child with its summary.
func (a *app) treeBelow(ctx context.Context, c *client.Client, t task.Task) (rows [][]styled) {
	if len(t.Children) == 0 {
		return nil
	}
	var below []task.Task
	for request := (task.ListRequest{Under: t.ID, Limit: largestPage}); ; {
		page, err := c.List(ctx, request)
		if err != nil {
			a.stderr.warn("list its children: " + err.Error())
		}
		below = append(below, page.Tasks...)
		request.Cursor = page.Cursor
		if page.Cursor == "" {
			break
		}
	}
	summaries := map[string]string{}
	for _, child := range t.Children {
		summaries[child.ID] = text.Line(child.Summary, lineLimit)
		if t.Tries != nil && child.ID == t.Tries.Winner {
			summaries[child.ID] = text.Joined(" ", "(won)", summaries[child.ID])
		}
	}
	for _, b := range view.Tree(below) {
		if b.Depth > 0 {
			b.Depth--
			row := treeRow(a.stdout, b, marks[shownState(b.Task)], time.Now())
			row[0] = "  " + row[0]
			rows = append(rows, append(row, a.stdout.paint(plain, summaries[b.ID])))
		}
	}
	return rows
}

func (a *app) printTask(t task.Task, below [][]styled, messages []task.Message) {
	out := a.stdout
	out.printf("%s  %s  %s\n", out.paint(bold, t.Name), out.paint(stateStyles[shownState(t)], view.StateText(t)),
		text.Line(t.DisplayName, lineLimit))
	var rows [][]styled
	for _, fact := range facts(t) {
		if fact[1] != "" {
			rows = append(rows, []styled{out.paint(faint, fact[0]), out.paint(plain, fact[1])})
		}
	}
	for _, line := range columns(rows) {
		out.printf("  %s\n", line)
	}
	section := func(title string) { out.printf("\n%s\n", out.paint(bold, title)) }

	if c := t.Changes; c != nil && len(c.Files) > 0 {
		section("Files")
		printFiles(out, t)
	}
	if t.Team != nil {
		section("Members")
		out.table(a.memberRows(t.Team.Members))
		if len(t.Team.Board) > 0 {
			section("Board")
			out.table(a.itemRows(t.Team.Board))
		}
	} else if len(below) > 0 {
		section("Children")
		out.table(below)
	}
	if len(messages) > 0 {
		section("Messages")
		for _, message := range messages {
			out.hint("  %s",
				text.Joined(", ", author(message), fmt.Sprint("turn ", message.Turn), string(message.Delivery)))
			out.paragraph(indented(indented(message.Text)))
		}
	}
	if t.Output != "" || t.Result != nil {
		section("Output")
		a.printOutput(t)
	}
	if failure := view.Failure(t); failure != nil && failure.Message != "" {
		section("Error")
		out.paragraph(indented(failure.Message))
	}
	if asks(t) {
		out.printf("\n")
		a.printQuestion(out, t, t.Name)
	}
}

// printFiles lists the first of the files that a task changed.
func printFiles(out *stream, t task.Task) {
	const most = 20
	files := t.Changes.Files
	for _, file := range files[:min(len(files), most)] {
		line := text.Line(file, lineLimit)
		if slices.Contains(t.Changes.Undone, file) {
			line += " (undone)"
		}
		out.printf("  %s\n", out.paint(plain, line))
	}
	if len(files) > most {
		out.hint("  and %d more, which errand diff --stat lists", len(files)-most)
	}
	if note := view.InPlaceNote(t); note != "" {
		out.hint("  %s", note)
	}
}

// facts lists a task's fields as label and value. An empty value does not apply.
func facts(t task.Task) [][2]string {
	var turn, exitCode string
	if t.Turn > 1 || t.Attempt > 1 {
		turn = fmt.Sprintf("%d, attempt %d", t.Turn, t.Attempt)
	}
	if t.ExitCode != nil {
		exitCode = fmt.Sprint(*t.ExitCode)
	}
	list := [][2]string{
		{"id", t.ID}, {"kind", string(t.Kind)}, {"parent", t.ParentID}, {"now", view.Doing(t)}, {"turn", turn},
		{"agent", t.Agent}, {"category", t.Category}, {"harness", t.Harness}, {"model", t.Model}, {"node", t.Node},
		{"access", string(t.Access)}, {"directory", t.Cwd}, {"created", t.CreatedAt.Local().Format(time.DateTime)},
		{"time", view.Elapsed(t, time.Now())}, {"usage", view.Spending(t.Usage)}, {"exit code", exitCode},
	}
	if team := t.Team; team != nil {
		list = append(list, [2]string{"mail", fmt.Sprintf("%d sent, %d for you to read", team.Sent, team.Unread)})
	}
	if m := t.Monitor; m != nil {
		list = append(list, [2]string{"schedule", text.Joined(", ", m.Schedule, m.Timezone)},
			[2]string{"firings", fmt.Sprint(m.Firings)})
		if len(m.History) > 0 {
			last := m.History[0]
			verdict := cmp.Or(last.Error, &task.Error{Message: "succeeded"})
			list = append(list,
				[2]string{"last firing", last.StartedAt.Local().Format(time.DateTime) + ", " + verdict.Message})
		}
	}
	if c := t.Changes; c != nil {
		list = append(list, [][2]string{
			{"changes", view.Edits(t)}, {"because", text.Line(c.Reason, lineLimit)}, {"ref", c.Ref}, {"base", c.Base},
			{"worktree", c.Path},
		}...)
	}
	for _, fact := range view.GateFacts(t) {
		list = append(list, [2]string{fact.Label, fact.Text})
	}
	for _, artifact := range t.Artifacts {
		list = append(list,
			[2]string{"artifact", text.Joined(": ", artifact.Name, cmp.Or(artifact.Path, artifact.URL))})
	}
	for _, warning := range t.Warnings {
		list = append(list, [2]string{"warning", warning})
	}
	return list
}
