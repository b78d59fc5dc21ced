package plan

import (
	"slices"

	"github.com/errand/errand/internal/agents/harness"
	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/agents/usermcp"
	"github.com/errand/errand/internal/support/callrule"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// importRules binds the task by what the user wrote in the settings of their coding agents,
// and by all that binds the task above. With full access, a harness keeps only to its own rules.
func (d *draft) importRules() error {
	if d.Kind == task.KindRemote {
		return nil
	}
	sandboxed := d.Spec.Access != task.AccessFull
	if parent := d.caller.Parent; parent != nil {
		d.Calls = parent.Plan.Calls
	}
	var usual usermcp.Rules
	if sandboxed || d.Spec.Harness != "" && d.Spec.Harness != Builtin {
		usual = d.usersRules()
		d.takeRules(usual)
	}
	for _, model := range d.Rules.Models {
		if model.Harness == "" {
			continue
		}
		own, h := usual, harness.Configured(d.settings, d.caller.Env, model.Harness)
		if h.Env != nil || own.Networks == nil { // A second login has settings of its own.
			own = usermcp.FindRules(d.caller.Env.With(h.Env...), d.Spec.Cwd)
			d.takeRules(own)
		}
		if sandboxed && !model.Standby && !d.userChoseNetwork() {
			d.Confinement = d.Confinement.With(confine.Rules{Network: own.Networks[h.Base]})
		}
	}
	return nil
}

// usersRules reads the rules of the task's folder, once for all the steps of a plan.
func (d *draft) usersRules() usermcp.Rules {
	rules, known := d.at.rules[d.Spec.Cwd]
	if !known {
		rules = usermcp.FindRules(d.caller.Env, d.Spec.Cwd)
		d.at.rules[d.Spec.Cwd] = rules
	}
	return rules
}

func (d *draft) takeRules(rules usermcp.Rules) {
	if d.Spec.Access == task.AccessFull {
		d.Calls = d.Calls.With(rules.OwnCalls)
		return
	}
	d.Calls = d.Calls.With(rules.Calls)
	d.Confinement = d.Confinement.With(rules.Paths)
	for _, problem := range rules.Problems {
		if problem = text.Line(problem, 400); !slices.Contains(d.Warnings, problem) {
			d.Warnings = append(d.Warnings, problem)
		}
	}
}

// JudgeCommand applies the user's rules and the agent's definition to a line of shell.
// The harness is the known one that would run it, or empty.
func (p *Plan) JudgeCommand(harness, line string) callrule.Decision {
	return p.CommandRules(harness).DecideCommand(line)
}

// CommandRules are the rules that JudgeCommand applies.
func (p *Plan) CommandRules(harness string) callrule.Policies {
	return slices.Concat(p.Tools.Commands(), p.Calls.For(harness, toolname.Bash))
}

// judgeVerify keeps a model from running as a check what one of the user's rules names. A rule on
// every command does not count, or nothing could be checked.
func judgeVerify(caller Caller, ceiling task.Access, command string) callrule.Decision {
	var policies callrule.Policies
	switch {
	case caller.Parent != nil:
		policies = caller.Parent.Plan.CommandRules("")
	case caller.Via == task.ViaMCP && caller.Dir != "" && ceiling != task.AccessFull:
		policies = usermcp.FindRules(caller.Env, caller.Dir).Calls.For("", toolname.Bash)
	}
	for i, policy := range policies {
		policies[i].Rules = slices.Clone(policy.Rules)
		for j, rule := range policy.Rules {
			if rule.Pattern == callrule.Any {
				policies[i].Rules[j].Verdict = callrule.Allow
			}
		}
	}
	return policies.DecideCommand(command)
}
