package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// team is a team's board, and its mail.
type team struct {
	table
	task task.Task
	// allMail asks for more than the latest mail.
	allMail bool
}

func (t *team) reader() (string, reading) {
	request := task.GetRequest{Task: t.task.ID, AllMessages: t.allMail}
	return t.task.ID, func(ctx context.Context, source view.Source) (func(), error) {
		got, err := source.Reader.Get(ctx, request)
		return func() { t.arrange(got) }, err
	}
}

func (t *team) arrange(got task.GetReply) {
	t.task = got.Task
	open := map[string]bool{}
	for _, item := range t.task.Team.Board {
		open[item.ID] = !item.Status.Closed()
	}
	var items, mail []row
	for _, item := range t.task.Team.Board {
		if item.Status != task.ItemDeleted {
			item.BlockedBy = slices.DeleteFunc(item.BlockedBy, func(id string) bool { return !open[id] })
			items = append(items, t.itemRow(item))
		}
	}
	for _, message := range slices.Backward(got.Messages) {
		mail = append(mail, mailRow(message))
	}
	if !t.allMail && t.task.Team.Sent > len(got.Messages) {
		earlier := label(" " + paint(cyan, "▸ ") + paint(faint, "earlier mail"))
		earlier.id = "earlier"
		earlier.enter = func(m *model) tea.Cmd {
			t.allMail = true
			m.follow()
			return nil
		}
		mail = append(mail, earlier)
	}
	t.replace(addSection(addSection(nil, "Board", items), "Mail", mail))
}

var itemColours = map[task.ItemStatus]string{
	task.ItemPending: faint, task.ItemClaimed: blue, task.ItemInProgress: blue, task.ItemCompleted: green,
}

func (t *team) itemRow(item task.Item) row {
	var waits string
	if len(item.BlockedBy) > 0 {
		waits = "waits for " + strings.Join(item.BlockedBy, ", ")
	}
	facts := text.Joined(" · ", item.Owner, waits)
	r := label(" " + pad(paint(itemColours[item.Status], strings.ReplaceAll(string(item.Status), "_", " ")), 14) +
		text.Joined("  ", paint(bold, item.ID), paint(plain, oneLine(item.Subject)), paint(faint, facts)))
	r.id = "item " + item.ID
	teamID := t.task.ID
	r.enter = func(m *model) tea.Cmd {
		d := &dialog{title: item.Subject, about: facts}
		m.open(d)
		return m.load(d, func(ctx context.Context, source view.Source) (func(), error) {
			whole, err := source.Item(ctx, teamID, item.ID)
			return func() { d.text = prose(cmp.Or(whole.Description, "It has no description.")) }, err
		})
	}
	return r
}

func mailRow(mail task.Message) row {
	route := mail.From + " → " + mail.To
	if mail.To == task.Everyone {
		route = mail.From + " → everyone"
	}
	var unread string
	if mail.Delivery == task.Pending {
		unread = "not read yet"
	}
	return row{
		id: mail.ID,
		line: func(f frame) string {
			return " " + pad(paint(faint, view.Clock(mail.CreatedAt, f.now)), 14) + text.Joined("  ",
				paint(bold, route), paint(yellow, unread), paint(plain, oneLine(cmp.Or(mail.Summary, mail.Text))))
		},
		enter: func(m *model) tea.Cmd {
			body := text.Paragraphs(mail.Text, strings.Join(mail.References, "\n"))
			m.open(&dialog{title: route, about: mail.Summary, text: prose(body)})
			return nil
		},
	}
}

func (t *team) subject() task.Task { return t.task }

func (t *team) draw(f frame) []string {
	var members []string
	for _, member := range t.task.Team.Members {
		members = append(members, member.Name+" "+string(member.Status))
	}
	heading := slices.Concat([]string{headline(t.task, f)},
		wrapped(" ", faint, strings.Join(members, " · "), f.width-1), []string{rule(f.width)})
	if len(t.rows) == 0 {
		return append(heading, "", "  It has no items and no mail yet.")
	}
	return t.show(f, heading...)
}

// readRecipients gives a field those who can get mail. It never changes who is chosen: mail to
// a member that has left is refused, and goes to nobody else.
func readRecipients(teamID string, to *field) reading {
	return func(ctx context.Context, source view.Source) (func(), error) {
		got, err := source.Reader.Get(ctx, task.GetRequest{Task: teamID})
		return func() {
			to.choices = nil
			for _, member := range got.Task.Team.Members {
				if member.Status != task.MemberLeft || member.Name == to.value() {
					to.choices = append(to.choices, choice{member.Name, member.Name, string(member.Status)})
				}
			}
			to.choices = append(to.choices, choice{value: task.Everyone, name: "everyone"})
		}, err
	}
}
