//go:build programs && linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/model/scripted"
)

// The kinds of fault that are no kill.
const (
	filledDisk      = "faults: full disk"
	stoppedDatabase = "faults: clean restart of the database"
	crashedDatabase = "faults: immediate restart of the database"
)

const (
	// Faults are paced by events, not time, so that work gets as far between two on any machine.
	mostEventsBetweenKills = 50
	mostEventsOnFullDisk   = 200
	cutOneIn               = 12
	// cutText is the text of a reply that is cut off.
	cutText = "these words were cut off"
)

// smallDisk mounts a file system that can be filled, outside the folders that every sandbox leaves writable.
func smallDisk(t *testing.T) string {
	dir := (&World{T: t, Project: t.TempDir()}).Outside()
	Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=128m,mode=700"))
	t.Cleanup(func() { Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

// faultsWith lists that many kills, and the other faults that go with them.
func (c *chaos) faultsWith(kills int) []string {
	due := []string{killedScript}
	if c.database != nil {
		due = append(due, slices.Repeat([]string{stoppedDatabase, crashedDatabase}, 1+kills/20)...)
	}
	for i := 0; kills > 0; i++ {
		kind := []string{
			killedDaemon, killedSupervisor, killedHarness, killedBoth, killedDaemon, killedSupervisor, killedHarness,
		}[i%7]
		kills--
		if kind == killedBoth && kills == 0 {
			kind = killedDaemon
		} else if kind == killedBoth {
			kills--
			due = append(due, killedCommand)
		}
		due = append(due, kind)
	}
	return due
}

// injectFaults causes the plan's faults in a random order, and meanwhile fills the disk.
func (c *chaos) injectFaults(plan roundPlan) {
	random, due := c.random(uint64(c.rounds)<<32+1), slices.Clone(plan.faults)
	random.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
	var filling sync.WaitGroup
	defer filling.Wait()
	if plan.fillsDisk {
		filling.Go(c.fillDisk)
	}
	for last := time.Now(); len(due) > 0 && time.Since(last) < 4*stuckAfter; {
		// One kill in five follows the last at once, to meet the recovery from it.
		if random.IntN(5) > 0 {
			c.awaitEvents(random.IntN(mostEventsBetweenKills), func() {})
		}
		pause(c.Ctx, time.Duration(random.IntN(30_000))*time.Microsecond)
		if i := slices.IndexFunc(due, func(kind string) bool { return c.cause(kind, random) }); i >= 0 {
			due = slices.Delete(due, i, i+1)
			last = time.Now()
		}
	}
	if len(due) > 0 {
		c.T.Errorf("there was nothing to kill for %q", due)
	}
}

// awaitEvents returns after that many more events, or once they have stopped coming.
func (c *chaos) awaitEvents(count int, meanwhile func()) {
	seen := func() (n int) {
		c.note(func(e *evidence) { n = len(e.Observed) })
		return n
	}
	latest, moved := seen(), time.Now()
	for goal := latest + count; latest < goal && time.Since(moved) < time.Second; pause(c.Ctx, 5*time.Millisecond) {
		meanwhile()
		if now := seen(); now != latest {
			latest = now
			moved = time.Now()
		}
	}
}

// cause reports whether a fault of that kind could be caused now.
func (c *chaos) cause(kind string, random *rand.Rand) bool {
	f := fault{Kind: kind, From: time.Now()}
	switch kind {
	case stoppedDatabase:
		c.database.Stop()
	case crashedDatabase:
		c.database.Crash()
	default:
		return c.kill(kind, random)
	}
	c.database.Resume()
	f.Until = time.Now()
	c.note(func(e *evidence) { e.Faults = append(e.Faults, f) })
	return true
}

// kill reports whether it found a process of that kind.
func (c *chaos) kill(kind string, random *rand.Rand) bool {
	table := processTable()
	var victims []process
	parts := []string{kind}
	if kind == killedBoth {
		parts = []string{killedSupervisor, killedDaemon}
	}
	for _, part := range parts {
		fit := slices.DeleteFunc(slices.Clone(table), func(p process) bool { return p.role() != part })
		if len(fit) == 0 {
			return false
		}
		victims = append(victims, fit[random.IntN(len(fit))])
	}
	f := fault{Kind: kind, From: time.Now(), Victims: victims}
	for _, victim := range victims {
		if syscall.Kill(victim.PID, syscall.SIGKILL) != nil {
			return false // It has just ended.
		}
	}
	f.Until = time.Now()
	c.note(func(e *evidence) { e.Faults = append(e.Faults, f) })
	return true
}

// fillDisk takes all the space for a while, and again whatever is freed.
func (c *chaos) fillDisk() {
	random := c.random(uint64(c.rounds)<<32 + 2)
	refusals := func() (n int) {
		c.note(func(e *evidence) { n = e.DiskRefusals })
		return n
	}
	// SQLite reuses the space of its log, so only a long fill stops its writes. PostgreSQL is on another disk.
	longFill := 10
	if c.database != nil {
		longFill = 0
	}
	for _, spells := range []int{0, longFill} {
		c.awaitEvents(random.IntN(8*mostEventsBetweenKills), func() {})
		filler, err := os.Create(filepath.Join(c.disk, "filler"))
		if err != nil {
			c.T.Error(err)
			return
		}
		c.roomOnDisk.Lock()
		f := fault{Kind: filledDisk, From: time.Now()}
		block := make([]byte, 1<<20)
		fill := func() {
			for err = nil; err == nil; {
				_, err = filler.Write(block)
			}
		}
		fill()
		for before := refusals(); spells > 0 && refusals() == before; spells-- {
			c.awaitEvents(mostEventsOnFullDisk, fill)
		}
		c.awaitEvents(random.IntN(mostEventsOnFullDisk), fill)
		_ = filler.Close()
		_ = os.Remove(filler.Name()) // A filler that stays fails every task.
		f.Until = time.Now()
		c.roomOnDisk.Unlock()
		c.note(func(e *evidence) { e.Faults = append(e.Faults, f) })
	}
}

var agentNameLine = regexp.MustCompile(`You are (j\d+\S*)\.`)

// respond follows the script, notes the request, and now and then cuts the reply off.
func (c *chaos) respond(ctx context.Context, request scripted.Request) scripted.Step {
	call := &modelCall{Tools: request.Tools, Messages: request.Messages, Open: true}
	if match := agentNameLine.FindStringSubmatch(request.Messages[0].Text); match != nil {
		call.Speaker = match[1]
	}
	step := scripted.Follow(request)
	if isReview(request) {
		call.Speaker += "-reviewer" // The name is that of the author, whose prompt it has.
		step = review(request)
	}
	var delay time.Duration
	c.note(func(e *evidence) {
		call.Cut = c.cuts.IntN(cutOneIn) == 0
		delay = time.Duration(c.cuts.IntN(40)) * time.Millisecond
		e.Calls = append(e.Calls, call)
	})
	context.AfterFunc(ctx, func() { c.note(func(*evidence) { call.Open = false }) })
	pause(ctx, delay)
	switch {
	case call.Cut:
		return scripted.Together(scripted.Say(cutText), scripted.Fail(scripted.Failure{Cut: true}))
	case step.Say == nil && len(step.Calls) == 0:
		step.Say = new(finalText)
	}
	return step
}

// process is a line of the process table.
type process struct {
	PID  int
	Args string
	// Task is the one that its environment names.
	Task string `json:",omitempty"`

	parent int
	forked bool
}

func (p process) role() string {
	switch {
	case p.forked:
		return ""
	case p.Args == "errand daemon run":
		return killedDaemon
	case strings.HasPrefix(p.Args, "errand __supervise"):
		return killedSupervisor
	case p.Args == "errand __workflow":
		return killedScript
	case strings.HasSuffix(p.Args, " toy-agent loads"):
		return killedHarness
	case p.Task != "" && strings.Contains(p.Args, "sh -c "):
		return killedCommand
	}
	return ""
}

// processTable lists what lives in the test's namespace, less its first process, the test and the database.
func processTable() (table []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if pid <= 1 || pid == os.Getpid() {
			continue
		}
		arguments, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if len(arguments) == 0 {
			continue // It has ended.
		}
		if program, _ := os.Readlink("/proc/" + entry.Name() + "/exe"); filepath.Base(program) == "postgres" {
			continue
		}
		p := process{PID: pid, Args: strings.TrimSpace(strings.ReplaceAll(string(arguments), "\x00", " "))}
		status, _ := os.ReadFile("/proc/" + entry.Name() + "/status")
		_, after, _ := strings.Cut(string(status), "\nPPid:")
		_, _ = fmt.Sscan(after, &p.parent)
		environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		for variable := range strings.SplitSeq(string(environment), "\x00") {
			if id, ok := strings.CutPrefix(variable, engine.TaskVariable+"="); ok {
				p.Task = id
			}
		}
		table = append(table, p)
	}
	// Between its fork and its exec, a child passes for its parent.
	whole := slices.Clone(table)
	for i, p := range table {
		table[i].forked = slices.ContainsFunc(whole, func(other process) bool {
			return other.PID == p.parent && other.Args == p.Args
		})
	}
	return table
}
