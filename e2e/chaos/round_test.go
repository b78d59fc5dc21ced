//go:build programs && linux

package chaos

import (
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/task"
)

// roundPlan says which jobs a round plays, and what happens to them.
type roundPlan struct {
	mix []recipe
	// faults lists the kills and the restarts of the database.
	faults    []string
	fillsDisk bool
	// user is true if the user works in the checkout meanwhile, and upgrades if they replace the binary.
	user, upgrades bool
}

// playRound runs each of the recipes at least once, and goes on until the faults are
// done. Then all must end unaided: a restart would hide a stuck task.
func (c *chaos) playRound(plan roundPlan) {
	c.rounds++
	c.starts = append(c.starts, time.Now())
	before, cursor := c.readCheckout(), c.cursor
	c.note(func(*evidence) {
		c.round = &evidence{Before: before, UserFiles: map[string]string{}}
		c.rows = map[string]task.Task{}
	})
	ctx, stop := context.WithCancel(c.Ctx)
	defer stop()
	work, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var listeners, parents, user sync.WaitGroup
	listeners.Go(func() { c.follow(ctx) })
	faultsOver, done := make(chan struct{}), make(chan struct{})
	var collectors sync.WaitGroup
	for range 2 {
		collectors.Go(func() { c.collect(ctx, busySession, done) })
	}
	nextJobs := make(chan *job)
	go c.handOutJobs(work, plan.mix, nextJobs, faultsOver)
	for range chaosParents {
		parents.Go(func() {
			for j := range nextJobs {
				j.play()
			}
		})
	}
	parents.Go(func() { c.runGC(work) })
	jobsOver := make(chan struct{})
	if plan.user {
		user.Go(func() { c.workMeanwhile(jobsOver) })
	}
	if plan.upgrades {
		parents.Go(func() { c.upgradeTwice(work, faultsOver) })
	}
	c.injectFaults(plan)
	close(faultsOver)
	listeners.Go(func() { c.watchForStall(work, giveUp) })
	parents.Wait()
	close(jobsOver)
	user.Wait()
	eventually(work, func() bool {
		status, err := c.parent.Status(work)
		return err == nil && status.Unfinished == 0
	})
	close(done)
	defer time.AfterFunc(stuckAfter, stop).Stop()
	collectors.Go(func() { c.collect(ctx, awaySession, done) })
	collectors.Wait()
	stop()
	listeners.Wait()

	e := c.gather(cursor)
	c.tally(e)
	for _, r := range c.rules {
		found := r.test(e)
		c.totals["checks: "+r.name] += found.checks
		for _, breach := range found.breaches[:min(len(found.breaches), 10)] {
			c.T.Errorf("%s%s: %.1500s", brokenRule, r.name, breach)
		}
	}
	if c.T.Failed() {
		c.T.FailNow()
	}
	c.discardRound(e)
}

// upgradeTwice replaces the binary among the kills, and again after them, when only a hand-over can take it on.
func (c *chaos) upgradeTwice(ctx context.Context, faultsOver <-chan struct{}) {
	random := c.random(uint64(c.rounds)<<32 + 4)
	c.awaitEvents(random.IntN(8*mostEventsBetweenKills), func() {})
	c.newJob(ctx, upgrade, random).play()
	<-faultsOver
	c.newJob(ctx, upgrade, random).play()
}

// watchForStall calls giveUp when no task has ended for long.
func (c *chaos) watchForStall(ctx context.Context, giveUp func()) {
	defer giveUp()
	for ctx.Err() == nil {
		since := time.Now()
		pause(ctx, stuckAfter)
		moved := false
		c.note(func(e *evidence) {
			moved = slices.ContainsFunc(e.Observed, func(event task.Event) bool {
				return event.Task.FinishedAt.After(since)
			})
		})
		if !moved {
			return
		}
	}
}

// handOutJobs hands out the recipes in shuffled passes, and at least one whole pass.
func (c *chaos) handOutJobs(ctx context.Context, mix []recipe, nextJobs chan<- *job, faultsOver <-chan struct{}) {
	defer close(nextJobs)
	random := c.random(uint64(c.rounds) << 32)
	for enough := (<-chan struct{})(nil); ; enough = faultsOver {
		for _, i := range random.Perm(len(mix)) {
			select {
			case <-enough:
				return
			default:
				nextJobs <- c.newJob(ctx, mix[i], rand.New(rand.NewPCG(random.Uint64(), 0)))
			}
		}
	}
}

// runGC has the daemon remove what ended before the last round, while this one runs.
func (c *chaos) runGC(ctx context.Context) {
	if c.rounds > 1 {
		_ = c.retryCall(ctx, func() error { // What is left goes next time.
			_, err := c.parent.GC(ctx,
				task.GCRequest{OlderThanSeconds: new(time.Since(c.starts[c.rounds-2]).Seconds())})
			return err
		})
	}
}

// discardRound gives up a checked round's work, as its user would, so that the disk need not be large.
func (c *chaos) discardRound(e *evidence) {
	var roots []string
	for id, t := range e.Tasks {
		if t.ParentID == "" {
			roots = append(roots, id)
		}
	}
	_, err := c.parent.GC(c.Ctx, task.GCRequest{Discard: roots})
	Check(c.T, err)
	// The events of that are no part of the next round, whose gc may remove them.
	listed, err := c.parent.List(c.Ctx, task.ListRequest{Limit: 1})
	Check(c.T, err)
	c.cursor = listed.EventCursor
	branches := c.Git("for-each-ref", "--format=%(refname:short)", "refs/heads/errand", sideBranches)
	if branches != "" {
		c.Git(append([]string{"branch", "-D"}, strings.Fields(branches)...)...)
	}
	c.Git("reset", "--soft", c.firstCommit)
	c.Git("reset", "--quiet", "--", workFolder, userFolder)
	for _, folder := range []string{workFolder, userFolder} {
		Check(c.T, os.RemoveAll(c.Path(folder)))
	}
	for _, list := range []string{marksFile, callsFile, probesFile} {
		Check(c.T, os.RemoveAll(filepath.Join(c.notes, list)))
	}
}
