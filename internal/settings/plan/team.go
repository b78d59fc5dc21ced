package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/catalog"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

var memberName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`)

// idlePrompt is the prompt of a member that was given none.
const idlePrompt = "Look at the board for an item that suits you. If there is none, say that you are ready, and stop."

// Team checks and resolves a team and all its members. Its errors are refusals.
func (p *Planner) Team(caller Caller, spec task.TeamSpec) (Plan, error) {
	own := task.Spec{
		Name: spec.Name, Description: spec.Description, TimeoutSeconds: spec.TimeoutSeconds, BudgetUSD: spec.BudgetUSD,
		BudgetTokens: spec.BudgetTokens,
	}
	if blank(spec.Name) {
		return Plan{}, invalid("name is required")
	}
	if err := check(own, task.KindTeam); err != nil {
		return Plan{}, err
	}
	at := topPosition()
	d := &teamDraft{
		draft: &draft{Plan: Plan{ID: at.self, Spec: own, Kind: task.KindTeam}, planner: p, caller: caller, at: at},
		team:  spec,
	}
	for _, stage := range []func() error{
		d.locate, d.readSaved, d.setRules, d.setBounds, d.planMembers, d.noteUntrusted,
	} {
		if err := stage(); err != nil {
			return Plan{}, d.cite(err)
		}
	}
	return d.Plan, CheckMeasurable(d.Rules, d.AllModels())
}

type teamDraft struct {
	*draft
	team task.TeamSpec
	// saved is the definition, if the caller gave only a name.
	saved catalog.Team
}

// cite names the file that a refusal is about, if there is one.
func (d *teamDraft) cite(err error) error {
	if d.saved.Source == "" {
		return err
	}
	return fmt.Errorf("%s: %w", d.saved.Source, err)
}

// readSaved takes from a saved team whatever the caller has not given.
func (d *teamDraft) readSaved() (err error) {
	if len(d.team.Members) > 0 {
		return nil
	}
	if d.saved, err = d.planner.catalog.Team(d.settings, d.caller.Env, d.Spec.Cwd, d.team.Name); err != nil {
		return err
	}
	own := &d.Spec
	saved := d.saved
	if saved.Goal != "" {
		return invalid("a goal is given at the start; put standing instructions into the lead's prompt")
	}
	d.caller.saved.projectChoosesNetwork = saved.FromProject
	d.team.Members = saved.Members
	d.team.Lead = cmp.Or(d.team.Lead, saved.Lead)
	own.Description = cmp.Or(own.Description, saved.Description)
	own.TimeoutSeconds = cmp.Or(own.TimeoutSeconds, saved.TimeoutSeconds)
	own.BudgetUSD = cmp.Or(own.BudgetUSD, saved.BudgetUSD)
	own.BudgetTokens = cmp.Or(own.BudgetTokens, saved.BudgetTokens)
	return check(*own, task.KindTeam)
}

func (d *teamDraft) setBounds() error {
	bounds := d.settings.Team
	switch count := len(d.team.Members); {
	case count == 0:
		return invalid("the team has no members besides its lead")
	case count > bounds.MaxMembers:
		return task.Errorf(task.ErrLimit, "a team has at most %d members (team.max_members), and this one has %d",
			bounds.MaxMembers, count)
	}
	if asked := time.Duration(d.Spec.TimeoutSeconds * float64(time.Second)); asked > 0 {
		bounds.Timeout = min(bounds.Timeout, asked)
	}
	// The team's worker keeps the time, which runs on through a restart. It calls verbs
	// only on its members, whose tools are limited as the caller's are.
	d.Rules.Team = record.TeamLimits(bounds)
	d.Rules.Timeout = 0
	d.Tools = catalog.ToolSet{}
	return nil
}

// planMembers puts the lead first, if it is to run as an agent.
func (d *teamDraft) planMembers() error {
	lead := *cmp.Or(d.team.Lead, &task.Spec{})
	lead.Name = cmp.Or(lead.Name, task.Lead)
	d.Rules.LeadName = lead.Name
	d.Spec.Access = task.AccessRead
	d.Spec.Description = cmp.Or(d.team.Goal, d.Spec.Description)
	if !blank(d.team.Goal) {
		lead.Prompt = text.Paragraphs(lead.Prompt, "The team's goal: "+d.team.Goal)
		if err := d.planMember(lead, true); err != nil {
			return within(task.Lead, err)
		}
	}
	for i, member := range d.team.Members {
		if err := d.planMember(member, false); err != nil {
			if member.Name != "" {
				err = fmt.Errorf("member %q: %w", text.Clip(member.Name, maxNameLength), err)
			}
			return fmt.Errorf("members[%d]: %w", i, err)
		}
	}
	for i := range d.Steps {
		d.Steps[i].Role = text.Paragraphs(d.Steps[i].Role, d.teamBriefing(&d.Steps[i]))
	}
	return nil
}

func (d *teamDraft) planMember(spec task.Spec, leads bool) error {
	if blank(spec.Prompt) {
		spec.Prompt = idlePrompt
		spec.Description = cmp.Or(spec.Description, spec.Agent, spec.Category, "member of "+d.Spec.Name)
	}
	if err := d.checkMember(spec, leads); err != nil {
		return err
	}
	member, err := d.planner.plan(d.caller, spec, &position{self: newID(), parallel: true, lookups: d.at.lookups})
	switch {
	case err != nil:
		return err
	case member.Kind != task.KindAgent:
		return invalid("a member needs Errand's tools, which a %s does not get", member.Kind)
	case d.saved.FromProject &&
		(member.Spec.Access == task.AccessFull || !fspath.Inside(d.settings.Project, member.Spec.Cwd)):
		return task.Errorf(task.ErrForbidden,
			"a project's team has no full access, and works inside the project; "+
				"for more, save it in the user's teams folder")
	}
	member.Rules.Member = true
	member.Leads = leads
	member.Rules.WaitsFor = "waiting to start"
	if member.Isolation != nil && member.Isolation.Land == task.LandManual {
		d.LandByHand = append(d.LandByHand, spec.Name)
	}
	// Unlike a step, it gets no retry by default: that would forget the mail that it has read.
	d.Steps = append(d.Steps, member)
	if member.Spec.Access.Exceeds(d.Spec.Access) {
		d.Spec.Access = member.Spec.Access
	}
	return nil
}

func (d *teamDraft) checkMember(spec task.Spec, leads bool) error {
	reserved := []string{task.User, task.Errand}
	if !leads {
		reserved = append(reserved, task.Lead, d.Rules.LeadName)
	}
	same := func(name string) bool { return strings.EqualFold(name, spec.Name) }
	switch {
	case spec.Name == "":
		return invalid("name is required")
	case !memberName.MatchString(spec.Name):
		return invalid("a member's name has only letters, digits, _, . and -")
	case slices.ContainsFunc(d.Steps, func(other Plan) bool { return same(other.Spec.Name) }):
		return invalid("the name is repeated; each member needs its own")
	case slices.ContainsFunc(reserved, same):
		return invalid("the name is taken: mail knows the lead, the user and Errand by theirs; choose another")
	case spec.Name == d.Spec.Name:
		return invalid("the name is the team's own; choose another")
	}
	return checkFields(spec, atMember)
}

const (
	memberRules = `The user talks to the lead, not to you, and only mail reaches the others.
- team_send mails a member, "lead" or "*". Give a one-line summary, ` +
		`and put bulk into files that you name in references. ` +
		`Mail reaches you by itself. Do not answer mail that needs no answer.
- team_board has the shared work: claim an item before you begin it, ` +
		`and update it to completed when it is done.
- With nothing to do, say in a line what you did, and stop. ` +
		`Being idle is normal, and mail wakes you. Never poll or sleep.
- If the lead asks you to shut down, answer with team_shutdown.`
	leadRules = `The user talks only to you.
- Split the goal into items with team_board, ordered by blocked_by, ` +
		`and tell the members with team_send what to take. Give mail a one-line summary, and name files in references.
- Then stop. Being idle is normal: mail wakes you, also when all members are idle. ` +
		`Never poll or sleep. get_task on the team shows members and mail.
- When the goal is met, or cannot be, call team_shutdown with action end, and then answer with the result for the user.`
	sharingRules = `Your edits are merged, and the others can see them, ` +
		`when you complete an item, or else when the team ends. ` +
		`Your files catch up with theirs then, when you claim an item and when you are woken, ` +
		`so read a file again before you change it.`
)

// teamBriefing is what a member is told of its team.
func (d *teamDraft) teamBriefing(self *Plan) string {
	lines := []string{fmt.Sprintf("You are %s, of the team %s. Its members:", self.Spec.Name, d.Spec.Name)}
	for i := range d.Steps {
		member := d.Steps[i].Task()
		if d.Steps[i].Leads {
			member.DisplayName = "the lead"
		}
		lines = append(lines, "- "+member.Name+": "+member.DisplayName)
	}
	parts := []string{strings.Join(lines, "\n"), memberRules}
	if self.Leads {
		parts[1] = leadRules
	}
	if self.Isolation != nil && self.Isolation.Land == task.LandAuto {
		parts = append(parts, sharingRules)
	}
	return text.Paragraphs(parts...)
}
