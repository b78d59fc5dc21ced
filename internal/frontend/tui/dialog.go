package tui

import (
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
)

// dialog takes every key while it is open, and no event closes it. With fields it is a form. Without them it
// asks for a yes, or if it has nothing to submit, it is only there to be read.
type dialog struct {
	title, about string
	// deadline is when the request that it shows is denied.
	deadline time.Time
	// text makes the lines to read, for a width.
	text func(columns int) []string
	scroller
	// readToEnd is true once the last line of the text has been on the screen.
	readToEnd bool

	fields []*field
	focus  int
	// name is that of its draft, and blank is what its fields held before any was typed in.
	name  draftName
	blank values
	// key is the one that opened it, and verb says what Enter does in a form.
	key, verb string
	problem   string
	submit    func(values) tea.Cmd
}

// prose is a dialog's text. It leaves out nothing, not even a colour code.
func prose(words string) func(int) []string {
	return func(columns int) []string { return wrapped(" ", plain, text.Safe(words), columns-1) }
}

// open shows a dialog, with what was typed into it before.
func (m *model) open(d *dialog) {
	m.dialog = d
	d.blank = d.values()
	if typed, found := m.drafts.take(d.name); found {
		for _, f := range d.fields {
			f.holding(typed[f.label])
		}
	}
	if len(d.fields) > 0 {
		d.focusOn(d.focus)
	}
}

func (m *model) closeDialog() {
	if m.dialog != nil && m.drafts.keep(m.dialog) && m.dialog.prose() != "" {
		m.say(plain, m.keptNote(m.dialog))
	}
	m.dialog = nil
}

func (m *model) keptNote(d *dialog) string {
	key := d.key
	if subject := m.top().subject(); d.name.action == view.Answer && subject.InputRequest == nil {
		key = "m"
	}
	return "Your text is kept. " + key + " brings it back."
}

// carryOut closes a dialog, and asks the daemon. What was typed stays a draft until that has succeeded.
func (m *model) carryOut(d *dialog, name string, do reading) tea.Cmd {
	m.dialog = nil
	m.failures = slices.DeleteFunc(m.failures, func(f failure) bool { return f.task == d.name.task })
	m.drafts.sending = append(m.drafts.sending, d)
	presses := m.pace.presses
	return func() tea.Msg {
		apply, err := do(m.ctx, m.source)
		return reply(func() {
			m.drafts.sending = slices.DeleteFunc(m.drafts.sending, func(other *dialog) bool { return other == d })
			m.note = note{}
			switch {
			case err == nil:
				apply()
			case len(d.fields) > 0 && m.dialog == nil && m.pace.presses == presses:
				d.problem = view.ErrorText(err)
				m.dialog = d
			default: // A form that came back now would take keys that are meant for something else.
				words := text.Joined(": ", name, view.ErrorText(err))
				if m.drafts.keep(d) {
					words += "\n" + m.keptNote(d)
				}
				m.failures = append(m.failures, failure{d.name.task, words})
			}
		})
	}
}

func (m *model) pressInQuestion(key string) tea.Cmd {
	d := m.dialog
	switch {
	case d.text != nil && d.scroll(key):
		d.problem = ""
	case d.submit == nil || key != "y" && key != "enter":
		m.dialog = nil
	case d.text != nil && !d.readToEnd:
		d.problem = "There is more. Scroll to its end first."
	case key == d.key && m.pace.hasty(key):
		d.problem = "That has only just appeared. Take a moment to read it, then press y."
	default:
		return d.submit(nil)
	}
	return nil
}

// keptLines is how much of the screen above a dialog stays in sight.
const keptLines = 1

func (d *dialog) draw(f frame) []string {
	head := append([]string{rule(f.width)}, d.heading(f)...)
	var problem []string
	if d.problem != "" {
		problem = wrapped(" ", red, d.problem, f.width-1)
		problem = problem[:min(len(problem), max(1, f.height/3))]
	}
	room := f.height - keptLines - len(head) - len(problem) - 1
	fields := d.drawFields(f.width, room)
	var shown []string
	if d.text != nil {
		d.fit(f.width, d.text)
		room -= len(fields)
		shown = d.window(room)
		d.readToEnd = d.readToEnd || room > 0 && d.first == d.end()
	}
	hints := flowHints(d.hints(), f.width)[0]
	return slices.Concat(head, shown, fields, problem, []string{spread(hints, d.place(), f.width)})
}

func (d *dialog) heading(f frame) []string {
	lines := wrapped(" ", bold+";"+yellow, d.title, f.width-1)
	last := len(lines) - 1
	var due string
	if !d.deadline.IsZero() {
		due = fmt.Sprintf(" %s ", paint(yellow, deniedIn(d.deadline, f.now)))
	}
	if width(lines[last]+due)+narrowest < f.width {
		lines[last] = spread(lines[last]+"  "+paint(faint, oneLine(d.about)), due, f.width)
	}
	return lines
}

func (d *dialog) hints() (hints []hint) {
	if len(d.fields) > 0 {
		return d.formHints()
	}
	hints = []hint{{"y", "yes"}, {"n", "no"}}
	if d.submit == nil {
		hints = []hint{{"esc", "back"}}
	}
	if d.place() != "" {
		hints = append(hints, hint{"↓ space", "read on"})
	}
	return hints
}
