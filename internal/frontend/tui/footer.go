package tui

import (
	"slices"
	"time"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
)

const (
	// noteTime is how long a note stays on the screen.
	noteTime = 6 * time.Second
	// hintRows is how many lines the keys may take.
	hintRows = 2
)

// note is a passing word on what has happened.
type note struct {
	colour, words string
	until         time.Time
}

// failure is an action that did not happen. It stays until the person closes it, or acts on its task again.
type failure struct{ task, words string }

func (m *model) say(colour, words string) { m.note = note{colour, words, m.now.Add(noteTime)} }

func (m *model) readFailure() {
	m.open(&dialog{title: "It failed", text: prose(m.failures[0].words)})
}

func (m *model) footer() (lines []string) {
	if m.dialog != nil {
		return m.dialog.draw(m.frame)
	}
	lines = []string{rule(m.width)}
	if len(m.failures) > 0 {
		lines = append(lines, m.failureLines()...)
	}
	switch {
	case m.readErr != nil:
		lines = append(lines, wrapped(" ", red, oneLine(view.ErrorText(m.readErr)), m.width-1)...)
	case m.now.Before(m.note.until):
		lines = append(lines, wrapped(" ", m.note.colour, oneLine(m.note.words), m.width-1)...)
	}
	return append(lines, m.hintLines()...)
}

// failureLines shows the oldest failure. A long one keeps its end, which says what to do next.
func (m *model) failureLines() []string {
	const kept = 4
	lines := wrapped(bar(red), plain, m.failures[0].words, m.width-1)
	if len(lines) <= 2*kept {
		return lines
	}
	gap := bar(red) + paint(faint, "… "+text.Count(len(lines)-2*kept+1, "more line")+"; ! shows all")
	return slices.Concat(lines[:kept-1], []string{gap}, lines[len(lines)-kept:])
}

// hintLines offers the keys that fit the screen and its task, as far as there is room.
func (m *model) hintLines() []string {
	hints := append(actionHints(m.top().subject()), m.top().hints()...)
	last := []hint{{"?", "keys"}, {"q", "quit"}}
	switch {
	case len(m.failures) > 0:
		last = []hint{{"esc", "close"}, {"?", "keys"}}
	case len(m.screens) > 1:
		last = []hint{{"esc", "back"}, {"?", "keys"}}
	}
	for ; ; hints = hints[:len(hints)-1] {
		lines := flowHints(slices.Concat(hints, last), m.width)
		if len(lines) <= hintRows || len(hints) == 0 {
			return lines
		}
	}
}

func flowHints(hints []hint, columns int) (lines []string) {
	for _, h := range hints {
		piece := " " + paint(bold, h.key) + " " + paint(faint, h.words) + " "
		if len(lines) == 0 || width(lines[len(lines)-1]+piece) > columns {
			lines = append(lines, "")
		}
		lines[len(lines)-1] += piece
	}
	return lines
}
