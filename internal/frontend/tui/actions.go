package tui

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// binding is the key of an action. Actions that share a key are never offered together.
type binding struct {
	key    string
	action view.Action
	// word names it on the last line, and title in its dialog, with the task's name for %s.
	word, title string
	help        string
}

var bindings = []binding{
	{"a", view.Answer, "answer", "Answer %s", "answer its question"},
	{"y", view.Approve, "approve", "Approve %s?", "approve its request"},
	{"n", view.Deny, "deny", "Deny %s", "deny it"},
	{"m", view.Message, "message", "Message %s", "steer or continue an agent"},
	{"m", view.Mail, "mail", "Mail %s", "send mail in a team"},
	{"l", view.Land, "land", "Land %s?", "land its held edits"},
	{"B", view.LandOnBranch, "branch", "Land %s on a branch", "land them on a branch"},
	{"L", view.LandUnchecked, "land unchecked", "Land %s unchecked?", "land them without the check"},
	{"R", view.Resolve, "resolve", "Have %s resolve the conflict?", "have it resolve a conflict"},
	{"u", view.Undo, "undo", "Undo %s?", "undo its landing"},
	{"r", view.Retry, "retry", "Retry %s?", "run it again"},
	{"x", view.Discard, "discard", "Discard %s?", "discard its held edits"},
	{"x", view.Dismiss, "dismiss", "Take %s out of what needs you?", "dismiss a failure or a branch"},
	{"c", view.Cancel, "cancel", "Cancel %s?", "cancel it, and all below it"},
	{"e", view.End, "end", "End %s?", "end a team"},
	{"E", view.ForceEnd, "force the end", "End %s now?", "end it while members work"},
}

// needsText reports whether an action does nothing until words are typed for it.
func (b binding) needsText() bool {
	return b.action == view.Answer || b.action == view.Message || b.action == view.Mail
}

func bindingFor(key string, subject task.Task) (binding, bool) {
	for _, b := range offered(subject) {
		if b.key == key {
			return b, true
		}
	}
	return binding{}, false
}

func offered(subject task.Task) []binding {
	return slices.DeleteFunc(slices.Clone(bindings), func(b binding) bool {
		return subject.ID == "" || !view.Offers(subject, b.action)
	})
}

// actionHints puts first the action that is advised, if one is.
func actionHints(subject task.Task) (hints []hint) {
	for _, b := range offered(subject) {
		place := len(hints)
		if offerOf(subject, b.action).Advised {
			place = 0
		}
		hints = slices.Insert(hints, place, hint{b.key, b.word})
	}
	return hints
}

func offerOf(subject task.Task, action view.Action) view.Offer {
	for _, offer := range view.Decisions(subject) {
		if offer.Action == action {
			return offer
		}
	}
	return view.Offer{}
}

// The labels of the fields that an action can have.
const (
	textLabel   = "Text"
	toLabel     = "To"
	branchLabel = "Branch"
	commitLabel = "Message"
	reasonLabel = "Reason"
)

// begin asks for an action's text, or for a yes, since a list can move under a finger.
// The dialog keeps the task, the turn and the question that the person saw.
func (m *model) begin(b binding, subject task.Task) (load tea.Cmd) {
	if !b.needsText() && m.pace.hasty(b.key) {
		m.say(yellow, "That has only just appeared. Take a moment to look, then press "+b.key+".")
		return nil
	}
	d := &dialog{title: fmt.Sprintf(b.title, subject.Name), about: subject.DisplayName, key: b.key, verb: "send"}
	d.name = draftName{subject.ID, b.action}
	if confirm := offerOf(subject, b.action).Confirm; confirm != "" {
		d.title = confirm
	}
	request := view.Request{Action: b.action, Task: subject.ID, Turn: subject.Turn}
	if question := subject.InputRequest; question != nil && b.action != view.Cancel {
		request.Question = question.ID
		d.text = prose(question.Prompt)
		d.deadline = question.Deadline
		if !m.shows(question.Prompt) {
			m.pace.appeared = m.now // The dialog is the first to show it whole.
		}
	}
	switch b.action {
	case view.Answer:
		d.fields = []*field{proseField(textLabel)}
	case view.Message:
		d.fields = []*field{proseField(textLabel)}
		m.drafts.rename(draftName{subject.ID, view.Answer}, d.name) // Its question has gone.
	case view.Deny:
		d.fields = []*field{proseField(reasonLabel).empty("if you like")}
	case view.LandOnBranch:
		d.verb = "land"
		d.fields = []*field{
			lineField(branchLabel).holding(view.BranchFor(subject)),
			proseField(commitLabel).empty("of the commit, if you like"),
		}
	case view.Mail:
		to := choiceField(toLabel).holding(m.recipients[subject.ID]).empty("choose")
		d.fields = []*field{to, proseField(textLabel)}
		d.focus = 1
		load = m.load(d, readRecipients(subject.ID, to))
	}
	d.submit = func(typed values) tea.Cmd { return m.act(d, subject.Name, request, typed) }
	m.open(d)
	return load
}

func (m *model) act(d *dialog, name string, request view.Request, typed values) tea.Cmd {
	request.Text = typed[textLabel] + typed[reasonLabel] + typed[commitLabel] // A dialog has at most one.
	request.Branch = typed[branchLabel]
	request.To = typed[toLabel]
	if request.Action == view.Mail {
		if request.To == "" {
			d.problem = "Choose who gets it."
			d.focusOn(0)
			return nil
		}
		m.recipients[request.Task] = request.To
	}
	m.pace.appeared = m.now // What the screen shows is about to change.
	m.note = note{faint, fmt.Sprintf("%s: %s…", name, request.Action), m.now.Add(time.Hour)}
	return m.carryOut(d, name, func(ctx context.Context, source view.Source) (func(), error) {
		words, err := source.Act(ctx, request)
		return func() { m.say(green, name+": "+words) }, err
	})
}
