package web

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

type startPage struct {
	view.Choices
	Projects []string
	Names    view.ProjectNames
	Project  string
	// Problem says why the project's choices could not be read.
	Problem string
	// Key is new each time. A draft keeps the one that it began with.
	Key string
}

func (s *Server) startForm(r *http.Request) (page, error) {
	projects, err := s.source.ProjectsAtHand(r.Context())
	if err != nil {
		return page{}, err
	}
	if len(projects) == 0 {
		return page{}, task.Errorf(task.ErrNotFound, "No project is known. Run errand ui in one.")
	}
	data := startPage{Projects: projects, Names: view.NameProjects(projects), Project: projects[0], Key: rand.Text()}
	if chosen := r.FormValue("project"); slices.Contains(projects, chosen) {
		data.Project = chosen
	}
	if data.Choices, err = s.source.Choices(r.Context(), data.Project); err != nil {
		data.Problem = view.ErrorText(err)
	}
	return page{Template: "start", Section: "start", Title: "New task", Still: true, Data: data}, nil
}

func (s *Server) start(r *http.Request) (outcome, error) {
	order := view.Order{
		Project: field(r, "project"), Workflow: field(r, "workflow"), Name: field(r, "name"),
		Agent: field(r, "agent"), Model: field(r, "model"), Land: task.Land(field(r, "land")),
		Verify: field(r, "verify"), Reviewed: field(r, "reviewed") != "", Reviewer: field(r, "reviewer"),
		Budget: field(r, "budget"),
	}
	// The form shows only one of the two, and keeps the other as a draft.
	if order.Workflow == "" {
		order.Prompt = field(r, "prompt")
	} else {
		order.Args = field(r, "args")
	}
	if field(r, "key") != "" {
		// A form that was changed after a send that seemed to fail asks for other work.
		order.Key = fmt.Sprintf("ui-%x", sha256.Sum256([]byte(r.PostForm.Encode())))
	}
	started, err := s.source.Start(r.Context(), order)
	return outcome{Words: "Started " + started.Name + ".", Location: "/tasks/" + started.ID}, err
}
