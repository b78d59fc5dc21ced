package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/strictjson"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/internal/worker/workflow/interpreter"
	"github.com/errand/errand/task"
)

// The calls that the interpreter's prelude makes.
const (
	opAgent   = "agent"
	opTask    = "task"
	opExec    = "exec"
	opMessage = "message"
	opLand    = "land"
	opAsk     = "ask"
	opTimer   = "timer"
	opLoad    = "load" // a saved script, by its name
	opRead    = "read" // a script, by its path
)

// input has the fields of every call.
type input struct {
	Spec               json.RawMessage
	Argv               []string
	Task, Text, Branch string
	Milliseconds       float64

	// These are agent()'s.
	Prompt, Model, AgentType string
	Effort                   string
	Schema                   json.RawMessage
	DisallowedTools          []string
	Worktree                 bool
}

// agentTypes has Errand's agent for each that is built into Claude Code.
var agentTypes = map[string]string{"general-purpose": "", "Explore": "explorer", "Plan": "planner"}

func (c *call) input() (in input, err error) {
	err = json.Unmarshal(c.request.Input, &in)
	return in, err
}

// prepare returns the turn that a call starts, or nil for a call that is no task. An error is the script's to catch.
func (d *driver) prepare(ctx context.Context, c *call, now time.Time) (*engine.NewTurn, error) {
	in, err := c.input()
	if err != nil {
		return nil, err
	}
	switch c.Op {
	case opTimer:
		if c.Due.IsZero() {
			c.Due = now.Round(0).Add(time.Duration(in.Milliseconds * float64(time.Millisecond)))
		}
		return nil, nil
	case opAsk, opLand, opLoad:
		return nil, nil
	case opMessage:
		return &engine.NewTurn{Task: in.Task, Message: in.Text}, nil
	}
	if before := d.earlier[c.Key]; before != nil && before.Resumable {
		return &engine.NewTurn{Task: before.Task}, nil
	}
	spec, err := specOf(c, in)
	if err != nil {
		return nil, err
	}
	start, err := d.a.Calls().Plan(ctx, spec, in.DisallowedTools)
	if err != nil {
		return nil, err
	}
	c.Structured = in.Schema != nil
	c.Steps = start.Plan.Size() - 1
	d.steps += c.Steps
	return start, d.checkRoom(0)
}

func specOf(c *call, in input) (spec task.Spec, err error) {
	if in.Spec != nil {
		if err := strictjson.Decode(in.Spec, &spec); err != nil {
			return spec, err
		}
	}
	spec.Description, spec.Phase = c.request.Label, c.request.Phase
	switch c.Op {
	case opAgent:
		spec.Prompt, spec.Model, spec.ResultSchema = in.Prompt, in.Model, in.Schema
		spec.Agent = in.AgentType
		if own, isBuiltIn := agentTypes[in.AgentType]; isBuiltIn {
			spec.Agent = own
		}
		if slices.Contains(config.Efforts(), in.Effort) { // Claude Code passes over any other.
			spec.Effort = in.Effort
		}
		if in.Worktree {
			spec.Land = task.LandManual
		}
	case opRead:
		// A command reads it, so that the sandbox decides what may be read.
		in.Argv, spec.Access = []string{"cat", "--", in.Text}, task.AccessRead
		spec.Isolated = new(false)
		fallthrough
	case opExec:
		if spec.Command != "" {
			return spec, errors.New("the command of errand.exec() is its list; a spec with one goes to errand.task()")
		}
		spec.Command = "exec " + text.ShellWords(in.Argv...)
		spec.Description = cmp.Or(spec.Description, text.Line(strings.Join(in.Argv, " "), 60))
	}
	return spec, nil
}

// follow begins the wait of a stored call that is no task. Each may be begun again after a restart.
func (d *driver) follow(ctx context.Context, c *call) {
	in, _ := c.input() // prepare has decoded it before.
	inBackground := func(work func() *result) {
		d.background.Go(func() {
			next := work()
			if ctx.Err() != nil || d.a.ShuttingDown() {
				return // That is why it ended, and no result.
			}
			select {
			case d.finished <- next:
			case <-ctx.Done():
			}
		})
	}
	switch c.Op {
	case opTimer:
		d.addTimer(c)
	case opLoad:
		d.ready = append(d.ready, d.load(ctx, c, in))
	case opLand:
		inBackground(func() *result { return d.land(ctx, c, in) })
	case opAsk:
		before, asked := d.lastAsked, make(chan struct{})
		d.lastAsked = asked
		inBackground(func() *result {
			defer close(asked)
			if before != nil {
				<-before
			}
			return d.ask(ctx, c, in)
		})
	}
}

func (d *driver) ask(ctx context.Context, c *call, in input) *result {
	if d.a.Plan.Rules.Unattended {
		return thrown(c, errors.New("this run is unattended, so nobody will answer: "+text.Line(in.Text, 200)))
	}
	key := fmt.Sprintf("call/%d/%d", d.Turn, c.Number)
	answer, err := d.a.Caller().Ask(ctx, task.Question{Prompt: in.Text, Key: key})
	if err != nil {
		return thrown(c, err)
	}
	return given(c, answer.Answer)
}

func (d *driver) land(ctx context.Context, c *call, in input) *result {
	landed, err := d.a.Calls().Land(ctx, task.LandRequest{Task: in.Task, Branch: in.Branch, Message: in.Text})
	if err != nil {
		return thrown(c, err)
	}
	landed.NoticeID = ""
	next := given(c, landed)
	next.Changed = hasLanded(landed)
	next.Failed = landed.Changes.State.Waits()
	return next
}

// load gives a saved script, or null for what must run as a task of its own: a plan, or a script with less access.
func (d *driver) load(ctx context.Context, c *call, in input) *result {
	spec, err := specOf(c, in)
	if err != nil {
		return thrown(c, err)
	}
	start, err := d.a.Calls().Plan(ctx, spec, nil)
	if err != nil {
		return thrown(c, err)
	}
	saved := start.Plan.Spec
	if saved.Script == "" || saved.Access != d.setup.Access {
		return given(c, nil)
	}
	return given(c, map[string]string{"script": saved.Script, "file": saved.ScriptFile})
}

// resultOf returns what a call gives for its task's ending.
func (d *driver) resultOf(ctx context.Context, c *call, ended task.Task) (*result, error) {
	ended.NoticeID = ""
	var next *result
	switch c.Op {
	case opAgent:
		next = answerOf(c, ended)
	case opExec, opRead:
		output, cut, err := d.a.Calls().Printed(ctx, ended, task.MaxTextBytes)
		if err != nil {
			return nil, err
		}
		next = outputOf(c, ended, output, cut)
	default:
		next = given(c, ended)
	}
	next.Failed = next.Failed || ended.State != task.Succeeded
	next.Changed = hasLanded(ended)
	next.Tokens = ended.Usage.Tokens()
	if ended.Turn > 1 {
		before, err := d.a.Calls().Turn(ctx, ended.ID, ended.Turn-1)
		if err != nil {
			return nil, err
		}
		next.Tokens -= before.Usage.Tokens()
	}
	return next, nil
}

// answerOf is what Claude Code's agent() would give.
func answerOf(c *call, ended task.Task) *result {
	answered := ended.State == task.Succeeded || ended.Error != nil && ended.Error.Kind.Declared()
	switch {
	case answered && ended.Result != nil && c.Structured:
		return given(c, ended.Result)
	case answered && !c.Structured:
		return given(c, ended.Output)
	case answered || c.Structured && ended.Error != nil && ended.Error.Kind == task.ErrNoResult:
		return thrown(c, fmt.Errorf("%s gave no answer that fits the schema: it %s", ended.Name, howItEnded(ended)))
	}
	return given(c, nil)
}

func outputOf(c *call, ended task.Task, output string, cut bool) *result {
	ok := ended.State == task.Succeeded
	switch {
	case c.Op == opExec:
		return given(c, struct {
			OK        bool        `json:"ok"`
			ExitCode  *int        `json:"exit_code"`
			Output    string      `json:"output"`
			Truncated bool        `json:"truncated,omitempty"`
			Error     *task.Error `json:"error,omitempty"`
		}{ok, ended.ExitCode, output, cut, unlessExit(ended.Error)})
	case !ok:
		return thrown(c, errors.New(cmp.Or(text.Line(output, 300), howItEnded(ended))))
	case cut:
		return thrown(c, errors.New("the script is over the limit of 1 MiB"))
	}
	return given(c, output)
}

// unlessExit keeps a failure that the exit code does not explain.
func unlessExit(failure *task.Error) *task.Error {
	if failure != nil && failure.Kind == task.ErrExitStatus {
		return nil
	}
	return failure
}

// hasLanded is true also for edits that went to a branch or another folder, which no fingerprint shows.
func hasLanded(t task.Task) bool {
	return t.Changes != nil && t.Changes.State == task.ChangesLanded && len(t.Changes.Files) > 0
}

func howItEnded(t task.Task) string {
	if t.Error == nil {
		return "was " + string(t.State)
	}
	return fmt.Sprintf("failed with %s: %s", t.Error.Kind, text.Line(t.Error.Message, 300))
}

func given(c *call, value any) *result {
	encoded, err := json.Marshal(value)
	if err != nil {
		return thrown(c, err)
	}
	return &result{Result: interpreter.Result{Call: c.Number, Value: encoded}}
}

func thrown(c *call, err error) *result {
	return &result{Result: interpreter.Result{Call: c.Number, Throws: err.Error()}, Failed: true}
}
