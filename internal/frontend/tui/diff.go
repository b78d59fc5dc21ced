package tui

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// diff is a task's edits, below what was checked of them.
type diff struct {
	pager
	pages trail[view.DiffPage]
	// lastTurn asks for only what the latest turn changed.
	lastTurn bool
	edits    view.Diff
	loaded   bool
	// unfolded and folds are those of its sheet.
	unfolded, folds bool
}

func newDiff(t task.Task) *diff { return &diff{pager: pager{task: t}} }

func (d *diff) reader() (string, reading) {
	id := d.task.ID
	page := d.pages.start()
	lastTurn := d.lastTurn
	return id, func(ctx context.Context, source view.Source) (func(), error) {
		got, err := source.Reader.Get(ctx, task.GetRequest{Task: id})
		if err != nil {
			return nil, err
		}
		if lastTurn {
			page.Turn = got.Task.Turn
		}
		edits, err := source.Diff(ctx, id, page)
		return func() {
			d.task = got.Task
			d.edits = edits
			d.loaded = true
			d.width = 0
		}, err
	}
}

func (d *diff) key(m *model, name string) tea.Cmd {
	var next view.DiffPage
	if d.edits.Next != nil {
		next = *d.edits.Next
	}
	switch {
	case name == "enter":
		d.unfolded = !d.unfolded
		d.width = 0
	case name == "tab" && d.task.Turn > 1:
		d.lastTurn = !d.lastTurn
		d.pages = nil
		d.readAnew(m)
	case (name == "[" || name == "]") && d.pages.turn(name == "]", next):
		d.readAnew(m)
	default:
		d.scroll(name)
	}
	return nil
}

func (d *diff) readAnew(m *model) {
	d.first = 0
	d.followsEnd = false
	m.follow()
}

func (d *diff) hints() (hints []hint) {
	switch {
	case d.lastTurn:
		hints = append(hints, hint{"tab", "all turns"})
	case d.task.Turn > 1:
		hints = append(hints, hint{"tab", "last turn"})
	}
	if d.edits.Next != nil || len(d.pages) > 0 {
		hints = append(hints, hint{"[ ]", "pages"})
	}
	return append(hints, foldHints(d.folds, d.unfolded)...)
}

func counts(added, removed int) string {
	return paint(green, fmt.Sprint("+", added)) + " " + paint(red, fmt.Sprint("−", removed))
}

func (d *diff) layOut(columns int) {
	if d.loaded {
		d.fit(columns, d.compose)
	}
}

func (d *diff) draw(f frame) []string {
	if !d.loaded {
		return d.show(f, "")
	}
	e := d.edits
	whose := paint(faint, view.Edits(d.task))
	switch {
	case e.Turn > 0:
		whose = paint(yellow, fmt.Sprintf("turn %d alone: %s", e.Turn, e.Count()))
	case !d.task.State.Ended():
		whose = paint(faint, e.Count()+" so far")
	}
	var part string
	if len(e.Files) < e.Total {
		part = paint(faint, fmt.Sprintf("files %d–%d of %d", e.From+1, e.From+len(e.Files), e.Total))
	}
	return d.show(f, text.Joined("  ", whose, counts(e.Added, e.Removed), part))
}

var markColours = map[string]string{"+": green, "-": red, "@": cyan}

func (d *diff) compose(columns int) []string {
	s := sheet{columns: columns - 1, unfolded: d.unfolded}
	remark := func(colour, words string) {
		if words != "" {
			s.block(wrapped(" ", colour, words, s.columns)...)
		}
	}
	if len(d.pages) == 0 {
		s.review(d.task)
		remark(faint, view.InPlaceNote(d.task))
	}
	if d.edits.Renamed > 0 && d.edits.Turn == 0 {
		remark(faint, d.edits.Count())
	}
	for i, file := range d.edits.Files {
		if i == 0 && d.edits.Skip > 0 {
			file.Note = text.Joined(", ", file.Note, "continued")
		}
		s.block(fileLines(file, columns)...)
	}
	switch files := d.edits.Files; {
	case d.edits.Total == 0:
		remark(faint, "No edits.")
	case len(files) > 0 && files[len(files)-1].LeftOut > 0:
		remark(yellow, "Press ] for its "+text.Count(files[len(files)-1].LeftOut, "other line")+".")
	case d.edits.Next != nil:
		remark(yellow, "Press ] for the next files.")
	}
	d.folds = s.folds
	return s.lines
}

func fileLines(file view.File, columns int) []string {
	title := text.Joined("  ", paint(bold, file.Path), counts(file.Added, file.Removed), paint(faint, file.Note))
	lines := indent(flowed(title, columns-2), " ", " ")
	for _, line := range file.Lines {
		lines = append(lines, diffLine(line, columns)...)
	}
	return lines
}

// diffLine wraps a long line, since what is cut off would land unread.
func diffLine(line view.Line, columns int) (lines []string) {
	const gutter = 6
	number := ""
	words := line.Text
	if line.Mark != "@" {
		number = strconv.Itoa(line.New)
		words = line.Mark + words
	}
	if line.Mark == "-" {
		number = strconv.Itoa(line.Old)
	}
	for piece := range strings.SplitSeq(ansi.Hardwrap(paint(plain, words), max(narrowest, columns-gutter-2), true),
		"\n") {
		lines = append(lines, paint(faint, padLeft(number, gutter))+" "+paint(markColours[line.Mark], piece))
		number = ""
	}
	return lines
}
