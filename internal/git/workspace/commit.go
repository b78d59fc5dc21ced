package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Commit is a commit and its tree. Two commits with one tree have the same files.
type Commit struct {
	ID   string `json:"id"`
	Tree string `json:"tree"`
}

// Work is a change: Result is what became of Base.
type Work struct {
	Base   Commit `json:"base"`
	Result Commit `json:"result"`
	// Exact is a commit with the bytes, as they were on disk, of those changed
	// files that git converts: by line endings, a filter or LFS.
	Exact string `json:"exact,omitempty"`
	// Tip is the last of the commits that the worker made on top of Base.
	Tip string `json:"tip,omitempty"`
}

// Empty reports whether the work changes no file.
func (w Work) Empty() bool { return w.Base.Tree == w.Result.Tree }

const ownIdentity = "Errand <errand@localhost>"

// ownSignature is Errand's identity with the time, as a commit has them.
func ownSignature() string { return fmt.Sprintf("%s %d +0000", ownIdentity, time.Now().Unix()) }

// commit records a tree in Errand's name. Empty parents are left out.
func (r *Repo) commit(ctx context.Context, tree, message string, parents ...string) (Commit, error) {
	ident := ownSignature()
	return r.commitAs(ctx, ident, ident, tree, message, parents...)
}

func (r *Repo) commitAs(
	ctx context.Context, author, committer, tree, message string, parents ...string,
) (Commit, error) {
	var object strings.Builder
	fmt.Fprintf(&object, "tree %s\n", tree)
	for _, parent := range parents {
		if parent != "" {
			fmt.Fprintf(&object, "parent %s\n", parent)
		}
	}
	message = strings.ReplaceAll(strings.TrimSpace(message), "\x00", "")
	fmt.Fprintf(&object, "author %s\ncommitter %s\n\n%s\n", author, committer, message)
	id, err := r.git.runWithInput(ctx, object.String(), "hash-object", "-t", "commit", "-w", "--stdin")
	return Commit{id, tree}, err
}

// The modes of tree entries.
const (
	modeAbsent     = "000000"
	modeFile       = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// entry is a path in a tree or an index.
type entry struct{ mode, id, path string }

func (e entry) regular() bool { return e.mode == modeFile || e.mode == modeExecutable }

// change is a path that differs between two trees.
type change struct{ old, new entry }

func (r *Repo) changes(ctx context.Context, from, to string) ([]change, error) {
	if known, ok := r.compared[[2]string{from, to}]; ok || from == to {
		return slices.Clone(known), nil
	}
	out, err := r.git.run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	if err != nil {
		return nil, err
	}
	items := splitNUL(out)
	all := make([]change, 0, len(items)/2)
	for i := 0; i+1 < len(items); i += 2 {
		f := strings.Fields(items[i][1:]) // old mode, new mode, old id, new id
		path := items[i+1]
		all = append(all, change{entry{f[0], f[2], path}, entry{f[1], f[3], path}})
	}
	r.compared[[2]string{from, to}] = all
	return slices.Clone(all), nil
}

// Files lists the paths that the work changes.
func (r *Repo) Files(ctx context.Context, work Work) ([]string, error) {
	changed, err := r.changes(ctx, work.Base.Tree, work.Result.Tree)
	return paths(changed), err
}

// ChangedFile is one that a piece of work adds, removes, or else updates.
type ChangedFile struct {
	Path           string
	Added, Removed bool
}

// ChangedFiles is Files with what became of each.
func (r *Repo) ChangedFiles(ctx context.Context, work Work) ([]ChangedFile, error) {
	changed, err := r.changes(ctx, work.Base.Tree, work.Result.Tree)
	files := make([]ChangedFile, len(changed))
	for i, c := range changed {
		files[i] = ChangedFile{Path: c.new.path, Added: c.old.mode == modeAbsent, Removed: c.new.mode == modeAbsent}
	}
	return files, err
}

func paths(changed []change) []string {
	names := make([]string, len(changed))
	for i, c := range changed {
		names[i] = c.new.path
	}
	return names
}

// Diff writes the work as a patch that git apply takes, with binary files too if asked.
func (r *Repo) Diff(ctx context.Context, work Work, binary bool, to io.Writer) error {
	args := []string{"diff-tree", "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color"}
	if binary {
		args = append(args, "--binary")
	}
	_, err := r.git.stream(ctx, nil, to, append(args, work.Base.Tree, work.Result.Tree)...)
	return err
}

// Stat writes how many lines the work changes in each file, as git diff --stat does.
func (r *Repo) Stat(ctx context.Context, work Work, to io.Writer) error {
	_, err := r.git.stream(ctx, nil, to, "diff-tree", "-r", "-M", "--stat=120,100", "--stat-graph-width=20",
		"--no-color", work.Base.Tree, work.Result.Tree)
	return err
}

// Lines counts the lines that the work adds and removes. A binary file counts as one.
func (r *Repo) Lines(ctx context.Context, work Work) (int, error) {
	out, err := r.git.run(ctx, "diff-tree", "-r", "-M", "--numstat", work.Base.Tree, work.Result.Tree)
	total := 0
	for line := range strings.Lines(out) {
		counts := strings.SplitN(line, "\t", 3)
		added, _ := strconv.Atoi(counts[0]) // "-" for a binary file
		removed, _ := strconv.Atoi(counts[1])
		total += max(added+removed, 1)
	}
	return total, err
}

// entries lists the files of a tree.
func (r *Repo) entries(ctx context.Context, tree string) ([]entry, error) {
	out, err := r.git.run(ctx, "ls-tree", "-r", "-z", "--full-tree", tree)
	var all []entry
	for _, item := range splitNUL(out) {
		head, path, _ := strings.Cut(item, "\t")
		f := strings.Fields(head)
		all = append(all, entry{f[0], f[2], path})
	}
	return all, err
}

// setEntries puts entries into g's index, with no flags. An absent one is removed.
func setEntries(ctx context.Context, g git, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	var info strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&info, "%s %s\t%s\x00", e.mode, e.id, e.path)
	}
	_, err := g.runWithInput(ctx, info.String(), "update-index", "--add", "--replace", "-z", "--index-info")
	return err
}

// edit returns a tree, or with "" the empty one, after entries have been set in it.
func (r *Repo) edit(ctx context.Context, tree string, entries []entry) (string, error) {
	dir, err := r.tempDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	g := r.git.in(dir, filepath.Join(dir, "index"))
	if tree != "" {
		if _, err := g.run(ctx, "read-tree", tree); err != nil {
			return "", err
		}
	}
	if err := setEntries(ctx, g, entries); err != nil {
		return "", err
	}
	return g.run(ctx, "write-tree", "--missing-ok")
}
