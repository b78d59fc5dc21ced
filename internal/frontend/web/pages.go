package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/errand/errand/internal/frontend/view"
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

type historyPage struct {
	Rows   []view.Branch
	States []task.State
	State  task.State
	Older  string
}

// history pages through the top-level tasks, or through those in one state at any level.
func (s *Server) history(r *http.Request) (page, error) {
	state := task.State(r.FormValue("state"))
	listed, err := s.source.Reader.List(r.Context(),
		task.ListRequest{All: true, State: state, TopLevel: state == "", Cursor: r.FormValue("cursor")})
	data := historyPage{States: task.States(), State: state, Older: listed.Cursor}
	for _, row := range listed.Tasks {
		data.Rows = append(data.Rows, view.Branch{Task: row})
	}
	return page{Template: "history", Section: "tasks", Title: "Tasks", Data: data}, err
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
	tabs := []tab{{"summary", "Summary", (*Server).below}}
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

type treeBody struct {
	Rows []view.Branch
	Cut  bool
}

func (s *Server) below(r *http.Request, t task.Task) (any, error) {
	if len(t.Children) == 0 {
		return treeBody{}, nil
	}
	tree, cut, err := s.source.Subtree(r.Context(), t.ID)
	return treeBody{tree, cut}, err
}

type transcriptBody struct {
	task.ConversationReply
	Latest bool
}

func (s *Server) transcript(r *http.Request, t task.Task) (any, error) {
	before := number(r, "before")
	talk, err := s.source.Reader.Conversation(r.Context(), task.ConversationRequest{Task: t.ID, Before: before})
	return transcriptBody{talk, before == 0}, err
}

func (s *Server) diff(r *http.Request, t task.Task) (any, error) {
	return s.source.Diff(r.Context(), t.ID, view.DiffPage{From: number(r, "from"), Skip: number(r, "skip")})
}

// number reads a count from the query. Anything else is zero, which every page takes as its default.
func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return max(n, 0)
}
