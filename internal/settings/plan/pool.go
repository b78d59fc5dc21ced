package plan

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/errand/errand/internal/agents/harness"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/settings/provider"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/task"
)

// StartedWith tells the planner of the cluster that its daemon is in, if any. It then
// refuses new work while the settings name another.
func (p *Planner) StartedWith(cluster config.Cluster) { p.cluster = &cluster }

// choosePool checks the pool that a spec names. A group only passes it to its steps.
func (d *draft) choosePool() error {
	spec := d.Spec
	started := d.planner.cluster
	now := d.settings.Cluster
	switch {
	case started != nil && started.DatabaseURL+now.DatabaseURL != "" && !reflect.DeepEqual(*started, now) &&
		d.caller.Parent == nil:
		return task.Errorf(task.ErrConflict,
			"[cluster] has changed since the daemon started; "+
				"run `errand daemon stop`, and the next command starts it with the new settings")
	case spec.Pool == "":
		return nil
	case started == nil || started.DatabaseURL == "":
		return invalid("a pool needs a cluster; set database_url under [cluster] in config.toml, or leave pool out")
	}
	if err := config.CheckPool(spec.Pool); err != nil {
		return invalid("pool %v", err)
	}
	if d.Kind.HasSteps() {
		return nil
	}
	if spec.Isolated != nil && !*spec.Isolated {
		return invalid("a pool's task works on a copy of the project, and isolated is false")
	}
	elsewhere := *d.settings
	elsewhere.Elsewhere = true
	d.settings = &elsewhere
	d.Spec.Isolated = new(true)
	d.Rules.Pool = spec.Pool
	return nil
}

// remoteParent is how the parent is isolated, if the task works in its worktree and the
// checkout is on another node.
func (d *draft) remoteParent() *Isolation {
	if parent := d.caller.Parent; parent != nil && parent.Visiting != nil &&
		fspath.Inside(parent.Visiting.Repo.Top, d.Spec.Cwd) {
		return parent.Visiting
	}
	return nil
}

func (d *draft) locateRepository(ctx context.Context) (workspace.Location, error) {
	if above := d.remoteParent(); above != nil {
		return above.Repo, nil
	}
	return workspace.Locate(ctx, d.Spec.Cwd, d.caller.Env)
}

// fitToPool refuses what cannot be sent to another node. Below a pool's task, it supplies what the
// project's settings would, if they were on this node.
func (d *draft) fitToPool(own *Isolation) error {
	if above := d.remoteParent(); above != nil {
		if d.Spec.Base != "" || own.Land == task.LandBranch {
			return invalid("base and land: branch need the project's branches, which are on another node")
		}
		own.Setup, own.Teardown, own.Copy, own.Clean = above.Setup, above.Teardown, above.Copy, above.Clean
		own.Checks, own.VerifyTimeout = above.Checks, above.VerifyTimeout
	}
	if d.Rules.Pool == "" {
		return nil
	}
	// Most have no such folder.
	if stored, _ := os.ReadDir(filepath.Join(own.Repo.Common, "lfs", "objects")); len(stored) > 0 {
		return invalid("the repository uses Git LFS, whose files do not travel to a pool")
	}
	return nil
}

// usesPool reports whether the task, or any of its steps, goes to a pool.
func (p *Plan) usesPool() bool {
	return p.Rules.Pool != "" || slices.ContainsFunc(p.Steps, func(step Plan) bool { return step.usesPool() })
}

// requireReviewerHere refuses a reviewer that has taken over models which only a pool's nodes can call.
func (d *draft) requireReviewerHere(models []record.Model) (err error) {
	if !d.usesPool() || d.caller.Previews {
		return nil
	}
	here := *d.settings
	here.Elsewhere = false
	for _, model := range slices.Backward(models) {
		if model.Harness != "" {
			_, err = harness.Find(&here, d.caller.Env, d.Spec.Cwd, model.Harness)
		} else {
			_, err = provider.Through(model, &here, d.caller.Env)
		}
		if err == nil {
			return nil
		}
	}
	if err != nil {
		return invalid("a reviewer runs on this node, not in the pool, and needs a model that works here: %v", err)
	}
	return nil
}

// FitToNode adds this node's own settings to the plan of a pool's task. The plan was made on another
// machine, and knows nothing of the keys, caches and folders here.
func (p *Planner) FitToNode(planned *Plan) error {
	settings, err := p.settings.LoadUser(p.env)
	if err != nil {
		return err
	}
	planned.KeyEnv = slices.Concat(planned.KeyEnv, provider.OwnKeyVariables(settings))
	if planned.Spec.Access == task.AccessFull {
		return nil
	}
	planned.Confinement.Network = planned.Confinement.Network.Narrow(settings.Sandbox.Network)
	planned.PassEnv = slices.Concat(planned.PassEnv, settings.Sandbox.PassEnv)
	planned.Reveal = slices.Concat(planned.Reveal, settings.Sandbox.Reveal)
	planned.Writable = slices.Concat(planned.Writable, settings.Workspace.Writable)
	if planned.BelowSandbox() {
		planned.Scratch = scratchOf(planned.Spec.Cwd, p.env)
	}
	return nil
}

// Reach returns a model with the address and key that this node has for its provider.
func (p *Planner) Reach(model record.Model) (record.Model, error) {
	settings, err := p.settings.LoadUser(p.env)
	if err != nil {
		return model, err
	}
	return provider.Through(model, settings, p.env)
}
