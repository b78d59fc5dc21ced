package web

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// maxFormBytes holds the longest message, with every byte escaped.
const maxFormBytes = 4 * task.MaxTextBytes

// outcome is a sentence for the page to show, and the page to go to next, if that is another.
type outcome struct{ Words, Location string }

// receive reads a form, and answers with what came of it.
func receive(carryOut func(*http.Request) (outcome, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
		if err := r.ParseForm(); err != nil {
			http.Error(w, "The form could not be read; a message may have at most 1 MiB.", http.StatusBadRequest)
			return
		}
		done, err := carryOut(r)
		if err != nil {
			http.Error(w, text.Readable(view.ErrorText(err)), statusOf(err))
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if done.Location != "" {
			w.Header().Set("Location", done.Location)
			w.WriteHeader(http.StatusCreated)
		}
		_, _ = io.WriteString(w, done.Words) // The page has been closed.
	})
}

// field reads a form's field with the line ends that were typed, which a browser may send as CRLF.
func field(r *http.Request, name string) string {
	return strings.ReplaceAll(r.PostForm.Get(name), "\r\n", "\n")
}

func (s *Server) act(r *http.Request) (done outcome, err error) {
	request := view.Request{
		Action: view.Action(r.PathValue("action")), Task: r.PathValue("id"),
		Question: field(r, "question"), To: field(r, "to"), Text: field(r, "text"), Branch: field(r, "branch"),
	}
	if request.Turn, err = strconv.Atoi(cmp.Or(field(r, "turn"), "0")); err != nil {
		return done, task.Errorf(task.ErrInvalid, "The turn is not a number.")
	}
	if err := json.Unmarshal([]byte(cmp.Or(field(r, "comments"), "[]")), &request.Comments); err != nil {
		return done, task.Errorf(task.ErrInvalid, "The comments could not be read: %v.", err)
	}
	done.Words, err = s.source.Act(r.Context(), request)
	return done, err
}

// decisions is a task and the buttons to show for it.
type decisions struct {
	Task   task.Task
	Offers []view.Offer
}

func allDecisions(t task.Task) decisions { return decisions{t, view.Decisions(t)} }

// cardDecisions leaves the rarer ones to the task's own page, unless the task is stuck and they are its ways out.
func cardDecisions(t task.Task) decisions {
	if view.Advice(t) != "" {
		return allDecisions(t)
	}
	return decisions{t, slices.DeleteFunc(view.Decisions(t), func(offer view.Offer) bool {
		isRerun := offer.Action == view.Retry && view.Failure(t) != nil
		return !offer.Advised && !isRerun && offer.Action != view.Discard && offer.Action != view.Dismiss
	})}
}
