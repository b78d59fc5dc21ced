package plan

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/agents/harness"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/task"
)

// Planner makes plans. It is safe for concurrent use.
type Planner struct {
	home     config.Home
	settings *config.Loader
	catalog  *catalog.Catalog
	// env is the daemon's, which finds the settings that hold for every caller.
	env   config.Env
	slots atomic.Int64
	// cluster is as StartedWith gave it, or nil.
	cluster *config.Cluster
	// lastRules is what Confinement last returned.
	lastRules atomic.Pointer[confine.Rules]
}

// NewPlanner returns the planner of a daemon with that home and environment.
func NewPlanner(home config.Home, env config.Env) *Planner {
	p := &Planner{home: home, settings: config.NewLoader(home), catalog: catalog.New(home), env: env}
	p.slots.Store(int64(config.Defaults().Limits.Concurrency))
	return p
}

// draft is a plan that is being resolved.
type draft struct {
	Plan
	planner  *Planner
	caller   Caller
	settings *config.Settings
	at       *position
	// asked is the access that the spec named, if it did.
	asked task.Access
}

// Plan checks and resolves a spec. Its errors are refusals.
func (p *Planner) Plan(caller Caller, spec task.Spec) (Plan, error) {
	spec.Conversation = nil // The engine stores it apart, once for all its forks.
	if err := checkTop(spec); err != nil {
		return Plan{}, err
	}
	planFrom := p.plan
	if caller.IsScript {
		planFrom = p.planCall
	}
	planned, err := planFrom(caller, spec, topPosition())
	if err == nil {
		err = nameSteps(&planned)
	}
	return planned, err
}

func (p *Planner) plan(caller Caller, spec task.Spec, at *position) (Plan, error) {
	kind, err := kindOf(spec)
	if err != nil {
		return Plan{}, err
	}
	if caller.attachments == nil {
		caller.attachments = map[string]attachment{}
	}
	switch {
	case kind == task.KindWorkflow && spec.Schedule != "":
		return p.planScheduled(caller, spec, at)
	case spec.Workflow != "":
		return p.planSaved(caller, spec, at)
	case kind != task.KindWorkflow && spec.Args != nil:
		if spec, err = caller.saved.fillArguments(spec, at); err != nil {
			return Plan{}, err
		}
	}
	if err := check(spec, kind); err != nil {
		return Plan{}, err
	}
	d := &draft{Plan: Plan{ID: at.self, Spec: spec, Kind: kind}, planner: p, caller: caller, at: at}
	return d.resolve()
}

func (d *draft) resolve() (Plan, error) {
	d.Inputs = d.caller.saved.inputs
	for _, stage := range []func() error{
		d.locate, d.keepInProject, d.setRules, d.choosePool, d.shareBudget, d.grantAccess, d.confine,
		d.keepSecrets, d.assign, d.importRules, d.setSchedule, d.isolate, d.checkReviewer, d.recordPriorWork, d.wire,
		d.noteUntrusted, d.attach, d.noteSandbox,
	} {
		if err := stage(); err != nil {
			return Plan{}, err
		}
	}
	return d.Plan, CheckMeasurable(d.Rules, d.AllModels())
}

func (d *draft) setRules() error {
	spec := d.Spec
	limits := d.settings.Limits
	d.Rules = record.Rules{
		Timeout: time.Duration(spec.TimeoutSeconds * float64(time.Second)), Wake: spec.Wake,
		Unattended: spec.Unattended,
		BudgetUSD:  spec.BudgetUSD, BudgetTokens: spec.BudgetTokens,
	}
	if spec.Retries != nil {
		d.Rules.Retries = *spec.Retries
	}
	if limits.Concurrency != d.planner.Slots() {
		d.Rules.Slots = limits.Concurrency
	}
	if parent := d.caller.Parent; parent != nil {
		above := parent.Plan.Rules
		limits.MaxDepth = min(limits.MaxDepth, above.Limits.MaxDepth)
		limits.MaxTreeTasks = min(limits.MaxTreeTasks, above.Limits.MaxTreeTasks)
		// A task of an earlier release has none stored.
		limits.MaxWorkflowCalls = lowerCap(limits.MaxWorkflowCalls, above.Limits.MaxWorkflowCalls)
		d.Rules.Unattended = spec.Unattended || above.Unattended
		d.Tools = parent.Plan.Tools
		d.HiddenEnv = slices.Clone(parent.Plan.HiddenEnv)
		for _, model := range parent.Models {
			if model.KeyEnv != "" && !slices.Contains(d.HiddenEnv, model.KeyEnv) {
				d.HiddenEnv = append(d.HiddenEnv, model.KeyEnv)
			}
		}
	}
	d.Rules.Limits = record.Limits(limits)
	d.Project = d.settings.Project
	return nil
}

// assign decides who does the work.
func (d *draft) assign() error {
	if d.Kind == task.KindGroup {
		return d.planSteps()
	}
	if d.Kind == task.KindWorkflow {
		return d.planWorkflow()
	}
	if d.Fires != nil {
		if parent := d.caller.Parent; parent != nil {
			d.Spec.MCP = parent.Plan.Spec.MCP
		}
		return nil // As for the workflow itself, no time-out holds unless one is given.
	}
	if d.Kind == task.KindAgent {
		if err := d.assignAgent(); err != nil {
			return err
		}
	} else if !d.Tools.Allows("bash") {
		return task.Errorf(task.ErrForbidden,
			"this task may not run commands, so it may not delegate one. Do not try again")
	} else if parent := d.caller.Parent; parent != nil {
		d.Spec.MCP = parent.Plan.Spec.MCP // It bounds the agents that the command starts.
	}
	d.Rules.Timeout = cmp.Or(d.Rules.Timeout, d.Rules.Limits.Timeout)
	return nil
}

// Model resolves a model that a message names, for a task that works in dir on a harness.
func (p *Planner) Model(caller Caller, dir, harness, ref string) (record.Model, error) {
	settings, err := p.settings.Load(caller.Env, dir)
	if err != nil {
		return record.Model{}, err
	}
	return catalog.Model(settings, caller.Env, dir, harness, ref)
}

// Agents lists the agents that the caller can delegate to.
func (p *Planner) Agents(caller Caller, req task.AgentsRequest) (task.AgentsReply, error) {
	settings, err := p.settingsOf(caller)
	if err != nil {
		return task.AgentsReply{}, err
	}
	reply, err := p.catalog.List(settings, caller.Env, caller.dir(), req)
	// A task may have put any program on its PATH, so none is run for it.
	reply.Harnesses = harness.Statuses(settings, caller.Env, caller.dir(), caller.Parent == nil)
	if parent := caller.Parent; parent != nil {
		reply.Agents = slices.DeleteFunc(slices.Clone(reply.Agents), func(agent task.Agent) bool {
			return !parent.Plan.Tools.AllowsAgent(agent.Name)
		})
	}
	return reply, err
}

// settingsOf returns the settings that hold where the caller is.
func (p *Planner) settingsOf(caller Caller) (*config.Settings, error) {
	if dir := caller.dir(); dir != "" {
		return p.settings.Load(caller.Env, dir)
	}
	return p.settings.LoadUser(caller.Env)
}

// Slots is the user's limits.concurrency. While the settings file is broken, it
// is the last value that could be read: running work must go on.
func (p *Planner) Slots() int {
	if settings, err := p.settings.LoadUser(p.env); err == nil {
		p.slots.Store(int64(settings.Limits.Concurrency))
	}
	return int(p.slots.Load())
}

// ReservePercent is a harness's reserve_percent, as the settings for dir now have it.
func (p *Planner) ReservePercent(env config.Env, dir, harness string) (float64, error) {
	settings, err := p.settings.Load(env, dir)
	if err != nil || settings.Harnesses[harness] == nil {
		return 0, err
	}
	return settings.Harnesses[harness].ReservePercent, nil
}

// Retention is the user's limits.retention_days. While the settings file is
// broken it is a century, so that nothing is removed by a rule that nobody set.
func (p *Planner) Retention() time.Duration {
	days := 36500
	if settings, err := p.settings.LoadUser(p.env); err == nil {
		days = min(days, settings.Limits.RetentionDays)
	}
	return time.Duration(days) * 24 * time.Hour
}
