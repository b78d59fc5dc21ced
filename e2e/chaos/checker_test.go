//go:build programs && linux

package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

const brokenRule = "broken rule: "

// rule is something that must hold, and the test of it against a round's evidence.
type rule struct {
	name  string
	judge func(*evidence, *verdict)
}

var rules = []rule{
	{ruleStored, acceptedIsStored},
	{ruleStatus, statusIsTrue},
	{ruleEndings, endingsArriveOnce},
	{ruleWork, workSurvives},
	{ruleCancel, cancelStopsAll},
	{ruleLimits, childrenKeepWithin},
	{ruleContext, repliesAreSmall},
	{ruleVerified, verifiedTreesPass},
	{ruleBatches, onlyBadResultsFail},
	{ruleReviews, roundsAreReviewedOnce},
	{ruleCalls, callsRunOnce},
	{ruleCheckpoints, editsCanBeUndone},
	{ruleSandbox, sandboxHolds},
	{ruleUser, userIsLeftAlone},
}

func (r rule) test(e *evidence) (v verdict) {
	r.judge(e, &v)
	return v
}

type verdict struct {
	checks   int
	breaches []string
}

func (v *verdict) require(holds bool, otherwise string, values ...any) bool {
	v.checks++
	if !holds {
		v.breaches = append(v.breaches, fmt.Sprintf(otherwise, values...))
	}
	return holds
}

// brief describes a task in the report of a violation.
func brief(t task.Task) string {
	return fmt.Sprintf("%s %s (%s) turn %d, %s %s %s %s",
		t.Kind, t.Name, t.ID, t.Turn, t.State, t.StateDetail, ToJSON(t.Error), ToJSON(t.Changes))
}

func acceptedIsStored(e *evidence, v *verdict) {
	for _, j := range e.Jobs {
		v.require(len(j.Refused) == 0, "%s (%s) was refused: %q", j.Name, j.Recipe, j.Refused)
		_, stored := e.Tasks[j.TaskID]
		v.require(stored || j.TaskID == "", "%s (%s) was acknowledged, and is gone", j.Name, j.TaskID)
		for _, said := range j.Said {
			t := e.Tasks[said.TaskID]
			i := slices.IndexFunc(t.Messages, func(m task.Message) bool {
				return m.ID == said.ID && m.Text == said.Text
			})
			if !v.require(i >= 0, "the message %s to %s was acknowledged, and is gone", said.ID, brief(t.Task)) ||
				t.agentName() == "" {
				continue
			}
			m := t.Messages[i]
			v.require(m.Delivery != task.Pending || !t.State.Ended(), "the message %s is still queued for %s",
				m.ID, brief(t.Task))
			// An approval is not shown to the model.
			if m.Delivery == task.Delivered && t.turns()[m.Turn-1].State == task.Succeeded &&
				t.State == task.Succeeded && t.Access != task.AccessAsk {
				times := strings.Count(ToJSON(e.longestCall(t).Messages), said.Text)
				v.require(times == 1, "the model of %s was told %d times of the delivered message %s",
					brief(t.Task), times, m.ID)
			}
		}
	}
	for _, t := range e.Tasks {
		if t.ParentID == "" && e.jobAbove(t.ID) == nil {
			v.require(!slices.ContainsFunc(e.Jobs, func(j *job) bool { return j.Name == t.Name }),
				"a repeated request made a second %s", brief(t.Task))
		}
	}
	logged := map[string]string{}
	for _, event := range e.Events {
		logged[event.Cursor] = ToJSON(event)
	}
	for _, event := range e.Observed {
		v.require(logged[event.Cursor] == ToJSON(event), "an event that was sent is not in the log: %s", ToJSON(event))
	}
}

func statusIsTrue(e *evidence, v *verdict) {
	latest := map[string]task.Task{}
	for _, event := range e.Events {
		was, seen := latest[event.TaskID]
		is := event.Task
		latest[event.TaskID] = is
		switch {
		case !seen:
		case is.Turn == was.Turn:
			v.require(is.State == was.State || was.State.CanBecome(is.State), "%s became %s", brief(was), is.State)
		default:
			v.require(is.Turn == was.Turn+1 && was.State.Ended(), "%s went on to turn %d", brief(was), is.Turn)
		}
	}
	for _, j := range e.Jobs {
		v.require(j.Over, "%s (%s) did not end after the faults", j.Name, j.Recipe)
	}
	for id, t := range e.Tasks {
		v.require(t.State.Ended(), "nothing ends %s", brief(t.Task))
		v.require(t.State == latest[id].State && t.Turn == latest[id].Turn, "the log ends at %s, for %s",
			brief(latest[id]), brief(t.Task))
		for _, turn := range t.turns() {
			switch turn.State {
			case task.Succeeded:
				checkSuccess(e, v, turn)
			case task.Failed:
				v.require(explained(e, turn), "no fault explains %s", brief(turn))
			default:
			}
		}
	}
	for _, call := range e.Calls {
		kept := slices.ContainsFunc(call.Messages, func(m scripted.Message) bool {
			return strings.Contains(m.Text, cutText)
		})
		v.require(!kept, "%s took a reply that was cut off for a whole one", call.Speaker)
	}
}

// checkSuccess requires that the work came to its end.
func checkSuccess(e *evidence, v *verdict, t task.Task) {
	j := e.jobAbove(t.ID)
	// An agent of these that a crash has kept from its work has nothing left to fail at.
	avoidable := []string{"conflict", "canceled tree", "rejected review"}
	if j != nil && j.TaskID == t.ID && !slices.Contains(avoidable, j.Recipe) {
		v.require(strings.HasPrefix(j.recipe.expected, "succeeded"), "the recipe %q cannot succeed, but there is %s",
			j.Recipe, brief(t))
	}
	switch t.Kind {
	case task.KindTeam:
	case task.KindGroup:
		succeeded := 0
		for _, child := range t.Children {
			if child.State == task.Succeeded {
				succeeded++
			}
		}
		v.require(succeeded == len(t.Children) || succeeded > 0 && j != nil && j.Recipe == "best of",
			"%s has the steps %s", brief(t), ToJSON(t.Children))
	default:
		v.require(strings.Contains(t.Output, finalText), "%s did not come to its end: %.200q", brief(t), t.Output)
		v.require(t.Kind != task.KindCommand || t.ExitCode != nil && *t.ExitCode == 0, "%s has the exit code %s",
			brief(t), ToJSON(t.ExitCode))
	}
}

// explained reports whether a failure was expected, or is what one of the faults must cause.
func explained(e *evidence, t task.Task) bool {
	hit := func(kinds ...string) bool { return e.faulted(t.CreatedAt, t.FinishedAt, kinds...) }
	j, kind := e.jobAbove(t.ID), t.Error.Kind
	of := func(recipe string) bool { return j != nil && j.Recipe == recipe }
	switch {
	case j != nil && strings.HasPrefix(j.recipe.expected, string(kind)), hit(filledDisk):
		return true
	case kind == task.ErrChildFailed, kind == task.ErrDependencyFailed:
		return true // The step's own failure is judged.
	case kind == task.ErrScript && strings.Contains(t.Error.Message, callFailed), kind == task.ErrGateBroken:
		// So is that of a call or a reviewer.
		return slices.ContainsFunc(e.childrenOf(t.ID), func(c storedTask) bool { return c.State != task.Succeeded })
	case kind == task.ErrExitStatus:
		return of("graph") || of("workflow") && ToJSON(t.ExitCode) == "1" || hit(killedCommand)
	case kind == task.ErrVerifyFailed:
		return of("batch") || hit(killedCommand) // onlyBadResultsFail judges those.
	case kind == task.ErrReviewRejected:
		return of("review") // roundsAreReviewedOnce does.
	case kind == task.ErrMergeConflict:
		return heldForEdits(e, t, of("shared file"))
	case kind == task.ErrNoResult && t.Harness == "toy" && of("conflict"):
		return true // The stand-in harness has no answer when it is sent its conflict.
	case kind == task.ErrInterrupted, kind == task.ErrNoResult && t.Harness == "toy":
		return hit(killedDaemon, killedSupervisor, killedHarness, killedBoth)
	}
	return false
}

// heldForEdits reports whether a task's work was held because the checkout did not keep still.
func heldForEdits(e *evidence, t task.Task, sharesFile bool) bool {
	says := func(reason string) bool { return strings.Contains(t.Error.Message, reason) }
	switched := slices.ContainsFunc(e.UserSteps, func(step userStep) bool {
		return step.Action == actionSwitch && step.From.Before(t.FinishedAt) && step.Until.After(t.CreatedAt)
	})
	return says("the checkout has moved") && switched || says("files were edited meanwhile") ||
		says("the files kept changing") && sharesFile
}

// claimTime is how long a notice in an unconfirmed reply is kept from other replies.
const claimTime = 5 * time.Second

// sessionsGetEachOnce passes each delivery to count, and returns the last of each notice.
func sessionsGetEachOnce(e *evidence, v *verdict, count func(task.Task, string)) map[string]delivery {
	slices.SortFunc(e.Deliveries, func(a, b delivery) int { return a.Got.Compare(b.Got) })
	last := map[string]delivery{}
	for _, d := range e.Deliveries {
		count(d.Task, d.Notice)
		if j := e.jobAbove(d.Task.ID); j != nil {
			v.require(j.Session == d.Session, "the session %s was told of %s", d.Session, brief(d.Task))
		}
		if first, repeated := last[d.Notice]; repeated {
			crashed := e.faulted(first.Asked, d.Got, killedDaemon, killedBoth, replacedBinary, handedOver) ||
				first.Confirmed.Sub(first.Asked) >= claimTime
			v.require(crashed && d.Asked.Before(first.Confirmed),
				"%s came again with no crash during its delivery, for %s", d.Notice, brief(d.Task))
		}
		last[d.Notice] = d
	}
	return last
}

func endingsArriveOnce(e *evidence, v *verdict) {
	type ending struct {
		id   string
		turn int
	}
	notices := map[ending][]string{}
	count := func(t task.Task, notice string) {
		if key := (ending{t.ID, t.Turn}); t.State.Ended() && notice != "" && !slices.Contains(notices[key], notice) {
			notices[key] = append(notices[key], notice)
		}
	}
	last := sessionsGetEachOnce(e, v, count)
	for _, parent := range e.Tasks {
		seen := map[string]bool{}
		for _, text := range e.longestCall(parent).verbReplies() {
			var told Reply
			_ = json.Unmarshal([]byte(text), &told) // repliesAreSmall judges its form.
			for _, t := range append(told.Tasks, told.Task) {
				count(t, t.NoticeID)
				if t.NoticeID != "" {
					v.require(!seen[t.NoticeID] && last[t.NoticeID].Notice == "", "%s came twice, to %s",
						t.NoticeID, brief(parent.Task))
					seen[t.NoticeID] = true
				}
			}
		}
	}
	for id, t := range e.Tasks {
		parent, j := e.Tasks[t.ParentID], e.jobAbove(id)
		// A group, a team, a workflow and a harness get notices in their own ways, and a parent that failed
		// gets no more. A reviewer's verdict goes to the gate.
		hasReader := t.ParentID == "" || parent.agentName() != "" && parent.State == task.Succeeded
		if j == nil || !hasReader || t.isReviewer() {
			continue
		}
		for _, turn := range t.turns() {
			// A landing that outlasts its call ends with a notice of its own.
			count := len(notices[ending{id, turn.Turn}])
			v.require(!turn.State.Ended() || count >= 1 && count <= 1+j.Landings, "%d notices told of %s",
				count, brief(turn))
		}
	}
}
