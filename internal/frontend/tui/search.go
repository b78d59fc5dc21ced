package tui

import (
	"cmp"
	"context"
	"path/filepath"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// search is a page of the tasks that a search has found, newest first.
type search struct {
	table
	request task.ListRequest
	found   task.ListReply
	columns columns
}

// beginSearch asks what to find. Over a search, it changes that one.
func (m *model) beginSearch() tea.Cmd {
	earlier, refines := m.top().(*search)
	var last task.ListRequest
	if refines {
		last = earlier.request
	}
	const days = "2030-01-31, yesterday or 7d"
	words := lineField("Words").holding(last.Search).empty("in a name, a title, a prompt or an answer")
	project := choiceField("Project").holding(last.Project).empty("all")
	since := lineField("Since").holding(last.Since).empty(days)
	until := lineField("Until").holding(last.Until).empty(days)
	d := &dialog{title: "Find", key: "/", verb: "find", name: draftName{action: "find"}}
	d.fields = []*field{words, project, since, until}
	d.submit = func(values) tea.Cmd {
		request := task.ListRequest{
			All: true, Details: true, Search: strings.TrimSpace(words.value()), Project: project.value(),
			Since: strings.TrimSpace(since.value()), Until: strings.TrimSpace(until.value()),
		}
		next := &search{request: request}
		_, firstPage := next.reader()
		return m.carryOut(d, "", func(ctx context.Context, source view.Source) (func(), error) {
			apply, err := firstPage(ctx, source)
			return func() {
				apply()
				if refines && m.top() == earlier {
					m.screens = m.screens[:len(m.screens)-1]
				}
				m.push(next)
			}, err
		})
	}
	m.open(d)
	return m.load(d, func(ctx context.Context, source view.Source) (func(), error) {
		roots, err := source.Projects(ctx)
		return func() { project.choices = append([]choice{{}}, projectChoices(roots)...) }, err
	})
}

func (s *search) reader() (string, reading) {
	request := s.request
	return "", func(ctx context.Context, source view.Source) (func(), error) {
		found, err := source.Reader.List(ctx, request)
		return func() { s.showPage(found) }, err
	}
}

func (s *search) showPage(found task.ListReply) {
	s.found = found
	branches := branchesOf(found.Tasks)
	project := projectColumn(branches, view.NameProjectsOf(found.Tasks))
	project.from = 0
	cost := costColumn
	cost.from = wideScreen
	s.columns = columns{nameColumn(branches), stateColumn, dateColumn, project, titleColumn, cost}
	var rows []row
	for _, branch := range branches {
		rows = append(rows, s.columns.row(branch))
	}
	s.replace(rows)
}

func (s *search) key(m *model, name string) tea.Cmd {
	if cursor := map[string]string{"[": s.found.NewerCursor, "]": s.found.Cursor}[name]; cursor != "" {
		s.request.Cursor = cursor
		s.chosen = 0
		m.follow()
		return nil
	}
	return s.table.key(m, name)
}

func (s *search) hints() []hint {
	hints := s.table.hints()
	if s.found.NewerCursor != "" {
		hints = append(hints, hint{"[", "newer"})
	}
	if s.found.Cursor != "" {
		hints = append(hints, hint{"]", "older"})
	}
	return append(hints, hint{"/", "change"})
}

func (s *search) draw(f frame) []string {
	count := text.Count(len(s.found.Tasks), "task")
	if s.found.Cursor != "" || s.found.NewerCursor != "" {
		count += " on this page"
	}
	heading := spread(" "+paint(bold, "Find")+"  "+paint(plain, s.terms()), " "+paint(faint, count)+" ", f.width)
	if len(s.rows) == 0 {
		return []string{heading, rule(f.width), "", "  No task matches."}
	}
	return s.show(f, heading, s.columns.titles(f))
}

func (s *search) terms() string {
	r := s.request
	var terms []string
	if r.Search != "" {
		terms = append(terms, strconv.Quote(r.Search))
	}
	if r.Project != "" {
		terms = append(terms, "in "+filepath.Base(r.Project))
	}
	if r.Since != "" {
		terms = append(terms, "since "+r.Since)
	}
	if r.Until != "" {
		terms = append(terms, "until "+r.Until)
	}
	return cmp.Or(strings.Join(terms, " · "), "every task")
}
