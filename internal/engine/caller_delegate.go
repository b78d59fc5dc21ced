package engine

import (
	"context"
	"slices"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const planAttachment = "plan"

// Delegate stores a task, starts it if a slot is free, and returns it.
func (c *Caller) Delegate(ctx context.Context, spec task.Spec) (task.Reply, error) {
	if err := c.may(toolname.Delegate); err != nil {
		return task.Reply{}, err
	}
	from := c.planCaller()
	planned, err := c.engine.planner.Plan(from, spec)
	if err != nil {
		return task.Reply{}, err
	}
	return c.submit(ctx, from, &planned, spec.Conversation,
		func(t *txn, parent *record.Record) (*record.Record, error) {
			return c.repeated(t, parent, spec.Key)
		})
}

// findRepeat returns the task that stands for a request already, or nil.
type findRepeat func(t *txn, parent *record.Record) (*record.Record, error)

// submit admits a plan, unless earlier finds a task that stands for it already. It is
// the only way in: every limit on new work is checked here.
func (c *Caller) submit(
	ctx context.Context, from plan.Caller, planned *plan.Plan, said []task.Remark, earlier findRepeat,
) (task.Reply, error) {
	if c.Attempt != nil && c.Attempt.supervisors.checking.Load() {
		return task.Reply{}, task.Errorf(task.ErrForbidden, "a setup, verify or teardown command cannot start a task")
	}
	forked := &forkSources{Caller: c, said: said, origins: map[string]*plan.Origin{}}
	if err := forked.gather(ctx, planned); err != nil {
		return task.Reply{}, err
	}
	envID, err := c.engine.envs.Put(from.Env)
	if err != nil {
		return task.Reply{}, err
	}
	defer c.engine.envs.Release(envID)

	var reply task.Reply
	err = c.update(ctx, func(t *txn, parent *record.Record) error {
		r, err := earlier(t, parent)
		if err == nil && r == nil {
			t.PutChunks(forked.chunks)
			r, err = c.admit(t, parent, planned, envID)
		}
		if err == nil {
			reply.Task = r.Task
			reply.Task.Summary = "" // A repeat delivers nothing; wait or get does.
		}
		return err
	})
	return reply, err
}

// Preview checks a spec as Delegate would, and starts nothing.
func (c *Caller) Preview(_ context.Context, spec task.Spec) (task.Preview, error) {
	if err := c.may(toolname.Delegate); err != nil {
		return task.Preview{}, err
	}
	from := c.planCaller()
	from.Previews = true
	planned, err := c.engine.planner.Plan(from, spec)
	return planned.Preview(), err
}

// repeated returns the task that the caller has already started with this key.
func (c *Caller) repeated(t *txn, parent *record.Record, key string) (*record.Record, error) {
	if key == "" {
		return nil, nil
	}
	keyed := record.Filter{Session: c.Session, Key: key}
	if parent != nil {
		keyed.Parent = parent.Task.ID
	}
	return first(t, keyed)
}

func (c *Caller) admit(t *txn, parent *record.Record, planned *plan.Plan, envID string) (*record.Record, error) {
	if parent != nil {
		if err := t.checkRoomBelow(parent, planned); err != nil {
			return nil, err
		}
	} else if err := overTokenBudget(t, c.Session, task.ErrLimit); err != nil {
		return nil, err
	}
	if name := planned.Spec.Name; name != "" {
		rival := c.scope()
		rival.Name, rival.Unfinished = name, true
		other, err := first(t, rival)
		if err != nil {
			return nil, err
		}
		if other != nil {
			return nil, task.Errorf(task.ErrConflict,
				"%s, which has not ended, is named %q already; check on it, or choose another name",
				other.Task.ID, name)
		}
	}
	r, err := t.create(parent, c.Session, planned, record.Turn{Recipient: c.address(), EnvID: envID, FromPrompt: true})
	if err != nil {
		return nil, err
	}
	if r.Task.Kind == task.KindTeam {
		r.Team = record.TeamState{Creator: c.address(), Starting: true}
		t.save(r)
	}
	if !planned.Step.InWorkflow { // Its script has chosen to share the files.
		t.warnOfOtherWriter(r)
	}
	return r, t.enqueue(r)
}

// checkRoomBelow applies the limits that a worker's new task must keep, and counts it.
func (t *txn) checkRoomBelow(parent *record.Record, planned *plan.Plan) error {
	const final = "Do not try again: do the work yourself, or say what is left"
	limits := parent.Rules.Limits
	// A task at a limit can still be reviewed. Its rounds bound that, and a reviewer starts nothing.
	counts := !planned.Rules.Reviewer
	isCall := planned.Step.InWorkflow
	if counts && !isCall && parent.Depth >= limits.MaxDepth {
		return task.Errorf(task.ErrLimit, "tasks nest at most %d deep (limits.max_depth). %s", limits.MaxDepth, final)
	}
	chain, err := lineage(t, parent)
	if err != nil {
		return err
	}
	if isCall && planned.HasWorkflow() && countWorkflows(chain) >= limits.MaxDepth {
		return task.Errorf(task.ErrLimit, "workflows nest at most %d deep (limits.max_depth)", limits.MaxDepth)
	}
	// A workflow counts its own calls. One that brings another such allowance counts here too.
	counts = counts && (!isCall || planned.HasWorkflow())
	root := chain[len(chain)-1]
	if counts && root.Spawned+planned.Size() > limits.MaxTreeTasks {
		return task.Errorf(task.ErrLimit, "workers may start at most %d tasks below %s (limits.max_tree_tasks). %s",
			limits.MaxTreeTasks, root.Task.Name, final)
	}
	if err := overBudget(t, chain); err != nil {
		return task.Errorf(task.ErrLimit, "%v. %s", err, final)
	}
	if err := checkMeasurable(chain, planned.AllModels()); err != nil {
		return err
	}
	parent.Delegated = true
	parent.MadeTeam = parent.MadeTeam || planned.Kind == task.KindTeam
	if counts {
		root.Spawned += planned.Size()
	}
	t.save(parent)
	t.save(root)
	return nil
}

// create stores a planned task, and the steps of a group, each with its first turn open.
func (t *txn) create(
	parent *record.Record, session string, planned *plan.Plan, turn record.Turn,
) (*record.Record, error) {
	id := planned.ID
	r := &record.Record{
		Task: planned.Task(), Rules: planned.Rules, Key: planned.Spec.Key,
		OwnerNode: t.engine.node, Path: id + "/", Depth: 1, Turn: record.Turn{Stage: record.Done},
		Member: record.Membership{Lead: planned.Leads},
	}
	r.Task.SessionID, r.Task.CreatedAt = session, t.now
	if parent != nil {
		r.Task.ParentID = parent.Task.ID
		r.Path = parent.Path + r.Path
		r.Depth = parent.Depth
		if !parent.Task.Kind.Composite() || r.Rules.Reviewer {
			r.Depth++
		} else if parent.Task.Kind == task.KindGroup {
			r.GroupTurn = 1
		}
	}
	r.Project, r.Outline = planned.Project, planned.Outline()
	if parent != nil {
		r.Project, r.IsolatedIDs = parent.Project, slices.Clip(parent.IsolatedIDs)
		r.Contender = parent.Outline.Mode == string(plan.BestOf) && !r.Rules.Reviewer
	}
	if r.Rules.Isolated {
		r.IsolatedIDs = append(r.IsolatedIDs, id)
	}
	if r.Task.Name == "" {
		var err error
		if r.Task.Name, err = freeName(t); err != nil {
			return nil, err
		}
	}
	t.insert(r)
	t.AddSearchText(id, text.Joined("\n", r.Task.Name, r.Task.DisplayName, planned.Spec.Prompt, planned.Spec.Command))
	if planned.Origin != nil {
		t.Inherit(id, planned.Origin.Digests)
		t.SharePictures(planned.Origin.Task, id)
	}
	for _, attached := range planned.Pictures {
		t.PutPicture(id, attached)
	}
	if err := t.attach(id, planAttachment, planned); err != nil {
		return nil, err
	}
	if err := t.open(r, turn); err != nil {
		return nil, err
	}
	turn.Recipient = id
	for i := range planned.Steps {
		if _, err := t.create(r, session, &planned.Steps[i], turn); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// open starts a task's next turn, which uses its environment until it ends.
func (t *txn) open(r *record.Record, turn record.Turn) error {
	if r.Task.Turn > 0 {
		turn.LogStart = t.engine.logs.Size(r.Task.ID)
	}
	if r.OwnerNode != t.engine.node && t.engine.envs.Has(turn.EnvID) {
		turn.EnvID = "" // It does not leave this node.
	}
	return t.apply(r, record.Open{Turn: turn, Detail: r.Rules.WaitsFor})
}
