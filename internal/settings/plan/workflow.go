package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/task"
)

// Workflow is what a workflow's calls need to know of how it was started. Its script is in its spec:
// a spec with Script and ScriptFile is the one way to plan a workflow, and its Access bounds every call.
type Workflow struct {
	// Host and Models are its caller's, which serve a call that names no model.
	Host   string         `json:"host,omitempty"`
	Models []record.Model `json:"models,omitempty"`
	// InSharedWorktree is true if it is a step of a group that is verified and landed as a whole.
	InSharedWorktree bool `json:"in_shared_worktree,omitempty"`
	// Rereads is true if a retry reads the script's file anew.
	Rereads bool `json:"rereads,omitempty"`
}

// planWorkflow plans only the workflow itself. Each call is planned when the script makes it.
func (d *draft) planWorkflow() error {
	d.Workflow = &Workflow{Host: d.caller.Host, InSharedWorktree: d.at.inSharedWorktree}
	d.Workflow.Rereads = d.caller.mayReread(d.Spec.ScriptFile)
	if meta, err := catalog.ReadMeta(d.Spec.Script); err == nil && meta.Access.Exceeds(d.Spec.Access) {
		return task.Errorf(task.ErrForbidden, "%s needs %s access, and has %s; run it with --access %[2]s",
			meta.Name, meta.Access, d.Spec.Access)
	}
	if parent := d.caller.Parent; parent != nil {
		d.Workflow.Models = parent.Models
	}
	if err := d.chooseServers(); err != nil { // They bound those of its calls.
		return err
	}
	d.Rules.Retries = 0 // Each call has them.
	spec := d.Spec
	if spec.Agent+spec.Category+spec.Model+spec.Harness == "" {
		return nil
	}
	// A script may pass over a call that is refused, so a wrong name is refused now.
	_, err := d.planner.catalog.Resolve(d.settings, d.caller.Env, spec.Cwd, catalog.Request{
		Agent: spec.Agent, Category: spec.Category, Model: spec.Model, Harness: spec.Harness,
		Host: d.caller.Host, Inherited: d.Workflow.Models, Preview: d.caller.Previews,
	})
	return err
}

// planCall plans what a workflow's script asks for, much as a step of a group.
func (p *Planner) planCall(caller Caller, spec task.Spec, at *position) (Plan, error) {
	if err := checkFields(spec, atStep); err != nil {
		return Plan{}, err
	}
	parent := *caller.Parent
	workflow := parent.Plan
	parent.Models = workflow.Workflow.Models
	caller.Parent, caller.Host = &parent, workflow.Workflow.Host
	at.inSharedWorktree = workflow.Isolation != nil || workflow.Workflow.InSharedWorktree

	defaults := workflow.Spec
	defaults.Cwd, defaults.Phase = "", "" // The caller has the folder, and the script has its own phases.
	if spec.Isolated != nil && !*spec.Isolated {
		defaults.Pool = "" // It asks for the workflow's own files.
	}
	planned, err := p.plan(caller, inherit(moved(spec, workflow.Spec), defaults, toSteps), at)
	if err != nil {
		return Plan{}, err
	}
	planned.setStepRules()
	planned.Step.InWorkflow = true
	return planned, nil
}

// moved returns a call on the harness, model or category that its whole run was given, whatever it names itself.
func moved(call, run task.Spec) task.Spec {
	switch {
	case call.Command != "":
		return call
	case run.Model != "" || run.Category != "":
		call.Harness, call.Model = run.Harness, run.Model
		call.Category = cmp.Or(run.Category, call.Category)
	case run.Harness != "":
		call.Harness = run.Harness
		if !catalog.IsClaudeName(call.Model) && !strings.HasPrefix(call.Model, run.Harness+":") {
			call.Model = ""
		}
	default:
		return call
	}
	for _, steps := range []*[]task.Spec{&call.Tasks, &call.Chain} {
		*steps = slices.Clone(*steps)
		for i, step := range *steps {
			(*steps)[i] = moved(step, run)
		}
	}
	return call
}

// HasWorkflow reports whether the task, or any of its steps, is a workflow.
func (p *Plan) HasWorkflow() bool {
	return p.Kind == task.KindWorkflow ||
		slices.ContainsFunc(p.Steps, func(step Plan) bool { return step.HasWorkflow() })
}

// scriptTitle names a workflow in lists, or is empty for another task.
func scriptTitle(spec task.Spec) string {
	if spec.Script == "" {
		return ""
	}
	if meta, err := catalog.ReadMeta(spec.Script); err == nil {
		return meta.Name
	}
	return filepath.Base(cmp.Or(spec.ScriptFile, "workflow"))
}
