package plan

import (
	"cmp"
	"slices"

	"github.com/errand/errand/internal/agents/harness"
	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/task"
)

// Builtin is the harness that is Errand's own agent.
const Builtin = harness.Builtin

// assignAgent resolves the definition, models and tools of an agent task.
func (d *draft) assignAgent() error {
	spec := &d.Spec
	request := catalog.Request{
		Agent: spec.Agent, Category: spec.Category, Model: spec.Model, Skills: spec.Skills, Phase: spec.Phase,
		Effort: spec.Effort, Harness: spec.Harness, Host: d.caller.Host, Preview: d.caller.Previews,
	}
	// A task may have put any program on its PATH.
	request.AskVersions = d.caller.Parent == nil
	if parent := d.caller.Parent; parent != nil {
		request.Inherited = parent.Models
		request.FromScript = d.caller.IsScript && spec.Model != parent.Plan.Spec.Model
	}
	assigned, err := d.planner.catalog.Resolve(d.settings, d.caller.Env, spec.Cwd, request)
	if err != nil {
		return err
	}
	if !d.Tools.AllowsAgent(assigned.Agent) {
		return task.Errorf(task.ErrForbidden,
			"this task may not start the agent %q; list_agents shows those that it may. Do not try again",
			assigned.Agent)
	}
	if assigned.Remote != nil {
		return d.assignRemote(assigned.Remote)
	}
	spec.Agent, spec.Category = assigned.Agent, assigned.Category
	if len(assigned.Models) > 0 {
		spec.Harness = assigned.Models[0].RunsOn()
		if d.caller.Previews {
			d.PaidBy = catalog.PaidBy(d.settings, d.caller.Env, spec.Cwd, assigned.Models[0])
		}
	}
	if assigned.Isolated && spec.Isolated == nil {
		spec.Isolated = new(true)
	}
	if err := d.lowerAccess(assigned.Access); err != nil {
		return err
	}
	d.Role = assigned.Prompt
	d.Tools = assigned.Tools.Within(d.Tools)
	d.Warnings = append(d.Warnings, assigned.Notes...)
	d.Rules.Models = assigned.Models
	d.Rules.Timeout = cmp.Or(d.Rules.Timeout, assigned.Timeout)
	if assigned.MaxSteps > 0 {
		d.Rules.Limits.MaxSteps = min(d.Rules.Limits.MaxSteps, assigned.MaxSteps)
	}
	d.noteCaveats()
	return d.chooseServers()
}

// lowerAccess applies the ceiling in an agent's definition. A task that loses full access by it gets a sandbox.
func (d *draft) lowerAccess(ceiling task.Access) error {
	if ceiling == "" {
		return nil
	}
	hadSandbox := d.Spec.Access != task.AccessFull
	d.Spec.Access = d.Spec.Access.AtMost(ceiling)
	if hadSandbox {
		return nil
	}
	return d.confine()
}

// noteCaveats states what the task's harnesses cannot hold it to.
func (d *draft) noteCaveats() {
	for _, model := range d.Rules.Models {
		if model.Harness == "" || model.Standby {
			continue
		}
		h := harness.Of(model)
		caveats := h.Caveats(d.Spec.Access, d.Tools.Allows)
		if d.Tools.Commands() != nil && (h.TrustsCommands || h.Base == "" || h.Base == harness.Copilot) {
			caveats = append(caveats, "the agent's rules on commands hold only where "+h.Title+" asks first")
		}
		for _, caveat := range caveats {
			if !slices.Contains(d.Warnings, caveat) {
				d.Warnings = append(d.Warnings, caveat)
			}
		}
	}
}
