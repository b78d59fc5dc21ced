package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// board is the first screen: what needs the person, what is at work, and what has just finished.
type board struct {
	outline
	read   view.Board
	loaded bool
}

const inbox = "Needs you"

func (b *board) reader() (string, reading) {
	return "", func(ctx context.Context, source view.Source) (func(), error) {
		read, err := source.Board(ctx)
		return func() {
			b.read = read
			b.loaded = true
			b.arrange()
		}, err
	}
}

func (b *board) arrange() {
	waiting := branchesOf(b.read.Inbox)
	all := slices.Concat(waiting, b.read.Working, b.read.Recent)
	b.columns = columns{
		nameColumn(all), stateColumn, projectColumn(all, b.read.Projects), activityColumn,
		timeColumn, tokensColumn, costColumn,
	}
	titled := slices.Clone(b.columns) // The inbox has lines of its own for what the activity would say.
	titled[slices.IndexFunc(titled, func(c column) bool { return c.width == 0 })] = titleColumn
	var needs []row
	for _, branch := range waiting {
		r := titled.row(branch)
		r.below = func(f frame) []string { return needLines(branch.Task, f) }
		needs = append(needs, r)
	}
	b.folds = 0
	rows := addSection(nil, inbox, needs)
	rows = addSection(rows, "Working", b.rowsOf(b.read.Working))
	rows = addSection(rows, "Finished", b.rowsOf(b.read.Recent))
	if b.read.Cut {
		rows = append(rows, label(paint(faint, "There are more; / finds them all.")))
	}
	b.replace(rows)
}

// needLines say how long a task has waited for the person, and what for.
func needLines(t task.Task, f frame) []string {
	const (
		margin = "   "
		most   = 2
	)
	var deadline, reason string
	switch failure := view.Failure(t); {
	case t.InputRequest != nil:
		reason = t.InputRequest.Prompt
		if !t.InputRequest.Deadline.IsZero() {
			deadline = paint(yellow, deniedIn(t.InputRequest.Deadline, f.now))
		}
	case failure != nil:
		reason = cmp.Or(failure.Message, string(failure.Kind))
	case t.Changes != nil:
		reason = text.Joined(": ", view.Edits(t), t.Changes.Reason)
	}
	age := paint(faint, view.Age(f.now.Sub(view.WaitingSince(t)))+" ago")
	room := f.width - len(margin) - 2
	lines := flowed(text.Joined(paint(faint, " · "), age, deadline, paint(plain, oneLine(reason))), room)
	if len(lines) > most {
		lines = append(lines[:most-1], pad(strings.Join(lines[most-1:], " "), room))
	}
	return indent(lines, margin, margin)
}

func deniedIn(deadline, now time.Time) string { return "denied in " + view.Age(deadline.Sub(now)) }

// subject prefers the inbox's copy of a task, which has its question.
func (b *board) subject() task.Task {
	chosen := b.choice().task
	if i := slices.IndexFunc(b.read.Inbox, func(t task.Task) bool { return t.ID == chosen.ID }); i >= 0 {
		return b.read.Inbox[i]
	}
	return chosen
}

func (b *board) key(m *model, name string) tea.Cmd {
	if b.toggles(name) {
		b.arrange()
		return nil
	}
	return b.table.key(m, name)
}

func (b *board) hints() []hint {
	return append(b.outline.hints(), hint{"s", "start"}, hint{"/", "find"})
}

func (b *board) draw(f frame) []string {
	if !b.loaded {
		return []string{" " + paint(bold, "errand")}
	}
	today := b.read.Today
	spent := paint(faint, "today ") + text.Joined(" · ", view.Amount(today.Tokens())+" tokens", view.Spent(today))
	heading := []string{spread(" "+paint(bold, "errand")+"  "+b.summary(), " "+spent+" ", f.width)}
	heading = append(heading, quotaLines(b.read.Quotas, f.now)...)
	if len(b.rows) == 0 {
		return append(heading, rule(f.width), "", "  No tasks yet. They appear here as they start.", "",
			"    "+pad(paint(cyan, "s"), 24)+paint(faint, "start one from here"),
			"    "+pad(paint(cyan, `errand run "PROMPT"`), 24)+paint(faint, "give a task to an agent"),
			"    "+pad(paint(cyan, "errand exec -- make"), 24)+paint(faint, "run a command"))
	}
	return b.show(f, append(heading, b.columns.titles(f))...)
}

func (b *board) summary() string {
	counted := func(style string, n int, words string) string {
		if n == 0 {
			return ""
		}
		return paint(style, fmt.Sprint(n, " ", words))
	}
	return cmp.Or(text.Joined(paint(faint, " · "), counted(bold+";"+yellow, len(b.read.Inbox), "for you"),
		counted(blue, b.read.Running, "running"), counted(plain, b.read.Queued, "queued")),
		paint(faint, "nothing is running"))
}

// quotaLines gives each harness one line, with those of its windows that have not reset.
// The quotas are sorted by harness.
func quotaLines(quotas []task.Quota, now time.Time) (lines []string) {
	harness := ""
	for _, q := range quotas {
		if !q.ResetsAt.After(now) {
			continue
		}
		if q.Harness != harness {
			harness = q.Harness
			lines = append(lines, " "+paint(plain, harness))
		}
		lines[len(lines)-1] += paint(faint, " · "+q.Window+" ") +
			paint(quotaStyles[view.QuotaTone(q)], view.QuotaUsed(q)) +
			paint(faint, " until "+view.Clock(q.ResetsAt, now))
	}
	return lines
}

var quotaStyles = map[view.Tone]string{view.Quiet: plain, view.Attention: yellow, view.Bad: red}
