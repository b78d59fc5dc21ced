package instructions

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/errand/errand/internal/support/filecache"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/text"
)

const (
	maxFileBytes  = 64 << 10
	maxTotalBytes = 256 << 10
	maxFiles      = 200
	// maxImportDepth is Claude Code's.
	maxImportDepth = 5
)

var (
	errOutside = errors.New("it is outside the project")
	errHidden  = errors.New("the sandbox hides it")
)

// gathering collects files, each once. A project's file has a relative name, and a user's an absolute one.
type gathering struct {
	Finder
	known, keys []string
	parts       []string
	size        int
}

func (g *gathering) found() Found { return Found{Text: text.Paragraphs(g.parts...), Keys: g.keys} }

// isNew takes a key, and reports whether it is the first time.
func (g *gathering) isNew(key string) bool {
	if slices.Contains(g.known, key) || slices.Contains(g.keys, key) {
		return false
	}
	g.keys = append(g.keys, key)
	return true
}

// add takes a file with its imports, and reports whether it exists.
func (g *gathering) add(name string, depth int) bool {
	content, err := g.read(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false
	case len(g.parts) >= maxFiles || !g.isNew(name):
	case err != nil:
		g.leaveOut(name, err)
	default:
		g.include(name, content, depth)
	}
	return true
}

func (g *gathering) leaveOut(name string, why error) {
	g.parts = append(g.parts, fmt.Sprintf("The instructions in %s are left out: %v.", name, why))
}

func (g *gathering) include(name, content string, depth int) {
	// Agents' files are often links to one another, or copies.
	if strings.TrimSpace(content) != "" && g.isNew(fmt.Sprintf("%.8x", sha256.Sum256([]byte(content)))) {
		shown := text.Head(content, max(0, min(maxFileBytes, maxTotalBytes-g.size)))
		g.size += len(shown)
		if len(shown) < len(content) {
			shown += "\n[Read the file for the rest.]"
		}
		owner := "project"
		if filepath.IsAbs(name) {
			owner = "user"
		}
		g.parts = append(g.parts, fmt.Sprintf("The %s's instructions, from %s:\n\n%s", owner, name, shown))
	}
	if depth == maxImportDepth {
		return
	}
	for _, imported := range g.importsOf(name, content) {
		if filepath.IsAbs(name) || filepath.IsLocal(imported) {
			g.add(imported, depth+1)
		} else if len(g.parts) < maxFiles && g.isNew("outside "+imported) {
			g.leaveOut(imported, errOutside)
		}
	}
}

// read returns a file's text. No link leads from a project's name to a file outside the project.
func (g *gathering) read(name string) (string, error) {
	if filepath.IsAbs(name) {
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		return g.readReal(fspath.Resolve(name))
	}
	for _, root := range g.Roots {
		path := filepath.Join(root, name)
		if !fspath.Exists(path) {
			continue
		}
		path = fspath.Resolve(path)
		if !slices.ContainsFunc(g.Roots, func(root string) bool { return fspath.Inside(fspath.Resolve(root), path) }) {
			return "", errOutside
		}
		return g.readReal(path)
	}
	return "", fs.ErrNotExist
}

func (g *gathering) readReal(path string) (string, error) {
	if fspath.Exists(path) && g.Hides(path) {
		return "", errHidden
	}
	content, err := filecache.ReadText(path)
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return "", fs.ErrNotExist
	}
	return content, err
}

var (
	code      = regexp.MustCompile("(?s)```.*?```|~~~.*?~~~|`[^`\n]*`")
	reference = regexp.MustCompile(`(?:^|\s)@((?:\\ |\S)+)`)
)

// importsOf returns the names that a file's @path references stand for. Those in code are none.
func (g *gathering) importsOf(name, content string) (names []string) {
	for _, match := range reference.FindAllStringSubmatch(code.ReplaceAllString(content, "_"), maxFiles) {
		path := strings.TrimRight(strings.ReplaceAll(match[1], `\ `, " "), ".,;:!?)")
		if path == "" {
			continue
		}
		path = filepath.Clean(fspath.From(filepath.Dir(name), g.Env.Expand(path)))
		for _, root := range g.Roots {
			if !filepath.IsAbs(name) && filepath.IsAbs(path) && fspath.Inside(root, path) {
				path, _ = filepath.Rel(root, path) // It is inside.
			}
		}
		names = append(names, path)
	}
	return names
}
