package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/provider"
	"github.com/errand/errand/task"
)

// A modelWish is what a request and its files say about models, before any provider is asked.
type modelWish struct {
	// refs is the chain as written. If it is empty, tier picks, or else the parent's models serve.
	refs   []string
	origin string // who wrote refs, for messages; "" for the caller
	// fromFile is set for an agent file, which may name the models of whatever tool it was written for.
	fromFile bool
	tier     *tier
	effort   string
}

const inherit = "inherit"

func isInherit(ref string) bool { return strings.EqualFold(strings.TrimSpace(ref), inherit) }

// wishFor takes the first that names a model: the request, its category, the
// agent's override, the override's category, the agent's file.
func wishFor(req Request, d *definition, o *config.Profile, c category) modelWish {
	w := modelWish{tier: c.tier, effort: cmp.Or(o.Effort, c.Effort, d.effort)}
	if req.Category != "" {
		w.effort = cmp.Or(c.Effort, o.Effort, d.effort)
	}
	switch categoryPicks := len(c.Models) > 0 || c.tier != nil; {
	case strings.TrimSpace(req.Model) != "":
		w.refs = []string{req.Model}
	case categoryPicks && (req.Category != "" || len(o.Models) == 0):
		w.refs, w.origin = c.Models, "category "+c.name
	case len(o.Models) > 0:
		w.refs, w.origin = o.Models, "agent "+d.name
	case len(d.models) == 0 && len(d.fallbacks) > 0:
		w.refs, w.origin, w.fromFile = append([]string{inherit}, d.fallbacks...), "agent "+d.name, true
	default:
		w.refs, w.origin, w.fromFile = slices.Concat(d.models, d.fallbacks), "agent "+d.name, true
	}
	if len(w.refs) == 1 && isInherit(w.refs[0]) {
		w.refs, w.tier = nil, nil
	}
	return w
}

// choose returns the models to try, in order, and a note on each that was passed over.
func (w modelWish) choose(s *config.Settings, env config.Env, inherited []provider.Model) (chain []provider.Model, notes []string, err error) {
	switch {
	case len(w.refs) > 0:
		chain, notes, err = w.listed(s, env, inherited)
	case w.tier != nil:
		chain, err = w.tier.pick(s, env, inherited)
	default:
		chain, err = parentsOrDefault(s, env, inherited)
	}
	for i := range chain {
		// An effort that is written on a model is the most exact; a parent's is the least.
		if m := &chain[i]; m.Effort == "" || len(w.refs) == 0 {
			m.Effort = cmp.Or(w.effort, w.tier.effortFor(*m), m.Effort)
		}
	}
	return chain, notes, err
}

func (w modelWish) listed(s *config.Settings, env config.Env, inherited []provider.Model) (chain []provider.Model, notes []string, err error) {
	var refusal error
	for _, ref := range w.refs {
		found, err := find(s, env, ref, inherited)
		if err != nil {
			notes = append(notes, fmt.Sprintf("%s: passed over %s: %v", w.origin, ref, err))
			if !w.yieldsToDefault(ref) {
				refusal = cmp.Or(refusal, err)
			}
		}
		for _, m := range found {
			if !slices.ContainsFunc(chain, func(kept provider.Model) bool { return kept.ID() == m.ID() }) {
				chain = append(chain, m)
			}
		}
	}
	switch {
	case len(chain) > 0:
		return chain, notes, nil
	case refusal != nil && w.origin != "":
		return nil, nil, task.Errorf(task.AsError(refusal).Kind, "%s: %v", w.origin, refusal)
	case refusal != nil:
		return nil, nil, refusal
	}
	if chain, err = defaultOrParents(s, env, inherited); err != nil {
		return nil, nil, err
	}
	return chain, []string{fmt.Sprintf("no available provider serves %q, so the model is %s", w.refs[0], chain[0].ID())}, nil
}

// yieldsToDefault reports whether the default model may stand in for ref. It
// never does for a named provider: the user may have chosen where the code goes.
func (w modelWish) yieldsToDefault(ref string) bool {
	id, effort := provider.SplitEffort(ref)
	if effort != "" && !slices.Contains(config.Efforts(), effort) {
		return false
	}
	return slices.Contains(provider.Aliases(), strings.ToLower(id)) || w.fromFile && !strings.Contains(id, "/")
}

func find(s *config.Settings, env config.Env, ref string, inherited []provider.Model) ([]provider.Model, error) {
	if isInherit(ref) {
		return parentsOrDefault(s, env, inherited)
	}
	m, err := provider.Find(s, env, ref)
	if err != nil {
		return nil, err
	}
	return []provider.Model{m}, nil
}

func parentsOrDefault(s *config.Settings, env config.Env, inherited []provider.Model) ([]provider.Model, error) {
	if len(inherited) > 0 {
		return slices.Clone(inherited), nil
	}
	m, err := provider.Default(s, env)
	if err != nil {
		return nil, task.AsError(err)
	}
	return []provider.Model{m}, nil
}

// defaultOrParents prefers the parent's provider to one whose key merely happens to be set.
func defaultOrParents(s *config.Settings, env config.Env, inherited []provider.Model) ([]provider.Model, error) {
	if s.DefaultModel != "" {
		inherited = nil
	}
	return parentsOrDefault(s, env, inherited)
}

func (t *tier) pick(s *config.Settings, env config.Env, inherited []provider.Model) ([]provider.Model, error) {
	chain, err := defaultOrParents(s, env, inherited)
	if err != nil || !t.small {
		return chain, err
	}
	// The user's own model follows, since an account may not have the small one.
	small := provider.Small(s, env, chain[0])
	return append([]provider.Model{small}, slices.DeleteFunc(chain, func(m provider.Model) bool { return m.ID() == small.ID() })...), nil
}

func (t *tier) effortFor(m provider.Model) string {
	if t != nil {
		if i := slices.IndexFunc(t.efforts, m.Supports); i >= 0 {
			return t.efforts[i]
		}
	}
	return ""
}
