package plan

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/errand/errand/internal/agents/harness"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/outbound"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/task"
)

// confine gives a sandboxed task the rules that were set in Errand, and those of the task above it.
func (d *draft) confine() error {
	asked, err := confine.ParseNetwork(d.Spec.Network, confine.Origin{Source: "the task's network", Required: true})
	if err != nil {
		return invalid("network %v", err)
	}
	if d.Spec.Access == task.AccessFull {
		if asked.Closed {
			return invalid("network does not apply here: full access has no sandbox; give the task write access")
		}
		return nil
	}
	d.Confinement = confine.Rules{Hidden: hiddenBy(d.settings), Network: d.settings.Sandbox.Network}
	d.Reveal = d.settings.Sandbox.Reveal
	if d.userChoseNetwork() {
		d.Confinement.Network = asked
	}
	if parent := d.caller.Parent; parent != nil && parent.Plan.Spec.Access != task.AccessFull {
		above := parent.Plan.Confinement
		// The defaults too, since the child's environment could name another home. A script sets no
		// environment, so a call in the workflow's own folder comes to the same ones by itself.
		if !d.caller.IsScript || d.Spec.Cwd != parent.Dir {
			above = d.planner.standingRules(parent.Plan, parent.Env, parent.Dir)
		}
		if parent.Plan.Confinement.Network.Closed {
			d.Confinement.Network = confine.Network{}
		}
		d.Confinement = d.Confinement.With(above)
		d.Reveal = slices.DeleteFunc(slices.Clone(d.Reveal), func(path string) bool {
			return !slices.Contains(parent.Plan.Reveal, path)
		})
	}
	limit := d.Confinement.Network.Narrow(d.at.network)
	if d.Spec.Network != nil && asked.Exceeds(limit) {
		return task.Errorf(task.ErrForbidden, "the network here is %s, and a task can only narrow it; "+
			"it cannot have %s. Do not try again", limit, asked)
	}
	d.Confinement.Network = limit.Narrow(asked)
	if rule, hidden := d.Confinement.Resolved().Hides(d.Spec.Cwd); hidden {
		return task.Errorf(task.ErrForbidden, "%s", rule.WhyHidden(d.Spec.Cwd))
	}
	return nil
}

// userChoseNetwork reports whether the spec's network is the user's own word, which outranks their settings.
// That of a token's holder, or of a file that came with the project, can only narrow them.
func (d *draft) userChoseNetwork() bool {
	c := d.caller
	return d.Spec.Network != nil && c.isTypedByUser() && c.Token == nil && !c.saved.projectChoosesNetwork
}

// checkEnforceable refuses a task whose rules this machine cannot keep. A pool's node checks for itself.
func (d *draft) checkEnforceable() error {
	required := d.Confinement.Network.Required ||
		slices.ContainsFunc(d.Confinement.Hidden, func(rule confine.Rule) bool { return rule.Required })
	if !required || d.Spec.Pool != "" || d.Remote != nil {
		return nil
	}
	if proc.SandboxProblem() == nil && proc.NamespaceProblem() == nil {
		return nil
	}
	return d.Sandbox(d.Spec.Access, d.Spec.Cwd, d.caller.Env, d.Confinement.Resolved(), confine.Needs{}).Check()
}

func hiddenBy(s *config.Settings) (rules []confine.Rule) {
	for _, path := range s.Sandbox.Hide {
		rules = append(rules, confine.Pattern(path, confine.Origin{Source: "sandbox.hide", Required: true}))
	}
	return rules
}

// Confinement returns all the rules for a task that works in dir on this machine, with their links followed.
// The caller must not change their lists.
func (p *Planner) Confinement(planned *Plan, env config.Env, dir string, mirror Mirror) confine.Rules {
	if planned.Spec.Access == task.AccessFull {
		return confine.Rules{}
	}
	rules := p.standingRules(planned, env, mirror.Outward(dir))
	if mirror.Worktree == "" { // Errand's own worktree has git settings of its own, which do not land.
		git := confine.Rules{ReadOnly: proc.RepositoryRules(dir)}.Resolved()
		rules = rules.With(confine.Rules{ReadOnly: unlessWritable(git.ReadOnly, planned)})
	}
	rules = rules.Mirrored(mirror.Checkout, mirror.Worktree)
	// Siblings have the same rules, and each keeps them for as long as it runs.
	if last := p.lastRules.Load(); last != nil && last.Equal(rules) {
		return *last
	}
	p.lastRules.Store(&rules)
	return rules
}

// standingRules are the plan's rules and Errand's defaults, for work in a folder of the checkout.
func (p *Planner) standingRules(planned *Plan, env config.Env, dir string) confine.Rules {
	settings, err := p.settings.Load(env, dir)
	if err != nil {
		// A file that has broken since the task was accepted must not stop it.
		if settings, err = p.settings.LoadUser(env); err != nil {
			settings = config.Defaults()
		}
	}
	project := p.home.ProjectRoot(dir)
	own := confine.UsersOwn(env).With(harness.Rules(settings, env)).With(confine.Rules{
		Hidden: confine.Defaults(p.secretFiles(settings)...),
		ReadOnly: slices.Concat(confine.Programs(env, project), confine.Defaults(harness.ProjectSettings(project)...),
			confine.Defaults(harness.ProjectSettings(dir)...)),
	}).Resolved()
	// A task that was sent to work in such a folder, as in .claude/worktrees, is meant to use it.
	holdsWork := func(rule confine.Rule) bool { return rule.Covers(dir) }
	own.Hidden = confine.Lift(slices.DeleteFunc(own.Hidden, holdsWork), resolved(planned.Reveal))
	own.ReadOnly = unlessWritable(slices.DeleteFunc(own.ReadOnly, holdsWork), planned)
	// On another node than the one that made the plan, that node's settings hold too.
	set := planned.Confinement.With(confine.Rules{Hidden: hiddenBy(settings)})
	return set.Resolved().With(own)
}

// unlessWritable lifts the rules that workspace.writable names. Naming a folder above them is not enough.
func unlessWritable(rules []confine.Rule, planned *Plan) []confine.Rule {
	return confine.Lift(rules, slices.DeleteFunc(resolved(planned.Writable), func(path string) bool {
		_, named := confine.Rules{ReadOnly: rules}.Protects(path)
		return !named
	}))
}

func resolved(paths []string) []string {
	paths = slices.Clone(paths)
	for i := range paths {
		paths[i] = fspath.Resolve(paths[i])
	}
	return paths
}

// secretFiles lists Errand's own: callers' environments, and what the settings name. Some are empty.
func (p *Planner) secretFiles(s *config.Settings) []string {
	var files []string
	for _, provider := range s.Providers {
		if provider.Key != nil {
			files = append(files, provider.Key.File)
		}
	}
	for _, agent := range s.RemoteAgents {
		if agent.Key != nil {
			files = append(files, agent.Key.File)
		}
	}
	for _, hook := range s.Hooks {
		files = append(files, hook.SecretFile)
	}
	if database, err := url.Parse(s.Cluster.DatabaseURL); err != nil || hasPassword(database) {
		files = append(files, filepath.Join(p.home.Config, "config.toml"))
	}
	slices.Sort(files)
	files = slices.DeleteFunc(files, isDevice)
	return append(files, s.API.TLSKey, p.home.Environments())
}

// isDevice picks out a key file such as /dev/null, which holds no secret and which every command needs.
func isDevice(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&os.ModeDevice != 0
}

func hasPassword(database *url.URL) bool {
	_, has := database.User.Password()
	return has || database.Query().Has("password")
}

// Sandbox confines the task's processes in dir, by its access and those rules. Below a sandboxed
// task it ignores env, in which that task could name any folder as a cache.
func (p *Plan) Sandbox(
	access task.Access, dir string, env config.Env, rules confine.Rules, needs confine.Needs,
) *proc.Sandbox {
	caches := env
	if p.Scratch != nil {
		caches = nil
	}
	sandbox := proc.NewSandbox(access, dir, caches, slices.Concat(p.Writable, p.Scratch, needs.Writable))
	if sandbox == nil {
		return nil
	}
	rules.Hidden = confine.Lift(rules.Hidden, resolved(slices.DeleteFunc(slices.Clone(needs.Logins), blank)))
	if rules.Network.Closed {
		rules.Network.Hosts = slices.Concat(rules.Network.Hosts, needs.Hosts)
	}
	sandbox.Rules, sandbox.Serves, sandbox.Upstream = rules, needs.Serves, outbound.Proxy(env)
	return sandbox
}

// scratchBelow lists the caches and the temporary folder that a sandboxed task passes on.
func scratchBelow(parent *Parent) []string {
	if parent.Plan.Scratch != nil {
		return parent.Plan.Scratch
	}
	return scratchOf(parent.Dir, parent.Env)
}

func scratchOf(dir string, env config.Env) []string {
	return append(proc.Scratch(dir, env), os.DevNull) // Never empty, even with no HOME.
}
