//go:build programs

package bench

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// BenchmarkClusterScales compares four nodes with one, on tasks that only wait in their slots.
func BenchmarkClusterScales(b *testing.B) {
	const tasks, slots, seconds = 16, 1, 5
	rate := func(nodes int) float64 {
		f := NewCluster(b, Setup{Settings: fmt.Sprint("[limits]\nconcurrency = ", slots), Timeout: 10 * time.Minute},
			"")
		home := f.Add("home", "[]")
		for i := range nodes {
			f.Add(fmt.Sprint("node-", i), `["default"]`).Up()
		}
		var ids []string
		for range tasks {
			ids = append(ids, home.Start(Pooled(task.Spec{Command: fmt.Sprint("sleep ", seconds)})))
		}
		done := home.Wait(ids...)
		var last time.Time
		for _, t := range done {
			WantState(b, t, task.Succeeded)
			if t.FinishedAt.After(last) {
				last = t.FinishedAt
			}
		}
		return tasks / last.Sub(done[0].CreatedAt).Seconds()
	}
	for b.Loop() {
		one, four := rate(1), rate(4)
		b.ReportMetric(one, "tasks/s-on-1")
		b.ReportMetric(four, "tasks/s-on-4")
		b.ReportMetric(four/one, "times")
	}
}

// BenchmarkClusterLoad measures what an agent's step, and a whole pool task, ask of the database.
func BenchmarkClusterLoad(b *testing.B) {
	f := NewCluster(b, Setup{Timeout: 10 * time.Minute}, "")
	home := f.Add("home", "[]").Up()
	f.Add("node", `["default"]`).Up()
	// Each commit of the store rewrites one row, so a trigger sees them all.
	f.DB.Query("postgres", `CREATE TABLE held (lock interval);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN INSERT INTO held VALUES (clock_timestamp() - now()); RETURN NULL; END';
		CREATE TRIGGER note AFTER UPDATE ON last_commits FOR EACH ROW EXECUTE FUNCTION note()`)
	measure := func(unit string, count float64, work func()) {
		var from string
		var commits, logged, milliseconds float64
		f.DB.Query("postgres", "DELETE FROM held")
		f.DB.Query("postgres", "SELECT pg_current_wal_insert_lsn()::text", &from)
		work()
		f.DB.Query("postgres", strings.ReplaceAll(`SELECT count(*), pg_current_wal_insert_lsn() - 'LSN',
			percentile_cont(0.5) WITHIN GROUP (ORDER BY extract(epoch FROM lock) * 1000) FROM held`, "LSN", from),
			&commits, &logged, &milliseconds)
		b.ReportMetric(commits/count, "commits/"+unit)
		b.ReportMetric(logged/count/1000, "WAL-kB/"+unit)
		b.ReportMetric(milliseconds, "median-ms/commit-of-"+unit)
	}
	const tasks, steps = 10, 100
	for b.Loop() {
		measure("task", tasks, func() {
			for i := range tasks {
				WantChanges(b, home.Run(Pooled(task.Spec{Command: fmt.Sprint("echo >file-", i)})), task.ChangesLanded)
			}
		})
		measure("step", steps, func() {
			var script []scripted.Step
			for i := range steps {
				script = append(script, scripted.Call("glob", Args{"pattern": fmt.Sprint("none-", i)}))
			}
			WantState(b, home.Run(Pooled(Agent("", append(script, scripted.Say("done"))...))), task.Succeeded)
		})
	}
}

// BenchmarkClusterCeiling measures the most that all nodes together can write, with each commit waiting for the
// disk. Their agents take steps as fast as they can, since the model answers at once.
func BenchmarkClusterCeiling(b *testing.B) {
	const nodes, agents, steps = 4, 16, 30
	f := NewCluster(b, Setup{Settings: fmt.Sprint("[limits]\nconcurrency = ", agents), Timeout: 10 * time.Minute}, "")
	f.DB.Durable()
	var all []*Node
	for i := range nodes {
		all = append(all, f.Add(fmt.Sprint("node-", i), "[]").Up())
	}
	// Each commit of the store rewrites one row, and a sequence counts them without a write of its own.
	f.DB.Query("postgres", `CREATE SEQUENCE commits;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN PERFORM nextval(''commits''); RETURN NULL; END';
		CREATE TRIGGER note AFTER UPDATE ON last_commits FOR EACH ROW EXECUTE FUNCTION note()`)
	for round := 0; b.Loop(); round++ {
		gate := fmt.Sprint("start-", round)
		script := []scripted.Step{scripted.Hold(gate)}
		for i := range steps - 1 {
			script = append(script, scripted.Call("glob", Args{"pattern": fmt.Sprint("none-", i)}))
		}
		var ids []string
		for i := range nodes * agents {
			ids = append(ids, all[i%nodes].Start(Agent("", append(script, scripted.Say("done"))...)))
		}
		all[0].AwaitHeld(gate, len(ids))

		var before, after float64
		f.DB.Query("postgres", "SELECT nextval('commits')", &before)
		stopSampling := sampleLock(b, f)
		began := time.Now()
		all[0].Model.Release(gate)
		for _, id := range ids {
			WantState(b, all[0].Wait(id)[0], task.Succeeded)
		}
		seconds := time.Since(began).Seconds()
		b.ReportMetric(100*stopSampling(), "%-lock-held")
		f.DB.Query("postgres", "SELECT nextval('commits')", &after)
		b.ReportMetric((after-before)/seconds, "commits/s")
		b.ReportMetric(nodes*agents*steps/seconds, "steps/s")
	}
}

// sampleLock looks at the writers' lock until stop is called, which returns the share of the time that it was held.
// If that is well below 1, the machine has set the pace, and not the lock.
func sampleLock(b *testing.B, f *Cluster) (stop func() float64) {
	conn, err := pgx.Connect(b.Context(), f.DB.URL("postgres"))
	Check(b, err)
	var samples, held float64
	var stopped atomic.Bool
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ; err == nil && !stopped.Load(); samples++ {
			time.Sleep(20 * time.Millisecond)
			var holders float64
			err = conn.QueryRow(b.Context(),
				"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted").Scan(&holders)
			held += min(holders, 1)
		}
	})
	return func() float64 {
		stopped.Store(true)
		sampling.Wait()
		Check(b, errors.Join(err, conn.Close(b.Context())))
		return held / samples
	}
}
