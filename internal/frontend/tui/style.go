package tui

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// These SGR parameters use the terminal's own palette, so they suit a light one and a dark one.
const (
	plain     = ""
	bold      = "1"
	faint     = "2"
	italic    = "3"
	underline = "4"
	red       = "31"
	green     = "32"
	yellow    = "33"
	blue      = "34"
	magenta   = "35"
	cyan      = "36"

	reset = "\x1b[m"
)

func shadeOn(dark bool) string {
	if dark {
		return "48;5;236"
	}
	return "48;5;254"
}

var tones = map[view.Tone]struct{ colour, glyph string }{
	view.Quiet: {faint, "○"}, view.Busy: {blue, "●"}, view.Attention: {yellow, "?"},
	view.Good: {green, "✓"}, view.Bad: {red, "✗"}, view.Pending: {magenta, "±"},
}

func status(t task.Task) string {
	s := view.StatusOf(t)
	return paint(tones[s.Tone].colour, tones[s.Tone].glyph+" "+s.Word)
}

// paint is the only way from a task's text to the terminal. It makes one line safe.
func paint(style, words string) string {
	safe := strings.NewReplacer("\t", "    ", "\n", " ").Replace(text.Safe(words))
	if style == plain || safe == "" {
		return safe
	}
	return "\x1b[" + style + "m" + safe + reset
}

func oneLine(words string) string { return text.Line(words, 400) }

func width(painted string) int { return ansi.StringWidth(painted) }

// pad makes painted text exactly that wide.
func pad(painted string, columns int) string {
	cut := ansi.Truncate(painted, max(0, columns), "…")
	return cut + strings.Repeat(" ", max(0, columns-width(cut)))
}

func padLeft(painted string, columns int) string {
	return strings.Repeat(" ", max(0, columns-width(painted))) + painted
}

// spread puts right at the end of the line, and cuts left to make room.
func spread(left, right string, columns int) string { return pad(left, columns-width(right)) + right }

func shaded(painted, shade string) string {
	if shade == "" {
		return painted
	}
	on := "\x1b[" + shade + "m"
	return on + strings.ReplaceAll(painted, reset, reset+on) + reset
}

func rule(columns int) string { return paint(faint, strings.Repeat("─", max(0, columns))) }

func fitAll(lines []string, columns int) string {
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, columns, "…")
	}
	return strings.Join(lines, "\n")
}

// narrowest is the least width that text is wrapped to.
const narrowest = 10

// wrapped breaks text into painted lines, each after a margin that is painted already.
func wrapped(margin, style, words string, columns int) (lines []string) {
	safe := strings.ReplaceAll(text.Readable(strings.TrimRight(words, "\r\n")), "\t", "    ")
	for line := range strings.SplitSeq(ansi.Wrap(safe, max(narrowest, columns-width(margin)), ""), "\n") {
		lines = append(lines, margin+paint(style, line))
	}
	return lines
}

// flowed breaks text that is painted already into lines.
func flowed(painted string, columns int) []string {
	return strings.Split(lipgloss.Wrap(painted, max(narrowest, columns), ""), "\n")
}

// beside puts blocks of lines side by side, each but the last in a column of that width.
func beside(columns int, blocks ...[]string) (lines []string) {
	for place, block := range blocks {
		lines = append(lines, make([]string, max(0, len(block)-len(lines)))...)
		for i, line := range block {
			lines[i] = pad(lines[i], place*columns) + line
		}
	}
	return lines
}
