package tui

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// diff is a task's edits.
type diff struct {
	pager
	edits  view.Diff
	loaded bool
}

func newDiff(t task.Task) *diff { return &diff{pager: pager{task: t}} }

func (d *diff) reader() (string, func(context.Context, view.Source) (func(), error)) {
	id := d.task.ID
	from := d.start()
	return id, func(ctx context.Context, source view.Source) (func(), error) {
		got, err := source.Reader.Get(ctx, task.GetRequest{Task: id})
		if err != nil {
			return nil, err
		}
		edits, err := source.Diff(ctx, id, view.DiffPage{From: from})
		return func() {
			d.task = got.Task
			d.edits = edits
			d.loaded = true
			d.width = 0
		}, err
	}
}

func (d *diff) key(name string) bool {
	if (name == "[" || name == "]") && d.turn(name == "]", d.nextFile()) {
		d.first = 0
		d.followsEnd = false
		return true
	}
	d.scroll(name)
	return false
}

func (d *diff) nextFile() int {
	if d.edits.Next == nil {
		return 0
	}
	return d.edits.Next.From
}

func (d *diff) hints() []hint {
	if d.edits.Next != nil || d.edits.From > 0 {
		return []hint{{"[ ]", "pages"}}
	}
	return nil
}

func counts(added, removed int) string {
	return paint(green, fmt.Sprint("+", added)) + " " + paint(red, fmt.Sprint("−", removed))
}

func (d *diff) draw(f frame) []string {
	if !d.loaded {
		return d.show(f, "", func(int) []string { return nil })
	}
	facts := paint(faint, view.Edits(d.task)) + "  " + counts(d.edits.Added, d.edits.Removed)
	if e := d.edits; len(e.Files) < e.Total {
		facts += paint(faint, fmt.Sprintf("  files %d–%d of %d", e.From+1, e.From+len(e.Files), e.Total))
	}
	return d.show(f, facts, d.compose)
}

var markColours = map[string]string{"+": green, "-": red, "@": cyan}

func (d *diff) compose(columns int) (lines []string) {
	if changes := d.task.Changes; changes != nil && changes.Reason != "" {
		lines = append(wrapped(paint(magenta, " ▍"), plain, changes.Reason, columns-1), "")
	}
	for _, file := range d.edits.Files {
		lines = append(lines, " "+paint(bold, file.Path)+"  "+text.Joined("  ", counts(file.Added, file.Removed),
			paint(faint, file.Note)))
		for _, line := range file.Lines {
			lines = append(lines, diffLine(line, columns)...)
		}
		if file.LeftOut > 0 {
			lines = append(lines,
				paint(yellow, fmt.Sprintf(" %d more lines; errand diff %s has them all.", file.LeftOut, d.task.Name)))
		}
		lines = append(lines, "")
	}
	switch {
	case d.edits.Total == 0:
		lines = append(lines, paint(faint, " No edits."))
	case d.edits.Next != nil:
		lines = append(lines, paint(faint, " Press ] for the next files."))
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
