package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/internal/agents/harness"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const maxSessionBytes = 4 << 10

type peerKey struct{}

type peer struct {
	pid int
	err error
}

// ConnContext notes which process is at the other end of a connection.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	found := peer{err: errors.New("the connection is not a Unix socket")}
	if unix, ok := conn.(*net.UnixConn); ok {
		found.pid, found.err = proc.PeerPID(unix)
	}
	return context.WithValue(ctx, peerKey{}, found)
}

// identify says who calls. A process below a task's supervisor is that task,
// whatever its headers say.
func (s *Server) identify(x *exchange) (*engine.Caller, error) {
	r := x.r
	identity, err := claimedIdentity(r.Header)
	if err != nil {
		return nil, task.Errorf(task.ErrInvalid, "a header of the request is wrong: %v", err)
	}
	from, local := r.Context().Value(peerKey{}).(peer)
	if !local {
		return s.identifyBearer(x, identity)
	}
	if from.err == nil {
		identity.Attempt, from.err = s.Engine.AttemptAbove(from.pid)
	}
	if from.err != nil {
		return nil, task.Errorf(task.ErrForbidden, "cannot tell who calls: %v", from.err)
	}
	if identity.Attempt == nil && r.Header.Get("Authorization") != "" {
		return s.identifyBearer(x, identity)
	}
	if identity.Env == nil && identity.Attempt == nil {
		identity.Env = s.Env
	}
	identity.Env = harness.WithoutSession(identity.Env)
	if identity.Session == "" && identity.Dir != "" {
		identity.Session = s.sessionAt(identity.Dir)
	}
	identity.Session = cmp.Or(identity.Session, "default")
	return s.Engine.As(identity), nil
}

// sessionAt is the session of a caller that names none. A project is one session by whichever link it was
// reached, and from its tasks' worktrees too, where a person goes to mend held work.
func (s *Server) sessionAt(dir string) string {
	resolved, _ := filepath.EvalSymlinks(dir)
	dir = cmp.Or(resolved, dir)
	if s.CheckoutOf != nil {
		if checkout, found := s.CheckoutOf(dir); found {
			dir = checkout
		}
	}
	return s.Home.ProjectRoot(dir)
}

func claimedIdentity(header http.Header) (engine.Identity, error) {
	session, sessionErr := url.PathUnescape(header.Get(task.HeaderSession))
	dir, dirErr := url.PathUnescape(header.Get(task.HeaderDir))
	env, envErr := base64.StdEncoding.DecodeString(header.Get(task.HeaderEnv))
	identity := engine.Identity{
		Session: session, Dir: dir, Via: cmp.Or(task.Via(header.Get(task.HeaderVia)), task.ViaAPI),
	}
	identity.Host = header.Get(task.HeaderHost)
	identity.Access = task.Access(header.Get(task.HeaderAccess))
	if len(env) > 0 {
		identity.Env = append([]string{}, strings.FieldsFunc(string(env), func(r rune) bool { return r == 0 })...)
	}
	switch vias := []task.Via{task.ViaAPI, task.ViaCLI, task.ViaMCP}; {
	case !slices.Contains(vias, identity.Via):
		return identity, errors.New(text.Unknown("front end", identity.Via, vias))
	case identity.Access != "" && !slices.Contains(task.AccessLevels(), identity.Access):
		return identity, errors.New(text.Unknown("access level", identity.Access, task.AccessLevels()))
	case dir != "" && !filepath.IsAbs(dir):
		return identity, errors.New("the directory is not an absolute path")
	case len(session) > maxSessionBytes:
		return identity, errors.New("the session's name is over the limit of 4 KiB")
	}
	return identity, errors.Join(sessionErr, dirErr, envErr)
}
