package installed

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/internal/support/text"
)

const (
	// maxLine leaves room for images, and for pi's last event, which repeats its whole turn.
	maxLine    = 32 << 20
	noiseBytes = 1500
	// exitPatience is how long a harness has to store its session and leave by itself.
	exitPatience = 500 * time.Millisecond
	// lastOutput is how long a pipe is read after the process's end: a child may hold it open.
	lastOutput = 2 * time.Second
)

// process is a harness that exchanges lines of JSON on its standard streams.
type process struct {
	supervisor    *engine.Supervisor
	scratch       string
	stdin, stdout *os.File
	// noise is the end of its standard error, and of the output that was not JSON.
	noise text.Last
	// listener is set during a turn.
	listener atomic.Pointer[turn]

	// exited is closed once exit is set, silent once readErr is, and quiet at the end of standard error.
	exited, silent, quiet chan struct{}
	exit                  proc.Exit
	readErr               error
}

func startProcess(supervisor *engine.Supervisor, command proc.Command, scratch string) (*process, error) {
	p := &process{
		supervisor: supervisor, scratch: scratch, noise: text.Last{Limit: noiseBytes},
		exited: make(chan struct{}), silent: make(chan struct{}), quiet: make(chan struct{}),
	}
	var stderr *os.File
	var inErr, outErr, err error
	command.Stdin, p.stdin, inErr = os.Pipe()
	p.stdout, command.Stdout, outErr = os.Pipe()
	stderr, command.Stderr, err = os.Pipe()
	defer closeAll(command.Stdin, command.Stdout, command.Stderr)
	var started *proc.Process
	err = errors.Join(inErr, outErr, err)
	if err == nil {
		started, err = supervisor.Spawn(command)
	}
	if err != nil {
		closeAll(p.stdin, p.stdout, stderr)
		return nil, err
	}
	go func() {
		defer close(p.quiet)
		defer closeAll(stderr)
		_, _ = io.Copy(&p.noise, stderr) // It ends with the last process that holds the pipe.
	}()
	go func() {
		defer close(p.exited)
		if p.exit, err = started.Wait(context.Background()); err != nil {
			p.exit = proc.Exit{Signal: "the end of the Errand process above it"}
		}
		_ = p.stdout.SetReadDeadline(time.Now().Add(lastOutput))
	}()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // Pipes lose nothing by it.
	}
}

// read hands each JSON object that the process prints to handle, and returns at
// the end of its output. A slow handler slows the process, so a flood costs no memory.
func (p *process) read(handle func(line []byte) error) {
	defer close(p.silent)
	lines := bufio.NewScanner(p.stdout)
	lines.Buffer(nil, maxLine)
	for p.readErr == nil && lines.Scan() {
		// What it prints with no line end, such as a terminal's title, runs into its next message.
		line := bytes.TrimSpace(lines.Bytes())
		noise := line
		start := bytes.IndexByte(line, '{')
		if start >= 0 && json.Valid(line[start:]) && (start == 0 || bytes.Contains(line, []byte(`"jsonrpc"`))) {
			noise = line[:start]
			p.readErr = handle(line[start:])
		}
		if len(noise) > 0 {
			_, _ = fmt.Fprintf(&p.noise, "%s\n", noise[max(0, len(noise)-noiseBytes):])
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		p.readErr = &fault{class: broken, message: "it printed a line of more than 32 MiB"}
	}
}

// tell passes an event on to the turn, if one is going on.
func (p *process) tell(e event) {
	if t := p.listener.Load(); t != nil {
		t.handle(e)
	}
}

// permit answers a request to make a call. Outside a turn, nothing is allowed.
func (p *process) permit(ctx context.Context, request callUpdate) error {
	if t := p.listener.Load(); t != nil {
		return t.permit(ctx, request)
	}
	return errTurnOver
}

func (p *process) ended() bool { return within(0, p.exited) || within(0, p.silent) }

// within reports whether done is closed before patience runs out.
func within(patience time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
	}
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}

// errGone is a driver's error when the process no longer answers.
var errGone = errors.New("the harness is gone")

// explain turns a driver's error into a fault, with what became of the process if that is the cause.
func (p *process) explain(err error) error {
	if !errors.Is(err, errGone) {
		return err
	}
	switch {
	case within(0, p.silent) && p.readErr != nil:
		return p.readErr
	case within(lastOutput, p.exited):
		within(exitPatience, p.quiet)
		return &fault{class: died, message: "it ended unexpectedly, " + p.exit.String()}
	}
	return &fault{class: died, message: "it closed its connection"}
}

func (p *process) hangUp() { closeAll(p.stdin) }

func (p *process) close() error {
	p.hangUp()
	within(exitPatience, p.exited)
	err := p.supervisor.Close()
	closeAll(p.stdout)
	<-p.silent
	return errors.Join(err, os.RemoveAll(p.scratch))
}

// printed is the end of what the harness printed beside its protocol.
func (p *process) printed() string {
	return strings.TrimSpace(strings.ToValidUTF8(p.noise.String(), "\uFFFD"))
}
