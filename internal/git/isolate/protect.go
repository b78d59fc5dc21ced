package isolate

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/task"
)

// inheritProtection adds the protected files of the tasks above, so that no way of landing gets around them.
func (s *state) inheritProtection(found target) {
	all := slices.Clone(s.Settings.Protect)
	for _, above := range append(slices.Clip(found.bypassed), found.enclosing) {
		if above != nil {
			all = append(all, above.Settings.Protect...)
		}
	}
	slices.Sort(all)
	s.Settings.Protect = slices.Compact(all)
}

// checkProtected refuses work that adds, changes or removes a protected file. For a pool's task, those
// include the files that it could not decrypt or encrypt.
func (j *job) checkProtected(ctx context.Context, work workspace.Work) error {
	inPool := j.attempt.Plan.Rules.Pool != ""
	if len(j.Settings.Protect) == 0 && !inPool || work.Empty() {
		return nil
	}
	changed, err := j.repo.Files(ctx, work)
	if err != nil {
		return err
	}
	what := "protected files (protect)"
	files := slices.DeleteFunc(slices.Clone(changed), func(name string) bool {
		return !isProtected(j.Settings.Protect, name)
	})
	if len(files) == 0 && inPool {
		what = "files that need a git filter, such as git-crypt's, which a pool's node lacks"
		files, err = j.repo.NeedOwnFilter(ctx, changed)
	}
	if len(files) == 0 || err != nil {
		return err
	}
	return &obstacle{
		state: task.ChangesRejected, kind: task.ErrVerifyFailed, final: true, files: files,
		reason: "it changes " + what + ": " + listed(files),
		advice: "Your edits were not accepted: they change " + listed(files) + ", which you may not change. " +
			"Put each back as it was before your task, and finish. If the task cannot be done without that, " + wayOut,
	}
}

// isProtected reports whether a pattern matches a file or a folder above it. As in .gitignore,
// a pattern with no slash matches a name at any depth.
func isProtected(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		pattern = path.Clean(pattern)
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		return pattern == "**/." || doublestar.MatchUnvalidated(pattern, name) ||
			doublestar.MatchUnvalidated(pattern+"/**", name)
	})
}
