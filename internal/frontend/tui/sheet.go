package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	noteBytes = 64 << 10
	// foldedLines is how much of a prompt or an error shows while it is folded.
	foldedLines = 8
)

// sheet gathers blocks of lines about a task, with a blank line between them.
type sheet struct {
	lines    []string
	columns  int
	unfolded bool
	// folds is true if something is folded, or would be.
	folds bool
}

func (s *sheet) block(lines ...string) {
	if len(s.lines) > 0 {
		s.lines = append(s.lines, "")
	}
	s.lines = append(s.lines, lines...)
}

func bar(colour string) string { return paint(colour, " ▍") }

func (s *sheet) titled(colour, title string, lines []string) {
	s.block(append([]string{bar(colour) + paint(bold+";"+colour, title)}, lines...)...)
}

func (s *sheet) note(colour, title, words string) {
	if words != "" {
		s.titled(colour, title, wrapped(bar(colour), plain, text.Abridge(words, noteBytes), s.columns))
	}
}

// folded is a text beside a bar, of which a long one shows only its start.
func (s *sheet) folded(colour, words string) []string {
	lines := wrapped(bar(colour), plain, words, s.columns)
	if len(lines) <= foldedLines+1 {
		return lines
	}
	s.folds = true
	if s.unfolded {
		return lines
	}
	return append(lines[:foldedLines], bar(colour)+paint(faint, "… "+text.Count(len(lines)-foldedLines, "more line")))
}

// review says what went wrong with a task, what was checked of its edits, and what to do next.
func (s *sheet) review(t task.Task) {
	failure := view.Failure(t)
	if failure != nil && failure.Message != "" {
		colour := tones[view.StatusOf(t).Tone].colour
		s.titled(colour, view.FailureTitle(t), s.folded(colour, text.Abridge(failure.Message, noteBytes)))
	}
	if c := t.Changes; c != nil && c.Reason != "" && (failure == nil || !strings.Contains(failure.Message, c.Reason)) {
		s.titled(magenta, view.Edits(t), s.folded(magenta, text.Abridge(c.Reason, noteBytes)))
	}
	if facts := view.AllGateFacts(t); len(facts) > 0 {
		s.titled(magenta, "What was checked", s.factLines(magenta, facts))
	}
	s.note(cyan, "What next", view.Advice(t))
}

func (s *sheet) factLines(colour string, facts []view.Fact) (lines []string) {
	labels := 0
	for _, fact := range facts {
		labels = max(labels, width(fact.Label)+2)
	}
	for _, fact := range facts {
		first := bar(colour) + pad(paint(faint, fact.Label), labels)
		lines = append(lines,
			indent(wrapped("", plain, fact.Text, s.columns-width(first)), first, bar(colour)+pad("", labels))...)
	}
	return lines
}

// firings lists the latest firings of a monitor, oldest first, and when the next is due.
func (s *sheet) firings(t task.Task) {
	m := t.Monitor
	if m == nil {
		return
	}
	stamp := func(at time.Time) string { return at.Local().Format(time.Stamp) }
	var facts []view.Fact
	for _, firing := range slices.Backward(m.History) {
		outcome := "succeeded"
		if firing.Error != nil {
			outcome = "failed: " + oneLine(firing.Error.Message)
		}
		if firing.Changed {
			outcome += " (changed)"
		}
		facts = append(facts, view.Fact{Label: stamp(firing.StartedAt), Text: outcome})
	}
	if !m.NextAt.IsZero() {
		facts = append(facts, view.Fact{Label: stamp(m.NextAt), Text: "is next"})
	}
	colour := tones[view.StatusOf(t).Tone].colour
	title := fmt.Sprintf("%s, %s", text.Count(m.Firings, "firing"), text.Joined(" in ", m.Schedule, m.Timezone))
	s.titled(colour, title, s.factLines(colour, facts))
}

// foldHints offers the key that unfolds a sheet, if it has anything to unfold.
func foldHints(folds, unfolded bool) []hint {
	switch {
	case !folds:
		return nil
	case unfolded:
		return []hint{{"enter", "fold"}}
	}
	return []hint{{"enter", "unfold"}}
}
