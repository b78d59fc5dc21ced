package tui

import (
	"fmt"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// scroller is a window on lines.
type scroller struct {
	// lines were made for a width. A width of zero asks for them to be made again.
	lines []string
	width int
	// first is the top line in the window, which is page lines high.
	first, page int
	followsEnd  bool
}

func (s *scroller) fit(columns int, compose func(columns int) []string) {
	if s.width != columns {
		s.lines = compose(columns)
		s.width = columns
	}
}

func (s *scroller) end() int { return max(0, len(s.lines)-s.page) }

// scroll reports whether a key is one that scrolls.
func (s *scroller) scroll(key string) bool {
	far := stride(key, s.page)
	if far != 0 {
		s.first = max(0, min(s.first+far, s.end()))
		s.followsEnd = s.first == s.end() && (far > 0 || s.followsEnd)
	}
	return far != 0
}

func (s *scroller) window(height int) []string {
	s.page = max(1, height)
	s.first = min(s.first, s.end())
	if s.followsEnd {
		s.first = s.end()
	}
	return s.lines[s.first:min(len(s.lines), s.first+s.page)]
}

// place says where the window is, if it does not show everything.
func (s *scroller) place() string {
	if len(s.lines) <= s.page {
		return ""
	}
	return paint(faint, fmt.Sprintf(" %d–%d of %d ", s.first+1, s.first+s.page, len(s.lines)))
}

// pager scrolls through lines about one task, below its heading.
type pager struct {
	scroller
	task task.Task
}

func (p *pager) subject() task.Task { return p.task }

func (p *pager) show(f frame, facts string) []string {
	const headingLines = 3
	shown := p.window(f.height - headingLines)
	return append([]string{headline(p.task, f), spread(" "+facts, p.place(), f.width), rule(f.width)}, shown...)
}

// headline is the first line of a screen about one task.
func headline(t task.Task, f frame) string {
	figures := text.Joined(" · ", view.Elapsed(t, f.now), view.Tokens(t.Usage), view.CostOrUnknown(t.Usage))
	return spread(" "+paint(bold, t.Name)+"  "+status(t)+"  "+paint(plain, oneLine(t.DisplayName)), " "+figures+" ",
		f.width)
}

// trail holds where each page starts, from the second up to the one that is shown.
type trail[Start comparable] []Start

func (t trail[Start]) start() (first Start) {
	if len(t) == 0 {
		return first
	}
	return t[len(t)-1]
}

// turn goes on to the page that starts at next, unless that is zero, or else back. It reports whether it did.
func (t *trail[Start]) turn(onward bool, next Start) bool {
	var none Start
	switch {
	case onward && next != none && next != t.start():
		*t = append(*t, next)
	case !onward && len(*t) > 0:
		*t = (*t)[:len(*t)-1]
	default:
		return false
	}
	return true
}
