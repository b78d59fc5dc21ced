package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/errand/errand/internal/agents/usermcp"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Shape is how a group runs its steps. Each is the name of a field of the spec.
type Shape string

// The shapes of a group.
const (
	SideBySide Shape = "tasks"
	InOrder    Shape = "chain"
	BestOf     Shape = "best_of"
)

// position is where in a plan a spec stands.
type position struct {
	// self is the id of the task to be.
	self string
	// outer is the position of its group, or nil at the top.
	outer *position
	// access is the most that the groups around it allow, or "".
	access task.Access
	// network is the most that they reach.
	network confine.Network
	// needs are the steps of its own group that it waits for.
	needs []*source
	// earlier holds the steps of its chain, by id, as far as they have been planned.
	earlier map[string]*source
	inChain bool
	// parallel is true directly inside tasks, and inSharedWorktree anywhere inside an isolated group.
	parallel, inSharedWorktree bool
	priorWork                  priorWork
	// savedSteps counts, at the top, the tasks that saved plans have added.
	savedSteps int
	lookups
}

// lookups remembers, for the whole plan, what has been found out about each directory.
type lookups struct {
	repos map[string]workspace.Location
	rules map[string]usermcp.Rules
}

func topPosition() *position {
	return &position{
		self: newID(), lookups: lookups{repos: map[string]workspace.Location{}, rules: map[string]usermcp.Rules{}},
	}
}

// inner returns the position of one of the group's steps.
func (d *draft) inner(id string, sharesWorktree bool) *position {
	at := &position{
		self: id, outer: d.at, access: cmp.Or(d.asked, d.at.access), lookups: d.at.lookups,
		network: d.Confinement.Network,
		inChain: d.Shape == InOrder, parallel: d.Shape == SideBySide,
		inSharedWorktree: sharesWorktree || d.at.inSharedWorktree,
	}
	if !sharesWorktree {
		at.priorWork = d.at.priorWork
	}
	return at
}

// source is a step, as another step sees it.
type source struct {
	task string
	spec *task.Spec
	// place, needs and plan are for its own group.
	place string
	needs []*source
	plan  *Plan
}

// checkTop refuses a plan that is too large before any of it is resolved.
func checkTop(spec task.Spec) error {
	if err := checkFields(spec, atTop); err != nil {
		return err
	}
	steps := -1
	var measure func(spec *task.Spec, depth int) error
	measure = func(spec *task.Spec, depth int) error {
		steps += 1 + min(max(spec.BestOf, 0), maxTries)
		switch {
		case steps > task.MaxPlanSteps:
			return task.Errorf(task.ErrTooLarge, "the plan is over the limit of 1,000 steps")
		case depth > task.MaxPlanDepth:
			return task.Errorf(task.ErrTooLarge, "the plan's groups are nested over the limit of %d deep",
				task.MaxPlanDepth)
		}
		for _, list := range [][]task.Spec{spec.Tasks, spec.Chain} {
			for i := range list {
				if err := measure(&list[i], depth+1); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return measure(&spec, 0)
}

// placedError is a refusal that knows where in the plan its cause stands.
type placedError struct {
	place string
	cause error
}

func (p *placedError) Error() string { return p.place + ": " + p.cause.Error() }
func (p *placedError) Unwrap() error { return p.cause }

func within(place string, err error) error {
	if inner, ok := errors.AsType[*placedError](err); ok {
		return &placedError{place + "." + inner.place, inner.cause}
	}
	if err != nil {
		return &placedError{place, err}
	}
	return nil
}

func (s Shape) place(i int) string { return fmt.Sprintf("%s[%d]", s, i) }

// planSteps plans a group's children.
func (d *draft) planSteps() error {
	// The group calls verbs only on its own steps, whose tools are limited as the caller's are.
	d.Tools = catalog.ToolSet{}
	if d.Spec.BestOf > 0 {
		return d.planTries()
	}
	d.Shape = SideBySide
	specs := d.Spec.Tasks
	if len(specs) == 0 {
		d.Shape = InOrder
		specs = d.Spec.Chain
	}
	// Each step is stored with its own task, and has the group's retries.
	d.Spec.Tasks, d.Spec.Chain = nil, nil
	d.Rules.Retries = 0
	sources := make([]*source, len(specs))
	for i := range specs {
		sources[i] = &source{task: newID(), spec: &specs[i], place: d.Shape.place(i)}
	}
	if err := link(d.Shape, sources); err != nil {
		return err
	}
	sharesWorktree := d.sharesWorktree()
	earlier := map[string]*source{}
	// A step is planned after those that it needs, since how they land decides where it works.
	var planStep func(*source) error
	planStep = func(step *source) error {
		if step.plan != nil {
			return nil
		}
		at := d.inner(step.task, sharesWorktree)
		at.needs = step.needs
		at.earlier = earlier
		for _, need := range step.needs {
			if err := planStep(need); err != nil {
				return err
			}
			at.priorWork = at.priorWork.join(need.plan.priorWork)
		}
		planned, err := d.planner.plan(d.caller, d.inheritLanding(d.inheritAsStep(*step.spec)), at)
		step.plan = &planned
		if at.inChain && step.spec.ID != "" {
			earlier[step.spec.ID] = step
		}
		return within(step.place, err)
	}
	d.Spec.Access = task.AccessRead
	for _, step := range sources {
		if err := planStep(step); err != nil {
			return err
		}
		d.adopt(*step.plan)
	}
	if d.Shape == SideBySide && !sharesWorktree {
		d.Spec.Land, d.Spec.Verify, d.Spec.Base = "", "", ""
		d.Spec.Review, d.Spec.Protect = nil, nil
	}
	return nil
}

// inheritAsStep returns a step's spec with what it inherits from its group.
func (d *draft) inheritAsStep(step task.Spec) task.Spec {
	group := d.Spec
	group.Access = d.asked
	if !filepath.IsAbs(step.Cwd) && !strings.HasPrefix(step.Cwd, "~") {
		step.Cwd = filepath.Join(group.Cwd, step.Cwd)
	}
	return inherit(step, group, toSteps)
}

// adopt makes a planned task the group's next step.
func (d *draft) adopt(step Plan) {
	step.setStepRules()
	if step.Spec.Access.Exceeds(d.Spec.Access) {
		d.Spec.Access = step.Spec.Access
	}
	d.Steps = append(d.Steps, step)
}

func (p *Plan) setStepRules() {
	// The group is notified of each ending, and tells its own parent once.
	p.Rules.Wake = task.WakeOnEnd
	if p.Kind.Converses() && p.Spec.Retries == nil {
		p.Rules.Retries = 1
		p.Rules.RetryOnlyTransient = true
	}
}

// nameSteps refuses a name that the plan gives twice, and names each step that
// has none after its id, if that is free.
func nameSteps(top *Plan) error {
	taken := map[string]bool{top.Spec.Name: true}
	err := top.eachStep(func(step *Plan) error {
		name := step.Spec.Name
		if name != "" && taken[name] {
			return within("name", invalid("another task of the plan is named %q", name))
		}
		taken[name] = true
		return nil
	})
	if err != nil {
		return err
	}
	return top.eachStep(func(step *Plan) error {
		if id := step.Spec.ID; step.Spec.Name == "" && !taken[id] && checkName(id) == nil {
			step.Spec.Name = id
			taken[id] = true
		}
		return nil
	})
}

func (p *Plan) eachStep(visit func(*Plan) error) error {
	for i := range p.Steps {
		err := visit(&p.Steps[i])
		if err == nil {
			err = p.Steps[i].eachStep(visit)
		}
		if err != nil {
			return within(p.Shape.place(i), err)
		}
	}
	return nil
}

func (p *Plan) groupTitle() string {
	var titles []string
	for i := range p.Steps[:min(len(p.Steps), titleLength)] {
		step := p.Steps[i].Task()
		titles = append(titles, cmp.Or(step.Name, text.Title(step.DisplayName, titleLength/3)))
	}
	separator := ", "
	if p.Shape == InOrder {
		separator = " → "
	}
	return text.Title(strings.Join(titles, separator), titleLength)
}

// Preview says what the plan would run, and in which order.
func (p *Plan) Preview() task.Preview {
	preview := task.Preview{Task: p.Task(), PaidBy: p.PaidBy}
	preview.Task.ID = ""
	preview.Task.Needs = nil
	preview.Task.State = task.Queued
	if len(p.Rules.Models) > 0 {
		preview.Task.Model = p.Rules.Models[0].ID()
	}
	index := map[string]int{}
	waves := make([]int, len(p.Steps))
	for i := range p.Steps {
		index[p.Steps[i].ID] = i
	}
	if last := len(waves) - 1; p.Shape == BestOf && p.Steps[last].Spec.ID == JudgeID {
		waves[last] = 2
	}
	var wave func(int) int
	wave = func(i int) int {
		if waves[i] == 0 {
			for _, need := range p.Steps[i].Step.Needs {
				waves[i] = max(waves[i], wave(index[need]))
			}
			waves[i]++
		}
		return waves[i]
	}
	for i := range p.Steps {
		step := p.Steps[i].Preview()
		step.Wave = wave(i)
		step.WaitsFor = p.Steps[i].Spec.Needs
		preview.Steps = append(preview.Steps, step)
	}
	return preview
}
