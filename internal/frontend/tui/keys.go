package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.pace.presses++
	if m.dialog != nil && len(m.dialog.fields) > 0 {
		return m.pressInForm(key)
	}
	name := key.String()
	m.pace.press(name, m.now)
	switch {
	case m.pace.spellsYes():
		return nil
	case m.dialog != nil:
		return m.pressInQuestion(name)
	}
	subject := m.top().subject()
	if action, offered := bindingFor(name, subject); offered {
		return m.begin(action, subject)
	}
	_, inDiff := m.top().(*diff)
	_, inTries := m.top().(*tries)
	shownTree, inTree := m.top().(*tree)
	switch {
	case name == "ctrl+c", name == "q":
		return tea.Quit
	case name == "?":
		m.open(&dialog{title: "Keys", text: help})
	case name == "s":
		return m.beginStart()
	case name == "/":
		return m.beginSearch()
	case name == "!" && len(m.failures) > 0:
		m.readFailure()
	case name == "esc" && len(m.failures) > 0:
		m.failures = m.failures[1:]
	case name == "esc", name == "left" && !inTries:
		m.pop()
	case name == "d" && subject.Changes != nil && !inDiff:
		m.push(newDiff(subject))
	case name == "t" && subject.ID != "" && (!inTree || shownTree.root.ID != subject.ID):
		m.push(newTree(subject))
	default:
		return m.top().key(m, name)
	}
	return nil
}

// stride is how far a key moves through lines, of which a page shows that many.
func stride(key string, page int) int {
	const whole = 1 << 30
	return map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -page, "b": -page, "pgdown": page, "space": page,
		"home": -whole, "g": -whole, "end": whole, "G": whole,
	}[key]
}

type hint struct{ key, words string }

var lookingKeys = []hint{
	{"↑ ↓ j k", "move"},
	{"pgup pgdn", "by a page"},
	{"g G", "to the start; the end"},
	{"enter", "open; unfold tool calls"},
	{"d t", "show its diff; its tree"},
	{"tab", "diff: last turn, or all"},
	{"v", "tree: tries, or board and mail"},
	{"z", "unfold finished steps"},
	{"[ ]", "turn the pages"},
	{"/", "find a task"},
	{"s", "start work"},
	{"!", "read all of a failure"},
	{"esc", "go back; close a failure"},
	{"q", "quit, which stops no task"},
}

// help lists the keys, in two columns if they fit.
func help(columns int) (lines []string) {
	const leftWidth, bothWidth = 44, 78
	var looking, acting []string
	for _, h := range lookingKeys {
		looking = append(looking, " "+pad(paint(cyan, h.key), 11)+h.words)
	}
	for _, b := range bindings {
		acting = append(acting, " "+pad(paint(cyan, b.key), 3)+b.help)
	}
	if columns < bothWidth {
		return slices.Concat(looking, []string{""}, acting)
	}
	return beside(leftWidth, looking, acting)
}
