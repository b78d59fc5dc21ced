package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// largeCheckout has 5,000 files of 2 KB, three of them dirty.
func largeCheckout(b *testing.B) *World {
	w := NewWorld(b, Setup{Git: true, Timeout: time.Hour})
	for i := range 5000 {
		w.Write(fmt.Sprintf("d%d/f%d", i/20, i%20), strings.Repeat(fmt.Sprintf("line of file %018d\n", i), 64))
	}
	// Files that are as new as the index would be read again by every git command.
	w.Sh(`find d* -type f -exec touch -t 202001010000 {} +; git add .; git -c gc.auto=0 commit -qm files
				git gc -q; for d in 2 3 4; do echo dirty >>d$d/f2; done; sync`)
	return w
}

// BenchmarkCheckpoint takes turns between git status, an agent that runs one command in a repository of 5,000
// files, and the same agent in a folder with no repository. The difference is the cost of two checkpoints.
func BenchmarkCheckpoint(b *testing.B) {
	const edit = `mkdir -p d1; for f in 0 1 2 3 4 5 6 7 8 9; do echo edit >>d1/f$f; done`
	for _, run := range []struct{ name, command string }{{"no edit", "true"}, {"ten edits", edit}} {
		b.Run(run.name, func(b *testing.B) {
			w := largeCheckout(b)
			inside := Agent("", BashStep(run.command), scripted.Say("done"))
			outside := inside
			outside.Cwd = w.Outside()
			timeRun(w, inside)

			var with, without, status []time.Duration
			for b.Loop() {
				with = append(with, timeRun(w, inside))
				without = append(without, timeRun(w, outside))
				status = append(status, timed(func() { w.Git("--no-optional-locks", "status") }))
			}
			each := (median(with) - median(without)) / 2
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(each/1e6, "checkpoint-ms")
			b.ReportMetric(median(status)/1e6, "status-ms")
			b.ReportMetric(each/median(status), "times-status")
		})
	}
}

// BenchmarkCheckpointFanOut is the same for 100 agents at once, each with a command that changes nothing.
func BenchmarkCheckpointFanOut(b *testing.B) {
	const agents = 100
	w := largeCheckout(b)
	fanOut := func(dir string) time.Duration {
		spec := Agent("", BashStep("true"), scripted.Say("done"))
		spec.Cwd = dir
		return timed(func() { runMany(w, agents, func(int) task.Spec { return spec }) })
	}
	outside := w.Outside()
	var with, without []time.Duration
	for b.Loop() {
		with = append(with, fanOut(w.Path(".")))
		without = append(without, fanOut(outside))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((median(with)-median(without))/agents/1e6, "added-ms/agent")
	b.ReportMetric(median(with)/median(without), "times-as-long")
}
