package isolate

import (
	"context"
	"fmt"
	"slices"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// contribution is what is known of one step's edits in the worktree of its group.
type contribution struct {
	step task.Task
	// edits has one entry for each turn of the step, oldest first.
	edits []workspace.Work
}

func (c contribution) byAgent() bool { return c.step.Kind == task.KindAgent }

// repairGroup sends the work of a group back to the agent whose step made it fail the gate. If that is
// not known, the agent that ended last gets it. With no agent, the try ends.
func (r *runner) repairGroup(ctx context.Context, blocked *obstacle) error {
	all, err := r.contributions(ctx)
	if err != nil {
		return err
	}
	agents := slices.DeleteFunc(slices.Clone(all), func(c contribution) bool { return !c.byAgent() })
	if len(agents) == 0 {
		return r.endTry(r.recordObstacle(blocked))
	}
	var culprit *contribution
	switch {
	case len(agents) == 1:
	case blocked.run != nil:
		culprit, err = r.bisect(ctx, all, blocked.run.Tree)
	default:
		culprit, err = r.mainAuthor(ctx, agents, blocked.files)
	}
	if err != nil && ctx.Err() != nil {
		return err
	}
	r.service.logError(err) // One agent can still mend the whole.

	mender := agents[len(agents)-1]
	cause := "It is for you to mend, whichever step caused it."
	if culprit != nil && culprit.byAgent() {
		mender = *culprit
		cause = "The cause seems to be in your step. Mend it wherever it is."
	} else if culprit != nil {
		cause = fmt.Sprintf("The cause seems to be in the step %s, which is a command, so it is for you to mend.",
			culprit.step.Name)
	}
	blocked.advice = text.Paragraphs(
		fmt.Sprintf("Your task is a step of %s, whose edits are judged together. Those of all its steps "+
			"are now in your files, and count as yours below. %s", r.task.Name, cause),
		blocked.advice)
	if r.EarlierEdits == nil {
		r.EarlierEdits = map[string][]workspace.Work{}
	}
	r.EarlierEdits[mender.step.ID] = mender.edits
	r.messageFor = mender.step.ID
	return r.repair(ctx, blocked)
}

// contributions has an entry for each step that may write in the group's worktree, in the order in which they ended.
func (j *job) contributions(ctx context.Context) ([]contribution, error) {
	steps, err := j.attempt.Children().Writers(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(steps, func(a, b task.Task) int { return a.FinishedAt.Compare(b.FinishedAt) })
	all := make([]contribution, len(steps))
	for i, step := range steps {
		// They may include those of a step that ran beside it, which at worst picks another agent.
		latest, err := j.editsOf(ctx, step, nil)
		if err != nil {
			return nil, err
		}
		edits := slices.Clone(j.EarlierEdits[step.ID])
		if !latest.Empty() && !slices.Contains(edits, latest) {
			edits = append(edits, latest)
		}
		all[i] = contribution{step, edits}
	}
	return all, nil
}

// bisect returns a step before which the gate passes, and after which it fails, or nil if it finds none.
// failed is the tree with the edits of all the steps.
func (j *job) bisect(ctx context.Context, all []contribution, failed string) (*contribution, error) {
	// trees[i] is the tree before step i. Those before trees[good] are unknown.
	trees := make([]string, len(all)+1)
	good, bad := len(all), len(all)
	trees[bad] = failed
	for ; good > 0; good-- {
		before, ok, err := j.takeOut(ctx, all[good-1].edits, trees[good])
		if err != nil {
			return nil, err
		}
		if !ok {
			break
		}
		trees[good-1] = before
	}
	passes := func(i int) (bool, error) {
		if trees[i] == failed {
			return false, nil
		}
		run, err := j.runOnBase(ctx, trees[i])
		return run.passed(), err
	}
	if passed, err := passes(good); err != nil || !passed {
		return nil, err
	}
	for bad-good > 1 {
		middle := (good + bad) / 2
		passed, err := passes(middle)
		switch {
		case err != nil:
			return nil, err
		case passed:
			good = middle
		default:
			bad = middle
		}
	}
	return &all[good], nil
}

// takeOut returns a tree without some edits. ok is false if later edits overlap them.
func (j *job) takeOut(ctx context.Context, edits []workspace.Work, tree string) (without string, ok bool, err error) {
	for _, work := range slices.Backward(edits) {
		merged, err := j.repo.Merge(ctx, reversed(work), tree)
		if err != nil || len(merged.Conflicts) > 0 {
			return "", false, err
		}
		tree = merged.Tree
	}
	return tree, true, nil
}

// mainAuthor returns the last of the steps that changed the most of some files, or nil if none changed any.
func (j *job) mainAuthor(ctx context.Context, all []contribution, files []string) (*contribution, error) {
	var author *contribution
	most := 1
	for i, c := range all {
		others := slices.Clone(files)
		for _, work := range c.edits {
			changed, err := j.repo.Files(ctx, work)
			if err != nil {
				return nil, err
			}
			others = slices.DeleteFunc(others, func(name string) bool { return slices.Contains(changed, name) })
		}
		if count := len(files) - len(others); count >= most {
			author = &all[i]
			most = count
		}
	}
	return author, nil
}
