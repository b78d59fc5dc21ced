package tui

import (
	"context"
	"crypto/rand"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// startForm asks for new work.
type startForm struct {
	project, workflow, prompt, args, name     *field
	agent, model, check, review, land, budget *field
	// key is never shown. It stays with the draft, so that sending that again starts nothing more.
	key *field
}

func newStartForm(project string) *startForm {
	s := &startForm{
		project:  choiceField("Project").holding(project),
		workflow: choiceField("Workflow").empty("none"),
		prompt:   proseField("Prompt").empty("what the agent is to do"),
		args:     proseField("Arguments").empty("a line of KEY=TEXT for each, or JSON"),
		name:     lineField("Name").empty("made up"),
		agent:    choiceField("Agent").empty("the default"),
		model:    lineField("Model").empty("the default"),
		check:    lineField("Check").empty("a command that must pass before the edits land"),
		review:   choiceField("Review", choice{}, choice{"yes", "yes", "a reviewer must approve"}).empty("no"),
		land: choiceField("Land", choice{},
			choice{string(task.LandManual), "manual", "the edits wait for you"},
			choice{string(task.LandBranch), "branch", "they are committed to a branch"},
			choice{string(task.LandAuto), "auto", "they are merged into the checkout"}).empty("the default"),
		budget: lineField("Budget").empty("in dollars"),
		key:    lineField("Key").holding(rand.Text()),
	}
	s.prompt.hidden = s.runsWorkflow
	s.agent.hidden = s.runsWorkflow
	s.args.hidden = func() bool { return !s.runsWorkflow() }
	s.key.hidden = func() bool { return true }
	return s
}

func (s *startForm) runsWorkflow() bool { return s.workflow.value() != "" }

func (m *model) beginStart() tea.Cmd {
	s := newStartForm(m.source.Here())
	d := &dialog{title: "Start work", key: "s", verb: "start", name: draftName{action: "start"}, focus: 2}
	d.fields = []*field{
		s.project, s.workflow, s.prompt, s.args, s.name, s.agent, s.model, s.check, s.review, s.land, s.budget, s.key,
	}
	d.submit = func(values) tea.Cmd {
		order := s.order()
		return m.carryOut(d, "", func(ctx context.Context, source view.Source) (func(), error) {
			started, err := source.Start(ctx, order)
			return func() { m.say(green, "Started "+started.Name+".") }, err
		})
	}
	s.project.changed = func() tea.Cmd { return m.load(d, s.readChoices()) }
	m.open(d)
	if s.runsWorkflow() {
		d.moveFocus(1)
	}
	return tea.Batch(s.project.changed(), m.load(d, func(ctx context.Context, source view.Source) (func(), error) {
		roots, err := source.ProjectsAtHand(ctx)
		return func() { s.project.choices = projectChoices(roots) }, err
	}))
}

func projectChoices(roots []string) (choices []choice) {
	names := view.NameProjects(roots)
	for _, root := range roots {
		choices = append(choices, choice{root, names[root], root})
	}
	return choices
}

func (s *startForm) readChoices() reading {
	project := s.project.value()
	return func(ctx context.Context, source view.Source) (func(), error) {
		found, err := source.Choices(ctx, project)
		return func() {
			if s.project.value() == project {
				s.offer(found)
			}
		}, err
	}
}

func (s *startForm) offer(found view.Choices) {
	for _, f := range []*field{s.workflow, s.agent, s.model} {
		f.choices = []choice{{}}
	}
	for _, workflow := range found.Workflows {
		s.workflow.choices = append(s.workflow.choices, choice{workflow.Name, workflow.Name, workflow.Description})
	}
	for _, agent := range found.Agents {
		s.agent.choices = append(s.agent.choices, choice{agent.Name, agent.Name, agent.Description})
	}
	for _, model := range found.Models {
		s.model.choices = append(s.model.choices, choice{value: model})
	}
}

// order leaves out the fields that are not shown.
func (s *startForm) order() view.Order {
	shown := func(f *field) string {
		if f.isHidden() {
			return ""
		}
		return f.value()
	}
	return view.Order{
		Project: s.project.value(), Workflow: s.workflow.value(), Prompt: shown(s.prompt), Args: shown(s.args),
		Name: s.name.value(), Agent: shown(s.agent), Model: s.model.value(), Verify: s.check.value(),
		Reviewed: s.review.value() != "", Land: task.Land(s.land.value()), Budget: s.budget.value(), Key: s.key.value(),
	}
}
