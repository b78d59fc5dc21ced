package tui

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// wideScreen is the width from which every column is shown.
const wideScreen = 110

// column is one fact about each task of a table.
type column struct {
	title string
	// width is at most a quarter of the screen's. The column that has none takes what the others leave.
	width int
	// from is the width of the narrowest screen that shows the column.
	from   int
	figure bool
	cell   func(b view.Branch, now time.Time) string
}

type columns []column

var (
	stateColumn = column{title: "STATE", width: 12, cell: func(b view.Branch, _ time.Time) string {
		return status(b.Task)
	}}
	dateColumn = column{title: "DATE", width: 12, cell: func(b view.Branch, now time.Time) string {
		return view.Date(b.CreatedAt, now)
	}}
	titleColumn = column{title: "TITLE", cell: func(b view.Branch, _ time.Time) string {
		return paint(plain, oneLine(b.DisplayName))
	}}
	activityColumn = column{title: "ACTIVITY", cell: func(b view.Branch, _ time.Time) string {
		return activity(b.Task)
	}}
	timeColumn = column{title: "TIME", width: 6, figure: true, cell: func(b view.Branch, now time.Time) string {
		return view.Elapsed(b.Task, now)
	}}
	tokensColumn = column{title: "TOKENS", width: 6, figure: true, cell: func(b view.Branch, _ time.Time) string {
		return view.Tokens(b.Usage)
	}}
	costColumn = column{title: "COST", width: 8, figure: true, cell: func(b view.Branch, _ time.Time) string {
		return view.ShortCost(b.Usage)
	}}
)

func nameColumn(branches []view.Branch) column {
	return fitted(branches, column{title: "NAME", cell: func(b view.Branch, _ time.Time) string {
		return paint(faint, b.Guide) + paint(bold, b.Name)
	}})
}

func projectColumn(branches []view.Branch, names view.ProjectNames) column {
	return fitted(branches, column{title: "PROJECT", from: wideScreen, cell: func(b view.Branch, _ time.Time) string {
		return paint(faint, names[b.Project])
	}})
}

// fitted makes a column as wide as its widest cell.
func fitted(branches []view.Branch, c column) column {
	c.width = len(c.title)
	for _, b := range branches {
		c.width = max(c.width, width(c.cell(b, time.Time{})))
	}
	return c
}

func activity(t task.Task) string {
	note := view.Note(t)
	title := oneLine(t.DisplayName)
	if t.InputRequest != nil {
		note = oneLine(t.InputRequest.Prompt)
	} else if view.StatusOf(t).Tone == view.Bad && t.Error != nil && t.Error.Message != "" {
		note = oneLine(t.Error.Message)
	}
	if note == "" {
		return paint(plain, title)
	}
	return text.Joined(paint(faint, " · "), paint(plain, note), paint(faint, title))
}

func branchesOf(tasks []task.Task) (branches []view.Branch) {
	for _, t := range tasks {
		branches = append(branches, view.Branch{Task: t})
	}
	return branches
}

// line lays out one cell for each column, between a table's mark and a last space.
func (cs columns) line(f frame, cell func(column) string) (line string) {
	shown := slices.DeleteFunc(slices.Clone(cs), func(c column) bool { return c.from > f.width })
	rest := f.width - 2 - len(shown)
	for i, c := range shown {
		shown[i].width = min(c.width, f.width/4)
		if c.width > 0 && !c.figure {
			shown[i].width++ // Words need a wider gap than figures.
		}
		rest -= shown[i].width
	}
	for _, c := range shown {
		switch {
		case c.figure:
			line += " " + padLeft(cell(c), c.width)
		case c.width == 0:
			line += " " + pad(cell(c), rest)
		default:
			line += " " + pad(cell(c), c.width-1) + " "
		}
	}
	return line
}

func (cs columns) titles(f frame) string {
	return " " + cs.line(f, func(c column) string { return paint(faint, c.title) })
}

func (cs columns) row(b view.Branch) row {
	return row{
		id: b.ID, task: b.Task,
		line: func(f frame) string { return cs.line(f, func(c column) string { return c.cell(b, f.now) }) },
		enter: func(m *model) tea.Cmd {
			m.push(screenOf(b.Task))
			return nil
		},
	}
}
