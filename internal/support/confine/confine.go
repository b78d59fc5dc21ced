// Package confine describes what a sandboxed task may not read, change or reach. The sandbox
// of its processes, the built-in file tools and the answers to a harness all read this one description.
package confine

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/internal/support/fspath"
)

// Rules are the limits on a task beside those of its access. They hold no secret.
type Rules struct {
	// Hidden paths can be neither read nor changed.
	Hidden   []Rule  `json:"hidden,omitempty"`
	ReadOnly []Rule  `json:"read_only,omitempty"`
	Network  Network `json:"network,omitzero"`
}

// Origin says where a rule comes from. The zero Origin is Errand's defaults.
type Origin struct {
	// Source is the setting, or the other agent's settings file, that has the rule.
	Source string `json:"source,omitempty"`
	// Required is set for a rule that was set in Errand. A task is refused where that cannot be enforced.
	Required bool `json:"required,omitempty"`
}

// Rule covers files, and folders with all that is below them.
type Rule struct {
	// Path is absolute, and is no pattern whatever characters it has.
	Path string `json:"path"`
	// Glob, if set, narrows the rule to what it matches from Path, as "**/.env" does.
	Glob string `json:"glob,omitempty"`
	// Except lists globs, also from Path, that the rule leaves out.
	Except []string `json:"except,omitempty"`
	Origin
}

// Defaults makes one of Errand's own rules of each path that is not empty.
func Defaults(paths ...string) (rules []Rule) {
	for _, path := range paths {
		if path != "" {
			rules = append(rules, Rule{Path: path})
		}
	}
	return rules
}

// IsDefault reports whether the rule is Errand's own, and not one that the user wrote.
func (r Rule) IsDefault() bool { return r.Origin == Origin{} }

// String is the rule's path, with its glob.
func (r Rule) String() string { return filepath.Join(r.Path, r.Glob) }

// Covers reports whether the rule holds for a clean path. It follows no link.
func (r Rule) Covers(path string) bool {
	name, inside := strings.CutPrefix(folded(path), strings.TrimSuffix(folded(r.Path), "/"))
	if !inside || name != "" && name[0] != '/' {
		return false
	}
	name = filepath.Clean("." + name)
	matches := func(glob string) bool {
		for part := name; part != "."; part = filepath.Dir(part) {
			if doublestar.MatchUnvalidated(folded(glob), part) {
				return true
			}
		}
		return false
	}
	return (r.Glob == "" || matches(r.Glob)) && !slices.ContainsFunc(r.Except, matches)
}

// folded gives one spelling to the names of a file on macOS, whose volumes usually ignore letter case.
func folded(path string) string {
	if runtime.GOOS == "darwin" {
		return strings.ToLower(path)
	}
	return path
}

// Hides returns the rule that hides a path whose links have been followed.
func (r Rules) Hides(path string) (Rule, bool) { return covering(r.Hidden, path) }

// Protects returns the rule that keeps such a path from being changed, as a hidden one is too.
func (r Rules) Protects(path string) (Rule, bool) {
	if rule, hidden := r.Hides(path); hidden {
		return rule, true
	}
	return covering(r.ReadOnly, path)
}

func covering(rules []Rule, path string) (Rule, bool) {
	for _, rule := range rules {
		if rule.Covers(path) {
			return rule, true
		}
	}
	return Rule{}, false
}

// With returns rules that forbid all that either does.
func (r Rules) With(more Rules) Rules {
	return Rules{
		Hidden:   union(r.Hidden, more.Hidden),
		ReadOnly: union(r.ReadOnly, more.ReadOnly),
		Network:  r.Network.Narrow(more.Network),
	}
}

func union(rules, more []Rule) []Rule {
	rules = slices.Grow(slices.Clip(rules), len(more))
	for _, rule := range more {
		if !slices.ContainsFunc(rules, rule.equal) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// Equal reports whether both have the same rules, in the same order.
func (r Rules) Equal(other Rules) bool {
	return slices.EqualFunc(r.Hidden, other.Hidden, Rule.equal) &&
		slices.EqualFunc(r.ReadOnly, other.ReadOnly, Rule.equal) && reflect.DeepEqual(r.Network, other.Network)
}

func (r Rule) equal(other Rule) bool {
	return r.Path == other.Path && r.Glob == other.Glob && r.Origin == other.Origin &&
		slices.Equal(r.Except, other.Except)
}

// Mirrored makes each rule for a path in the checkout hold in its worktree too.
func (r Rules) Mirrored(checkout, worktree string) Rules {
	if worktree == "" {
		return r
	}
	mirror := func(rules []Rule) (mirrored []Rule) {
		for _, rule := range rules {
			name, err := filepath.Rel(checkout, rule.Path)
			if err == nil && filepath.IsLocal(name) {
				rule.Path = filepath.Join(worktree, name)
				mirrored = append(mirrored, rule)
			}
		}
		return mirrored
	}
	return r.With(Rules{Hidden: mirror(r.Hidden), ReadOnly: mirror(r.ReadOnly)})
}

// Resolved follows the links in each rule's path, so that it holds for the file under any name.
func (r Rules) Resolved() Rules {
	paths := fspath.Resolver{}
	resolve := func(rules []Rule) []Rule {
		rules = slices.Clone(rules)
		for i := range rules {
			rules[i].Path = paths.Resolve(rules[i].Path)
		}
		return rules
	}
	return Rules{Network: r.Network}.With(Rules{Hidden: resolve(r.Hidden), ReadOnly: resolve(r.ReadOnly)})
}

// Lift takes paths off Errand's defaults among the rules. What the user wrote stays.
func Lift(rules []Rule, paths []string) []Rule {
	var kept []Rule
	for _, rule := range rules {
		lifted := false
		for _, path := range paths {
			switch {
			case !rule.IsDefault():
			case fspath.Inside(path, rule.Path):
				lifted = true
			case fspath.Inside(rule.Path, path):
				name := path[len(rule.Path)+len(string(os.PathSeparator)):]
				rule.Except = append(slices.Clip(rule.Except), globSyntax.ReplaceAllString(name, `\$0`))
			}
		}
		if !lifted {
			kept = append(kept, rule)
		}
	}
	return kept
}

// WhyHidden tells a model and its user that the sandbox hid a path, and what would allow it.
func (r Rule) WhyHidden(path string) string {
	if r.IsDefault() {
		return "Errand's sandbox hides " + path + ", as it holds credentials; the user can add it to sandbox.reveal"
	}
	return "Errand's sandbox hides " + path + ", by the user's rule in " + r.Source
}

// WhyReadOnly is WhyHidden for a path that may not be changed.
func (r Rule) WhyReadOnly(path string) string {
	if r.IsDefault() {
		return "Errand's sandbox keeps " + path + " read-only, as it decides what the user later runs; " +
			"the user can add it to workspace.writable"
	}
	return "Errand's sandbox keeps " + path + " read-only, by the user's rule in " + r.Source
}
