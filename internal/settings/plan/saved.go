package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/task"
)

// savedScope is what the saved workflows around a spec mean for it.
type savedScope struct {
	// sources are their files, outermost first.
	sources []string
	// project is set if one came with that project, and the caller has not given it full access.
	project string
	// projectChoosesNetwork is set if the caller named no network, so that any is from a project's file.
	projectChoosesNetwork bool
	// inputs are the variables that hold their arguments.
	inputs []string
}

// planSaved plans the script or the plan that a spec names. What the spec sets overrides the file.
func (p *Planner) planSaved(caller Caller, spec task.Spec, at *position) (Plan, error) {
	d := &draft{Plan: Plan{Spec: spec}, planner: p, caller: caller, at: at}
	if err := cmp.Or(checkSizes(spec), d.locate()); err != nil {
		return Plan{}, err
	}
	saved, err := p.catalog.Workflow(d.settings, caller.Env, d.Spec.Cwd, strings.TrimSpace(spec.Workflow))
	if err != nil {
		return Plan{}, err
	}
	if err := d.enter(saved); err != nil {
		return Plan{}, err
	}
	if !saved.IsPlan {
		return p.plan(d.caller, d.overriding(saved.Spec), at)
	}
	planned, err := d.planSavedPlan(saved)
	if err != nil {
		return Plan{}, fmt.Errorf("%s: %w", saved.Source, err)
	}
	return planned, nil
}

// enter notes that what follows comes from a saved file.
func (d *draft) enter(saved catalog.Workflow) error {
	scope := &d.caller.saved
	switch {
	case slices.Contains(scope.sources, saved.Source):
		return invalid("the plan %s includes itself", saved.Name)
	case saved.Hides != "" && d.Spec.Access == task.AccessFull:
		// The caller may well mean the other one.
		return task.Errorf(task.ErrForbidden,
			"the project's %s has the name of another workflow (%s), so it gets no full access by that name; "+
				"rename it, or run it with -f", saved.Source, saved.Hides)
	case saved.FromProject && d.Spec.Access != task.AccessFull:
		scope.project = cmp.Or(scope.project, d.settings.Project, d.Spec.Cwd)
		scope.projectChoosesNetwork = scope.projectChoosesNetwork || d.Spec.Network == nil
	}
	scope.sources = append(slices.Clip(scope.sources), saved.Source)
	return nil
}

func (d *draft) planSavedPlan(saved catalog.Workflow) (planned Plan, err error) {
	file := saved.Spec
	if err := cmp.Or(checkTop(file), d.at.countSaved(&file)); err != nil {
		return planned, err
	}
	if d.at.outer != nil {
		if err := checkFields(file, atStep); err != nil {
			return planned, err
		}
	}
	file.Description = cmp.Or(file.Description, saved.Name)
	file.Args = withDefaults(d.Spec.Args, file.Args)
	d.Spec.Args = nil
	if !isWorkflow(file) {
		if file, err = d.caller.saved.fillArguments(file, d.at); err != nil {
			return planned, err
		}
	}
	return d.planner.plan(d.caller, d.overriding(file), d.at)
}

func isWorkflow(spec task.Spec) bool { return spec.Workflow != "" || spec.Script != "" }

// countSaved holds the saved plans of one request to the limit of a plan.
func (at *position) countSaved(spec *task.Spec) error {
	for at.outer != nil {
		at = at.outer
	}
	if at.savedSteps += 1 + min(max(spec.BestOf, 0), maxTries); at.savedSteps > task.MaxPlanSteps+1 {
		return task.Errorf(task.ErrTooLarge, "the plan is over the limit of 1,000 steps")
	}
	for _, step := range slices.Concat(spec.Tasks, spec.Chain) {
		if err := at.countSaved(&step); err != nil {
			return err
		}
	}
	return nil
}

// withDefaults adds the arguments that a file has to those that are given.
func withDefaults(given, defaults json.RawMessage) json.RawMessage {
	var all, own map[string]json.RawMessage
	if given == nil {
		return defaults
	}
	if json.Unmarshal(defaults, &all) != nil || json.Unmarshal(given, &own) != nil || all == nil {
		return given
	}
	maps.Copy(all, own)
	merged, _ := json.Marshal(all) // Each value was read as JSON.
	return merged
}

// overriding returns a saved file's spec with the fields that the draft's own sets.
func (d *draft) overriding(file task.Spec) task.Spec {
	given := d.Spec
	given.Workflow = ""
	if file.Cwd != "" {
		given.Cwd = fspath.From(given.Cwd, d.caller.Env.Expand(file.Cwd))
	}
	if given.Category != "" {
		file.Model = "" // It would overrule the category.
	}
	// A step or a call has its access from above, where nobody meant to raise the file's own.
	if file.Access != "" && given.Access != "" && (d.at.outer != nil || d.caller.Parent != nil) {
		given.Access = given.Access.AtMost(file.Access)
	}
	for _, f := range fields {
		if value := f.in(&given); !value.IsZero() {
			f.in(&file).Set(value)
		}
	}
	return file
}

// keepInProject bounds what a project's workflow asks for, since the user may not have read it.
func (d *draft) keepInProject() error {
	project := d.caller.saved.project
	if project != "" && (d.Spec.Access == task.AccessFull || !fspath.Inside(project, d.Spec.Cwd)) {
		return task.Errorf(task.ErrForbidden,
			"a project's workflow has at most write access, and works inside the project, "+
				"unless it is run with --access full")
	}
	return nil
}

// mayReread reports whether the daemon, which has no sandbox, may read a script's file for this caller.
func (c Caller) mayReread(file string) bool {
	isUsers := c.isTypedByUser() && c.Token == nil && c.saved.sources == nil
	return filepath.IsAbs(file) && (isUsers || slices.Contains(c.saved.sources, file))
}

// Workflows lists the saved workflows and plans that the caller can run.
func (p *Planner) Workflows(caller Caller) (task.WorkflowsReply, error) {
	settings, err := p.settingsOf(caller)
	if err != nil {
		return task.WorkflowsReply{}, err
	}
	return p.catalog.Workflows(settings, caller.Env, caller.dir()), nil
}
