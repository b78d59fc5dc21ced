//go:build programs

package bench

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

const fanAgents, fanFiles = 16, 10

// BenchmarkFanOut has Claude Code hand 16 agents 10 files each to read, one a step: by turns to its
// own sub-agents, and to Errand's in one call of delegate. The time runs from the model's reply that
// fans out to the parent's next request, which holds every answer. Memory is the peak over that time,
// in Claude Code and all of Errand's processes. It reports ratios of medians:
//
//	times-as-fast   Claude Code's time over Errand's
//	around-ms       the part of Errand's time before its first agent calls the model, and after its last does
//	added           the memory that Errand's way adds to the idle processes, over what Claude Code's adds
//	added+idle      the same, if what Errand's idle daemon and MCP server hold counts as added too
//
// Those two are in proportional set size. With -anon they leave out the programs' own files, which
// the system can drop and read again.
func BenchmarkFanOut(b *testing.B) {
	var own, ours []fanOutRun
	for b.Loop() {
		own = append(own, fanOut(b, false))
		ours = append(ours, fanOut(b, true))
	}
	report := func(name string, figure func(fanOutRun) int64) {
		b.ReportMetric(medianOf(ours, figure)/medianOf(own, figure), name)
	}
	took := func(f fanOutRun) int64 { return int64(f.took) }
	b.ReportMetric(medianOf(ours, took), "ns/op")
	b.ReportMetric(medianOf(own, took)/medianOf(ours, took), "times-as-fast")
	b.ReportMetric(medianOf(own, took)/1e6, "claude-ms")
	b.ReportMetric(medianOf(ours, func(f fanOutRun) int64 { return int64(f.around) })/1e6, "around-ms")
	for i, suffix := range []string{"", "-anon"} {
		added := func(f fanOutRun) int64 { return f.added[i] }
		b.ReportMetric(medianOf(own, added)/1e6, "claude-MB"+suffix)
		report("added"+suffix, added)
		report("added+idle"+suffix, func(f fanOutRun) int64 { return f.added[i] + f.idle[i] })
	}
}

// fanOutRun is one run. Its memory is in bytes of each of memoryFigures, and idle is Errand's alone.
type fanOutRun struct {
	took, around time.Duration
	added, idle  [2]int64
}

var memoryFigures = [2]string{"Pss", "Pss_Anon"}

func medianOf(runs []fanOutRun, figure func(fanOutRun) int64) float64 {
	var values []int64
	for _, run := range runs {
		values = append(values, figure(run))
	}
	return median(values)
}

func fanOut(b *testing.B, throughErrand bool) (run fanOutRun) {
	atRest, goOn, answered := make(chan struct{}), make(chan struct{}), make(chan scripted.Request)
	var fan scripted.Step
	var reads atomic.Int64
	var firstCall, lastCall atomic.Pointer[time.Time]
	respond := func(_ context.Context, r scripted.Request) scripted.Step {
		last := r.Messages[len(r.Messages)-1]
		switch {
		case !strings.Contains(r.Messages[0].Text, "Fan out."):
			firstCall.CompareAndSwap(nil, &r.Time)
			lastCall.Store(&r.Time)
			if len(last.Results) > 0 && strings.Contains(last.Results[0].Text, "a file") {
				reads.Add(1)
			}
			return scripted.Follow(r)
		case len(r.Messages) == 1:
			atRest <- struct{}{}
			<-goOn
			return fan
		}
		answered <- r
		<-goOn
		return scripted.Say("All done.")
	}
	claude := RealParents[0]
	w := NewWorld(b, Setup{
		Git: true, API: "anthropic", Settings: "default_harness = 'builtin'\n[limits]\nconcurrency = 16",
		Model: scripted.Options{Record: 1, Respond: respond},
	})
	w.InstallParents()
	w.Env = append(w.Env, "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY=16", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1")

	group := task.Spec{Access: task.AccessRead, Background: new(false)}
	for i := range fanAgents {
		var steps []scripted.Step
		for j := range fanFiles {
			path := w.Path(fmt.Sprintf("part%d/file%d.go", i, j))
			w.Write(path, sourceText(4000))
			if throughErrand {
				steps = append(steps, scripted.Call("read", Args{"path": path}))
			} else {
				steps = append(steps, scripted.Call("Read", Args{"file_path": path}))
			}
		}
		child := Agent("", append(steps, scripted.Say(fmt.Sprintf("Part %d is read.", i)))...)
		group.Tasks = append(group.Tasks, child)
		fan = scripted.Together(fan, scripted.Call("Agent",
			Args{"description": "Read a part", "prompt": child.Prompt, "subagent_type": "general-purpose"}))
	}
	var errands []int
	if throughErrand {
		fan = scripted.CallRaw("mcp__errand__delegate", ToJSON(group))
		w.Errand("setup", "claude").OK()
		w.Errand("daemon", "start").OK()
		errands = append(errands, w.Daemon().PID)
	}

	words := claude.Command(claude.Headless, "Fan out.")
	parent := w.Program(words[0], words[1:]...)
	Check(b, parent.Start())
	<-atRest
	time.Sleep(3 * time.Second) // Lets the parent finish starting, so that none of that is counted.
	errands = append(errands, ChildrenOf(w, parent.Process.Pid)...)
	memory := func(pids []int) (sums [2]int64) {
		for _, pid := range pids {
			for i, figure := range ProcStats(b, pid, "smaps_rollup", memoryFigures[:]...) {
				sums[i] += figure
			}
		}
		return sums
	}
	all := append(slices.Clip(errands), parent.Process.Pid)
	run.idle = memory(errands)
	before := memory(all)

	began := time.Now()
	goOn <- struct{}{}
	var last scripted.Request
	for last.Time.IsZero() {
		select {
		case last = <-answered:
		case <-time.After(250 * time.Millisecond):
		case <-w.Ctx.Done():
			b.Fatal("the parent got no answers")
		}
		for i, now := range memory(all) {
			run.added[i] = max(run.added[i], now-before[i])
		}
	}
	goOn <- struct{}{}
	Check(b, parent.Wait())
	Equal(b, "the files read", reads.Load(), fanAgents*fanFiles)
	for i := range fanAgents {
		Contains(b, "what the parent heard", ToJSON(last.Messages[len(last.Messages)-1]),
			fmt.Sprintf("Part %d is read.", i))
	}
	run.took = last.Time.Sub(began)
	run.around = run.took - lastCall.Load().Sub(*firstCall.Load())
	return run
}
