package tui

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
)

// mostLines is as many as a textarea keeps.
const mostLines = 10_000

type fieldKind int

const (
	takesLine fieldKind = iota
	takesProse
	takesChoice
)

// field is one part of a form. One that takes a line may have choices too, as suggestions.
type field struct {
	label string
	kind  fieldKind
	input textarea.Model
	// picked is the value of a field that takes a choice.
	picked  string
	choices []choice
	// hidden and changed may be nil.
	hidden  func() bool
	changed func() tea.Cmd
}

type choice struct{ value, name, about string }

func newField(label string, kind fieldKind) *field {
	input := textarea.New()
	input.Prompt = ""
	input.ShowLineNumbers = false
	input.DynamicHeight = true
	input.MaxContentHeight = math.MaxInt32
	input.KeyMap.InsertNewline.SetKeys("ctrl+j", "alt+enter", "shift+enter")
	input.KeyMap.InsertNewline.SetEnabled(kind == takesProse)
	style := textarea.StyleState{
		Placeholder: lipgloss.NewStyle().Faint(true), Selection: lipgloss.NewStyle().Reverse(true),
	}
	input.SetStyles(textarea.Styles{Focused: style, Blurred: style})
	input.SetHeight(1)
	return &field{label: label, kind: kind, input: input}
}

func lineField(label string) *field  { return newField(label, takesLine) }
func proseField(label string) *field { return newField(label, takesProse) }

func choiceField(label string, choices ...choice) *field {
	f := newField(label, takesChoice)
	f.choices = choices
	return f
}

// empty says what the field means while it has no value.
func (f *field) empty(words string) *field {
	f.input.Placeholder = words
	return f
}

func (f *field) holding(value string) *field {
	if f.kind == takesChoice {
		f.picked = value
	} else {
		f.input.SetValue(value)
	}
	return f
}

func (f *field) value() string {
	if f.kind == takesChoice {
		return f.picked
	}
	return f.input.Value()
}

func (f *field) isHidden() bool { return f.hidden != nil && f.hidden() }

// chosen is the index of the field's value among its choices, or -1.
func (f *field) chosen() int {
	value := f.value()
	return slices.IndexFunc(f.choices, func(c choice) bool { return c.value == value })
}

// chooses reports whether the arrows go through the choices, which they never do over typed text.
func (f *field) chooses() bool {
	return len(f.choices) > 0 && (f.kind == takesChoice || f.chosen() >= 0)
}

func (f *field) press(key tea.KeyPressMsg) {
	name := key.String()
	count := len(f.choices)
	switch {
	case f.chooses() && name == "right":
		f.holding(f.choices[(f.chosen()+1)%count].value)
	case f.chooses() && name == "left":
		f.holding(f.choices[(max(0, f.chosen())+count-1)%count].value)
	case f.kind != takesChoice:
		f.input, _ = f.input.Update(key) // Its commands blink the cursor and reach for the clipboard.
	}
}

// paste returns why the text was not taken, if it was not.
func (f *field) paste(pasted string) (problem string) {
	pasted = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(pasted)
	switch {
	case f.kind == takesChoice:
		return "Nothing was pasted, since " + f.label + " takes no text."
	case f.kind == takesLine:
		pasted = strings.ReplaceAll(strings.Trim(pasted, "\n"), "\n", " ")
	case f.input.LineCount()+strings.Count(pasted, "\n") > mostLines:
		return fmt.Sprintf("Nothing was pasted, since a text may have at most %d lines.", mostLines)
	}
	f.input, _ = f.input.Update(tea.PasteMsg{Content: pasted})
	return ""
}

// draw returns at most height lines, with the label in a column of its own.
func (f *field) draw(labels, columns, height int) []string {
	margin := " " + pad(paint(faint, f.label), labels) + "   "
	if f.input.Focused() {
		margin = " " + pad(paint(bold, f.label), labels) + paint(cyan, " › ")
	}
	if f.kind == takesChoice {
		return []string{margin + f.drawChoice()}
	}
	f.input.MaxHeight = height
	f.input.SetWidth(columns - width(margin) - 1)
	return indent(strings.Split(f.input.View(), "\n"), margin, strings.Repeat(" ", width(margin)))
}

func (f *field) drawChoice() string {
	shown := choice{name: f.picked}
	if i := f.chosen(); i >= 0 {
		shown = f.choices[i]
	}
	name := cmp.Or(paint(plain, shown.name), paint(faint, f.input.Placeholder))
	if f.input.Focused() {
		name = paint(cyan, "← ") + name + paint(cyan, " →")
	}
	return name + "  " + paint(faint, oneLine(shown.about))
}

func (f *field) hints() []hint {
	switch {
	case f.chooses():
		return []hint{{"← →", "choose"}}
	case f.kind == takesProse:
		return []hint{{"ctrl+j", "new line"}}
	}
	return nil
}
