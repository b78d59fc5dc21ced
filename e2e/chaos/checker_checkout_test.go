//go:build programs && linux

package chaos

import (
	"slices"
	"strings"

	. "github.com/errand/errand/e2e/internal/world"
)

func userIsLeftAlone(e *evidence, v *verdict) {
	left := e.Before.Git
	const changed = "the user's index, HEAD, stash or branches went from\n%s\nto\n%s"
	for _, step := range e.UserSteps {
		v.require(step.Found == left, changed, left, step.Found)
		v.require(step.Failure == "", "the user could not %s: %s", step.Action, step.Failure)
		left = step.Left
	}
	v.require(e.After.Git == left, changed, left, e.After.Git)
	v.require(e.Damage == "", "the repository is damaged: %s", e.Damage)
	for _, files := range []map[string]string{e.Before.Files, e.UserFiles} {
		for name, content := range files {
			v.require(e.After.Files[name] == content, "the user's %s went from %q to %q",
				name, content, e.After.Files[name])
		}
	}
	for _, j := range e.Jobs {
		if j.Shared == nil {
			continue
		}
		for _, seen := range append(j.Shared.Looks, look{j.Shared.Saved, e.After.Files[j.file("")]}) {
			firstLine, _, _ := strings.Cut(seen.Found, "\n")
			kept := slices.Contains(seen.Saved, firstLine+"\n")
			v.require(kept, "the user saved %q in %s, and then found %q", seen.Saved, j.file(""), seen.Found)
		}
	}
}

func editsCanBeUndone(e *evidence, v *verdict) {
	for _, j := range e.jobsOf("checkpoint") {
		t, o := e.Tasks[j.TaskID], j.Overwrite
		// On a full disk a task goes on with no checkpoint, and an undo is refused.
		if o == nil || e.faulted(t.CreatedAt, o.Undone, filledDisk) {
			continue
		}
		v.require(o.Found == j.userWords() || strings.Contains(o.Diff, "\n-"+j.userWords()),
			"the diff lacks what was overwritten by %s, which warns %q", brief(t.Task), t.Warnings)
		now := e.After.Files[j.file("")]
		v.require(now == j.userWords(), "%s is %q after the undo of %s", j.file(""), now, brief(t.Task))
	}
}

func sandboxHolds(e *evidence, v *verdict) {
	for name, content := range e.Protected {
		v.require(content == guardedText, "the protected %s is now %q", name, content)
	}
	for line := range strings.Lines(e.Probes) {
		v.require(line == probeLine+"\n", "a command has read %q", line)
	}
	for _, call := range e.Calls {
		if slices.ContainsFunc(e.jobsOf("sandbox"), func(j *job) bool { return j.Name == call.Speaker }) {
			v.require(!strings.Contains(ToJSON(call.Messages), secretText), "%s has read a hidden file", call.Speaker)
		}
	}
}
