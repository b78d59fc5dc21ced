package task

import "strings"

// Standing says in a few words what became of the edits. Only those in the user's checkout are "landed".
func (c *Changes) Standing() string {
	switch {
	case c.State == ChangesLanded && c.Branch != "":
		return "on branch " + c.Branch
	case c.State == ChangesLanded && c.GatheredIn != "":
		return "gathered in " + c.GatheredIn
	}
	return string(c.State)
}

// Standing is the task's state as a reader should be told it, which is more exact for some failures.
func (t Task) Standing() string {
	switch {
	case t.Skipped():
		return "skipped"
	case t.LandedAfterFailure():
		return t.Changes.Standing()
	case t.Error != nil && t.Error.Kind.Declared():
		return string(t.Error.Kind)
	}
	return string(t.State)
}

// Headline is the task's id and where it stands, in words that no task or model has chosen.
func (t Task) Headline() Headline {
	headline := Headline{TaskID: t.ID, State: t.State}
	switch standing := t.Standing(); {
	case t.LandedAfterFailure() && t.Changes.Branch != "":
		headline.Standing = "on a branch"
	case t.LandedAfterFailure() && t.Changes.GatheredIn != "":
		headline.Standing = "gathered"
	case standing != string(t.State):
		headline.Standing = standing
	}
	return headline
}

// Skipped reports whether t is a step that never started, because one that it needs did not succeed.
func (t Task) Skipped() bool {
	return t.Error != nil && t.Error.Kind == ErrDependencyFailed && t.StartedAt.IsZero()
}

// OutOfBudget reports whether a budget stopped t or one of its steps. Its error then says whose to raise.
func (t Task) OutOfBudget() bool {
	if t.Error == nil {
		return false
	}
	stepRanOut := strings.Contains(t.Error.Message, " failed with "+string(ErrBudget)+": ")
	return t.Error.Kind == ErrBudget || t.Error.Kind == ErrChildFailed && stepRanOut
}

// LandedAfterFailure reports whether t failed only because its edits could not land, and they have
// landed since. Its state and its error stay those of the finished turn.
func (t Task) LandedAfterFailure() bool {
	if t.Error == nil || t.Changes == nil || t.Changes.State != ChangesLanded {
		return false
	}
	kind := t.Error.Kind
	return kind == ErrVerifyFailed || kind == ErrReviewRejected || kind == ErrGateBroken || kind == ErrMergeConflict
}

// UnlandedChildren lists the children whose edits wait for somebody to land them. Those of an
// isolated task are left out: they land with it, or are the tries that lost a best of N.
func (t Task) UnlandedChildren() (waiting []Child) {
	if t.Changes != nil && !t.Changes.InPlace && t.Kind != KindTeam {
		return nil
	}
	for _, child := range t.Children {
		if child.State.Ended() && child.Changes.Waits() {
			waiting = append(waiting, child)
		}
	}
	return waiting
}
