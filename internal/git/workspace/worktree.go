package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// worktreeState is what Errand knows of a worktree's files. Its field names are stored.
type worktreeState struct {
	// Conversion is a digest of the attributes and settings that the files were written under.
	Conversion string
	// Locks is a digest of the lock files now there, and SetUp that of the last setup
	// that succeeded: its command and its lock files.
	Locks, SetUp string
	// Installed are the ignored paths that setup left, and HooksPath its core.hooksPath.
	Installed []string
	HooksPath string
	// Ignored were ignored before the worker began, and Copied came from the
	// checkout. Neither is the worker's work, whatever becomes of .gitignore.
	Ignored, Copied []string
	// Provided has a digest of each path as setup or copy left it.
	Provided map[string]string
	// Manifests lists the files that Locks is a digest of.
	Manifests []string
	// Filled is when the last Reset began.
	Filled time.Time
	// Unfilled has, for each submodule that is not checked out, a digest of its folder.
	Unfilled map[string]string
	// Known are the ids that Errand put into the worker's repository, and GivenRefBytes the size of those refs.
	Known         []string
	GivenRefBytes int
}

func (t *Worktree) index() string  { return filepath.Join(t.root, "index") }
func (t *Worktree) gitDir() string { return filepath.Join(t.Dir, ".git") }
func (t *Worktree) save() error    { return saveState(filepath.Join(t.root, "state"), t.state) }

// Target is the worktree as a place for other work to start from and land in.
func (t *Worktree) Target() Target { return Target{Dir: t.Dir, tree: t} }

// git goes by what the worktree's file system can do, which may be more than the checkout's.
func (t *Worktree) git(r *Repo, index string) git {
	return r.git.in(t.Dir, index).configured("core.fileMode=true", "core.symlinks=true",
		"core.ignoreCase="+t.ignoresCase())
}

func (t *Worktree) ignoresCase() string {
	return strconv.FormatBool(sameFile(filepath.Join(t.root, "lease"), filepath.Join(t.root, "LEASE")))
}

// View is what a worker sees.
type View struct {
	// Head is the commit at HEAD, and Branch its full ref name, if it has one.
	Head, Branch string
	// Work gives the files: those of its result, with their exact bytes.
	Work Work
	// Owner borrows the user's branches meanwhile, and Onto, the commit that the base was made from.
	Owner string
	Onto  Commit
	// Copy has patterns of ignored files to bring from the checkout, and Clean of those to remove.
	Copy, Clean []string
}

// Reset makes the worktree hold a view and, but for ignored files, nothing else.
// Only the files that differ are written. What was there must have been pinned.
func (t *Worktree) Reset(ctx context.Context, r *Repo, view View) error {
	var refs string
	var borrowing errgroup.Group
	borrowing.Go(func() (err error) {
		refs, err = r.borrowBranches(ctx, view)
		return err
	})
	err := t.fill(ctx, r, view)
	borrowErr := borrowing.Wait()
	if err := cmp.Or(err, borrowErr); err != nil {
		return err
	}
	if err := t.writeRepository(ctx, r, view, refs); err != nil {
		return err
	}
	return t.save()
}

// fill is the part of Reset that is about the files.
func (t *Worktree) fill(ctx context.Context, r *Repo, view View) error {
	files, exact, err := r.withoutExact(ctx, view.Work)
	if err != nil {
		return err
	}
	err = t.move(ctx, r, files, view.Clean)
	if err != nil && ctx.Err() == nil {
		// The last worker may have left anything, such as a folder that cannot be written.
		if err = t.Empty(); err == nil {
			err = t.move(ctx, r, files, view.Clean)
		}
	}
	if err != nil && r.partialClone() {
		return fmt.Errorf("this partial clone may lack files that a worktree needs, "+
			"as when it is also sparse and its remote is out of reach: %w", err)
	} else if err != nil {
		return err
	}
	if err := t.writeExact(ctx, r, files, view.Work.Result.Tree, exact); err != nil {
		return err
	}
	return t.copyIgnored(ctx, r, view.Copy)
}

// Empty removes the files, after it has forgotten what was known of them.
func (t *Worktree) Empty() error {
	t.state = worktreeState{}
	if err := t.save(); err != nil {
		return err
	}
	return errors.Join(removeOrSetAside(t.Dir), os.RemoveAll(t.index()))
}

// move makes the tracked files those of a git tree, and removes the rest but for ignored files.
func (t *Worktree) move(ctx context.Context, r *Repo, tree string, clean []string) error {
	if err := os.MkdirAll(t.Dir, 0o777); err != nil {
		return err
	}
	if err := errors.Join(removeAll(t.gitDir()), os.RemoveAll(t.index()+".lock")); err != nil {
		return err
	}
	t.state.Filled = time.Now()
	g := t.git(r, t.index())
	fresh := !exists(t.index())
	if _, err := g.run(ctx, "read-tree", "--reset", "-u", tree); err != nil {
		return err
	}
	entries, err := indexEntries(ctx, g)
	if err != nil {
		return err
	}
	strayRules, err := t.sweep(ctx, g, entries, clean)
	if err != nil {
		return err
	}
	conversion := digestOf(entries, isAttributes) + conversionSettings(r)
	if strayRules || !fresh && conversion != t.state.Conversion {
		// git does not rewrite a file just because the rules for converting it have changed.
		if err := os.Remove(t.index()); err != nil {
			return err
		}
		if _, err := g.run(ctx, "read-tree", "--reset", "-u", tree); err != nil {
			return err
		}
	}
	t.state.Conversion = conversion
	t.noteManifests(entries)
	return nil
}

func indexEntries(ctx context.Context, g git) ([]entry, error) {
	out, err := g.run(ctx, "ls-files", "-z", "--stage")
	items := splitNUL(out)
	entries := make([]entry, len(items))
	for i, item := range items {
		entries[i] = parseEntry(item)
	}
	return entries, err
}

func isAttributes(name string) bool { return path.Base(name) == ".gitattributes" }

func isRules(name string) bool { return path.Base(name) == ".gitignore" || isAttributes(name) }

func conversionSettings(r *Repo) string {
	rules, _ := os.ReadFile(filepath.Join(r.Common, "info", "attributes")) // most have none
	for _, s := range r.config {
		if s.key == "core.autocrlf" || s.key == "core.eol" || strings.HasPrefix(s.key, "filter.") {
			rules = fmt.Appendln(rules, s.key, s.value)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(rules))
}

func digestOf(entries []entry, counts func(name string) bool) string {
	sum := sha256.New()
	for _, e := range entries {
		if counts(e.path) {
			_, _ = fmt.Fprintln(sum, e.id, e.path)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
