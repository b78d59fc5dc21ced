package tui

import (
	"cmp"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/task"
)

// table is rows, of which one is chosen.
type table struct {
	rows []row
	// chosen is the index of a row that has an id, and first that of the top row on the screen.
	chosen, first, page int
}

type row struct {
	// id stays the same from one read to the next. A row that has none cannot be chosen.
	id, section string
	// task is empty if the row stands for something else.
	task task.Task
	line func(frame) string
	// below gives more lines, and enter says what Enter does. Either may be nil.
	below func(frame) []string
	enter func(*model) tea.Cmd
}

func label(painted string) row { return row{line: func(frame) string { return painted }} }

// addSection puts rows under a title, if there are any.
func addSection(rows []row, title string, more []row) []row {
	if len(more) == 0 {
		return rows
	}
	if len(rows) > 0 {
		rows = append(rows, label(""))
	}
	rows = append(rows, label(paint(bold, title)))
	for _, r := range more {
		r.section = title
		rows = append(rows, r)
	}
	return rows
}

func (t *table) choice() row {
	if t.chosen >= len(t.rows) {
		return row{}
	}
	return t.rows[t.chosen]
}

func (t *table) subject() task.Task { return t.choice().task }

// replace keeps the choice on its row, wherever that has moved. Once a task has left
// the inbox, the choice goes to the next one there. Otherwise it stays in its place.
func (t *table) replace(rows []row) {
	was, place := t.choice(), t.chosen
	t.rows = rows
	t.chosen = 0
	for _, matches := range []func(int, row) bool{
		func(_ int, r row) bool { return r.id == was.id && r.section == was.section },
		func(i int, r row) bool { return r.section == inbox && was.section == inbox && i >= place },
		func(_ int, r row) bool { return r.section == inbox && was.section == inbox },
		func(_ int, r row) bool { return r.id == was.id },
		func(i int, _ row) bool { return i >= place },
		func(int, row) bool { return true },
	} {
		for i, r := range rows {
			if r.id != "" && matches(i, r) {
				t.chosen = i
				return
			}
		}
	}
}

func (t *table) key(m *model, name string) tea.Cmd {
	if enter := t.choice().enter; enter != nil && (name == "enter" || name == "right") {
		return enter(m)
	}
	far := stride(name, t.page)
	step := cmp.Compare(far, 0)
	from := t.chosen
	for i := from + step; far != 0 && i >= 0 && i < len(t.rows); i += step {
		if t.rows[i].id == "" {
			continue
		}
		t.chosen = i
		if (i-from)*step >= far*step {
			break
		}
	}
	return nil
}

func (t *table) hints() (hints []hint) {
	if t.subject().Changes != nil {
		hints = append(hints, hint{"d", "diff"})
	}
	if t.choice().enter != nil {
		hints = append(hints, hint{"enter", "open"})
	}
	return hints
}

// show draws the rows around the chosen one, below a heading.
func (t *table) show(f frame, heading ...string) []string {
	lines := slices.Clone(heading)
	t.page = max(1, f.height-len(lines))
	// Two rows of context keep a section's title in view.
	t.first = max(0, min(t.first, t.chosen-2, t.topFor(f, len(t.rows)-1)), t.topFor(f, t.chosen))
	for i := t.first; i < len(t.rows) && len(lines) < f.height; i++ {
		r := t.rows[i]
		for _, line := range r.lines(f) {
			if i == t.chosen && r.id != "" {
				lines = append(lines, shaded(pad(paint(cyan, "▌")+line, f.width), f.shade))
			} else {
				lines = append(lines, " "+line)
			}
		}
	}
	return lines
}

// topFor returns the first row of the page that ends with the given one.
func (t *table) topFor(f frame, last int) int {
	height := 0
	for i := min(last, len(t.rows)-1); i >= 0; i-- {
		height += len(t.rows[i].lines(f))
		if height > t.page {
			return min(i+1, last)
		}
	}
	return 0
}

func (r row) lines(f frame) []string {
	if r.below == nil {
		return []string{r.line(f)}
	}
	return append([]string{r.line(f)}, r.below(f)...)
}
