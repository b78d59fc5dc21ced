package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// list is the board, or one task's tree.
type list struct {
	// under is the top of the tree, or "" for the board.
	under    string
	loaded   bool
	summary  string
	spent    string
	quotas   []task.Quota
	rows     []row
	projects view.ProjectNames
	// chosen is the index of a task's row, and first that of the top row on the screen.
	chosen, first, page int
}

// row is a task in a section, or with no task a line of its own.
type row struct {
	view.Branch
	section string
	line    string
}

const inbox = "Needs you"

func (l *list) reader() (string, func(context.Context, view.Source) (func(), error)) {
	return l.under, func(ctx context.Context, source view.Source) (func(), error) {
		if l.under != "" {
			tree, cut, err := source.Subtree(ctx, l.under)
			return func() { l.showTree(tree, cut) }, err
		}
		board, err := source.Board(ctx)
		return func() { l.showBoard(board) }, err
	}
}

func (l *list) showTree(tree []view.Branch, cut bool) {
	l.summary = paint(plain, text.Joined(" · ", tree[0].Name, text.Count(len(tree)-1, "task")+" below it"))
	l.replace(section(nil, "", tree), cut)
}

func (l *list) showBoard(board view.Board) {
	var waiting []view.Branch
	for _, t := range board.Inbox {
		waiting = append(waiting, view.Branch{Task: t})
	}
	counted := func(style string, n int, words string) string {
		if n == 0 {
			return ""
		}
		return paint(style, fmt.Sprint(n, " ", words))
	}
	l.summary = cmp.Or(text.Joined(paint(faint, " · "), counted(bold+";"+yellow, len(waiting), "for you"),
		counted(blue, board.Running, "running"), counted(plain, board.Queued, "queued")),
		paint(faint, "nothing is running"))
	l.spent = paint(faint, "today ") +
		paint(plain, text.Joined(" · ", view.Amount(board.Today.Tokens())+" tokens", view.Spent(board.Today)))
	l.quotas = board.Quotas
	l.projects = board.Projects
	l.replace(section(section(section(nil, inbox, waiting), "Working", board.Working), "Finished", board.Recent),
		board.Cut)
}

func section(rows []row, title string, branches []view.Branch) []row {
	if len(branches) > 0 && len(rows) > 0 {
		rows = append(rows, row{})
	}
	if len(branches) > 0 && title != "" {
		rows = append(rows, row{line: " " + paint(bold, title)})
	}
	for _, branch := range branches {
		if phase := branch.Opens; phase != nil {
			heading := paint(faint, phase.Guide) + paint(cyan, phase.Title) + paint(faint, " · "+phase.Progress)
			rows = append(rows, row{line: "  " + heading})
		}
		rows = append(rows, row{Branch: branch, section: title})
	}
	return rows
}

// replace keeps the choice on its task, wherever that has moved. Once a task has
// left the inbox, the choice goes to the next one there.
func (l *list) replace(rows []row, cut bool) {
	var was row
	if l.chosen < len(l.rows) {
		was = l.rows[l.chosen]
	}
	if cut {
		rows = append(rows, row{line: paint(faint, " There are more; errand list pages through them all.")})
	}
	l.rows = rows
	l.loaded = true
	l.chosen = 0
	for _, matches := range []func(row) bool{
		func(r row) bool { return r.ID == was.ID && r.section == was.section },
		func(r row) bool { return r.section == inbox && was.section == inbox },
		func(r row) bool { return r.ID == was.ID },
		func(row) bool { return true },
	} {
		if i := slices.IndexFunc(rows, func(r row) bool { return r.ID != "" && matches(r) }); i >= 0 {
			l.chosen = i
			return
		}
	}
}

func (l *list) subject() (task.Task, bool) {
	if len(l.rows) == 0 {
		return task.Task{}, false
	}
	chosen := l.rows[l.chosen]
	// The inbox has the task whole, with its question.
	return l.rows[slices.IndexFunc(l.rows, func(r row) bool { return r.ID == chosen.ID })].Task, true
}

func (l *list) key(name string) bool {
	far := stride(name, l.page)
	step := cmp.Compare(far, 0)
	for i := l.chosen + step; far != 0 && i >= 0 && i < len(l.rows); i += step {
		if l.rows[i].ID != "" {
			l.chosen = i
			far -= step
		}
	}
	return false
}

func (l *list) hints() []hint {
	subject, chosen := l.subject()
	switch {
	case !chosen:
		return nil
	case subject.Changes != nil:
		return []hint{{"d", "diff"}, {"enter", "open"}}
	}
	return []hint{{"enter", "open"}}
}

func (l *list) draw(f frame) []string {
	lines := []string{spread(" "+paint(bold, "errand")+"  "+l.summary, l.spent+" ", f.width)}
	lines = append(lines, quotaLines(l.quotas, f.now)...)
	if l.loaded && len(l.rows) == 0 {
		return append(lines, rule(f.width), "", "  No tasks yet. They appear here as they start.", "",
			"    "+pad(paint(cyan, `errand run "PROMPT"`), 24)+paint(faint, "give a task to an agent"),
			"    "+pad(paint(cyan, "errand exec -- make"), 24)+paint(faint, "run a command"))
	}
	c := l.columns(f.width)
	titles := c.line(" ", "NAME", "STATE", "PROJECT", "ACTIVITY", "TIME", "TOKENS", "COST")
	lines = append(lines, paint(faint, titles))
	l.page = max(1, f.height-len(lines))
	// Two rows of context keep a section's title in view.
	l.first = max(0, min(l.first, l.chosen-min(2, l.page-1), len(l.rows)-l.page), l.chosen-l.page+1)
	for i := l.first; i < min(len(l.rows), l.first+l.page); i++ {
		switch r := l.rows[i]; {
		case r.ID == "":
			lines = append(lines, r.line)
		case i == l.chosen:
			lines = append(lines, shaded(c.task(paint(cyan, "▌"), r, f), f.shade))
		default:
			lines = append(lines, c.task(" ", r, f))
		}
	}
	return lines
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

// columns holds the widths that vary. A column of width zero is left out.
type columns struct {
	name, project, activity int
	projects                view.ProjectNames
}

// fixedColumns is the width of the mark, the state, the three figures and the gaps.
const fixedColumns = 2 + 2 + 13 + 7 + 7 + 9 + 1

func (l *list) columns(total int) columns {
	c := columns{name: len("NAME"), projects: l.projects}
	for _, r := range l.rows {
		c.name = max(c.name, min(width(r.Guide+r.Name), total/4))
		if total >= 110 && l.under == "" {
			c.project = max(c.project, len("PROJECT  "), min(width(c.projects[r.Project]), 16)+2)
		}
	}
	c.activity = max(0, total-fixedColumns-c.name-c.project)
	return c
}

func (c columns) line(mark, name, state, project, activity, time, tokens, cost string) string {
	return mark + " " + pad(name, c.name) + "  " + pad(state, 13) + pad(project, c.project) +
		pad(activity, c.activity) +
		padLeft(time, 7) + padLeft(tokens, 7) + padLeft(cost, 9) + " "
}

func (c columns) task(mark string, r row, f frame) string {
	note := view.Note(r.Task)
	title := oneLine(r.DisplayName)
	switch {
	case r.InputRequest != nil:
		note = oneLine(r.InputRequest.Prompt)
	case r.section == inbox && view.Blocked(r.Task) && r.Summary != "":
		note = oneLine(r.Summary)
	case r.section == inbox && r.Changes != nil && len(r.Changes.Files) > 0:
		note = text.Count(len(r.Changes.Files), "file")
	}
	activity := text.Joined(paint(faint, " · "), paint(plain, note), paint(faint, title))
	if note == "" {
		activity = paint(plain, title)
	}
	return c.line(mark, paint(faint, r.Guide)+paint(bold, r.Name), status(r.Task),
		paint(faint, c.projects[r.Project]), activity,
		view.Elapsed(r.Task, f.now), view.Tokens(r.Usage), view.ShortCost(r.Usage))
}
