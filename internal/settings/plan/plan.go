// Package plan turns what a caller asks for into what will run. It checks a spec
// whole and resolves it by the caller's settings, so that a stored task depends on
// no file that may change under it.
package plan

import (
	"cmp"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/callrule"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/picture"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// IDPrefix starts every task's id, and no name.
const IDPrefix = "task_"

// newID returns an id that sorts after every earlier one.
func newID() string { return IDPrefix + ulid.Make().String() }

// IDFloor sorts after the ids of the tasks that were planned before a time, and before all others.
func IDFloor(at time.Time) string {
	var floor ulid.ULID
	_ = floor.SetTime(min(uint64(max(0, at.UnixMilli())), ulid.MaxTime())) // It is in range.
	return IDPrefix + floor.String()
}

const titleLength = 60

// Caller is who asks.
type Caller struct {
	Dir string
	Env config.Env
	Via task.Via
	// Host names the coding agent that calls, if one does.
	Host string
	// Access, if set, is the most that the caller has itself, as in a read-only mode.
	Access task.Access
	// Token is set for a remote caller.
	Token *task.Token
	// Parent is set for a caller inside a task.
	Parent *Parent
	// IsScript is set if the caller is the script of Parent, a workflow.
	IsScript bool
	// Previews is set if the plan will only be shown. Its agents may then lack a model.
	Previews bool

	saved savedScope

	// attachments holds the files that have been read for the request, by their real paths.
	attachments map[string]attachment
}

// Parent is the task that a new one will be below, and may not exceed.
type Parent struct {
	Plan *Plan
	// Models are those that it uses now.
	Models []record.Model
	// Dir is where it works, as a path of the checkout if it works in a worktree.
	Dir    string
	Mirror Mirror
	// Visiting is set if its worktree stands in for a checkout on another node.
	Visiting *Isolation
	Env      config.Env
}

// Plan is a resolved spec. It is stored once, and holds no secret.
type Plan struct {
	// PaidBy is worked out only for a preview.
	PaidBy string `json:"-"`
	// ID is that of the task to be, so that steps can refer to each other.
	ID string `json:"-"`
	// Spec has its defaults filled in.
	Spec  task.Spec    `json:"spec"`
	Kind  task.Kind    `json:"kind"`
	Rules record.Rules `json:"rules"`
	// Project is the root of the project that the task starts in.
	Project string `json:"project,omitempty"`
	// WorktreeNote has the rules of the worktree that an attempt has been moved to.
	WorktreeNote string `json:"-"`
	// Role is what an agent's definition, category and skills tell it.
	Role  string          `json:"role,omitempty"`
	Tools catalog.ToolSet `json:"tools,omitzero"`
	// Attached is the text that follows the prompt for the spec's files, and Pictures are those among them.
	Attached string            `json:"attached,omitempty"`
	Pictures []picture.Picture `json:"pictures,omitempty"`
	// Calls are the rules that the user has given their coding agents on commands and other calls.
	Calls callrule.Policies `json:"calls,omitempty"`
	// Remote is set for a remote agent.
	Remote *catalog.Remote `json:"remote,omitempty"`
	// HiddenEnv names the variables that hold the keys of the agents above.
	HiddenEnv []string `json:"hidden_env,omitempty"`
	// KeyEnv names those in which the settings keep a key, and PassEnv the secret ones that it gets all the same.
	KeyEnv  []string `json:"key_env,omitempty"`
	PassEnv []string `json:"pass_env,omitempty"`
	// Inputs are the variables, as NAME=VALUE, in which its commands find what their plan gives them.
	Inputs []string `json:"inputs,omitempty"`
	// Writable lists what a sandboxed worker may change beside its workspace.
	Writable []string `json:"writable,omitempty"`
	// Confinement has the rules that the user set, and all those of a sandboxed task above.
	// Planner.Confinement adds Errand's defaults, less the paths of Reveal.
	Confinement confine.Rules `json:"confinement,omitzero"`
	Reveal      []string      `json:"reveal,omitempty"`
	// Scratch is set below a sandboxed task, to that task's caches and temporary folder.
	Scratch  []string `json:"scratch,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Step is the task's place in its group, if it is in one.
	Step Step `json:"step,omitzero"`
	// Shape is how a group runs its steps.
	Shape Shape `json:"shape,omitempty"`
	// Workflow is set for a workflow.
	Workflow *Workflow `json:"workflow,omitempty"`
	// Fires is set for a monitor that starts this workflow in place of a command.
	Fires *task.Spec `json:"fires,omitempty"`
	// Origin is set by the engine for a task that forks a conversation.
	Origin *Origin `json:"origin,omitempty"`
	// Isolation is nil for a task with no worktree of its own.
	Isolation *Isolation `json:"isolation,omitempty"`
	// Reviews is set for a reviewer that a gate has started.
	Reviews *Subject `json:"reviews,omitempty"`
	// Leads is true for the member that leads its team.
	Leads bool `json:"leads,omitempty"`
	// LandByHand names the members of a team whose work its end leaves held.
	LandByHand []string `json:"land_by_hand,omitempty"`
	// Steps are a group's or a team's children. Each is stored with its own task.
	Steps []Plan `json:"-"`

	priorWork priorWork
}

// Task returns the fields of a task that its plan decides.
func (p *Plan) Task() task.Task {
	spec := p.Spec
	return task.Task{
		ID: p.ID, StepID: spec.ID, Needs: p.Step.Needs, Phase: text.Line(spec.Phase, titleLength),
		Name: spec.Name, Kind: p.Kind, Agent: spec.Agent, Category: spec.Category, Harness: spec.Harness,
		Access: spec.Access, Cwd: spec.Cwd, Warnings: p.Warnings,
		DisplayName: cmp.Or(text.Title(spec.Description, 2*titleLength), title(spec), p.groupTitle()),
	}
}

func title(spec task.Spec) string {
	return text.Title(cmp.Or(spec.Prompt, spec.Command, scriptTitle(spec)), titleLength)
}

// Size counts the tasks that the plan makes.
func (p *Plan) Size() int {
	size := 1
	for i := range p.Steps {
		size += p.Steps[i].Size()
	}
	return size
}

// AllModels lists the models of the task and of its steps.
func (p *Plan) AllModels() []record.Model {
	models := append([]record.Model(nil), p.Rules.Models...)
	for i := range p.Steps {
		models = append(models, p.Steps[i].AllModels()...)
	}
	return models
}

func invalid(format string, args ...any) error { return task.Errorf(task.ErrInvalid, format, args...) }

func blank(s string) bool { return strings.TrimSpace(s) == "" }
