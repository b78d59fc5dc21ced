// Package api serves the engine's verbs over HTTP. One table of routes gives both
// the handlers and the OpenAPI document.
package api

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/errand/errand/internal/daemon/telemetry"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Server is the API of one daemon.
type Server struct {
	Engine  *engine.Engine
	Meter   *telemetry.Meter
	Home    config.Home
	Version string
	// CheckoutOf returns the checkout that a folder is a copy of, if it is in a task's worktree. It may be nil.
	CheckoutOf func(dir string) (checkout string, found bool)
	// Env is the environment of a caller that sends none.
	Env config.Env
	// URL is where NetworkHandler is served, if it is.
	URL string
	// Stop stops the daemon, and returns once another may start.
	Stop func()

	changing atomic.Int64
}

// Changing reports whether a request is under way that a client would not send again if it were cut off.
func (s *Server) Changing() bool { return s.changing.Load() > 0 }

// Handler serves the routes. Its http.Server must use ConnContext.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.method+" /v1"+route.path, func(w http.ResponseWriter, r *http.Request) {
			x := &exchange{w: w, r: r}
			if err := s.serve(route, x); err != nil {
				x.fail(err)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		(&exchange{w: w, r: r}).fail(task.Errorf(task.ErrNotFound,
			"there is no route %s %s; /v1/openapi.json lists them", r.Method, r.URL.Path))
	})
	return mux
}

func (s *Server) serve(route route, x *exchange) (err error) {
	if err := context.Cause(x.r.Context()); err != nil {
		return err
	}
	if route.changes() {
		s.changing.Add(1)
		defer s.changing.Add(-1)
	}
	// An MCP server lives as long as its host, which an upgrade does not restart.
	if !route.anyVersion && s.otherVersion(x.r) && x.r.Header.Get(task.HeaderVia) != string(task.ViaMCP) {
		return task.Errorf(task.ErrVersion, "this client asks for version %s, and the running daemon is %s",
			x.r.Header.Get(task.HeaderVersion), s.Version)
	}
	if x.caller, err = s.identify(x); err != nil {
		return err
	}
	if err := route.admits(x.caller.Token); err != nil {
		return err
	}
	return route.serve(x)
}

func (s *Server) otherVersion(r *http.Request) bool {
	version := r.Header.Get(task.HeaderVersion)
	return version != "" && version != s.Version
}

// exchange is one request and its response.
type exchange struct {
	w      http.ResponseWriter
	r      *http.Request
	caller *engine.Caller
	// begun is true once the status has been sent.
	begun bool
}

// Write implements io.Writer.
func (x *exchange) Write(p []byte) (int, error) {
	x.begun = true
	return x.w.Write(p)
}

// Flush implements engine.Flusher. A client that has left fails the next write.
func (x *exchange) Flush() { _ = x.flush() }

func (x *exchange) flush() error {
	x.begun = true
	return http.NewResponseController(x.w).Flush()
}

// writeJSON states the length, so that a flush gives the client the whole reply.
// A chunked one would end only after its notices had been confirmed.
func (x *exchange) writeJSON(status int, value any) error {
	body, err := text.JSON(value)
	if err != nil {
		return err
	}
	body = append(body, '\n')
	x.w.Header().Set("Content-Type", "application/json")
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	x.w.WriteHeader(status)
	_, err = x.Write(body)
	return err
}

// reply sends a verb's reply, and confirms the notices in it unless the client will.
func (x *exchange) reply(value any) error {
	gone := x.r.Context().Err()
	err := x.writeJSON(http.StatusOK, value)
	notices := noticesIn(value)
	if len(notices) == 0 {
		return err
	}
	receipt := task.Receipt{Delivered: notices}
	if err = errors.Join(gone, err, x.flush()); err != nil {
		receipt = task.Receipt{Returned: notices}
	} else if x.r.Header.Get(task.HeaderReceipt) == "manual" {
		return nil
	}
	// If the receipt cannot be stored, the notices come again under the same ids.
	_ = x.caller.Confirm(context.WithoutCancel(x.r.Context()), receipt)
	return err
}

func noticesIn(reply any) []string {
	var carried task.WaitReply
	switch reply := reply.(type) {
	case task.Reply:
		carried.Tasks = []task.Task{reply.Task}
	case task.GetReply:
		carried.Tasks = []task.Task{reply.Task}
	case task.WaitReply:
		carried = reply
	}
	return carried.NoticeIDs()
}

// refusal is the body of every response that is not a success.
type refusal struct {
	Error *task.Error `json:"error"`
}

var statuses = map[task.ErrorKind]int{
	task.ErrInvalid: http.StatusBadRequest, task.ErrNotFound: http.StatusNotFound,
	task.ErrTooLarge: http.StatusRequestEntityTooLarge,
	task.ErrLimit:    http.StatusUnprocessableEntity, task.ErrForbidden: http.StatusForbidden,
	task.ErrUntrusted: http.StatusForbidden,
	task.ErrConflict:  http.StatusConflict, task.ErrVersion: http.StatusConflict,
	task.ErrUnavailable:  http.StatusServiceUnavailable,
	task.ErrUnauthorized: http.StatusUnauthorized, task.ErrTooFast: http.StatusTooManyRequests,
	task.ErrNoConversation: http.StatusBadRequest,
}

// fail refuses the request. If the reply has begun or the daemon is stopping, it
// cuts the connection, which a client takes as its cue to go on with the next daemon.
func (x *exchange) fail(err error) {
	if x.begun || x.r.Context().Err() != nil {
		panic(http.ErrAbortHandler)
	}
	failure := task.AsError(err)
	status, known := statuses[failure.Kind]
	if !known {
		status = http.StatusInternalServerError
	}
	_ = x.writeJSON(status, refusal{failure}) // Nobody is left to tell.
}
