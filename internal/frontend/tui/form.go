package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/support/text"
)

// values is what a form's fields hold, by their labels.
type values map[string]string

func (d *dialog) values() values {
	typed := values{}
	for _, f := range d.fields {
		typed[f.label] = f.value()
	}
	return typed
}

// prose is what has been typed into the fields for long text.
func (d *dialog) prose() (typed string) {
	for _, f := range d.fields {
		if f.kind == takesProse {
			typed = text.Paragraphs(typed, f.value())
		}
	}
	return typed
}

func (d *dialog) focusOn(index int) {
	d.fields[d.focus].input.Blur()
	d.focus = index
	d.fields[index].input.Focus()
}

// moveFocus goes to the next field that is shown, or with a step of -1 to the one before.
func (d *dialog) moveFocus(step int) {
	count := len(d.fields)
	next := (d.focus + step + count) % count
	for d.fields[next].isHidden() {
		next = (next + step + count) % count
	}
	d.focusOn(next)
}

func (m *model) pressInForm(key tea.KeyPressMsg) tea.Cmd {
	d := m.dialog
	focused := d.fields[d.focus]
	d.problem = ""
	switch name := key.String(); {
	case name == "esc", name == "ctrl+c":
		m.closeDialog()
	case name == "enter":
		return d.submit(d.values())
	case name == "tab", name == "down" && focused.input.Height() == 1:
		d.moveFocus(1)
	case name == "shift+tab", name == "up" && focused.input.Height() == 1:
		d.moveFocus(-1)
	case d.text != nil && (name == "pgup" || name == "pgdown"):
		d.scroll(name)
	default:
		before := focused.value()
		focused.press(key)
		if focused.changed != nil && focused.value() != before {
			return focused.changed()
		}
	}
	return nil
}

func (d *dialog) paste(pasted string) {
	if len(d.fields) > 0 {
		d.problem = d.fields[d.focus].paste(pasted)
	}
}

// drawFields returns at most room lines, among which are those of the field that has the focus.
func (d *dialog) drawFields(columns, room int) (lines []string) {
	labels := 0
	for _, f := range d.fields {
		labels = max(labels, len(f.label))
	}
	room = max(1, room)
	focusEnd := 0
	for i, f := range d.fields {
		if !f.isHidden() {
			lines = append(lines, f.draw(labels, columns, max(1, room/3))...)
		}
		if i == d.focus {
			focusEnd = len(lines)
		}
	}
	first := max(0, focusEnd-room)
	return lines[first:min(len(lines), first+room)]
}

func (d *dialog) formHints() []hint {
	hints := []hint{{"enter", d.verb}, {"esc", "back"}}
	if d.place() != "" {
		hints = append(hints, hint{"pgdn", "read on"})
	}
	if len(d.fields) > 1 {
		hints = append(hints, hint{"tab", "next field"})
	}
	return slices.Concat(hints, d.fields[d.focus].hints())
}
