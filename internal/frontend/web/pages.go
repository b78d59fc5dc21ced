package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/errand/errand/task"
)

func (s *Server) home(r *http.Request) (page, error) {
	board, err := s.source.Board(r.Context())
	title := "Overview"
	if len(board.Inbox) > 0 {
		title = fmt.Sprintf("(%d) Needs you", len(board.Inbox))
	}
	return page{Template: "home", Section: "home", Title: title, Data: board}, err
}

// taskPage is one tab of a task.
type taskPage struct {
	task.GetReply
	Parent task.Task
	Tabs   []tab
	Tab    string
	// Body is the tab's own data.
	Body any
}

type tab struct {
	// Name is the last part of the tab's path, and names its template.
	Name, Label string
	read        func(*Server, *http.Request, task.Task) (any, error)
}

// tabsOf lists the tabs that have something to show of t.
func tabsOf(t task.Task) []tab {
	tabs := []tab{{"summary", "Summary", (*Server).summary}}
	add := func(applies bool, more tab) {
		if applies {
			tabs = append(tabs, more)
		}
	}
	add(t.Kind == task.KindAgent, tab{"transcript", "Transcript", (*Server).transcript})
	add(t.Changes != nil, tab{"diff", "Diff", (*Server).diff})
	add(t.Kind == task.KindGroup, tab{"graph", "Graph", (*Server).graph})
	add(t.Team != nil, tab{"team", "Board and mail", (*Server).team})
	return append(tabs, tab{"timeline", "Timeline", (*Server).timeline})
}

func (s *Server) task(r *http.Request) (page, error) {
	got, err := s.source.Reader.Get(r.Context(), task.GetRequest{Task: r.PathValue("id")})
	if err != nil {
		return page{}, err
	}
	t := got.Task
	data := taskPage{GetReply: got, Tabs: tabsOf(t), Tab: cmp.Or(r.PathValue("tab"), "summary")}
	i := slices.IndexFunc(data.Tabs, func(offered tab) bool { return offered.Name == data.Tab })
	if i < 0 {
		return page{}, task.Errorf(task.ErrNotFound, "%s has no %s.", t.Name, data.Tab)
	}
	if t.ParentID != "" {
		parent, err := s.source.Reader.Get(r.Context(), task.GetRequest{Task: t.ParentID})
		data.Parent = parent.Task
		if err != nil {
			return page{}, err
		}
	}
	data.Body, err = data.Tabs[i].read(s, r, t)
	return page{Template: data.Tab, Section: "tasks", Title: t.DisplayName, Follows: t.ID, Data: data}, err
}

type transcriptBody struct {
	Passages []task.Passage
	// Earlier and Later lead to the pages on either side, if there are any.
	Earlier, Later string
}

func (s *Server) transcript(r *http.Request, t task.Task) (any, error) {
	talk, err := s.source.Reader.Conversation(r.Context(),
		task.ConversationRequest{Task: t.ID, Before: number(r, "before")})
	body := transcriptBody{Passages: talk.Passages, Later: linkBack(r, "before")}
	if talk.Earlier > 0 {
		body.Earlier = linkOnward(r, map[string]int{"before": talk.Earlier})
	}
	return body, err
}
