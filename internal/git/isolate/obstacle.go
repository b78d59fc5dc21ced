package isolate

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// obstacle is why work cannot land. The target was not changed.
type obstacle struct {
	// state is what the task's changes become.
	state     task.ChangeState
	reason    string
	conflicts []string
	// advice is what to tell an agent, if it could remove the obstacle.
	advice string
	// kind is set if the work did not pass the gate, and final if not even no_verify lands it as it is.
	kind  task.ErrorKind
	final bool
	// run is the run of the verify commands that failed, if one did.
	run *checkRun
	// files lists those that the gate objects to, if it names any.
	files []string
}

func (o *obstacle) Error() string { return o.reason }

// held is an obstacle that only the user can remove or overrule.
func held(format string, args ...any) *obstacle {
	return &obstacle{state: task.ChangesHeld, reason: fmt.Sprintf(format, args...)}
}

func conflict(files []string, reason string) *obstacle {
	return &obstacle{
		state: task.ChangesConflict, reason: reason, conflicts: files,
		advice: "Your edits could not be merged: " + reason + ". Change them so that they can be, and finish.",
	}
}

func mergeConflict(files []string) *obstacle {
	return conflict(files, "its edits conflict with changes made meanwhile in "+listed(files))
}

// workIsKept ends the error of a task whose edits could not land.
const workIsKept = "Nothing has landed, and the work is kept."

// recordObstacle shows an obstacle in the task's changes, and returns it as the task's failure.
func (j *job) recordObstacle(o *obstacle) *task.Error {
	j.mark(o.state)
	j.showReason(o)
	kind := cmp.Or(o.kind, task.ErrMergeConflict)
	if o.kind != "" {
		j.changes.Verified = false
	}
	if j.pending().Empty() {
		return task.Errorf(kind, "%s\nThe task changed no file.", o.reason)
	}
	return task.Errorf(kind, "%s\n%s", o.reason, workIsKept)
}

func (j *job) showReason(o *obstacle) {
	j.changes.Reason = o.reason
	j.changes.Conflicts = o.conflicts
	j.changes.Protected = nil
	if o.final {
		j.changes.Protected = o.files
	}
}

// askToResolve is the message that asks an agent to resolve the conflicts that its files now show.
func askToResolve(merged workspace.Merged) string {
	return fmt.Sprintf("The project changed while you worked, and your edits conflict with that in %s.\n\n%s\n"+
		"Your files now hold the project as it stands (HEAD) with your edits on top, uncommitted. "+
		"Resolve each conflict so that both sides keep their intent, remove the conflict markers, and finish.",
		listed(merged.Conflicts), text.Clip(merged.Messages, evidenceBytes))
}

// checkResolved refuses work that still has the conflicts that the agent was asked to resolve.
func (j *job) checkResolved(ctx context.Context, work workspace.Work) error {
	if j.ConflictTree == "" {
		return nil
	}
	if work.Result.Tree == j.ConflictTree && j.status().phase == pinned {
		return j.restoreConflict(ctx, work.Base)
	}
	marked, err := j.repo.Unresolved(ctx, work)
	if err != nil || len(marked) == 0 {
		return err
	}
	return conflict(marked, "conflict markers are left in "+listed(marked))
}

// restoreConflict is for an agent that touched nothing. Some conflicts leave no marker and would
// pass for resolved, so the work goes back to what it was before the merge with base.
func (j *job) restoreConflict(ctx context.Context, base workspace.Commit) error {
	merged, err := j.repo.Merge(ctx, j.BeforeConflict, base.Tree)
	if err != nil {
		return err
	}
	if err := j.repo.Pin(ctx, j.task.ID, j.pinName(), j.BeforeConflict.Result.ID); err != nil {
		return err
	}
	j.Work = j.BeforeConflict
	j.ConflictTree = ""
	if err := j.describe(ctx, nil); err != nil {
		return err
	}
	return mergeConflict(merged.Conflicts)
}

// listed names the first few files.
func listed(files []string) string {
	const most = 10
	if len(files) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(files[:most], ", "), len(files)-most)
	}
	return strings.Join(files, ", ")
}
