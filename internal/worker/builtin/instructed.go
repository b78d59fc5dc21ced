package builtin

import (
	"path/filepath"
	"slices"

	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/confine"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/worker/builtin/instructions"
)

// instructor gives the agent the user's instruction files, each when it comes to hold.
type instructor struct {
	finder instructions.Finder
	// root is the real path of the project where the agent works.
	root string
	// atStart has the keys of the files in the system prompt.
	atStart []string
}

// newInstructor also returns the instructions that hold from the start.
func (a *agent) newInstructor(rules func() confine.Rules) (instructor, string) {
	place := a.attempt.Place()
	root := config.ProjectRoot(place.Dir)
	dir, _ := filepath.Rel(root, place.Dir) // Both are absolute.
	roots := slices.Compact([]string{root, place.Outward(root)})
	if a.attempt.Plan.Reviews != nil {
		roots = roots[len(roots)-1:] // The work under review may have changed a file that is imported.
	}
	finder := instructions.Finder{Roots: roots, Dir: dir, Env: a.attempt.Env, Hides: func(path string) bool {
		_, hidden := rules().Hides(path)
		return hidden
	}}
	found := finder.AtStart()
	return instructor{finder: finder, root: fspath.Resolve(root), atStart: found.Keys}, found.Text
}

// instructionsFor returns those that hold for the file at a real path, and that the agent has not been given.
func (a *agent) instructionsFor(path string) instructions.Found {
	name, err := filepath.Rel(a.instructor.root, path)
	if err != nil || !filepath.IsLocal(name) {
		return instructions.Found{}
	}
	known := slices.Clone(a.instructor.atStart)
	for _, entry := range a.talk.Entries {
		known = append(known, entry.Instructions...)
	}
	return a.instructor.finder.ForFile(name, known)
}
