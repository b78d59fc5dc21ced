package web

import (
	"net/http"
	"strings"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

type summaryBody struct {
	Command string
	Tries   []view.Try
	Tree    []view.Branch
	// Cut is true if the tree is too large to show whole.
	Cut bool
}

func (s *Server) summary(r *http.Request, t task.Task) (any, error) {
	var body summaryBody
	var err error
	if body.Command, err = s.source.Command(r.Context(), t); err != nil {
		return nil, err
	}
	if t.Tries != nil {
		if body.Tries, err = s.source.Tries(r.Context(), t); err != nil {
			return nil, err
		}
	}
	if len(t.Children) > 0 {
		body.Tree, body.Cut, err = s.source.Subtree(r.Context(), t.ID)
	}
	return body, err
}

// reasonOf says why the latest landing or undo did not happen, unless the task's error says it too.
func reasonOf(t task.Task) string {
	if t.Changes == nil || t.Changes.Landing {
		return ""
	}
	if failure := view.Failure(t); failure != nil && strings.Contains(failure.Message, t.Changes.Reason) {
		return ""
	}
	return t.Changes.Reason
}

// round is the runs of one round of a gate.
type round struct {
	Number int
	Runs   []gateRun
}

type gateRun struct {
	task.GateRun
	Label string
}

func roundsOf(runs []task.GateRun) (rounds []round) {
	for i, run := range runs {
		// Each turn and each landing counts from one again, so a number alone does not tell rounds apart.
		if i == 0 || run.Round != runs[i-1].Round || run.Kind == task.GateVerify {
			rounds = append(rounds, round{Number: run.Round})
		}
		last := &rounds[len(rounds)-1]
		last.Runs = append(last.Runs, gateRun{run, strings.ReplaceAll(string(run.Kind), "_", " ")})
	}
	return rounds
}
