package tui

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// transcript is an agent's conversation, or any other task's output.
type transcript struct {
	pager
	pages    trail[int]
	talk     task.ConversationReply
	unread   []task.Message
	logBytes int64
	// unfolded and folds are those of its sheet.
	unfolded, folds bool
	// marks say on which line each passage starts.
	marks []mark
	// rendered keeps each message's Markdown, which never changes, for one width.
	rendered      map[string][]string
	renderedWidth int
}

type mark struct {
	passage string
	line    int
}

func newTranscript(t task.Task) *transcript {
	return &transcript{pager: pager{task: t, scroller: scroller{followsEnd: true}}}
}

func (t *transcript) reader() (string, reading) {
	id := t.task.ID
	before := t.pages.start()
	return id, func(ctx context.Context, source view.Source) (func(), error) {
		got, err := source.Reader.Get(ctx, task.GetRequest{Task: id})
		if err != nil {
			return nil, err
		}
		talk, err := source.Reader.Conversation(ctx, task.ConversationRequest{Task: id, Before: before})
		unread := slices.DeleteFunc(got.Messages, func(m task.Message) bool { return m.Delivery != task.Pending })
		return func() {
			t.task = got.Task
			t.talk = talk
			t.unread = unread
			t.logBytes = got.LogBytes
			t.width = 0
		}, err
	}
}

func (t *transcript) key(m *model, name string) tea.Cmd {
	switch {
	case name == "enter":
		t.unfolded = !t.unfolded
		t.width = 0
	case (name == "[" || name == "]") && t.pages.turn(name == "[", t.talk.Earlier):
		t.followsEnd = true
		m.follow()
	default:
		t.scroll(name)
	}
	return nil
}

func (t *transcript) hints() (hints []hint) {
	if t.task.Changes != nil {
		hints = append(hints, hint{"d", "diff"})
	}
	hints = append(hints, foldHints(t.folds, t.unfolded)...)
	if len(t.task.Children) > 0 {
		hints = append(hints, hint{"t", "tree"})
	}
	return hints
}

func (t *transcript) draw(f frame) []string {
	of := t.task
	return t.show(f, paint(faint, text.Joined(" · ", of.Agent, of.Model, string(of.Access), view.Edits(of), of.Cwd)))
}

func (t *transcript) layOut(columns int) { t.fit(columns, t.compose) }

func (t *transcript) compose(columns int) []string {
	if t.renderedWidth != columns {
		t.rendered = map[string][]string{}
		t.renderedWidth = columns
	}
	s := sheet{columns: columns - 1, unfolded: t.unfolded}
	if t.talk.Earlier > 0 {
		s.block(paint(faint, " Press [ for the earlier steps."))
	}
	var marks []mark
	for i, passage := range t.talk.Passages {
		marks = append(marks, mark{passage.ID, len(s.lines)})
		lines := t.passage(&s, passage)
		if passage.Kind == task.PassageTool && i > 0 && t.talk.Passages[i-1].Kind == task.PassageTool && !t.unfolded {
			s.lines = append(s.lines, lines...)
		} else {
			s.block(lines...)
		}
	}
	t.keepPlace(append(marks, mark{line: len(s.lines)}))
	if len(t.pages) > 0 {
		s.block(paint(faint, " Press ] for the later steps."))
	} else {
		t.addEnding(&s)
	}
	t.folds = s.folds
	return s.lines
}

// keepPlace keeps the same passage at the top of the screen, when those above it have gone or changed their height.
func (t *transcript) keepPlace(marks []mark) {
	old := t.marks
	t.marks = marks
	for _, top := range slices.Backward(old) {
		if top.line > t.first {
			continue
		}
		i := slices.IndexFunc(marks, func(m mark) bool { return m.passage == top.passage })
		if i < 0 {
			t.first = 0
			return
		}
		t.first += marks[i].line - top.line
		if i+1 < len(marks) {
			t.first = min(t.first, marks[i+1].line)
		}
		return
	}
}

// addEnding adds what follows the conversation: how the task stands now.
func (t *transcript) addEnding(s *sheet) {
	of := t.task
	if (len(t.talk.Passages) == 0 || of.Kind.RunsCommand()) && of.Output != "" {
		if t.logBytes > int64(len(of.Output)) {
			s.block(paint(faint, " This is the end of the output. errand logs "+of.Name+" has it all."))
		}
		s.block(wrapped(" ", plain, of.Output, s.columns)...)
	}
	s.note(green, "Result", string(of.Result))
	for _, message := range t.unread {
		s.note(cyan, "Not read yet", message.Text)
	}
	s.firings(of)
	s.review(of)
	if question := of.InputRequest; question != nil && question.Approval {
		s.note(yellow, "Asks for approval, until "+view.Clock(question.Deadline, question.AskedAt), question.Prompt)
	} else if question != nil {
		s.note(yellow, "Asks", question.Prompt)
	} else if doing := view.Doing(of); doing != "" && of.Monitor == nil {
		s.block(" " + paint(blue, "●") + " " + paint(faint, doing))
	}
}

func (t *transcript) passage(s *sheet, p task.Passage) []string {
	switch {
	case p.Kind == task.PassageTool:
		s.folds = true
		return t.call(p, s.columns)
	case p.Kind == task.PassageAssistant:
		if t.rendered[p.ID] == nil {
			t.rendered[p.ID] = indent(markdown(p.Text, s.columns-1), " ", " ")
		}
		return t.rendered[p.ID]
	case t.task.Kind.RunsCommand():
		return s.folded(cyan, "$ "+p.Text)
	}
	return s.folded(cyan, p.Text)
}

func (t *transcript) call(p task.Passage, columns int) []string {
	colour := faint
	if p.Failed {
		colour = red
	}
	if !t.unfolded {
		return []string{" " + paint(colour, "▸ "+p.Text)}
	}
	lines := append([]string{" " + paint(colour, "▾ ") + paint(bold, p.Text)},
		wrapped("   ", faint, p.Arguments, columns)...)
	if p.Result != nil {
		lines = append(lines, wrapped(paint(colour, "   │ "), plain, *p.Result, columns)...)
	}
	return lines
}
