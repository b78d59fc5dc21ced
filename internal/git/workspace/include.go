package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// includeFile names, in the syntax of .gitignore, the ignored files that a worktree needs.
const includeFile = ".worktreeinclude"

// calledFor lists the paths whose ignored files a worktree needs with no setting of Errand's:
// those that includeFile names, and the folder of the project's hooks, where husky keeps its helper.
func (t *Worktree) calledFor(ctx context.Context, r *Repo) ([]string, error) {
	source := cmp.Or(r.copySource, r.Top)
	if !exists(source) {
		return nil, nil
	}
	var names []string
	if hooks := r.hooksFolder(); hooks != "" && exists(filepath.Join(source, hooks)) {
		names = append(names, hooks)
	}
	file := filepath.Join(source, includeFile)
	if r.isReplica() && !exists(file) {
		file = filepath.Join(t.Dir, includeFile)
	}
	rules, err := os.ReadFile(file)
	if missing(err) {
		return names, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", includeFile, err)
	}
	included, err := pathsMatching(ctx, r.git.in(source, t.index()), "--exclude-from="+file)
	// A rule such as .env is not meant for the files of a dependency, unless a rule names its folder.
	inDependency := func(name string) bool {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if isCache(filepath.Join(source, dir)) && !strings.Contains(string(rules), path.Base(dir)) {
				return true
			}
		}
		return false
	}
	return append(names, slices.DeleteFunc(included, inDependency)...), err
}

// hooksFolder is core.hooksPath, if that is a folder below the top of the checkout.
func (r *Repo) hooksFolder() string {
	var folder string
	for _, s := range r.config {
		if s.key == "core.hookspath" {
			folder = path.Clean(s.value)
		}
	}
	if folder == "." || !filepath.IsLocal(folder) {
		return ""
	}
	return folder
}
