package bench

import (
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
)

// BenchmarkWarmCycle takes turns between an isolated command that edits ten of 5,000 files
// and lands, and the same edit in a plain git worktree, which only yields a patch.
func BenchmarkWarmCycle(b *testing.B) {
	const edit = `for d in 10 20 30 40 50 60 70 80 90 100; do echo edit >>d$d/f1 || exit 1; done`
	const isolated = `errand exec --isolated -- sh -c '` + edit + `'`
	const plain = `git worktree add -q --detach ../plain
		(cd ../plain; ` + edit + `; git add -A; git diff --cached --binary >../patch)
		git worktree remove --force ../plain`
	w := largeCheckout(b)
	timeScript := func(script string) time.Duration {
		syscall.Sync()
		return timed(func() { w.Sh(script) })
	}
	first := timeScript(isolated)

	var ours, theirs []time.Duration
	for b.Loop() {
		ours = append(ours, timeScript(isolated))
		theirs = append(theirs, timeScript(plain))
	}
	Equal(b, "the edits that landed", strings.Count(w.Read("d90/f1"), "edit"), len(ours)+1)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(first.Milliseconds()), "first-ms")
	b.ReportMetric(median(ours)/1e6, "errand-ms")
	b.ReportMetric(median(theirs)/1e6, "plain-ms")
	b.ReportMetric(median(theirs)/median(ours), "times-as-fast")
}
