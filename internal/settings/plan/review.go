package plan

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/task"
)

const defaultReviewer = "reviewer"

// verdictSchema describes task.Verdict.
const verdictSchema = `{"type":"object","required":["approved"],"properties":{"approved":{"type":"boolean"},` +
	`"findings":{"type":"array","items":{"type":"object","required":["text"],"properties":` +
	`{"path":{"type":"string"},"line":{"type":"integer"},"text":{"type":"string"}}}}}}`

// Review asks for a reviewer of a task's work.
type Review struct {
	// Spec is the task's own review. With none, the reviewer is the usual agent on the task's model.
	Spec *task.Spec
	// Prompt replaces that of Spec.
	Prompt, Title string
	// Key is the same for two reviews of the same work.
	Key     string
	Subject Subject
	// Budgets holds the rules of the task and of those above it.
	Budgets []record.Rules
}

// Subject is what a reviewer judges: a task's work, on top of the tree that it would land in.
type Subject struct {
	Task string         `json:"task"`
	Work workspace.Work `json:"work"`
}

// PlanReviewer plans a child of the task that parent describes. Unless the spec or the settings name
// a model, the task's own review goes to another vendor, if one is ready and can keep the budgets.
func (p *Planner) PlanReviewer(parent Parent, review Review) (Plan, error) {
	return p.planReviewer(Caller{Env: parent.Env}, parent, review)
}

func (p *Planner) planReviewer(caller Caller, parent Parent, review Review) (Plan, error) {
	// The reviewer is the gate's, so it is not among the agents that the worker may or may not start.
	parent.Plan = new(*parent.Plan)
	parent.Plan.Tools = parent.Plan.Tools.WithAnyAgent()
	caller.Parent = &parent

	var spec task.Spec
	if review.Spec != nil {
		spec = *review.Spec
		settings, err := p.settingsOf(caller)
		if err != nil {
			return Plan{}, err
		}
		others := catalog.OtherVendors(settings, caller.Env, parent.Dir, parent.Models)
		if i := slices.IndexFunc(others, review.canMeasure); i >= 0 {
			parent.Models = withStandby(others[i], parent.Models)
		}
	}
	spec.Prompt = review.Prompt
	spec.Description = cmp.Or(spec.Description, review.Title)
	spec.Agent = cmp.Or(spec.Agent, defaultReviewer)
	spec.Access = task.AccessRead
	spec.Isolated = new(false)
	spec.Unattended = true
	spec.Wake = task.WakeSilent
	spec.Key = review.Key
	spec.ResultSchema = json.RawMessage(verdictSchema)
	planned, err := p.Plan(caller, spec)
	if err != nil {
		return Plan{}, err
	}
	planned.Reviews = &review.Subject
	planned.Rules.Reviewer = true
	if spec.Retries == nil {
		planned.Rules.Retries = 1
		planned.Rules.RetryOnlyTransient = true
	}
	// Its children would wait for the worktree of the task that waits for it.
	planned.Tools = planned.Tools.Within(catalog.ToolSet{Rules: []catalog.ToolRule{
		{Deny: []string{toolname.Delegate, toolname.TeamCreate}},
	}})
	return planned, nil
}

func (r Review) canMeasure(model record.Model) bool {
	return !slices.ContainsFunc(r.Budgets, func(rules record.Rules) bool { return Measurable(rules, model) != nil })
}

// withStandby returns first, and then the others for the case that it cannot be started.
func withStandby(first record.Model, others []record.Model) []record.Model {
	models := []record.Model{first}
	for _, model := range others {
		model.Standby = true
		models = append(models, model)
	}
	return models
}

// checkReviewer refuses now a reviewer that could not be started once the work is done.
func (d *draft) checkReviewer() error {
	if d.Isolation == nil || d.Isolation.Review == nil {
		return nil
	}
	parent := Parent{Plan: &d.Plan, Models: d.AllModels(), Dir: d.Spec.Cwd, Env: d.caller.Env}
	if above := d.caller.Parent; above != nil {
		parent.Mirror, parent.Visiting = above.Mirror, above.Visiting
		if agent := cmp.Or(d.Isolation.Review.Agent, defaultReviewer); !above.Plan.Tools.AllowsAgent(agent) {
			return within("review", task.Errorf(task.ErrForbidden,
				"this task may not start the agent %q. Do not try again", agent))
		}
	}
	reviewer, err := d.planner.planReviewer(Caller{Env: d.caller.Env, Previews: d.caller.Previews}, parent,
		Review{Spec: d.Isolation.Review, Prompt: "Review.", Budgets: []record.Rules{d.Rules}})
	if err == nil {
		err = d.requireReviewerHere(reviewer.Rules.Models)
	}
	if err == nil {
		err = CheckMeasurable(d.Rules, reviewer.Rules.Models)
	}
	return within("review", err)
}
