package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// graph is a group's steps, with a summary that leads to those which went wrong.
type graph struct {
	drawing
	Tally []tally
	// Trouble lists the steps that have failed or wait for a person.
	Trouble []*node
}

// tally counts the steps that have one status.
type tally struct {
	view.Status
	Count int
}

func (s *Server) graph(r *http.Request, group task.Task) (any, error) {
	tree, _, err := s.source.Subtree(r.Context(), group.ID)
	var steps []task.Task
	for _, branch := range tree {
		if branch.ParentID == group.ID {
			steps = append(steps, branch.Task)
		}
	}
	g := graph{drawing: drawPlan(steps)}
	for _, n := range g.Nodes {
		g.count(n)
	}
	return g, err
}

func (g *graph) count(n *node) {
	status := view.StatusOf(n.Task)
	if status.Tone == view.Bad || status.Tone == view.Attention {
		g.Trouble = append(g.Trouble, n)
	}
	if i := slices.IndexFunc(g.Tally, func(t tally) bool { return t.Status == status }); i >= 0 {
		g.Tally[i].Count++
	} else {
		g.Tally = append(g.Tally, tally{status, 1})
	}
}

// Label is how the plan refers to the step.
func (n *node) Label() string { return cmp.Or(n.StepID, n.Name) }
