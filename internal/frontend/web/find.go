package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// table is rows of tasks, and the names of their projects.
type table struct {
	Rows     []view.Branch
	Projects view.ProjectNames
}

func newTable(rows []view.Branch, projects view.ProjectNames) table { return table{rows, projects} }

type findPage struct {
	Asked task.ListRequest
	Query string
	// Found names every project that can be chosen.
	Found  table
	States []stateChoice
	// Problem says what is wrong with the search.
	Problem string
	// Newer and Older lead to the pages on either side, if there are any.
	Newer, Older string
}

type stateChoice struct {
	State task.State
	Link  string
}

// find pages through the top-level tasks. With words or a state to look for, it looks at every level.
func (s *Server) find(r *http.Request) (page, error) {
	asked := task.ListRequest{
		All: true, Search: strings.TrimSpace(r.FormValue("search")), State: task.State(r.FormValue("state")),
		Project: r.FormValue("project"), Since: r.FormValue("since"), Until: r.FormValue("until"),
		Cursor: r.FormValue("cursor"),
	}
	asked.TopLevel = asked.State == "" && asked.Search == ""
	projects, err := s.source.Projects(r.Context())
	if err != nil {
		return page{}, err
	}
	data := findPage{Asked: asked, Query: r.URL.RawQuery}
	listed, err := s.source.Reader.List(r.Context(), asked)
	if err != nil {
		data.Problem = view.ErrorText(err)
	}
	for _, row := range listed.Tasks {
		data.Found.Rows = append(data.Found.Rows, view.Branch{Task: row})
		projects = append(projects, row.Project)
	}
	data.Found.Projects = view.NameProjects(append(projects, asked.Project))
	for _, state := range slices.Insert(task.States(), 0, "") {
		data.States = append(data.States, stateChoice{state, linkWith(r, "state", string(state))})
	}
	if listed.NewerCursor != "" {
		data.Newer = linkWith(r, "cursor", listed.NewerCursor)
	}
	if listed.Cursor != "" {
		data.Older = linkWith(r, "cursor", listed.Cursor)
	}
	return page{Template: "find", Section: "tasks", Title: "Tasks", Data: data}, nil
}

// linkWith leads to the same search with one parameter changed: to its first page, unless that is the cursor.
func linkWith(r *http.Request, name, value string) string {
	query := r.URL.Query()
	query.Del("cursor")
	query.Set(name, value)
	return "/tasks?" + query.Encode()
}
