package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// causeLength bounds a member's error where its lead reads it.
const causeLength = 1000

// markTeamDirty makes reviewTeams look at a team before the transaction commits.
func (t *txn) markTeamDirty(teamID string) {
	if !slices.Contains(t.dirtyTeams, teamID) {
		t.dirtyTeams = append(t.dirtyTeams, teamID)
	}
}

// reviewTeams acts on what the transaction did to members, so that all that follows
// from the start or the end of a turn commits with it. A review may call for another.
func (t *txn) reviewTeams() error {
	for len(t.dirtyTeams) > 0 {
		id := t.dirtyTeams[0]
		t.dirtyTeams = t.dirtyTeams[1:]
		if err := t.skippable("update its team", func() error { return t.reviewOrFailTeam(id) }); err != nil {
			return err
		}
	}
	return nil
}

// reviewOrFailTeam fails a team whose review is skipped, since its lead would wait for ever.
func (t *txn) reviewOrFailTeam(id string) error {
	team, err := load(t, id)
	if err != nil {
		return err
	}
	t.wake(id)
	if t.salvaged == nil {
		return t.reviewTeam(team)
	}
	err = catchPanic(func() error { return t.reviewTeam(team) })
	if err != nil && !team.TeamEnding() {
		t.failTeam(roster{Record: team}, task.Errorf(task.ErrOther, "the team cannot go on: %s", brief(err)))
	}
	return err
}

func (t *txn) reviewTeam(team *record.Record) error {
	c, err := loadRoster(t, team)
	if err != nil {
		return err
	}
	for _, review := range []func(roster) error{t.reviewEndings, t.startMembers, t.reviewIdleness} {
		if team.TeamEnding() {
			break
		}
		if err := review(c); err != nil {
			return err
		}
	}
	if team.Stage == record.Done {
		return t.disband(c)
	}
	current := record.Park{Reason: record.ForTasks, Detail: team.Team.Detail()}
	if team.Stage == record.Parked && team.Park.Reason == record.ForTasks && *team.Park != current {
		return t.apply(team, record.Yield{Park: current})
	}
	return nil
}

// failTeam decides that a team fails. Its worker stops the members, and then ends it.
func (t *txn) failTeam(c roster, failure *task.Error) {
	c.Team.Over, c.Team.Failure = true, failure
	t.save(c.Record)
}

func (t *txn) reviewEndings(c roster) error {
	for _, member := range c.members {
		if member.Stage != record.Done || member.Member.Reviewed == member.Task.Turn || c.TeamEnding() {
			continue
		}
		member.Member.Reviewed = member.Task.Turn
		t.save(member)
		if err := t.reviewEnding(c, member); err != nil {
			return err
		}
	}
	return nil
}

// reviewEnding does nothing for a member that has only gone idle.
func (t *txn) reviewEnding(c roster, member *record.Record) error {
	name, failure := member.Task.Name, member.Task.Error
	report, kind := name+" was canceled, and has left the team.", task.ErrChildFailed
	switch {
	case failure != nil:
		report, kind = fmt.Sprintf("%s failed with %s: %s",
			name, failure.Kind, text.Clip(failure.Message, causeLength)), failure.Kind
	case !member.Task.CancelRequestedAt.IsZero():
	case member.Task.State == task.Succeeded && member.Member.Left:
		report = name + " has shut down."
	case member.Task.State == task.Succeeded:
		return nil
	}
	chain, err := lineage(t, c.Record)
	if err != nil {
		return err
	}
	if spent := overBudget(t, chain); kind == task.ErrBudget && task.IsKind(spent, kind) {
		t.failTeam(c, task.AsError(spent))
		return nil
	}
	if !member.Member.Started {
		t.failTeam(c, task.Errorf(kind, "the team did not start, because its member %s", report))
		return nil
	}
	released, err := t.releaseClaims(c, name)
	if err != nil {
		return err
	}
	if len(released) > 0 {
		report += "\nThese items of its are free again: " + text.Clip(strings.Join(released, ", "), causeLength)
	}
	if member.Member.Lead {
		return t.announce(c, nil, report)
	}
	return t.announce(c, c.lead(), report)
}

// startMembers keeps as many members starting as team.max_parallel_members allows.
func (t *txn) startMembers(c roster) error {
	if !c.Team.Starting {
		return nil
	}
	room, all := c.Rules.Team.MaxParallelMembers, true
	for _, member := range c.members {
		if member.Member.Started {
			continue
		}
		all = false
		room--
		if room >= 0 && member.Stage == record.Blocked {
			if err := t.enqueue(member); err != nil {
				return err
			}
		}
	}
	if all {
		c.Team.Starting = false
		t.save(c.Record)
	}
	return nil
}

// markStarted notes that a member's workspace is set up and its worker is running.
func (t *txn) markStarted(r *record.Record) {
	if r.IsMember() && !r.Member.Started {
		r.Member.Started = true
		t.save(r)
		t.markTeamDirty(r.Task.ParentID)
	}
}

// reviewIdleness tells the lead, once, that the last working member has gone idle,
// and the team's creator when a lead that is a member has too.
func (t *txn) reviewIdleness(c roster) error {
	lead, before := c.lead(), c.Team
	c.Team.Quiet = len(c.working(lead)) == 0
	if c.Team.Quiet && !before.Quiet {
		if err := t.announceIdle(c, lead); err != nil {
			return err
		}
	}
	c.Team.Idle = len(c.working(nil)) == 0
	if c.Team.Idle && !before.Idle && lead != nil {
		if err := t.announceIdle(c, nil); err != nil {
			return err
		}
	}
	if c.Team != before {
		t.save(c.Record)
		t.wake(c.Recipient) // Its wait may have nothing left to wait for.
	}
	return nil
}

// announceIdle gives each member's summary, since none sends an ending.
func (t *txn) announceIdle(c roster, to *record.Record) error {
	items, err := loadBoard(t, c.Record)
	if err != nil {
		return err
	}
	lines := []string{fmt.Sprintf("Every member of %s is idle.", c.Task.Name)}
	for _, member := range c.members {
		if member != to && !member.Member.Left {
			lines = append(lines, fmt.Sprintf("- %s (%s): %s",
				member.Task.Name, member.Task.Standing(), text.Line(member.Task.Summary, labelLength)))
		}
	}
	lines = append(lines, "") // or Markdown takes the rest for a part of the last member's line
	if all := items.List(""); len(all) > 0 {
		lines = append(lines,
			fmt.Sprintf("Board: %d of %d items completed.", len(items.List(task.ItemCompleted)), len(all)))
	}
	next := "Send more work, or end the team, which lands the edits that are left."
	if c.Team.Sent >= c.Rules.Team.MaxMessages {
		next = "The team has sent all the mail that it may (team.max_messages). End it."
	}
	return t.announce(c, to, strings.Join(append(lines, next), "\n"))
}

// disband makes ordinary finished tasks of the members of a team that has ended.
func (t *txn) disband(c roster) error {
	var names []string
	for _, member := range c.members {
		names = append(names, member.Task.Name)
		if member.Member.Left {
			continue
		}
		if err := t.apply(member, record.LeaveTeam{}); err != nil {
			return err
		}
	}
	_, err := t.releaseClaims(c, names...)
	return err
}

// dismiss makes a member leave its team, at the end of its turn if it is in one.
func (t *txn) dismiss(r *record.Record) error {
	if !r.IsMember() || r.Member.Left {
		return nil
	}
	r.Member.Reviewed = 0
	t.markTeamDirty(r.Task.ParentID)
	return t.apply(r, record.LeaveTeam{})
}

// memberTurn fits a task's next turn to its team, or refuses it. Whoever starts the
// turn, its ending goes to the team.
func (t *txn) memberTurn(r *record.Record, turn record.Turn) (record.Turn, error) {
	if !r.IsMember() {
		return turn, nil
	}
	team, err := load(t, r.Task.ParentID)
	switch {
	case err != nil || team.Stage == record.Done:
		return turn, err
	case team.TeamEnding():
		return turn, task.Errorf(task.ErrConflict, "its team, %s, is ending", team.Task.Name)
	case r.Member.Left:
		return turn, task.Errorf(task.ErrConflict,
			"%s has left its team; a message continues it once the team has ended", r.Task.Name)
	case r.Task.Turn >= team.Rules.Team.MaxMemberTurns:
		return turn, task.Errorf(task.ErrLimit, "%s has had its %d turns (team.max_member_turns). Do not try again",
			r.Task.Name, r.Task.Turn)
	}
	turn.Recipient = team.Task.ID
	return turn, nil
}

// busyTeams returns the teams that will send the caller a notice without its doing anything.
func (c *Caller) busyTeams(reader record.Reader) ([]*record.Record, error) {
	filter := record.Filter{Recipient: c.address(), Kind: task.KindTeam, Unfinished: true, Noticed: true}
	a := c.Attempt
	switch {
	case a == nil:
	case a.first.Member.Lead:
		team, err := load(reader, a.first.Task.ParentID)
		if err != nil || team.Team.Quiet || team.TeamEnding() {
			return nil, err
		}
		return []*record.Record{team}, nil
	default:
		// In an earlier turn it may have handed their endings over.
		filter.Recipient, filter.Parent = "", a.ID()
	}
	teams, err := reader.Tasks(filter)
	return slices.DeleteFunc(teams, func(team *record.Record) bool { return team.Team.Idle && !team.TeamEnding() }), err
}
