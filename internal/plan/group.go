package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/errand/errand/internal/text"
	"github.com/errand/errand/task"
)

// Shape is how a group runs its steps. The first two are also the fields that hold them.
type Shape string

// The shapes of a group.
const (
	SideBySide Shape = "tasks"
	InOrder    Shape = "chain"
)

// position is where in a plan a spec stands.
type position struct {
	// self is the id of the task to be.
	self string
	// outer is the position of its group, or nil at the top.
	outer *position
	// access is the most that the groups around it allow, or "".
	access task.Access
	// needs are the steps of its own group that it waits for.
	needs []*source
	// earlier holds the steps of its chain, by id, as far as they have been planned.
	earlier map[string]*source
	inChain bool
}

// source is a step, as another step sees it.
type source struct {
	task string
	spec *task.Spec
}

// checkTop refuses a plan that is too large before any of it is resolved.
func checkTop(spec task.Spec) error {
	if len(spec.Needs) > 0 {
		return invalid("needs belongs on a step inside tasks")
	}
	steps := -1
	var measure func(spec *task.Spec, depth int) error
	measure = func(spec *task.Spec, depth int) error {
		switch steps++; {
		case steps > task.MaxPlanSteps:
			return task.Errorf(task.ErrTooLarge, "the plan is over the limit of 1,000 steps")
		case depth > task.MaxPlanDepth:
			return task.Errorf(task.ErrTooLarge, "the plan's groups are nested over the limit of %d deep", task.MaxPlanDepth)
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

// placed is a refusal that knows where in the plan its cause stands.
type placed struct {
	place string
	cause error
}

func (p *placed) Error() string { return p.place + ": " + p.cause.Error() }
func (p *placed) Unwrap() error { return p.cause }

func within(place string, err error) error {
	if inner, ok := errors.AsType[*placed](err); ok {
		return &placed{place + "." + inner.place, inner.cause}
	}
	if err != nil {
		return &placed{place, err}
	}
	return nil
}

func (s Shape) place(i int) string { return fmt.Sprintf("%s[%d]", s, i) }

// planSteps plans a group's children.
func (d *draft) planSteps() error {
	specs := d.Spec.Tasks
	if d.Shape = SideBySide; len(specs) == 0 {
		specs, d.Shape = d.Spec.Chain, InOrder
	}
	// Each step is stored with its own task, and has the group's retries.
	d.Spec.Tasks, d.Spec.Chain, d.Rules.Retries = nil, nil, 0
	sources := make([]*source, len(specs))
	for i := range specs {
		sources[i] = &source{task: newID(), spec: &specs[i]}
	}
	needs, err := link(d.Shape, sources)
	if err != nil {
		return err
	}
	d.Spec.Access = task.AccessRead
	earlier := map[string]*source{}
	for i, spec := range specs {
		at := &position{
			self: sources[i].task, outer: d.at, access: cmp.Or(d.asked, d.at.access),
			needs: needs[i], earlier: earlier, inChain: d.Shape == InOrder,
		}
		step, err := d.planner.plan(d.caller, d.handDown(spec), at)
		if err != nil {
			return within(d.Shape.place(i), err)
		}
		d.adopt(step)
		if at.inChain && spec.ID != "" {
			earlier[spec.ID] = sources[i]
		}
	}
	return nil
}

// handDown returns a step's spec with what it inherits from its group.
func (d *draft) handDown(step task.Spec) task.Spec {
	group := d.Spec
	if step.Command == "" {
		if step.Category == "" {
			// The group's model would overrule the step's own category.
			step.Category, step.Model = group.Category, cmp.Or(step.Model, group.Model)
		}
		step.Agent, step.Harness = cmp.Or(step.Agent, group.Agent), cmp.Or(step.Harness, group.Harness)
		if step.Context == "" && step.Fork == "" {
			step.Context, step.Fork = group.Context, group.Fork
		}
		if step.Skills == nil {
			step.Skills = group.Skills
		}
	}
	if !filepath.IsAbs(step.Cwd) && !strings.HasPrefix(step.Cwd, "~") {
		step.Cwd = filepath.Join(group.Cwd, step.Cwd)
	}
	step.Access, step.Phase, step.Retries = cmp.Or(step.Access, d.asked), cmp.Or(step.Phase, group.Phase), cmp.Or(step.Retries, group.Retries)
	step.Unattended = step.Unattended || group.Unattended
	return step
}

// adopt makes a planned task the group's next step.
func (d *draft) adopt(step Plan) {
	// The group hears of each ending, and tells its own parent once.
	step.Rules.Wake = task.WakeOnEnd
	if step.Kind == task.KindAgent && step.Spec.Retries == nil {
		step.Rules.Retries, step.Rules.RetryOnlyPassing = 1, true
	}
	if step.Spec.Access.Exceeds(d.Spec.Access) {
		d.Spec.Access = step.Spec.Access
	}
	d.Steps = append(d.Steps, step)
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
	return cmp.Or(err, top.eachStep(func(step *Plan) error {
		if id := step.Spec.ID; step.Spec.Name == "" && !taken[id] && checkName(id) == nil {
			step.Spec.Name, taken[id] = id, true
		}
		return nil
	}))
}

func (p *Plan) eachStep(visit func(*Plan) error) error {
	for i := range p.Steps {
		if err := cmp.Or(visit(&p.Steps[i]), p.Steps[i].eachStep(visit)); err != nil {
			return within(p.Shape.place(i), err)
		}
	}
	return nil
}

func (p *Plan) groupTitle() string {
	var titles []string
	for i := range p.Steps[:min(len(p.Steps), titleLength)] {
		step := p.Steps[i].Task()
		titles = append(titles, cmp.Or(step.Name, text.Line(step.DisplayName, titleLength/3)))
	}
	separator := ", "
	if p.Shape == InOrder {
		separator = " → "
	}
	return text.Line(strings.Join(titles, separator), titleLength)
}

// Preview says what the plan would run, and in which order.
func (p *Plan) Preview() task.Preview {
	preview := task.Preview{Task: p.Task()}
	preview.Task.ID, preview.Task.Needs = "", nil
	if len(p.Rules.Models) > 0 {
		preview.Task.Model = p.Rules.Models[0].ID()
	}
	index, waves := map[string]int{}, make([]int, len(p.Steps))
	for i := range p.Steps {
		index[p.Steps[i].ID] = i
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
		step.Wave, step.WaitsFor = wave(i), p.Steps[i].Spec.Needs
		preview.Steps = append(preview.Steps, step)
	}
	return preview
}
