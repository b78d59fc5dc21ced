package web

import (
	"net/http"
	"path"
	"slices"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

type diffBody struct {
	view.Diff
	Shown []diffFile
	// HasTurns is true if the latest turn's edits can be shown alone.
	HasTurns bool
	// Back and Onward lead to the pages on either side, if there are any.
	Back, Onward string
}

// diffFile is a file with what the gate has to say of it.
type diffFile struct {
	view.File
	IsCheck bool
	// Findings has the reviewer's remarks by their line. Those whose line is not shown are at zero.
	Findings map[int][]string
}

func (s *Server) diff(r *http.Request, t task.Task) (any, error) {
	body := diffBody{HasTurns: t.Turn > 1 && t.Kind.EditsFiles(), Back: linkBack(r, "from", "skip")}
	wanted := view.DiffPage{From: number(r, "from"), Skip: number(r, "skip")}
	if body.HasTurns && r.FormValue("turn") == "last" {
		wanted.Turn = t.Turn
	}
	var err error
	if body.Diff, err = s.source.Diff(r.Context(), t.ID, wanted); err != nil {
		return nil, err
	}
	for _, file := range body.Files {
		body.Shown = append(body.Shown, diffFile{
			File: file, IsCheck: slices.Contains(t.Changes.ChecksChanged, file.Path),
			Findings: findingsIn(file, t.Changes.Review),
		})
	}
	if next := body.Next; next != nil {
		body.Onward = linkOnward(r, map[string]int{"from": next.From, "skip": next.Skip})
	}
	return body, nil
}

func findingsIn(file view.File, verdict *task.Verdict) map[int][]string {
	if verdict == nil {
		return nil
	}
	findings := map[int][]string{}
	for _, finding := range verdict.Findings {
		switch {
		case path.Clean(finding.Path) != file.Path:
		case finding.Line <= 0:
			findings[0] = append(findings[0], finding.Text)
		case slices.ContainsFunc(file.Lines, func(line view.Line) bool { return line.New == finding.Line }):
			findings[finding.Line] = append(findings[finding.Line], finding.Text)
		default:
			findings[0] = append(findings[0], view.PlaceOf(finding)+": "+finding.Text)
		}
	}
	return findings
}
