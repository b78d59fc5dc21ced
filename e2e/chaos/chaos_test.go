//go:build programs && linux

package chaos

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
)

// docs/testing.md describes these runs.
var (
	chaosSeed  = flag.Uint64("seed", 0, "the seed of a chaos or soak run; 0 picks one")
	chaosKills = flag.Int("kills", 1000, "how many processes TestChaos kills")
	chaosStore = flag.String("store", "sqlite", "the daemon's store: sqlite or postgres")
)

const (
	killsInRound = 50
	// spareRounds is how many more rounds may be needed until each recipe has once ended as expected.
	spareRounds = 8
)

func TestChaos(t *testing.T) { runChaos(t, *chaosKills) }

// smokeSeed gives the short run the same jobs and faults each time, so that CI fails only for what a change did.
const smokeSeed = 1

func TestSmokeChaos(t *testing.T) {
	*chaosSeed = cmp.Or(*chaosSeed, smokeSeed)
	runChaos(t, 20)
}

func runChaos(t *testing.T, kills int) {
	if !inNamespaces(t) {
		return
	}
	c := newChaos(t, time.Hour+time.Duration(kills)*5*time.Second)
	for left := kills; left > 0; left -= killsInRound {
		c.playRound(roundPlan{
			mix: recipes, faults: c.faultsWith(min(left, killsInRound)), fillsDisk: true, user: true, upgrades: true,
		})
	}
	for range spareRounds {
		if missing := c.missingRecipes(); len(missing) > 0 {
			c.playRound(roundPlan{mix: missing})
		}
	}
	wanted := []string{"faults: cut stream", filledDisk, handedOver, killedDaemon, killedSupervisor, killedHarness}
	if c.database != nil {
		wanted = append(wanted, stoppedDatabase, crashedDatabase)
	}
	for _, r := range rules {
		wanted = append(wanted, "checks: "+r.name)
	}
	for _, r := range recipes {
		wanted = append(wanted, r.expectedKey())
	}
	for _, what := range wanted {
		if c.totals[what] == 0 {
			t.Errorf("the run proves too little: it has no %q", what)
		}
	}
}

const namespacesVariable = "ERRAND_TEST_ENCLOSED"

// inNamespaces reports whether the test has namespaces of its own. If not, it runs the test again in some.
func inNamespaces(t *testing.T) bool {
	if os.Getenv(namespacesVariable) != "" {
		return true
	}
	var flags []string
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			flags = append(flags, "-"+f.Name+"="+f.Value.String())
		}
	})
	if _, err := runInNamespaces(t, t.Name(), Binary(), os.Stdout, flags...); err != nil {
		t.Fatal(err)
	}
	return false
}

// runInNamespaces runs a test with its own mounts and process table. So it can kill only
// what it started, sees every process that is left, and takes them all with it.
func runInNamespaces(t *testing.T, test, errand string, show io.Writer, flags ...string) (printed string, err error) {
	self, err := os.Executable()
	Check(t, err)
	// The user replaces the binary, so each run has a copy.
	installed := filepath.Join(t.TempDir(), "errand")
	Check(t, exec.CommandContext(t.Context(), "cp", errand, installed).Run())
	arguments := []string{"--mount", "--pid", "--fork", "--mount-proc", "--kill-child"}
	if os.Getuid() != 0 {
		arguments = append(arguments, "--map-root-user")
	}
	// The shell stays, as the first process, to reap orphans.
	arguments = append(arguments, "sh", "-c", `"$@"; exit $?`, "sh", self, "-test.run=^"+test+"$")
	cmd := exec.CommandContext(t.Context(), "unshare", append(arguments, flags...)...)
	cmd.Env = []string{namespacesVariable + "=1", BinaryVariable + "=" + installed}
	for _, name := range []string{"PATH", "HOME", "TMPDIR"} {
		cmd.Env = append(cmd.Env, name+"="+os.Getenv(name))
	}
	var output bytes.Buffer
	cmd.Stdout = io.MultiWriter(&output, show)
	cmd.Stderr = cmd.Stdout
	err = cmd.Run()
	return output.String(), err
}

func pickSeed() uint64 { return cmp.Or(*chaosSeed, 1+rand.Uint64N(1e9)) }

func (c *chaos) missingRecipes() []recipe {
	return slices.DeleteFunc(slices.Clone(recipes), func(r recipe) bool { return c.totals[r.expectedKey()] > 0 })
}

// tally adds a round to the totals, whose keys are a heading and a label.
func (c *chaos) tally(e *evidence) {
	for _, f := range e.Faults {
		c.totals[f.Kind]++
		if f.Kind == killedBoth {
			c.totals[killedDaemon]++
			c.totals[killedSupervisor]++
			delete(c.totals, f.Kind)
		}
	}
	c.totals["faults: call refused by a full store"] += e.DiskRefusals
	for _, call := range e.Calls {
		if call.Cut {
			c.totals["faults: cut stream"]++
		}
	}
	for _, step := range e.UserSteps {
		c.totals["the user: "+step.Action]++
	}
	for _, t := range e.Tasks {
		c.totals[fmt.Sprintf("tasks of kind %s: %s", t.Kind, t.State)]++
		if t.Error != nil {
			c.totals["failures: "+string(t.Error.Kind)]++
		}
		if t.Changes != nil {
			c.totals["edits: "+string(t.Changes.State)]++
		}
	}
	for _, j := range e.Jobs {
		if e.endedAsExpected(j) {
			c.totals[j.recipe.expectedKey()]++
		}
	}
}

// endedAsExpected reports whether a job has shown what its recipe is there to show.
func (e *evidence) endedAsExpected(j *job) bool {
	return outcomeOf(e.Tasks[j.TaskID].Task) == j.recipe.expected && (j.Recipe != "batch" || e.sharedCheck(j))
}

// report prints the totals, and after a failure keeps the evidence.
func (c *chaos) report() {
	fmt.Printf("seed %d, %d rounds in %s", c.seed, c.rounds, time.Since(c.began).Round(time.Second))
	last := ""
	for _, key := range slices.Sorted(maps.Keys(c.totals)) {
		heading, label, _ := strings.Cut(key, ": ")
		separator := ","
		if heading != last {
			separator = "\n" + heading + ":"
			last = heading
		}
		fmt.Printf("%s %s %d", separator, label, c.totals[key])
	}
	fmt.Println()
	if !c.T.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "errand-chaos") // It outlives the test.
	Check(c.T, err)
	c.T.Logf("the seed is %d, and the evidence is in %s", c.seed, dir)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Write(filepath.Join(dir, "round.json"), ToJSON(c.round))
	_ = exec.Command("cp", "-a", c.Home, c.Project, dir).Run() // A file may vanish meanwhile.
}
