// Package coding holds the built-in agent's tools for reading, searching and
// changing files and for running commands. Every result is bounded, and one
// that was cut says how to get the rest.
package coding

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/errand/errand/internal/support/callrule"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/inherit"
	"github.com/errand/errand/internal/support/lenient"
	"github.com/errand/errand/internal/support/picture"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/internal/support/strictjson"
	"github.com/errand/errand/task"
)

// maxOutput bounds the body of a result, in bytes.
const maxOutput = 48 << 10

// Workspace is where the tools work, and what they may do there.
type Workspace struct {
	// Dir is absolute. Relative paths start from it.
	Dir    string
	Access task.Access
	// Home is what ~ stands for: the HOME of the task, which its commands have too.
	Home string
	// Umask is that of new files and folders.
	Umask *inherit.Umask
	// Writable lists more folders that write and edit may change.
	Writable []string
	// Protected lists folders that only full access may change. If Dir lies
	// inside one, Dir stays writable.
	Protected []string
	// Rules, if set, says what is hidden or read-only, as it is for commands.
	Rules func() confine.Rules
	// Run runs a program in Dir, under the attempt's supervisor and sandbox.
	Run func(ctx context.Context, args []string, output io.Writer) (proc.Exit, error)
	// Approve is called under ask access before each change or command. An
	// error is a denial.
	Approve func(ctx context.Context, callID, request string) error
	// Commands are the rules on what bash may run. ApproveByRule is Approve for one that they ask about.
	Commands      callrule.Policies
	ApproveByRule func(ctx context.Context, callID, request string) error
	// Redirect, if set, maps an absolute path in the user's checkout to the same
	// path in an isolated worktree, and returns any other path unchanged.
	Redirect func(path string) string
	// Seen, if set, returns the Version of the agent's latest Result for a path that had one.
	Seen func(path string) string
}

// Result is what a tool gives.
type Result struct {
	Text     string
	Pictures []picture.Picture
	// Path is the real path of the file that was read or changed, if there is one.
	Path string
	// Version identifies that file's content, unless the file has a change that the agent has not been shown.
	Version string
}

// Tool is one thing that a model can call.
type Tool struct {
	Name, Description string
	// Schema is shared between agents and must not be changed.
	Schema json.RawMessage
	// ReadOnly tools are safe to run in parallel, and to run again.
	ReadOnly bool
	// Run's result and its error are both written for the model.
	Run func(ctx context.Context, callID string, arguments json.RawMessage) (Result, error)
}

// Tools returns read, write, edit, bash, grep and glob.
func Tools(w Workspace) []Tool {
	return []Tool{
		bind(readTool, w.read), bind(writeTool, w.write), bind(editTool, w.edit),
		bind(bashTool, textOnly(w.bash)), bind(grepTool, textOnly(w.grep)), bind(globTool, textOnly(w.glob)),
	}
}

func textOnly[Arguments any](
	run func(context.Context, string, Arguments) (string, error),
) func(context.Context, string, Arguments) (Result, error) {
	return func(ctx context.Context, callID string, arguments Arguments) (Result, error) {
		output, err := run(ctx, callID, arguments)
		return Result{Text: output}, err
	}
}

// schemas holds each tool's schema by its name, decoded once for all agents.
var schemas = sync.OnceValue(func() map[string]*jsonschema.Schema {
	byName := map[string]*jsonschema.Schema{}
	for _, tool := range []Tool{readTool, writeTool, editTool, bashTool, grepTool, globTool} {
		byName[tool.Name] = &jsonschema.Schema{}
		_ = json.Unmarshal(tool.Schema, byName[tool.Name]) // They are constants.
	}
	return byName
})

func bind[Arguments any](tool Tool, run func(context.Context, string, Arguments) (Result, error)) Tool {
	tool.Run = func(ctx context.Context, callID string, raw json.RawMessage) (Result, error) {
		var arguments Arguments
		if err := strictjson.Decode(lenient.Fit(raw, schemas()[tool.Name]), &arguments); err != nil {
			return Result{}, err
		}
		if ctx.Err() != nil {
			return Result{}, context.Cause(ctx)
		}
		result, err := run(ctx, callID, arguments)
		result.Text = strings.ToValidUTF8(result.Text, "\uFFFD")
		return result, err
	}
	return tool
}

// approve requests approval if the task has ask access.
func (w *Workspace) approve(ctx context.Context, callID, request string) error {
	if w.Access != task.AccessAsk {
		return nil
	}
	if w.Approve == nil {
		return errors.New("this needs approval and nobody can give it; do not try again")
	}
	if err := w.Approve(ctx, callID, request); err != nil {
		return fmt.Errorf("not approved, so nothing was done: %w", err)
	}
	return nil
}
