// Package proc runs programs so that none outlives its task and none reads,
// writes or reaches what its task may not.
//
// Every program runs below a supervisor: Errand's own binary, started again in
// a session of its own. The supervisor applies the sandbox, adopts orphans, and
// ends all of them when it is closed or the daemon dies. If the supervisor is
// itself killed, a mark that its descendants inherit still finds them.
package proc

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/hostproxy"
)

// TokenVariable names the environment variable that holds an ID's Token.
const TokenVariable = "ERRAND_SUPERVISOR"

const (
	// slack is how long past the grace period a supervisor may take to answer.
	slack = 3 * time.Second
	// startLimit bounds the wait for a new supervisor on an overloaded machine.
	startLimit = time.Minute
)

// ErrLost means that the supervisor ended before it could report.
var ErrLost = errors.New("the Errand process that watched over the task was ended")

// ID is what must be stored to find a supervisor's processes after a crash.
type ID struct {
	PID int `json:"pid"`
	// Start tells the supervisor from a later process with its pid, also after a reboot.
	Start int64 `json:"start"`
	// Token marks the supervisor's descendants.
	Token string `json:"token"`
	// Temp is the supervisor's private temporary folder, if it has one.
	Temp string `json:"temp,omitempty"`
}

// Options configure a supervisor.
type Options struct {
	// Home goes on the supervisor's command line, where the processes below it can read it.
	Home Home
	// Grace is the time between SIGTERM and SIGKILL.
	Grace time.Duration
	// Sandbox, if set, confines every command as far as this machine can. See Sandbox.Check.
	Sandbox *Sandbox
	// Inherit is a value of inherit.Variable, which every command starts with.
	Inherit string
}

// Supervisor is the daemon's handle on a supervisor process. It is safe for
// concurrent use, and must be closed.
type Supervisor struct {
	id      ID
	grace   time.Duration
	inherit string
	control *net.UnixConn
	child   *exec.Cmd
	exited  chan struct{}
	close   func() error

	sandbox *Sandbox
	// limits is nil where there is no sandbox.
	limits  *limits
	warning string
	// proxy is set in a closed network.
	proxy       *hostproxy.Proxy
	proxyEnv    []string
	stopServing context.CancelFunc
	findSigning sync.Once
	signing     []string
}

// Start starts a supervisor. Nothing runs below it until Spawn, so the caller
// can store its ID first.
func Start(options Options) (*Supervisor, error) {
	limits, warning, err := options.Sandbox.limits()
	if err != nil {
		return nil, err
	}
	control, remote, err := socketPair()
	if err != nil {
		return nil, fmt.Errorf("start the process supervisor: %w", err)
	}
	child := ownCommand(superviseVerb, options.Home.Data, options.Home.Run, options.Home.Config)
	child.Env = []string{}
	child.ExtraFiles = []*os.File{remote}
	err = startIn(limits, child)
	_ = remote.Close()
	if err != nil {
		_ = control.Close()
		return nil, fmt.Errorf("start the process supervisor: %w", err)
	}
	s := &Supervisor{
		id:      ID{PID: child.Process.Pid, Token: rand.Text()},
		grace:   options.Grace,
		inherit: options.Inherit,
		control: control,
		child:   child,
		exited:  make(chan struct{}),
		sandbox: options.Sandbox, limits: limits, warning: warning,
	}
	s.close = sync.OnceValue(s.end)
	serving, stop := context.WithCancel(context.Background())
	s.stopServing = stop
	err = s.configure(serving)
	go func() {
		_ = child.Wait() // end reads the outcome from ProcessState
		close(s.exited)
	}()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the process supervisor: %w", err), s.Close())
	}
	return s, nil
}

// startIn starts a supervisor in the namespaces that its limits call for.
func startIn(l *limits, child *exec.Cmd) error {
	if l != nil {
		l.unshare(child)
	}
	if l.ownNetwork() && l.Serves != "" {
		outside, err := listenAt(l.Serves)
		if err != nil {
			return err
		}
		defer outside.Close()
		child.ExtraFiles = append(child.ExtraFiles, outside)
	}
	return child.Start()
}

// configure completes the ID and waits until the supervisor is confined.
func (s *Supervisor) configure(serving context.Context) error {
	self, err := inspect(s.id.PID)
	if err != nil {
		return err
	}
	s.id.Start = self.start
	if s.limits != nil && s.sandbox.needsPrivateTemp() {
		s.id.Temp = filepath.Join(fspath.Resolve(os.TempDir()), tempName(s.id.Token))
		if err := os.Mkdir(s.id.Temp, 0o700); err != nil {
			return err
		}
		s.limits.Writable = append([]string{s.id.Temp}, s.limits.Writable...)
	}
	if s.limits != nil && s.limits.Closed && !s.limits.ownNetwork() {
		listener, err := net.Listen("tcp", anyLoopbackPort)
		if err != nil {
			return err
		}
		s.serveProxy(serving, listener)
	}
	if err := s.control.SetReadDeadline(time.Now().Add(startLimit)); err != nil {
		return err
	}
	wanted := setup{ID: s.id, Grace: s.grace, Inherit: s.inherit, Limits: s.limits}
	if err := gob.NewEncoder(s.control).Encode(wanted); err != nil {
		return fmt.Errorf("%w: %w", ErrLost, err)
	}
	var networkErr error
	if s.limits.ownNetwork() {
		networkErr = s.serveListeners(serving, s.limits.Forwarded)
	}
	_, err = receive(gob.NewDecoder(s.control))
	return cmp.Or(err, networkErr)
}

// ID identifies the supervisor to Reap.
func (s *Supervisor) ID() ID { return s.id }

// Close ends every process below the supervisor and returns when all are gone,
// or with an error that names those which cannot be ended. It may be repeated.
func (s *Supervisor) Close() error { return s.close() }

func (s *Supervisor) end() error {
	defer s.stopServing()
	_ = s.control.Close()
	s.resume()
	select {
	case <-s.exited:
		if s.child.ProcessState.Success() {
			removeTemp(s.id)
			return nil
		}
	case <-time.After(s.grace + slack):
	}
	return sweepFromOutside(context.Background(), []ID{s.id}, s.grace)
}

// resume wakes a supervisor that was stopped, and so would never answer.
func (s *Supervisor) resume() { _ = s.child.Process.Signal(syscall.SIGCONT) }

func tempName(token string) string { return "errand-" + token }

// removeTemp checks the folder's name, because an ID comes from storage.
func removeTemp(id ID) {
	if filepath.Base(id.Temp) != tempName(id.Token) {
		return
	}
	// A folder that cannot be removed is no reason to fail a task.
	_ = os.RemoveAll(id.Temp)
}
