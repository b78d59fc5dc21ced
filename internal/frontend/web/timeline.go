package web

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

const (
	// laneSpans bounds a lane, which for a monitor would grow for ever.
	laneSpans = 200
	// thinnest keeps an instant of work in sight.
	thinnest = 0.003
	ticks    = 4
)

// timeline shows what each task did during the latest turn of the one at the top.
type timeline struct {
	Lanes []lane
	Ticks []string
}

type lane struct {
	view.Branch
	Spans []span
}

// Label is how the plan refers to the lane's task.
func (l lane) Label() string { return cmp.Or(l.StepID, l.Name) }

// occupation is what a task does during a span. Each is also a class of the style sheet.
type occupation string

const (
	working  occupation = "working"
	checking occupation = "checking"
	asking   occupation = "asking"
	waiting  occupation = "waiting" // for other tasks, or for a model
	needing  occupation = "needing" // for the steps that it needs
	queued   occupation = "queued"  // for a slot
)

// span is a time in which a task did one thing. Start and Length are shares of the whole.
type span struct {
	Occupation    occupation
	Why           string
	Start, Length float64
	from, to      time.Time
}

// Busy tells work, the gate and a question from a mere wait.
func (s span) Busy() bool {
	return s.Occupation == working || s.Occupation == checking || s.Occupation == asking
}

// Lasted is the span's length in words.
func (s span) Lasted() string { return view.Duration(s.to.Sub(s.from)) }

func occupationOf(t task.Task) occupation {
	switch {
	case t.Changes != nil && t.Changes.Landing && t.State.Ended():
		return checking
	case t.State.Ended():
		return ""
	case t.State == task.AwaitingInput:
		return asking
	case strings.HasPrefix(t.StateDetail, task.WaitingForSlot):
		return queued
	case t.State == task.Queued:
		return needing
	case strings.HasPrefix(t.Activity, task.Verifying+": "):
		return checking
	case t.StateDetail != "":
		return waiting
	}
	return working
}

func (s *Server) timeline(r *http.Request, top task.Task) (any, error) {
	spans := map[string][]span{}
	for event, err := range s.source.Reader.Events(r.Context(), task.EventsRequest{Under: top.ID}) {
		if err != nil {
			return nil, err
		}
		if event.TaskID == top.ID && event.Journal != nil && event.Journal.Entry == task.JournalDispatch {
			keepOpen(spans, event.At)
		}
		spans[event.TaskID] = advance(spans[event.TaskID], event)
	}
	tree, _, err := s.source.Subtree(r.Context(), top.ID)
	return layOut(tree, spans, time.Now()), err
}

// keepOpen forgets what came before a new turn. The steps that a retry runs again are already waiting by then.
func keepOpen(spans map[string][]span, from time.Time) {
	for id, own := range spans {
		if len(own) == 0 || !own[len(own)-1].to.IsZero() {
			delete(spans, id)
			continue
		}
		open := own[len(own)-1]
		open.from = from
		spans[id] = []span{open}
	}
}

// advance closes a task's open span, and opens the next, if the event changes what it does.
func advance(spans []span, event task.Event) []span {
	next := span{Occupation: occupationOf(event.Task), Why: event.Task.StateDetail, from: event.At}
	if n := len(spans); n > 0 && spans[n-1].to.IsZero() {
		if spans[n-1].Occupation == next.Occupation && spans[n-1].Why == next.Why {
			return spans
		}
		spans[n-1].to = event.At
		if spans[n-1].from.Equal(event.At) {
			spans = spans[:n-1]
		}
	}
	if next.Occupation == "" {
		return spans
	}
	return append(spans[max(0, len(spans)-laneSpans):], next)
}

func layOut(tree []view.Branch, spans map[string][]span, now time.Time) (t timeline) {
	first := now
	last := time.Time{}
	for _, branch := range tree {
		own := spans[branch.ID]
		if len(own) == 0 {
			continue
		}
		final := &own[len(own)-1]
		if final.to.IsZero() {
			final.to = now
		}
		if own[0].from.Before(first) {
			first = own[0].from
		}
		if final.to.After(last) {
			last = final.to
		}
		t.Lanes = append(t.Lanes, lane{branch, own})
	}
	whole := max(last.Sub(first), time.Millisecond)
	for _, lane := range t.Lanes {
		for i := range lane.Spans {
			s := &lane.Spans[i]
			s.Length = s.to.Sub(s.from).Seconds() / whole.Seconds()
			if s.Busy() {
				s.Length = max(s.Length, thinnest)
			}
			s.Start = min(s.from.Sub(first).Seconds()/whole.Seconds(), 1-s.Length)
		}
	}
	for i := range ticks + 1 {
		at := whole * time.Duration(i) / ticks
		label := view.Duration(at)
		if whole < time.Second {
			label = at.Round(time.Millisecond).String()
		}
		t.Ticks = append(t.Ticks, strings.Replace(label, ".0s", "s", 1))
	}
	return t
}
