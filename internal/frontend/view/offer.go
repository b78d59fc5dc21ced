package view

import (
	"slices"

	"github.com/errand/errand/task"
)

// Action is something that a person does to a task from a view.
type Action string

// The actions.
const (
	Answer        Action = "answer"
	Approve       Action = "approve"
	Deny          Action = "deny"
	Message       Action = "message"
	Mail          Action = "mail"
	End           Action = "end"
	ForceEnd      Action = "force-end"
	Cancel        Action = "cancel"
	Retry         Action = "retry"
	Land          Action = "land"
	LandOnBranch  Action = "land-on-branch"
	LandUnchecked Action = "land-unchecked"
	Resolve       Action = "resolve"
	Undo          Action = "undo"
	Discard       Action = "discard"
	Dismiss       Action = "dismiss"
)

// Offers reports whether an action makes sense for a task as it stands.
func Offers(t task.Task, action Action) bool {
	question := t.InputRequest
	edits := changesOf(t)
	finished := t.State.Ended() && (t.Changes == nil || !t.Changes.Landing)
	switch action {
	case Answer:
		return question != nil && !question.Approval
	case Approve, Deny:
		return question != nil && question.Approval
	case Message:
		return t.Kind.Converses() && t.State != task.AwaitingInput && !t.Skipped()
	case Mail, End, ForceEnd:
		return t.Kind == task.KindTeam && !t.State.Ended()
	case Cancel:
		return !finished || Idle(t)
	case Retry:
		// A skipped step runs when its group is retried, and a spent budget must be raised first.
		return finished && t.Kind != task.KindTeam && !Idle(t) && !t.Skipped() && !t.OutOfBudget()
	case Land:
		return finished && (edits.Waits() || edits == task.ChangesUndone)
	case LandOnBranch:
		return finished && edits.Waits()
	case LandUnchecked:
		return finished && edits.Waits() && hasGate(t) && len(t.Changes.Protected) == 0
	case Resolve:
		return finished && edits == task.ChangesConflict && t.Kind == task.KindAgent
	case Undo:
		return finished && edits == task.ChangesLanded && t.Changes.Branch == ""
	case Discard:
		return finished && edits.Waits() && !Idle(t)
	case Dismiss:
		return finished && t.Unsettled && !edits.Waits()
	}
	return false
}

func hasGate(t task.Task) bool {
	return gateIsBroken(t) || len(t.Changes.Gate) > 0 || t.Changes.State == task.ChangesRejected
}

func gateIsBroken(t task.Task) bool { return t.Error != nil && t.Error.Kind == task.ErrGateBroken }

// Offer is an action that decides something about a task, in the words that a view shows.
type Offer struct {
	Action Action
	Label  string
	// Confirm is the question to ask first, if the action is hard to take back.
	Confirm string
	// Advised marks the one action that is the usual next step, if there is one.
	Advised bool
}

// Decisions lists the actions that fit a task, other than those which send it words. The advised one is first.
func Decisions(t task.Task) []Offer {
	all := []Offer{
		{Action: Resolve, Label: "Have the agent resolve it"},
		retryOffer(t),
		landOffer(t),
		{Action: LandOnBranch, Label: "Land on a branch"},
		{
			Action: LandUnchecked, Label: "Land without the check",
			Confirm: "Land the edits of " + t.Name + " without running its check or its review?",
		},
		{Action: Undo, Label: "Undo landing"},
		{
			Action: Discard, Label: "Discard",
			Confirm: "Give up the unlanded work of " + t.Name + " and of all below it?",
		},
		{Action: Dismiss, Label: "Dismiss"},
		{Action: End, Label: "End team", Confirm: "End " + t.Name + ", and land the edits that are left?"},
		{
			Action: ForceEnd, Label: "Force the end",
			Confirm: "End " + t.Name + " now? Members that are working are canceled, and their edits held.",
		},
		cancelOffer(t),
	}
	offers := slices.DeleteFunc(all, func(offer Offer) bool { return !Offers(t, offer.Action) })
	if i := slices.IndexFunc(offers, func(offer Offer) bool { return offer.Action == advised(t) }); i >= 0 {
		first := offers[i]
		first.Advised = true
		return slices.Insert(slices.Delete(offers, i, i+1), 0, first)
	}
	return offers
}

// advised never names Land for work that failed or was cut off, since that may be half done.
func advised(t task.Task) Action {
	switch edits := changesOf(t); {
	case edits == task.ChangesConflict:
		return Resolve
	case edits == task.ChangesHeld && t.State == task.Succeeded && t.CancelRequestedAt.IsZero():
		return Land
	}
	return ""
}

func landOffer(t task.Task) Offer {
	offer := Offer{Action: Land, Label: "Land"}
	switch edits := changesOf(t); {
	case edits == task.ChangesConflict, edits == task.ChangesRejected:
		offer.Label = "Try to land again"
	case edits == task.ChangesHeld && t.State != task.Succeeded:
		offer.Label = "Land as it is"
		offer.Confirm = t.Name + " did not finish. Land the edits that it left?"
	}
	return offer
}

func retryOffer(t task.Task) Offer {
	if t.Kind.HasSteps() && t.State != task.Succeeded {
		return Offer{
			Action: Retry, Label: "Rerun what failed",
			Confirm: "Run again the steps of " + t.Name + " that did not succeed?",
		}
	}
	return Offer{Action: Retry, Label: "Retry", Confirm: "Run " + t.Name + " again from its start?"}
}

func cancelOffer(t task.Task) Offer {
	switch {
	case Idle(t):
		return Offer{
			Action: Cancel, Label: "Remove from team",
			Confirm: "Take " + t.Name + " out of its team, and hold the edits that it has not landed?",
		}
	case t.State.Ended():
		return Offer{Action: Cancel, Label: "Stop the landing", Confirm: "Stop the landing of " + t.Name + "?"}
	}
	return Offer{Action: Cancel, Label: "Cancel", Confirm: "Cancel " + t.Name + " and everything below it?"}
}

// BranchFor is the name that a view suggests for a task's branch.
func BranchFor(t task.Task) string { return "errand/" + t.Name }
