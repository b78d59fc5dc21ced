package builtin

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/errand/errand/internal/agents/tools"
	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/model"
	"github.com/errand/errand/internal/support/callrule"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/inherit"
	"github.com/errand/errand/internal/support/picture"
	"github.com/errand/errand/internal/worker/builtin/coding"
	"github.com/errand/errand/internal/worker/transcript"
	"github.com/errand/errand/task"
)

// tool is anything that the model can call.
type tool struct {
	model.Tool
	// repeatable tools are run again after a crash. Others are marked as started.
	repeatable bool
	// parallel tools only read, and so may run at the same time.
	parallel bool
	// edits is true for those of Errand's own tools that may change a file.
	edits bool
	// needsApproval tools are marked as started only once it has been given.
	needsApproval bool
	// server is nil for Errand's own tools.
	server *mcpClient
	run    func(context.Context, invocation) outcome
}

// invocation is a call, with a key that is unique to it and the same after a crash.
type invocation struct {
	model.Call
	key string
}

type outcome struct {
	text     string
	pictures []picture.Picture
	failed   bool
	receipt  task.Receipt
	// path is that of the file that the call read or changed, and version is as in coding.Result.
	path, version string
}

// verbs are the same for every agent. Only a process that runs one pays for their schemas.
var verbs = sync.OnceValue(func() []tools.Tool {
	return slices.Concat(tools.Verbs(), tools.WorkerTools(), tools.TeamTools())
})

// toolbox returns the tools that the task's definition and its ancestors allow.
func (a *agent) toolbox(protected []string, rules func() confine.Rules) []tool {
	access := a.attempt.Plan.Spec.Access
	workspace := coding.Workspace{
		Dir:       a.attempt.Place().Dir,
		Access:    access,
		Writable:  a.attempt.Plan.Writable,
		Protected: protected,
		Rules:     rules,
		Run:       a.shell.run,
		Redirect:  func(path string) string { return a.attempt.Place().Inward(ownPaths(a.attempt, path)) },
		Home:      a.attempt.Env.Dir("HOME", ""),
		Umask:     inherit.UmaskOf(a.attempt.Env),
		Seen:      func(path string) string { return a.talk.Seen(a.attempt.Place().Outward(path)) },
		Commands:  a.attempt.Plan.CommandRules(""),
		ApproveByRule: func(ctx context.Context, key, request string) error {
			return a.approve(ctx, key, request, task.AccessFull)
		},
		Approve: func(ctx context.Context, key, request string) error {
			return a.approve(ctx, key, request, task.AccessWrite)
		},
	}
	var box []tool
	for _, t := range coding.Tools(workspace) {
		box = append(box, codingTool(t, access))
	}
	for i := range verbs() {
		box = append(box, a.verbTool(&verbs()[i]))
	}
	box = slices.DeleteFunc(box, func(t tool) bool { return !a.attempt.Plan.Tools.Allows(t.Name) })
	return slices.Clone(box) // The agent keeps no spare room.
}

func codingTool(t coding.Tool, access task.Access) tool {
	run := t.Run // The closure then keeps only this, and not all of t.
	return tool{
		Tool:       model.Tool{Name: t.Name, Description: t.Description, Schema: t.Schema},
		repeatable: t.ReadOnly, parallel: t.ReadOnly, edits: !t.ReadOnly, needsApproval: access == task.AccessAsk,
		run: func(ctx context.Context, call invocation) outcome {
			result, err := run(ctx, call.key, json.RawMessage(call.Arguments))
			if err != nil {
				return outcome{text: err.Error(), failed: true}
			}
			return outcome{text: result.Text, pictures: result.Pictures, path: result.Path, version: result.Version}
		},
	}
}

func (a *agent) verbTool(verb *tools.Tool) tool {
	return tool{
		Tool:       model.Tool{Name: verb.Name, Description: verb.Description, Schema: verb.Schema},
		repeatable: verb.Repeatable,
		run: func(ctx context.Context, call invocation) outcome {
			arguments := json.RawMessage(call.Arguments)
			reply := verb.Run(ctx, tools.Call{Backend: a.attempt.Caller(), Arguments: arguments, ID: call.key})
			return outcome{text: string(reply.JSON), failed: reply.IsError, receipt: reply.Receipt}
		},
	}
}

// ruleAsks reports whether a call is a command for which one of the user's rules wants approval.
func (a *agent) ruleAsks(call model.Call) bool {
	var arguments struct{ Command string }
	return call.Name == toolname.Bash && json.Unmarshal([]byte(call.Arguments), &arguments) == nil &&
		a.attempt.Plan.JudgeCommand("", arguments.Command).Verdict == callrule.Ask
}

// approve requests approval for the first open call, and marks it as started.
// Only a caller that has the needed access itself may give it.
func (a *agent) approve(ctx context.Context, key, request string, needed task.Access) error {
	if _, err := a.attempt.Questions().RequestApproval(ctx, key, request, needed); err != nil {
		return err
	}
	call := a.talk.OpenCalls()[0]
	a.talk.Add(transcript.Entry{Started: call.ID})
	return a.talk.Commit(ctx, transcript.Describe(call))
}
