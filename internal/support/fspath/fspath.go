// Package fspath answers the questions about file paths that path/filepath leaves open.
package fspath

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Inside reports whether path is dir or lies below it. It follows no link.
func Inside(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// Respell returns path as starting with dir, if it lies there by another name, such as in another
// letter case where the file system ignores that. Any other path stays as it is.
func Respell(dir, path string) string {
	if !filepath.IsAbs(path) || Inside(dir, path) {
		return path
	}
	wanted, err := os.Stat(dir)
	if err != nil {
		return path
	}
	clean := filepath.Clean(path)
	for above := clean; above != filepath.Dir(above); above = filepath.Dir(above) {
		if info, err := os.Stat(above); err == nil && os.SameFile(info, wanted) {
			return dir + clean[len(above):]
		}
	}
	return path
}

// From returns path as seen from dir.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Below returns the path of name in dir, or "" if dir is not known.
func Below(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// Resolve makes path absolute, and follows the links in the part that exists.
func Resolve(path string) string { return Resolver{}.Resolve(path) }

// A Resolver resolves several paths at one moment, and looks at each folder above them only once.
type Resolver map[string]resolved

type resolved struct {
	path    string
	missing bool
}

// Resolve is like the function.
func (r Resolver) Resolve(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return r.resolve(filepath.Clean(path)).path
}

func (r Resolver) resolve(path string) resolved {
	found, known := r[path]
	parent := filepath.Dir(path)
	switch {
	case known:
		return found
	case parent == path:
		return resolved{path: path}
	}
	found = r.resolve(parent)
	found.path = filepath.Join(found.path, filepath.Base(path))
	if !found.missing {
		_, err := os.Readlink(found.path)
		found.missing = errors.Is(err, fs.ErrNotExist)
		if err == nil {
			target, _ := filepath.EvalSymlinks(found.path) // A link that leads nowhere stays as it is.
			found.path = cmp.Or(target, found.path)
		}
	}
	r[path] = found
	return found
}

// Exists reports whether path leads to a file or a folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
