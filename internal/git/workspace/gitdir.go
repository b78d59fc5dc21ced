package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// writeRepository gives the worktree a .git of its own, which borrows the user's
// objects. So a worker can commit with no right to write the user's repository.
func (t *Worktree) writeRepository(ctx context.Context, r *Repo, view View, refs string) error {
	files := map[string]string{
		"config":                  r.formatSettings() + t.workerSettings(r),
		"objects/info/alternates": r.objects() + "\n",
		"HEAD":                    view.Head + "\n",
	}
	refs, symbolic := splitSymbolic(refs)
	maps.Copy(files, symbolic)
	if refs != "" {
		files["packed-refs"] = refs + "\n"
	}
	if view.Branch != "" {
		files["HEAD"] = "ref: " + view.Branch + "\n"
		files[view.Branch] = view.Head + "\n"
	}
	if err := writeFiles(t.gitDir(), files); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(t.gitDir(), "refs", "heads"), 0o777); err != nil {
		return err
	}
	err := copyMissing(filepath.Join(t.root, "hooks"), filepath.Join(t.gitDir(), "hooks"))
	for _, name := range sideFiles {
		err = errors.Join(err, copyIfPresent(filepath.Join(r.Common, name), filepath.Join(t.gitDir(), name)))
	}
	// git-crypt looks for its keys in the repository that runs it.
	err = errors.Join(err, copyMissing(filepath.Join(r.GitDir, gitCryptKeys), filepath.Join(t.gitDir(), gitCryptKeys)))
	index := filepath.Join(t.gitDir(), "index")
	if err := errors.Join(err, copyFile(t.index(), index)); err != nil {
		return err
	}
	if view.Head != view.Work.Result.ID {
		// What HEAD lacks shows as unstaged.
		if _, err := t.git(r, index).run(ctx, "read-tree", "--reset", "-i", view.Head); err != nil {
			return err
		}
	}

	t.state.Known = []string{view.Work.Base.ID}
	t.state.GivenRefBytes = len(refs)
	for line := range strings.Lines(refs) {
		id, _, _ := strings.Cut(line, " ")
		t.state.Known = append(t.state.Known, id)
	}
	return nil
}

// borrowBranches lists the user's refs, and borrows the commits of the branches among them.
func (r *Repo) borrowBranches(ctx context.Context, view View) (refs string, err error) {
	refs, err = r.git.run(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)",
		"refs/heads", "refs/remotes", "refs/tags")
	if err != nil {
		return "", err
	}
	plain, _ := splitSymbolic(refs)
	tips := map[string]bool{}
	for line := range strings.Lines(plain) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name != view.Branch && !strings.HasPrefix(name, "refs/tags/") {
			tips[id] = true
		}
	}
	return refs, r.Borrow(ctx, view.Owner, view.Onto, slices.Sorted(maps.Keys(tips)))
}

const gitCryptKeys = "git-crypt/keys"

// inherited are the prefixes of the settings that decide how a worker's commits turn out.
var inherited = []string{
	"user.", "author.", "committer.", "filter.", "core.autocrlf", "core.eol",
	"core.precomposeunicode", "core.excludesfile", "core.attributesfile",
}

// workerSettings is the config file of the worker's repository.
func (t *Worktree) workerSettings(r *Repo) string {
	name, email, _ := strings.Cut(strings.TrimSuffix(ownIdentity, ">"), " <")
	own := []setting{{"user.name", name}, {"user.email", email}, {"core.ignorecase", t.ignoresCase()}}
	own = append(own, r.remoteSettings()...)
	for _, s := range r.config {
		switch {
		case s.key == "lfs.url":
			own = append(own, setting{s.key, withoutLogin(s.value)})
		case strings.HasSuffix(s.key, ".partialclonefilter"), strings.HasSuffix(s.key, ".textconv"),
			slices.ContainsFunc(inherited, func(prefix string) bool { return strings.HasPrefix(s.key, prefix) }),
			s.key == "core.hookspath" && filepath.IsLocal(s.value):
			own = append(own, s)
		}
	}
	if t.state.HooksPath != "" {
		own = append(own, setting{"core.hookspath", t.state.HooksPath})
	}
	// Nobody is there to unlock a signing key, and a repack would hide the worker's commits.
	own = append(own, setting{"commit.gpgsign", "false"}, setting{"gc.auto", "0"}, setting{"maintenance.auto", "false"},
		setting{"core.logallrefupdates", "true"}, setting{"core.fsmonitor", "false"},
		setting{"core.splitindex", "false"})
	var file strings.Builder
	for i, s := range own {
		if slices.ContainsFunc(own[i+1:], func(later setting) bool { return later.key == s.key }) {
			continue // git config refuses to set a key that has several values
		}
		last := strings.LastIndexByte(s.key, '.')
		section, subsection, nested := strings.Cut(s.key[:last], ".")
		if nested {
			section += " " + quoted(subsection)
		}
		fmt.Fprintf(&file, "[%s]\n\t%s = %s\n", section, s.key[last+1:], quoted(s.value))
	}
	return file.String()
}
