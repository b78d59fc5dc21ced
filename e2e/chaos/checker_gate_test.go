//go:build programs && linux

package chaos

import (
	"encoding/json"
	"slices"
	"strings"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/task"
)

func verifiedTreesPass(e *evidence, v *verdict) {
	v.require(e.CheckoutFailure == "", "the checkout fails the check: %s", e.CheckoutFailure)
	for _, t := range e.Tasks {
		if t.Changes == nil || !t.Changes.Verified {
			continue
		}
		if !v.require(t.Verified != nil, "no run of the check has passed for %s", brief(t.Task)) {
			continue
		}
		v.require(t.Verified.Failure == "", "the tree of %s fails its check: %s", brief(t.Task), t.Verified.Failure)
		for _, mark := range e.resultOf(t) {
			v.require(slices.Contains(t.Verified.Marks, mark), "the edit %s was not checked, of %s",
				mark, brief(t.Task))
		}
	}
}

// resultOf gives the marks at a task's changes.ref that it and those below it have made.
func (e *evidence) resultOf(t storedTask) []string {
	return slices.DeleteFunc(strings.Fields(t.Published), func(mark string) bool {
		author := strings.Split(mark, ":")[2]
		return !slices.ContainsFunc(e.lineage(author), func(above storedTask) bool { return above.ID == t.ID })
	})
}

func hasLanded(t task.Task) bool { return t.Changes != nil && t.Changes.State == task.ChangesLanded }

// batchSteps gives those steps of a batch job whose names start with a prefix.
func (e *evidence) batchSteps(j *job, prefix string) []storedTask {
	return slices.DeleteFunc(e.childrenOf(j.TaskID), func(t storedTask) bool {
		return !strings.HasPrefix(t.Name, j.part(prefix))
	})
}

func onlyBadResultsFail(e *evidence, v *verdict) {
	rejected := func(t storedTask) bool {
		return t.Error != nil && t.Error.Kind == task.ErrVerifyFailed &&
			!e.faulted(t.CreatedAt, t.FinishedAt, killedCommand, filledDisk)
	}
	landed := func(t storedTask) bool { return hasLanded(t.Task) }
	for _, j := range e.jobsOf("batch") {
		for _, t := range e.batchSteps(j, goodStep) {
			v.require(!rejected(t), "a good result was sent back: %s", brief(t.Task))
		}
		for _, t := range e.batchSteps(j, badStep) {
			v.require(!landed(t), "a bad result has landed: %s", brief(t.Task))
		}
		rivals := e.batchSteps(j, rivalStep)
		for i, t := range rivals {
			other := rivals[len(rivals)-1-i]
			v.require(!landed(t) || !landed(other), "%s has landed beside its rival", brief(t.Task))
			v.require(!rejected(t) || landed(other), "%s was sent back, and its rival has not landed", brief(t.Task))
		}
	}
}

// sharedCheck reports whether the bad step of a batch job was checked together with other results.
func (e *evidence) sharedCheck(j *job) bool {
	return slices.ContainsFunc(e.Events, func(event task.Event) bool {
		return event.Task.Name == j.part(badStep) && strings.Contains(event.Task.StateDetail, "that it shares with")
	})
}

func (t storedTask) isReviewer() bool { return strings.HasPrefix(t.DisplayName, "Review of ") }

// reviewRound is the verdict of a reviewer, and the marks that it was shown.
type reviewRound struct {
	task.Verdict
	marks []string
}

// reviewsOf gives the finished reviews of a task's work, oldest first.
func (e *evidence) reviewsOf(id string) (rounds []reviewRound) {
	for _, t := range e.childrenOf(id) {
		if t.isReviewer() && t.State == task.Succeeded {
			round := reviewRound{marks: strings.Fields(strings.TrimPrefix(t.Output, finalText))}
			_ = json.Unmarshal(t.Result, &round.Verdict) // What cannot be read approves nothing.
			rounds = append(rounds, round)
		}
	}
	return rounds
}

func roundsAreReviewedOnce(e *evidence, v *verdict) {
	for _, j := range e.jobsOf("review", "rejected review") {
		t, rounds := e.Tasks[j.TaskID], e.reviewsOf(j.TaskID)
		v.require(len(rounds) <= reviewRounds, "%d reviews were made of %s", len(rounds), brief(t.Task))
		conversation := ToJSON(e.longestCall(t).Messages)
		for i, round := range rounds {
			told := strings.Count(conversation, finding(len(round.marks)))
			v.require(told <= 1, "the author was told %d times of round %d of %s", told, i+1, brief(t.Task))
			if i+1 < len(rounds) {
				v.require(!slices.Equal(round.marks, rounds[i+1].marks), "%q was reviewed twice, of %s",
					round.marks, brief(t.Task))
				v.require(told > 0, "the author was not told of round %d of %s", i+1, brief(t.Task))
			}
		}
		if hasLanded(t.Task) || t.Error != nil && t.Error.Kind == task.ErrReviewRejected {
			i := len(rounds) - 1
			decided := i >= 0 && rounds[i].Approved == hasLanded(t.Task) && slices.Equal(rounds[i].marks, e.resultOf(t))
			v.require(decided, "the reviews %+v do not decide the edits %q of %s", rounds, e.resultOf(t), brief(t.Task))
		}
	}
}

// callsRunOnce lets a call of a workflow run again only as another task, once the last has ended without success.
func callsRunOnce(e *evidence, v *verdict) {
	latest := map[string]task.Task{}
	for _, line := range e.WorkflowCalls {
		call, id, _ := strings.Cut(line, ":")
		t := e.Tasks[id].Task
		if earlier, ran := latest[call]; ran {
			v.require(earlier.State != task.Succeeded && earlier.FinishedAt.Before(t.CreatedAt),
				"the call %s ran as %s, and again as %s", call, brief(earlier), brief(t))
		}
		latest[call] = t
	}
	for _, j := range e.jobsOf("workflow", "isolated workflow") {
		t := e.Tasks[j.TaskID]
		if t.State != task.Succeeded {
			continue
		}
		succeeded := slices.DeleteFunc(e.childrenOf(t.ID), func(call storedTask) bool {
			return call.State != task.Succeeded
		})
		v.require(len(succeeded) == j.Calls, "%d tasks succeeded for the %d calls of %s",
			len(succeeded), j.Calls, brief(t.Task))
	}
}
