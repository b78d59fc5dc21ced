package view

import (
	"cmp"
	"context"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/task"
)

// Need is why a task is in the inbox.
type Need string

// The needs.
const (
	NeedsAnswer    Need = "answer"
	NeedsUnblocked Need = "blocked"
	NeedsLanding   Need = "held"
	NeedsMending   Need = "failed"
	NeedsMerging   Need = "branch"
)

// urgency puts first what holds up an agent.
var urgency = []Need{NeedsAnswer, NeedsUnblocked, NeedsLanding, NeedsMending, NeedsMerging}

// failureLife is how long a failure that left no work stays in the inbox. It covers a weekend.
const failureLife = 72 * time.Hour

// NeedOf says what a task in the inbox waits for.
func NeedOf(t task.Task) Need {
	switch {
	case t.State == task.AwaitingInput:
		return NeedsAnswer
	case Blocked(t):
		return NeedsUnblocked
	case landed(t) && t.Changes.Branch != "":
		return NeedsMerging
	case Failure(t) != nil:
		return NeedsMending
	}
	return NeedsLanding
}

// WaitingSince is when a task in the inbox began to wait.
func WaitingSince(t task.Task) time.Time {
	if t.InputRequest != nil {
		return cmp.Or(t.InputRequest.AskedAt, t.StartedAt)
	}
	return t.FinishedAt
}

// inbox returns what waits for a person, with its details: by urgency, and then oldest first.
func (s Source) inbox(ctx context.Context) (inbox []task.Task, cut bool, err error) {
	waiting := map[string]task.Task{}
	merged := mergedBranches{}
	for _, source := range []struct {
		request task.ListRequest
		waits   func(task.Task) bool
	}{
		{task.ListRequest{State: task.AwaitingInput}, func(task.Task) bool { return true }},
		{task.ListRequest{Held: true}, func(t task.Task) bool { return t.State.Ended() && !Idle(t) }},
		{task.ListRequest{Unsettled: true}, func(t task.Task) bool {
			if NeedOf(t) == NeedsMerging {
				return !merged.has(ctx, t.Project, t.Changes.Branch)
			}
			return Blocked(t) || time.Since(t.FinishedAt) < failureLife
		}},
	} {
		request := source.request
		request.All, request.Details, request.Limit = true, true, largestPage
		page, err := s.Reader.List(ctx, request)
		if err != nil {
			return nil, false, err
		}
		cut = cut || page.Cursor != ""
		for _, t := range page.Tasks {
			if source.waits(t) {
				waiting[t.ID] = t
			}
		}
	}
	inbox = slices.SortedFunc(maps.Values(waiting), func(a, b task.Task) int {
		return cmp.Or(cmp.Compare(slices.Index(urgency, NeedOf(a)), slices.Index(urgency, NeedOf(b))),
			WaitingSince(a).Compare(WaitingSince(b)), OldestFirst(a, b))
	})
	return inbox, cut, nil
}

// mergedBranches asks git once for each project. It keeps the names of the unmerged branches, or nil if git failed.
type mergedBranches map[string][]string

// has reports whether a branch has been merged into the project's checkout, or deleted. In doubt it has not.
func (m mergedBranches) has(ctx context.Context, project, branch string) bool {
	unmerged, asked := m[project]
	if !asked {
		out, err := exec.CommandContext(ctx, "git", "-C", project,
			"for-each-ref", "--no-merged=HEAD", "--format=%(refname:lstrip=2)", "refs/heads").Output()
		if err == nil {
			unmerged = strings.Split(string(out), "\n")
		}
		m[project] = unmerged
	}
	return unmerged != nil && !slices.Contains(unmerged, branch)
}
