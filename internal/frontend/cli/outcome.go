package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

func asks(t task.Task) bool { return t.State == task.AwaitingInput && t.InputRequest != nil }

// confirm tells the daemon whether the notices that came with tasks were delivered, or stay pending.
func (a *app) confirm(ctx context.Context, c *client.Client, delivered bool, tasks ...task.Task) {
	a.confirmWait(ctx, c, delivered, task.WaitReply{Tasks: tasks})
}

// confirmWait is confirm for tasks and mail.
func (a *app) confirmWait(ctx context.Context, c *client.Client, delivered bool, reply task.WaitReply) {
	notices := reply.NoticeIDs()
	receipt := task.Receipt{Returned: notices}
	if delivered {
		receipt = task.Receipt{Delivered: notices}
	}
	if err := c.Confirm(ctx, receipt); err != nil && delivered {
		a.stderr.warn("`errand wait` may report this again: " + err.Error())
	}
}

// warnOf prints those of t's warnings that were not shown yet.
func (a *app) warnOf(t task.Task, shown []string) {
	for _, warning := range t.Warnings {
		if !slices.Contains(shown, warning) {
			a.stderr.warn(warning)
		}
	}
}

// printOutput prints what a task has to show: its output and structured result, or its question.
func (a *app) printOutput(t task.Task) {
	if t.Kind.RunsCommand() {
		a.stdout.paragraph(text.Readable(t.Output))
	} else {
		a.stdout.paragraph(t.Output)
	}
	// A workflow that returns text has it as its output too.
	if t.Result != nil && (t.Kind != task.KindWorkflow || t.Output == "") {
		a.stdout.json(t.Result)
	}
}

func (a *app) printQuestion(to *stream, t task.Task, title string) {
	verb := "asks:"
	if t.InputRequest.Approval {
		verb = "asks for approval:"
	}
	to.printf("%s %s %s\n", to.paint(yellow, marks[task.AwaitingInput]), to.paint(bold, title), verb)
	to.paragraph(indented(t.InputRequest.Prompt))
	if deadline := t.InputRequest.Deadline; !deadline.IsZero() {
		to.hint("  With no answer in %s, it is denied.", view.Duration(time.Until(deadline)))
	}
}

// printVerdict says where a task stands, and what can be done about it. A
// question is what the task has to show, so it goes to standard output.
func (a *app) printVerdict(ctx context.Context, c *client.Client, t task.Task) {
	to := a.stderr
	title, steps := a.advise(ctx, c, t, view.NextSteps)
	switch {
	case asks(t) && a.json:
		a.printQuestion(to, t, title)
	case asks(t):
		a.printQuestion(a.stdout, t, title)
		to = a.stdout
	default:
		to.printf("%s %s %s", to.paint(stateStyles[shownState(t)], marks[shownState(t)]), to.paint(bold, title),
			to.paint(stateStyles[shownState(t)], view.StateText(t)))
		if details := text.Joined(", ", view.Doing(t), view.Edits(t), view.Elapsed(t, time.Now()),
			view.Spending(t.Usage)); details != "" {
			to.printf("  %s", to.paint(faint, details))
		}
		to.printf("\n")
	}
	if failure := view.Failure(t); failure != nil {
		to.paragraph(indented(failure.Message))
	}
	for _, artifact := range t.Artifacts {
		to.printf("  %s: %s\n", artifact.Name, cmp.Or(artifact.Path, artifact.URL))
	}
	printSteps(to, append(steps, a.childSteps(ctx, c, t)...))
}

func indented(words string) string {
	if words = strings.TrimRight(words, "\r\n"); words == "" {
		return ""
	}
	return "  " + strings.ReplaceAll(words, "\n", "\n  ")
}
