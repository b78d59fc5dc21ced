package bench

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// BenchmarkStoredTasks takes turns between two daemons that have run 1,000 and 100,000 agents in
// one session. For each verb it reports the ratio of their median times. The verbs go through the
// Go client, since the start of a process would hide a difference.
func BenchmarkStoredTasks(b *testing.B) {
	type history struct {
		*World
		oldest string
		times  map[string][]time.Duration
	}
	stored := func(tasks int) *history {
		w := NewWorld(b,
			Setup{Timeout: time.Hour, Settings: "[limits]\nconcurrency = 32", Model: scripted.Options{Record: 1}})
		oldest := w.Run(task.Spec{Name: "oldest", Command: "false"}).ID
		runMany(w, tasks-1, quickAgent)
		return &history{w, oldest, map[string][]time.Duration{}}
	}
	list := func(req task.ListRequest, want int) func(*history) {
		return func(h *history) {
			listed, err := h.Client.List(h.Ctx, req)
			Check(b, err)
			Equal(b, "the rows", listed.Count, want)
		}
	}
	verbs := []struct {
		name string
		call func(*history)
	}{
		// The first call waits for the daemon's recovery, and meets whatever it does after that.
		{"start", func(h *history) { Check(b, h.StartDaemon(h.Ctx)); h.Get(h.oldest) }},
		{"list", list(task.ListRequest{}, 50)},
		{"list-all", list(task.ListRequest{All: true}, 50)},
		{"list-failed", list(task.ListRequest{State: task.Failed}, 1)},
		{"list-kind", list(task.ListRequest{Kind: task.KindCommand}, 1)},
		{"get", func(h *history) { WantState(b, h.Get("oldest"), task.Failed) }},
		{"wait", func(h *history) { WantState(b, h.Wait(h.oldest)[0], task.Failed) }},
		{"wait-any", func(h *history) { Equal(b, "the notices", len(h.Wait()), 0) }},
	}
	// A search reads every task's texts, so it has no ratio to hold.
	search := list(task.ListRequest{All: true, Search: "oldest"}, 1)
	var searches []time.Duration
	few, many := stored(1000), stored(100_000)
	for b.Loop() {
		for _, h := range []*history{few, many} {
			h.Errand("daemon", "stop").OK()
			h.Client.Close()
			for _, verb := range verbs {
				h.times[verb.name] = append(h.times[verb.name], timed(func() { verb.call(h) }))
			}
		}
		searches = append(searches, timed(func() { search(many) }))
	}
	b.ReportMetric(median(searches)/float64(time.Second), "search-seconds")
	b.ReportMetric(median(many.times["start"]), "ns/op")
	b.ReportMetric(float64(databaseBytes(many.World))/100_000, "bytes/task")
	for _, verb := range verbs {
		b.ReportMetric(median(many.times[verb.name])/median(few.times[verb.name]), verb.name+"-many/few")
	}
}

// databaseBytes is the size of the store, with what is still in its write-ahead log.
func databaseBytes(w *World) (size int64) {
	w.T.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(w.Home, "errand.db")+"?mode=ro")
	Check(w.T, err)
	defer db.Close()
	Check(w.T, db.QueryRowContext(w.Ctx,
		"SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()").Scan(&size))
	return size
}
