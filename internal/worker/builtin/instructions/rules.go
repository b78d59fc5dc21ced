package instructions

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/strictjson"
)

// addRules adds the Markdown files below a folder that hold for all files, or for the one named subject.
func (g *gathering) addRules(folder, subject string) {
	for _, name := range g.rulesIn(folder) {
		if slices.Contains(g.known, name) {
			continue
		}
		content, _ := g.read(name) // add says what is wrong with it.
		patterns := pathsOf(content)
		matches := func(pattern string) bool {
			matched, _ := doublestar.Match(strings.TrimPrefix(pattern, "./"), subject) // A bad one matches nothing.
			return matched
		}
		if len(patterns) == 0 || subject != "" && slices.ContainsFunc(patterns, matches) {
			g.add(name, 0)
		}
	}
}

func (g *gathering) rulesIn(folder string) (names []string) {
	if folder == "" {
		return nil
	}
	roots := g.Roots
	if filepath.IsAbs(folder) {
		roots = []string{"/"}
	}
	for _, root := range roots {
		path := filepath.Join(root, folder)
		if !fspath.Exists(path) {
			continue
		}
		path = fspath.Resolve(path)
		if !fspath.Inside(fspath.Resolve(root), path) {
			continue
		}
		found, _ := doublestar.Glob(os.DirFS(path), "**/*.md", doublestar.WithNoFollow()) // The pattern is valid.
		for _, name := range found {
			names = append(names, filepath.Join(folder, name))
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), maxFiles)]
}

var (
	frontMatter = regexp.MustCompile(`(?s)\A---[ \t]*\n(.*?)\n---`)
	// listedGlob is one pattern of a list with commas between. A comma in braces is part of the pattern.
	listedGlob = regexp.MustCompile(`(?:\{[^}]*\}|[^,\s])+`)
)

// pathsOf returns the globs to which a rule's front matter limits it. A rule whose
// front matter cannot be read has none, and so is not lost.
func pathsOf(content string) []string {
	match := frontMatter.FindStringSubmatch(content)
	if match == nil {
		return nil
	}
	fields, _ := strictjson.FromYAML([]byte(match[1]), "front matter")
	var list struct{ Paths []string }
	if json.Unmarshal(fields, &list) == nil {
		return list.Paths
	}
	var line struct{ Paths string }
	_ = json.Unmarshal(fields, &line)
	return listedGlob.FindAllString(line.Paths, -1)
}
