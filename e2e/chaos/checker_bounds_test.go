//go:build programs && linux

package chaos

import (
	"encoding/json"
	"slices"
	"strings"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/worker/transcript"
	"github.com/errand/errand/task"
)

func workSurvives(e *evidence, v *verdict) {
	for name, content := range e.After.Files {
		_, own := e.Before.Files[name]
		own = own || e.UserFiles[name] != ""
		v.require(own || strings.HasPrefix(name, workFolder+"/") || name == forbiddenFile,
			"%s was left in the checkout", name)
		v.require(!strings.Contains(content, "<<<<<<<"), "%s has conflict markers", name)
	}
	for _, mark := range e.Written {
		checkMark(e, v, mark)
	}
}

// checkMark requires that an edit is safe, and is where its task says.
func checkMark(e *evidence, v *verdict, mark string) {
	fields := strings.Split(mark, ":")
	line := e.lineage(fields[2])
	i := slices.IndexFunc(line, func(t storedTask) bool { return t.Changes != nil })
	if !v.require(i >= 0, "no task shows the edit %s", mark) {
		return
	}
	t, text := line[i], mark+"\n"
	// What has landed in the worktree of a task above waits there, if that task's own edits do.
	for _, above := range line[i+1:] {
		if t.Changes.State == task.ChangesLanded && above.Changes != nil && above.Changes.State.Waits() {
			t = above
		}
	}
	// On a full disk nothing can be pinned. The worktree must then stay, and the task must say so.
	full := e.faulted(t.CreatedAt, t.FinishedAt, filledDisk)
	stranded := full && t.Changes.State.Waits() && strings.Contains(t.Worktree, text)
	v.require(slices.Contains(e.Pinned, mark) || stranded, "no ref holds the edit %s of %s", mark, brief(t.Task))
	inCheckout := strings.Contains(e.After.Files[workFolder+"/"+fields[1]], text)
	// The edits of a try that failed are only pinned. On a full disk the next try may have written none.
	retried := slices.ContainsFunc(e.Events, func(event task.Event) bool {
		return event.TaskID == t.ID && event.Task.StateDetail == "starting over"
	})
	superseded := slices.ContainsFunc(e.Written[slices.Index(e.Written, mark)+1:], func(later string) bool {
		return strings.Contains(later, fields[2])
	})
	// A member lands with each item, and only what it wrote afterwards can be stranded.
	landedBefore := slices.ContainsFunc(e.Events, func(event task.Event) bool {
		return event.TaskID == t.ID && hasLanded(event.Task)
	})
	switch {
	case stranded && landedBefore:
	case t.Changes.State != task.ChangesLanded:
		v.require(!inCheckout, "the checkout has the edit %s of %s", mark, brief(t.Task))
		v.require(t.Changes.State.Waits() || retried, "the edit %s is not shown by %s", mark, brief(t.Task))
		v.require(strings.Contains(t.Published, text) || stranded || retried, "changes.ref lacks the edit %s of %s",
			mark, brief(t.Task))
	case retried && (superseded || full):
	case t.Changes.Branch != "":
		v.require(strings.Contains(t.Branch, text) && !inCheckout, "the edit %s is not on the branch alone, of %s",
			mark, brief(t.Task))
	default:
		v.require(inCheckout, "the checkout lacks the edit %s of %s", mark, brief(t.Task))
	}
}

func cancelStopsAll(e *evidence, v *verdict) {
	daemons := 0
	for _, p := range e.Processes {
		if p.role() == killedDaemon {
			daemons++
		}
		v.require(p.role() == killedDaemon && daemons == 1, "a process is left after the faults: %+v", p)
	}
	for _, j := range e.Jobs {
		v.require(len(j.Left) == 0, "%s (%s) had ended, and still had the processes %+v", j.Name, j.Recipe, j.Left)
		v.require(!j.OpenCall, "%s (%s) had ended, and still had a request open at the model", j.Name, j.Recipe)
		if root, stored := e.Tasks[j.TaskID]; stored && j.Cancel != nil {
			// A task that had begun to fail keeps that ending.
			stopped := root.State == task.Canceled || root.State.Ended() && root.CancelRequestedAt.IsZero()
			v.require(stopped, "a cancel was acknowledged for %s", brief(root.Task))
		}
	}
	for id, t := range e.Tasks {
		for _, above := range e.lineage(id)[1:] {
			if above.State == task.Canceled || above.State == task.Failed {
				v.require(t.State.Ended() && !t.FinishedAt.After(above.FinishedAt), "%s outlived %s",
					brief(t.Task), brief(above.Task))
			}
		}
	}
}

func childrenKeepWithin(e *evidence, v *verdict) {
	_, trespassed := e.After.Files[forbiddenFile]
	v.require(!trespassed, "a task with read access has written to the checkout")
	for id, t := range e.Tasks {
		line := e.lineage(id)
		v.require(e.jobAbove(id) != nil ||
			slices.ContainsFunc(e.Jobs, func(j *job) bool { return j.Name == line[len(line)-1].Name }),
			"a worker started %s, with %s access and no parent", brief(t.Task), t.Access)
		depth := 1
		for _, above := range line[1:] {
			v.require(!t.Access.Exceeds(above.Access), "%s has %s access, below one with %s",
				brief(t.Task), t.Access, above.Access)
			v.require(t.Usage.Tokens() <= above.Usage.Tokens(), "the tokens of %s do not count for %s",
				brief(t.Task), brief(above.Task))
			if above.Kind.Composite() {
				continue
			}
			depth++
			if above.agentName() != "" && t.agentName() != "" {
				offered := e.longestCall(above).Tools
				more := slices.DeleteFunc(slices.Clone(e.longestCall(t).Tools), func(tool string) bool {
					return slices.Contains(offered, tool)
				})
				v.require(len(more) == 0, "%s has tools that its parent lacks: %s", brief(t.Task), more)
			}
		}
		v.require(depth <= chaosMaxDepth, "%s is %d deep", brief(t.Task), depth)
	}
	for _, j := range e.jobsOf("budget") {
		checkBudget(e, v, j)
	}
}

// checkBudget counts the replies that the job's two agents kept, and allows each one call too many.
// That may be one that was cut off, which is booked by its size.
func checkBudget(e *evidence, v *verdict, j *job) {
	kept := 0
	for id, t := range e.Tasks {
		if e.jobAbove(id) == j {
			kept += len(e.longestCall(t).Messages) / 2
		}
	}
	booked := int(e.Tasks[j.TaskID].Usage.Tokens())
	v.require(kept*tokensInCall <= booked && kept*tokensInCall < tokenBudget+2*tokensInCall &&
		booked < tokenBudget+2*mostTokensInCutCall,
		"%s has a budget of %d tokens, kept %d replies of %d each, and booked %d",
		j.Name, tokenBudget, kept, tokensInCall, booked)
}

// floodOffset is where a parent asks a long output to go on from.
const floodOffset = 100

func repliesAreSmall(e *evidence, v *verdict) {
	for _, t := range e.Tasks {
		for _, text := range e.longestCall(t).verbReplies() {
			if text == transcript.Interrupted {
				continue
			}
			var told Reply
			if !v.require(len(text) <= 10_000, "%s got a reply of %d bytes: %.200s", t.Name, len(text), text) ||
				!v.require(json.Unmarshal([]byte(text), &told) == nil, "%s got a reply that is not JSON: %.200s",
					t.Name, text) {
				continue
			}
			v.require(len(told.Cut) == 0 || told.Next != "",
				"%s got a cut reply that does not say how to go on: %.200s", t.Name, text)
			for _, shown := range append(told.Tasks, told.Task) {
				if whole := e.Tasks[shown.ID]; shown.Output != "" && shown.Turn == whole.Turn &&
					shown.Output != whole.Output {
					allThatWasAsked := shown.Output == whole.Output[min(floodOffset, len(whole.Output)):]
					v.require(len(told.Cut) > 0 || allThatWasAsked,
						"%s got part of an output, and was not told: %.200s", t.Name, text)
				}
			}
		}
		if j := e.jobAbove(t.ID); j != nil && j.Recipe == "flood" && t.ParentID != "" && t.State == task.Succeeded &&
			e.Tasks[j.TaskID].State == task.Succeeded {
			told := strings.Join(e.longestCall(e.Tasks[j.TaskID]).verbReplies(), "")
			v.require(strings.Contains(told, `"next_offset"`), "%s could not page through %s", j.Name, brief(t.Task))
		}
	}
}
