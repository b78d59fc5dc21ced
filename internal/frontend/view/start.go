package view

import (
	"context"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Choices is what work can be started with in one project.
type Choices struct {
	Agents    []task.Agent
	Workflows []task.Workflow
	// Models are suggestions: the harnesses that are ready, and the models of the categories.
	Models []string
}

// Choices reads a project's agents, saved workflows and models.
func (s Source) Choices(ctx context.Context, project string) (Choices, error) {
	if err := s.requireKnown(ctx, project); err != nil {
		return Choices{}, err
	}
	found, err := s.Actor.WithDir(project).Agents(ctx, task.AgentsRequest{})
	choices := Choices{Agents: found.Agents, Workflows: found.Workflows}
	for _, harness := range found.Harnesses {
		if harness.Ready {
			choices.Models = append(choices.Models, harness.Name+":")
		}
	}
	for _, category := range found.Categories {
		choices.Models = append(choices.Models, category.Models...)
	}
	slices.Sort(choices.Models)
	choices.Models = slices.Compact(choices.Models)
	return choices, err
}

func (s Source) requireKnown(ctx context.Context, project string) error {
	known, err := s.ProjectsAtHand(ctx)
	if err == nil && !slices.Contains(known, project) {
		return task.Errorf(task.ErrInvalid, "%s", text.Unknown("project", project, known))
	}
	return err
}

// Order is new work, as a person has typed it. It has a Prompt or a Workflow, and the rest may be empty.
type Order struct {
	Project          string
	Prompt, Workflow string
	// Args is JSON, or a line of KEY=TEXT for each argument.
	Args               string
	Name, Agent, Model string
	// Verify is the gate's command. Reviewed asks for a reviewer too, and Reviewer names its model.
	Verify   string
	Reviewed bool
	Reviewer string
	Land     task.Land
	// Budget is in dollars.
	Budget string
	// Key is the same each time that one form is sent, so that it starts one task.
	Key string
}

// Start starts work as `errand run -b` in its project would.
func (s Source) Start(ctx context.Context, order Order) (task.Task, error) {
	spec, err := order.spec()
	if err != nil {
		return task.Task{}, err
	}
	if err := s.requireKnown(ctx, order.Project); err != nil {
		return task.Task{}, err
	}
	reply, err := s.Actor.WithDir(order.Project).Delegate(ctx, spec)
	return reply.Task, err
}

func (o Order) spec() (spec task.Spec, err error) {
	trim := strings.TrimSpace
	spec = task.Spec{
		Prompt: trim(o.Prompt), Workflow: trim(o.Workflow), Name: trim(o.Name), Agent: trim(o.Agent),
		Model: trim(o.Model), Verify: trim(o.Verify), Land: o.Land, Key: o.Key,
	}
	if (spec.Prompt == "") == (spec.Workflow == "") {
		return spec, task.Errorf(task.ErrInvalid, "Give either a prompt or a saved workflow.")
	}
	if o.Reviewed || trim(o.Reviewer) != "" {
		spec.Review = &task.Spec{Agent: "reviewer", Model: trim(o.Reviewer)}
	}
	if spec.Args, err = readArgs(trim(o.Args)); err != nil {
		return spec, err
	}
	spec.BudgetUSD, err = readBudget(trim(o.Budget))
	return spec, err
}

func readArgs(typed string) (json.RawMessage, error) {
	if typed == "" {
		return nil, nil
	}
	if strings.ContainsAny(typed[:1], `{["`) {
		var args json.RawMessage
		if err := json.Unmarshal([]byte(typed), &args); err != nil {
			return nil, task.Errorf(task.ErrInvalid, "The arguments are not JSON: %v.", err)
		}
		return args, nil
	}
	pairs := map[string]string{}
	for line := range strings.Lines(typed) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		key, value, found := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return nil, task.Errorf(task.ErrInvalid, "The argument %q is not KEY=TEXT.", text.Clip(line, 60))
		}
		pairs[key] = strings.TrimSpace(value)
	}
	return json.Marshal(pairs)
}

func readBudget(typed string) (float64, error) {
	if typed == "" {
		return 0, nil
	}
	dollars, err := strconv.ParseFloat(strings.TrimPrefix(typed, "$"), 64)
	if err != nil || dollars <= 0 || math.IsNaN(dollars) || math.IsInf(dollars, 0) {
		return 0, task.Errorf(task.ErrInvalid, "The budget %q is not an amount of dollars, such as 2.50.",
			text.Clip(typed, 40))
	}
	return dollars, nil
}
