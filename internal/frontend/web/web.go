// Package web is `errand ui`. Every page is rendered here. Its scripts send forms, keep what has been
// typed and not sent, and fetch the page again when told that something has changed.
package web

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

//go:embed assets templates
var files embed.FS

// Server serves the pages on loopback.
type Server struct {
	source   view.Source
	listener net.Listener
	guard    *guard
	pages    templates
}

// Listen opens a loopback port, or with zero any that is free.
func Listen(source view.Source, port int) (*Server, error) {
	pages, err := parseTemplates()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, task.Errorf(task.ErrUnavailable, "%v; choose another --port, or leave it out", err)
	}
	_, chosen, err := net.SplitHostPort(listener.Addr().String())
	return &Server{source: source, listener: listener, guard: newGuard(chosen), pages: pages}, err
}

// Link lets a browser in for as long as s serves.
func (s *Server) Link() string { return s.guard.link(s.guard.token) }

// SingleUseLink lets one browser in.
func (s *Server) SingleUseLink() string { return s.guard.link(s.guard.ticket) }

// Serve serves until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	mux := http.NewServeMux()
	for pattern, build := range map[string]builder{
		"/{$}": s.home, "/tasks": s.find, "/usage": s.usage, "/start": s.startForm,
		"/tasks/{id}": s.task, "/tasks/{id}/{tab}": s.task,
		"/": func(*http.Request) (page, error) {
			return page{}, task.Errorf(task.ErrNotFound, "There is no such page.")
		},
	} {
		mux.Handle("GET "+pattern, s.render(build))
	}
	mux.Handle("GET /assets/", http.FileServerFS(files))
	mux.HandleFunc("GET /live", s.live)
	mux.HandleFunc("GET /tasks/{id}/artifacts/{name}", s.artifact)
	mux.Handle("POST /tasks/{id}/{action}", receive(s.act))
	mux.Handle("POST /start", receive(s.start))

	server := &http.Server{Handler: s.guard.protect(mux), ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Every action is the daemon's to finish.
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// live tells a page when to fetch itself again, the first time at once.
func (s *Server) live(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for readErr := range s.source.Changes(r.Context(), r.URL.Query().Get("task")) {
		event := "retry: 1000\ndata: changed\n\n"
		if readErr != nil {
			event = fmt.Sprintf("event: trouble\ndata: %s\n\n", text.Line(view.ErrorText(readErr), 400))
		}
		if _, err := io.WriteString(w, event); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
	}
}

// artifact is only ever a download, so that a worker's HTML never runs as this page.
func (s *Server) artifact(w http.ResponseWriter, r *http.Request) {
	content, err := s.source.Reader.Artifact(r.Context(),
		task.ArtifactRequest{Task: r.PathValue("id"), Name: r.PathValue("name")})
	if err != nil {
		http.Error(w, view.ErrorText(err), statusOf(err))
		return
	}
	defer content.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": r.PathValue("name")}))
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // Half a file must not pass for a whole one.
	}
}

func statusOf(err error) int {
	switch task.AsError(err).Kind {
	case task.ErrNotFound:
		return http.StatusNotFound
	case task.ErrOther, task.ErrUnavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}
