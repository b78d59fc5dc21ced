package workspace

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// MaxUntrackedBytes is the size of the largest untracked file that a checkpoint holds.
const MaxUntrackedBytes = 10_000_000

// Checkpoint is the checkout at one moment, kept so that it can be compared and restored.
type Checkpoint struct {
	// Commit has the files, on top of Head.
	Commit Commit `json:"commit"`
	Head   Head   `json:"head,omitzero"`
	// Exact is as in Work, for the files that differ from the user's index.
	Exact string `json:"exact,omitempty"`
	// LeftOut lists the untracked files that are too large, and the files that cannot be read.
	LeftOut []string `json:"left_out,omitempty"`

	// added is shared by all the checkpoints with these commits.
	added *objectList
}

// objectList is what addedObjects has said, once somebody has asked.
type objectList struct {
	sync.Mutex
	ids *string
}

// PinCheckpoint is Pin for a checkpoint that a Recorder has just made. Only the first to pin it runs git.
func (r *Repo) PinCheckpoint(ctx context.Context, owner string, point Checkpoint) error {
	commits := []string{point.Commit.ID}
	if point.Exact != "" {
		commits = append(commits, point.Exact)
	}
	point.added.Lock()
	defer point.added.Unlock()
	pruning.RLock()
	defer pruning.RUnlock()
	if point.added.ids == nil {
		ids, err := r.addedObjects(ctx, commits...)
		if err != nil {
			return err
		}
		point.added.ids = &ids
	}
	if err := r.keepObjects(ctx, owner, *point.added.ids); err != nil {
		return err
	}
	return r.writeRefs(keptRefs(owner, commits))
}

// Recorder makes the checkpoints of one checkout. It keeps an index from one to the next, and so
// reads only the files that have changed since. Its zero value is ready, for one caller at a time.
type Recorder struct {
	private string
	// source is the user's index that the private one was copied from, or nil if there was none.
	source fs.FileInfo
	last   Checkpoint
	// converted has the files in the index whose bytes git does not store as they are.
	converted map[string]entry
}

// Reset forgets the last checkpoint, whose objects may be gone.
func (c *Recorder) Reset() {
	_ = os.RemoveAll(c.private) // The next start clears the scratch folder.
	*c = Recorder{}
}

// Record makes a checkpoint, which the caller pins. The files named in also count even if they are ignored.
func (c *Recorder) Record(ctx context.Context, r *Repo, also []string) (point Checkpoint, err error) {
	for range snapshotTries {
		if point, err = c.record(ctx, r, also); err == nil {
			break
		}
		c.Reset()
	}
	return point, err
}

func (c *Recorder) record(ctx context.Context, r *Repo, also []string) (Checkpoint, error) {
	if err := c.followIndex(r); err != nil {
		return Checkpoint{}, err
	}
	readHead := inBackground(func() (Head, error) { return r.Head(ctx) })
	leftOut := pathSet{}
	scan := r.checkoutScanner(c.index())
	scan.force = also
	scan.indexed = c.last.Commit.Tree
	scan.omit = func(name string, indexed bool) bool {
		if r.leavesOut(ctx, name, indexed) {
			leftOut[name] = true
		}
		return leftOut[name]
	}
	tree, err := scan.tree(ctx)
	if err == nil && len(scan.entered) > 0 {
		tree, _, err = r.completeSubmodules(ctx, scan)
	}
	head, headErr := readHead()
	if err := errors.Join(err, headErr); err != nil {
		return Checkpoint{}, err
	}
	last := c.last
	commit := inBackground(func() (Commit, error) {
		if tree == last.Commit.Tree && head == last.Head {
			return last.Commit, nil
		}
		return r.Extend(ctx, head.Commit, tree, "A checkpoint of the checkout")
	})
	for name := range leftOut {
		delete(c.converted, name)
	}
	updated := slices.DeleteFunc(scan.updated, func(name string) bool { return leftOut[name] })
	exactErr := c.keepConverted(ctx, r, updated, cmp.Or(last.Commit.Tree, head.Commit.Tree, tree), tree)
	c.last.Commit, err = commit()
	if c.last.Commit != last.Commit || c.last.Exact != last.Exact {
		c.last.added = &objectList{}
	}
	c.last.Head = head
	c.last.LeftOut = slices.Sorted(maps.Keys(leftOut))
	return c.last, errors.Join(err, exactErr)
}

func (c *Recorder) index() string { return filepath.Join(c.private, "index") }

// followIndex starts again from the user's index if that has changed, since it says what is tracked.
func (c *Recorder) followIndex(r *Repo) (err error) {
	source := filepath.Join(r.GitDir, "index")
	now, _ := os.Stat(source) // A new repository has none.
	if c.private != "" && sameVersion(now, c.source) && exists(c.index()) {
		return nil
	}
	c.Reset()
	c.source = now
	c.converted = map[string]entry{}
	if c.private, err = r.tempDir(); err != nil {
		return err
	}
	return copyIfPresent(source, c.index())
}

func sameVersion(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// leavesOut reports whether a checkpoint goes without a file. indexed is true if an earlier one, or git, has it.
func (r *Repo) leavesOut(ctx context.Context, name string, indexed bool) bool {
	file := filepath.Join(r.Top, name)
	info, err := os.Lstat(file)
	switch {
	case err != nil || !info.Mode().IsRegular():
		return false
	case unix.Access(file, unix.R_OK) != nil:
		return true
	case info.Size() <= MaxUntrackedBytes:
		return false
	case !indexed:
		return true
	}
	users := r.git.in(r.Top, filepath.Join(r.GitDir, "index"))
	_, err = users.run(ctx, "ls-files", "--error-unmatch", "--", ":(literal)"+name)
	return answeredNo(err)
}

// keepConverted brings the exact bytes up to date with the updated files, which have led from one tree to another.
// It keeps each that is not known to be stored as it is.
func (c *Recorder) keepConverted(ctx context.Context, r *Repo, updated []string, from, to string) error {
	if len(updated) == 0 {
		return nil
	}
	changed, err := r.changes(ctx, from, to)
	if err != nil {
		return err
	}
	stored := make(map[string]entry, len(changed))
	for _, change := range changed {
		stored[change.new.path] = change.new
	}
	for _, name := range updated {
		delete(c.converted, name)
		file := filepath.Join(r.Top, name)
		info, err := os.Lstat(file)
		if err != nil || !info.Mode().IsRegular() || stored[name].mode == modeAbsent {
			continue
		}
		onDisk, err := takeFingerprint(r.Format, file)
		if err != nil {
			return err
		}
		if onDisk.ID != stored[name].id {
			mode := modeFile
			if info.Mode()&0o100 != 0 {
				mode = modeExecutable
			}
			c.converted[name] = entry{mode: mode, path: name}
		}
	}
	c.last.Exact, err = r.keepExact(ctx, r.Top, slices.Collect(maps.Values(c.converted)))
	return err
}

// Unseen lists the files that the later of two checkpoints lacks only because git now ignores them.
func (r *Repo) Unseen(ctx context.Context, before, after Checkpoint) (names []string, err error) {
	changed, err := r.changes(ctx, before.Commit.Tree, after.Commit.Tree)
	for _, c := range changed {
		if c.new.mode == modeAbsent && isFile(r.Top, c.old.path) && !slices.Contains(after.LeftOut, c.old.path) {
			names = append(names, c.old.path)
		}
	}
	return names, err
}

// Between returns what changed from one checkpoint to another, and the work that takes that back.
// Neither touches a file that one of the two did not look at, since it may have been there all along.
func (r *Repo) Between(ctx context.Context, before, after Checkpoint) (work, undo Work, err error) {
	work = Work{Base: before.Commit, Result: after.Commit, Exact: after.Exact}
	ignored, err := r.onceIgnored(ctx, work)
	if err != nil {
		return work, undo, err
	}
	work, err = r.Without(ctx, work, slices.Concat(before.LeftOut, after.LeftOut, ignored))
	return work, Work{Base: work.Result, Result: work.Base, Exact: before.Exact}, err
}

// onceIgnored lists the files that work adds, and that the .gitignore files of its base ignore.
func (r *Repo) onceIgnored(ctx context.Context, work Work) ([]string, error) {
	isIgnoreFile := func(e entry) bool { return e.regular() && filepath.Base(e.path) == ".gitignore" }
	changed, err := r.changes(ctx, work.Base.Tree, work.Result.Tree)
	if err != nil {
		return nil, err
	}
	var added []string
	for _, c := range changed {
		if c.old.mode == modeAbsent {
			added = append(added, "./"+c.new.path) // so that no name is read as a pattern
		}
	}
	changesRules := func(c change) bool { return isIgnoreFile(c.old) || isIgnoreFile(c.new) }
	if len(added) == 0 || !slices.ContainsFunc(changed, changesRules) {
		return nil, nil
	}
	all, err := r.entries(ctx, work.Base.Tree)
	if err != nil {
		return nil, err
	}
	dir, err := r.tempDir()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	rules := slices.DeleteFunc(all, func(e entry) bool { return !isIgnoreFile(e) })
	if err := r.writeBlobs(ctx, rules, dir); err != nil {
		return nil, err
	}
	g := r.git.in(dir, filepath.Join(dir, "index"))
	out, err := g.runWithInput(ctx, joinNUL(added), "check-ignore", "--no-index", "-z", "--stdin")
	if answeredNo(err) {
		return nil, nil
	}
	names := splitNUL(out)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, "./")
	}
	return names, err
}
