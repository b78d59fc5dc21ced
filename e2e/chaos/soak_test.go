//go:build programs && linux

package chaos

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/git/workspace"
)

var soakLength = flag.Duration("length", 5*time.Minute, "how long TestSoak runs")

// leastSamples gives each third of a soak enough for a median.
const leastSamples = 15

// gauge is something that must level off. It may rise by a share, and by slack more.
type gauge struct {
	name         string
	share, slack float64
	read         func(c *chaos, metrics string) float64
}

var gauges = []gauge{
	{"goroutines", 0, 4, metric("go_goroutines", 1)},
	{"file handles", 0, 4, func(c *chaos, _ string) float64 {
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.Daemon().PID))
		Check(c.T, err)
		return float64(len(open))
	}},
	{"live heap KB", 0.05, 256, metric("go_gc_heap_live_bytes", 1<<10)},
	{"resident KB", 0.10, 0, metric("process_resident_memory_bytes", 1<<10)},
	// The logs are bounded by their rotation, at a size that a short run does not reach.
	{"home KB", 0.10, 0, func(c *chaos, _ string) float64 {
		return float64(workspace.DiskUsage(c.Home)-workspace.DiskUsage(c.Home+"/daemon.log")) / (1 << 10)
	}},
	{"home files", 0.05, 4, func(c *chaos, _ string) (count float64) {
		Check(c.T, filepath.WalkDir(c.Home, func(path string, _ fs.DirEntry, err error) error {
			count++
			if path == filepath.Join(c.Home, "worktrees") {
				return fs.SkipDir // Their number varies, up to the limit on spare worktrees.
			}
			return err
		}))
		return count
	}},
	{"git refs", 0.10, 4, func(c *chaos, _ string) float64 {
		return float64(len(strings.Fields(c.Git("for-each-ref", "--format=x"))))
	}},
}

func metric(name string, unit float64) func(*chaos, string) float64 {
	return func(c *chaos, metrics string) float64 {
		match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(metrics)
		if match == nil {
			c.T.Fatalf("the metrics lack %s", name)
		}
		value, err := strconv.ParseFloat(match[1], 64)
		Check(c.T, err)
		return value / unit
	}
}

// One daemon plays round after round of every recipe, and is measured at rest after each.
func TestSoak(t *testing.T) {
	if !inNamespaces(t) {
		return
	}
	c := newChaos(t, *soakLength+time.Hour)
	samples, pid := make([][]float64, len(gauges)), 0
	for c.rounds < leastSamples || time.Since(c.began) < *soakLength {
		c.playRound(roundPlan{mix: recipes, user: true})
		// Errand gives an object an hour to get its pin. For those of this round, that hour is over.
		c.Sh("find " + c.pinStore() + "/objects -type f -exec touch -d '2 hours ago' {} +")
		c.parent.Close()
		if c.rounds == 1 {
			pid = c.Daemon().PID
		}
		metrics := c.Errand("metrics").OK().Stdout
		for i, g := range gauges {
			samples[i] = append(samples[i], g.read(c, metrics))
		}
	}
	Equal(t, "the daemon's pid", c.Daemon().PID, pid)
	fmt.Printf("%-14s %8s %8s %8s  (the median of each third of %d samples)\n", "", "first", "middle", "last", c.rounds)
	for i, g := range gauges {
		third := func(n int) float64 {
			part := slices.Sorted(slices.Values(samples[i][n*c.rounds/3 : (n+1)*c.rounds/3]))
			return part[len(part)/2]
		}
		fmt.Printf("%-14s %8.0f %8.0f %8.0f\n", g.name, third(0), third(1), third(2))
		if third(2) > third(1)*(1+g.share)+g.slack {
			t.Errorf("%s did not level off: %.0f", g.name, samples[i])
		}
	}
}
