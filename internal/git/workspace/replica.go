package workspace

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sideFiles say what a repository's commits do not: where its history is cut off, and its own rules.
var sideFiles = []string{"shallow", "info/exclude", "info/attributes"}

// replicaMark is a file in the git directory of a replica that has been made whole.
const replicaMark = "errand-made"

func (r *Repo) isReplica() bool { return exists(filepath.Join(r.Common, replicaMark)) }

// SideFiles returns what a replica needs beside the objects.
func (r *Repo) SideFiles() map[string]string {
	files := map[string]string{}
	for _, name := range sideFiles {
		if content, err := os.ReadFile(filepath.Join(r.Common, name)); err == nil {
			files[name] = string(content)
		}
	}
	return files
}

// AdoptSideFiles gives a replica the side files of its original.
func (r *Repo) AdoptSideFiles(theirs map[string]string) error {
	own := r.SideFiles()
	for _, name := range sideFiles {
		content := theirs[name]
		if name == "shallow" { // What was sent while the original was shallow stays so.
			content = strings.Join(slices.Compact(slices.Sorted(strings.Lines(content+own[name]))), "")
		}
		if content == own[name] {
			continue
		}
		file := filepath.Join(r.Common, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := replaceFile(file, []byte(content)); err != nil {
			return err
		}
	}
	return nil
}

// NeedOwnFilter returns those of the files that only a filter in this repository's own settings can
// read or write, as with git-crypt. A replica has neither those settings nor their keys.
func (r *Repo) NeedOwnFilter(ctx context.Context, files []string) (filtered []string, err error) {
	const readers = `^filter\..*\.(smudge|process)$`
	out, err := r.git.run(ctx, "config", "--local", "--includes", "-z", "--get-regexp", readers)
	if answeredNo(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	own := map[string]bool{}
	for _, item := range splitNUL(out) {
		key, command, _ := strings.Cut(item, "\n")
		if command != "cat" {
			own[key[len("filter."):strings.LastIndexByte(key, '.')]] = true
		}
	}
	out, err = r.git.runWithInput(ctx, joinNUL(files), "check-attr", "-z", "--stdin", "filter")
	for answer := range slices.Chunk(splitNUL(out), 3) { // the file, the attribute and its value
		if own[answer[len(answer)-1]] {
			filtered = append(filtered, answer[0])
		}
	}
	return filtered, err
}

// OpenReplica returns the local copy, at top, of a repository on another machine, and makes it
// if need be. It has objects and no checkout, so workspace.copy reads the folder copySource.
func OpenReplica(ctx context.Context, top, format, copySource string, env []string, home string) (*Repo, error) {
	gitDir := filepath.Join(top, ".git")
	made := filepath.Join(gitDir, replicaMark)
	if !exists(made) {
		g, err := newGit(top, env)
		if err != nil {
			return nil, err
		}
		if err := os.MkdirAll(top, 0o700); err != nil {
			return nil, err
		}
		config, err := readSettings(ctx, g)
		if err != nil {
			return nil, err
		}
		_, err = g.neutralized(config).run(ctx, "init", "--quiet", "--template=", "--object-format="+format)
		if err != nil {
			return nil, err
		}
		if err := os.WriteFile(made, nil, 0o600); err != nil {
			return nil, err
		}
	}
	r, err := Open(ctx, Location{Top: top, GitDir: gitDir, Common: gitDir, Format: format}, env, home)
	if err == nil {
		r.copySource = copySource
	}
	return r, err
}

// RemoveReplica removes the folder around a replica. It is moved away first, so
// that a crash leaves no part of a repository to be taken for the whole.
func RemoveReplica(dir, home string) error {
	away := filepath.Join(Scratch(home), rand.Text())
	if err := moveTo(dir, away); err != nil {
		return err
	}
	return removeAll(away)
}
