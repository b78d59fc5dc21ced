//go:build programs && linux

package chaos

import (
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
)

var plantedNumber = flag.Int("planted", -1, "which planted fault to look for; the test sets it for itself")

// plantedVariable tells the faulty binary which of its faults to have.
const plantedVariable = "ERRAND_TEST_PLANTED"

// A fault is nearly always caught in its first round, of plantedJobs jobs or more and as many kills.
const plantedRounds, plantedJobs = 20, 3

var keptEvidence = regexp.MustCompile(`the evidence is in (\S+)`)

func TestChaosCatchesPlantedFaults(t *testing.T) {
	if *plantedNumber >= 0 {
		plantedFaults[*plantedNumber].play(t)
		return
	}
	name, faulty := t.Name(), buildWithFaults(t)
	for i, f := range plantedFaults {
		t.Run(f.what, func(t *testing.T) {
			began := time.Now()
			printed, err := runInNamespaces(t, name, faulty, io.Discard,
				fmt.Sprint("-seed=", pickSeed()), fmt.Sprint("-planted=", i))
			breach := regexp.MustCompile(brokenRule + f.rule + ": (.*)").FindStringSubmatch(printed)
			if err == nil || breach == nil {
				t.Fatalf("the checker missed that %s:\n%s", f.what, printed)
			}
			fmt.Printf("%s\n  planted: %s\n  caught in %s: %.160s\n",
				f.rule, f.what, time.Since(began).Round(time.Second), breach[1])
			Check(t, os.RemoveAll(keptEvidence.FindStringSubmatch(printed)[1]))
		})
	}
}

// play plays the fault's own recipe until its own rule is broken.
func (f plantedFault) play(t *testing.T) {
	c := newChaos(t, time.Hour, plantedVariable+"="+f.what)
	c.rules = slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return r.name != f.rule })
	own := slices.DeleteFunc(slices.Clone(recipes), func(r recipe) bool { return r.name != f.recipe })
	plan := roundPlan{mix: slices.Repeat(own, plantedJobs)}
	if f.kill != "" {
		plan.faults = slices.Repeat([]string{f.kill}, plantedJobs)
	}
	for range plantedRounds {
		c.playRound(plan)
	}
}

// buildWithFaults makes one errand that can have any of the faults. The tree stays as it is.
func buildWithFaults(t *testing.T) string {
	dir, replaced := t.TempDir(), Args{}
	write := func(content string) string {
		file, err := os.CreateTemp(dir, "")
		Check(t, err)
		Check(t, ErrOf(file.WriteString(content)))
		Check(t, file.Close())
		return file.Name()
	}
	for path, source := range plantedSources(t) {
		replaced[path] = write(source)
		folder := filepath.Dir(path)
		replaced[filepath.Join(folder, "planted.go")] = write(fmt.Sprintf(
			"package %s\nimport \"os\"\nvar plantedFault = os.Getenv(%q)\n", filepath.Base(folder), plantedVariable))
	}
	faulty := filepath.Join(dir, "errand")
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", write(ToJSON(Args{"Replace": replaced})),
		"-ldflags=-s -w", "-o", faulty, MainPackage)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build errand with the faults: %v\n%s", err, output)
	}
	return faulty
}
