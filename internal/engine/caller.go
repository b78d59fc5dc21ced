package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Identity says who calls.
type Identity struct {
	Session string
	Dir     string
	Env     config.Env
	Via     task.Via
	// Host names the coding agent that calls, and Access is the most that it has itself.
	Host   string
	Access task.Access
	// Token is set for a remote caller, who reaches only that token's sessions.
	Token *task.Token
	// Attempt is set for a caller inside a task. It then is that task, in that
	// task's session, and reaches only what is below it, and its team.
	Attempt *Attempt
}

// Caller offers the verbs as one identity. A reply's notices stay pending until
// Confirm, or Conversation.Record, says that they were delivered.
type Caller struct {
	engine *Engine
	Identity
}

// As returns the verbs of the given identity.
func (e *Engine) As(identity Identity) *Caller {
	if identity.Attempt != nil {
		identity.Session = identity.Attempt.first.Task.SessionID
	} else if identity.Token != nil {
		identity.Session = sessionsOf(identity.Token.ID) + identity.Session
	}
	return &Caller{engine: e, Identity: identity}
}

// address is where the caller's notices go.
func (c *Caller) address() string {
	if c.Attempt != nil {
		return c.Attempt.ID()
	}
	return record.SessionPrefix + c.Session
}

// planCaller describes the caller to the planner. A task's children get its
// environment, under whatever the calling process adds: that process was not
// given the model's key.
func (c *Caller) planCaller() plan.Caller {
	from := plan.Caller{Dir: c.Dir, Env: c.Env, Via: c.Via, Host: c.Host, Access: c.Access, Token: c.Token}
	if a := c.Attempt; a != nil {
		place := a.Place()
		from.Parent = &plan.Parent{
			Plan: &a.Plan, Models: a.models.usable(), Dir: place.Outward(place.Dir), Visiting: place.Visiting,
			Mirror: place.Mirror, Env: a.Env,
		}
		from.Dir, from.Env = place.Outward(c.Dir), a.Plan.ChildEnv(a.Env, c.Env)
		if c.Via == task.ViaMCP && a.first.Task.Kind == task.KindAgent {
			// All that its MCP server adds is how its own harness was started, such as a second login.
			from.Env = a.Env
		}
	}
	return from
}

// may refuses a verb that the calling task's definition does not give it, by
// whichever route the call came.
func (c *Caller) may(tool string) error {
	if c.Attempt != nil && !c.Attempt.Plan.Tools.Allows(tool) {
		return task.Errorf(task.ErrForbidden, "this task may not use %s. Do not try again", tool)
	}
	return nil
}

// scope selects the tasks that the caller lists by default.
func (c *Caller) scope() record.Filter {
	if c.Attempt != nil {
		return record.Filter{Below: c.Attempt.first.Path}
	}
	return record.Filter{Session: c.Session, Sessions: c.sessions()}
}

// find returns the task that an id or name refers to. A name means the newest in
// the caller's scope; the owner also reaches the only one of that name in its project, or else anywhere.
func (c *Caller) find(reader record.Reader, ref string) (*record.Record, error) {
	var found *record.Record
	var err error
	if strings.HasPrefix(ref, plan.IDPrefix) {
		found, err = first(reader, record.Filter{ID: ref})
	} else if ref != "" {
		found, err = c.findName(reader, ref)
	}
	if err != nil {
		return nil, err
	}
	if found != nil && strings.HasPrefix(found.Task.SessionID, c.sessions()) &&
		(c.Attempt == nil || strings.HasPrefix(found.Path, c.Attempt.first.Path) || c.Attempt.seesInTeam(found)) {
		return found, nil
	}
	recent := c.scope()
	recent.Limit = 10
	records, err := reader.Tasks(recent)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, r := range records {
		if !slices.Contains(names, r.Task.Name) {
			names = append(names, r.Task.Name)
		}
	}
	return nil, task.Errorf(task.ErrNotFound, "%s", text.Unknown("task", ref, names))
}

// maxNamesakes bounds how many tasks of one name are searched for one of the caller's project.
const maxNamesakes = 100

func (c *Caller) findName(reader record.Reader, name string) (*record.Record, error) {
	named := c.scope()
	named.Name = name
	found, err := first(reader, named)
	if found != nil || err != nil {
		return found, err
	}
	if c.Attempt != nil {
		return c.teammateNamed(reader, name)
	}
	anywhere, err := reader.Tasks(record.Filter{Name: name, Sessions: c.sessions(), Limit: maxNamesakes})
	if slices.ContainsFunc(anywhere, c.sharesProject) {
		anywhere = slices.DeleteFunc(anywhere, func(r *record.Record) bool { return !c.sharesProject(r) })
	}
	switch {
	case err != nil || len(anywhere) == 0:
		return nil, err
	case len(anywhere) > 1:
		return nil, task.Errorf(task.ErrInvalid, "several tasks in other sessions are named %q; use an id, such as %s",
			name, anywhere[0].Task.ID)
	}
	return anywhere[0], nil
}

func (c *Caller) sharesProject(r *record.Record) bool {
	return c.Dir != "" && r.Project != "" &&
		fspath.Resolve(r.Project) == c.engine.home.ProjectRoot(fspath.Resolve(c.Dir))
}

// mayChangeAs refuses a name that has led out of the caller's session and project. Names such
// as "tests" repeat between projects, so such a match is more likely a slip than meant. A caller
// that names no directory is in no project, and reaches a name that only one task has.
func (c *Caller) mayChangeAs(ref string, r *record.Record) error {
	if ref == r.Task.ID || c.Dir == "" || r.Task.SessionID == c.Session || c.sharesProject(r) {
		return nil
	}
	return task.Errorf(task.ErrInvalid,
		"no task here is named %q, but one in %s is; if you mean that one, use its id, %s", ref, r.Project, r.Task.ID)
}

// findOther is find for a verb that changes a task.
func (c *Caller) findOther(reader record.Reader, ref string) (*record.Record, error) {
	r, err := c.findAwaitable(reader, ref)
	if err != nil {
		return nil, err
	}
	return r, c.mayChangeAs(ref, r)
}

// findAwaitable is find for a verb that a task cannot use on itself.
func (c *Caller) findAwaitable(reader record.Reader, ref string) (*record.Record, error) {
	r, err := c.find(reader, ref)
	if err == nil && c.Attempt != nil && r.Task.ID == c.Attempt.ID() {
		return nil, task.Errorf(task.ErrForbidden, "%s is the calling task itself; name a task below it", ref)
	}
	if err == nil && c.Attempt != nil && r.Rules.Reviewer && r.Task.ParentID == c.Attempt.ID() {
		return nil, task.Errorf(task.ErrForbidden, "%s judges the calling task's work, which may only look at it", ref)
	}
	if err == nil && c.Attempt != nil && c.Attempt.seesInTeam(r) && (!c.Attempt.first.Member.Lead || !r.IsMember()) {
		return nil, task.Errorf(task.ErrForbidden,
			"a member may look at %s, but not direct it or wait for it; use team_send, and stop until mail wakes you",
			ref)
	}
	return r, err
}

// lookUp is find in a snapshot of its own.
func (c *Caller) lookUp(ctx context.Context, ref string) (*record.Record, error) {
	return view(ctx, c.engine, func(reader record.Reader) (*record.Record, error) {
		return c.find(reader, ref)
	})
}

// update is Engine.update, refused to a task that has been stopped.
func (c *Caller) update(ctx context.Context, write func(t *txn, self *record.Record) error) error {
	if c.Attempt == nil {
		return c.engine.update(ctx, func(t *txn) error {
			if err := c.checkToken(t); err != nil {
				return err
			}
			return write(t, nil)
		})
	}
	return c.Attempt.update(ctx, func(t *txn, self *record.Record) error {
		if self.Stopping() {
			return task.Errorf(task.ErrConflict, "the calling task is being canceled")
		}
		return write(t, self)
	})
}

// Agents lists the agents that the caller can delegate to.
func (c *Caller) Agents(_ context.Context, req task.AgentsRequest) (task.AgentsReply, error) {
	if err := c.may(toolname.ListAgents); err != nil {
		return task.AgentsReply{}, err
	}
	return c.engine.planner.Agents(c.planCaller(), req)
}

// Workflows lists the saved workflows and plans that the caller can run.
func (c *Caller) Workflows(context.Context, struct{}) (task.WorkflowsReply, error) {
	if err := c.may(toolname.ListAgents); err != nil {
		return task.WorkflowsReply{}, err
	}
	return c.engine.planner.Workflows(c.planCaller())
}
