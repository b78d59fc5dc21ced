package view

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/task"
)

// ProjectNames gives each project the shortest end of its path that no other has.
type ProjectNames map[string]string

// NameProjects names some roots, which may repeat.
func NameProjects(roots []string) ProjectNames {
	names := ProjectNames{}
	for _, root := range roots {
		names[root] = ""
	}
	delete(names, "")
	unnamed := slices.Collect(maps.Keys(names))
	for parts := 1; len(unnamed) > 0; parts++ {
		sharing := map[string]int{}
		for _, root := range unnamed {
			names[root] = lastParts(root, parts)
			sharing[names[root]]++
		}
		unnamed = slices.DeleteFunc(unnamed, func(root string) bool { return sharing[names[root]] == 1 })
	}
	return names
}

// NameProjectsOf names the projects of some tasks.
func NameProjectsOf(tasks []task.Task) ProjectNames {
	roots := make([]string, len(tasks))
	for i, t := range tasks {
		roots[i] = t.Project
	}
	return NameProjects(roots)
}

func lastParts(path string, count int) string {
	parts := strings.Split(path, string(filepath.Separator))
	return strings.Join(parts[max(0, len(parts)-count):], string(filepath.Separator))
}

// Here is the root of the project that the view was started in.
func (s Source) Here() string { return config.ProjectRoot(fspath.Resolve(s.Actor.Dir())) }

// Projects lists the roots of the known projects: that of the view's own folder, then those of the
// latest tasks, then all that have ever called a model. Some may be gone, or on another node.
func (s Source) Projects(ctx context.Context) ([]string, error) {
	roots := []string{s.Here()}
	latest, err := s.Reader.List(ctx, task.ListRequest{All: true, TopLevel: true, Limit: 4 * recentTasks})
	if err != nil {
		return nil, err
	}
	for _, t := range latest.Tasks {
		roots = append(roots, t.Project)
	}
	spent, err := s.Reader.Usage(ctx, task.UsageRequest{By: string(task.ByProject)})
	for _, row := range spent.Rows {
		roots = append(roots, row.Project)
	}
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(roots, func(root string) bool {
		repeated := seen[root]
		seen[root] = true
		return repeated
	}), err
}

// ProjectsAtHand is Projects, less those in which no work can start because their folder is not here.
func (s Source) ProjectsAtHand(ctx context.Context) ([]string, error) {
	roots, err := s.Projects(ctx)
	return slices.DeleteFunc(roots, func(root string) bool {
		_, err := os.Stat(root)
		return err != nil
	}), err
}
