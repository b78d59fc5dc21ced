package bench

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/agents/tools"
	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// BenchmarkWaitSize takes turns between waits on 100 and 1,000 ids. Linear cost gives ratios of 10:
//
//	open-1000/100   the daemon's CPU time while the tasks are canceled one by one under the wait
//	ended-1000/100  the time of a wait on them afterwards
func BenchmarkWaitSize(b *testing.B) {
	w := NewWorld(b, Setup{Timeout: time.Hour, Settings: "[limits]\nconcurrency = 1"})
	w.Start(task.Spec{Command: "sleep 3600"}) // It keeps the others queued.
	open, ended := map[int][]time.Duration{}, map[int][]time.Duration{}
	for b.Loop() {
		for _, size := range []int{100, 1000} {
			ids := make([]string, size)
			for i := range ids {
				ids[i] = w.Start(task.Spec{Command: "true"})
			}
			wait := func() error {
				reply, err := w.Client.Wait(w.Ctx, task.WaitRequest{Tasks: ids})
				if err == nil && len(reply.Tasks) != size {
					err = fmt.Errorf("the reply has %d of %d tasks", len(reply.Tasks), size)
				}
				return err
			}
			before := daemonTime(w)
			waited := make(chan error, 1)
			go func() { waited <- wait() }()
			for _, id := range ids {
				Check(b, ErrOf(w.Client.Cancel(w.Ctx, id)))
			}
			Check(b, <-waited)
			open[size] = append(open[size], daemonTime(w)-before)
			for range 5 {
				ended[size] = append(ended[size], timed(func() { Check(b, wait()) }))
			}
		}
	}
	b.ReportMetric(median(ended[1000]), "ns/op")
	b.ReportMetric(median(open[1000])/median(open[100]), "open-1000/100")
	b.ReportMetric(median(ended[1000])/median(ended[100]), "ended-1000/100")
}

// daemonTime is the CPU time that the daemon's threads have had.
func daemonTime(w *World) (sum time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", w.Daemon().PID))
	Check(w.T, err)
	for _, thread := range threads {
		figures, err := os.ReadFile(thread)
		Check(w.T, err)
		sum += Decode[time.Duration](w.T, strings.Fields(string(figures))[0])
	}
	return sum
}

// BenchmarkTranscriptPage takes turns between transcripts of 200 and 2,000 steps, each of which reads 2 KB.
// It reads every page of each, and reports ratios of the median page's time:
//
//	view-2000/200  as the views do, from the newest page back
//	text-2000/200  as get_task does, from the start on
func BenchmarkTranscriptPage(b *testing.B) {
	w := NewWorld(b, Setup{Timeout: time.Hour})
	ids := map[int]string{200: agentWithSteps(w, 200), 2000: agentWithSteps(w, 2000)}
	views, texts := map[int][]time.Duration{}, map[int][]time.Duration{}
	for b.Loop() {
		for steps, id := range ids {
			views[steps] = append(views[steps], timeViewPages(w, id, steps)...)
			texts[steps] = append(texts[steps], timeTextPages(w, id, steps)...)
		}
	}
	b.ReportMetric(median(views[2000]), "ns/op")
	b.ReportMetric(median(views[2000])/median(views[200]), "view-2000/200")
	b.ReportMetric(median(texts[2000])/median(texts[200]), "text-2000/200")
}

// agentWithSteps runs an agent of one step, and repeats that in the store. To run them all would take minutes.
func agentWithSteps(w *World, steps int) (id string) {
	w.Write("file", sourceText(2000))
	id = w.Run(Agent("", scripted.Call("read", Args{"path": "file"}), scripted.Say("Read."))).ID
	w.Errand("daemon", "stop").OK()
	w.Client.Close()
	stored, err := store.Open(w.Ctx, filepath.Join(w.Home, "errand.db"))
	Check(w.T, err)
	Check(w.T, stored.Update(w.Ctx, func(tx record.Tx) error {
		entries, err := tx.Transcript(id)
		if err != nil {
			return err
		}
		call, result := entries[1], entries[2]
		for range steps - 1 {
			tx.AppendEntry(id, call)
			tx.AppendEntry(id, result)
		}
		return nil
	}))
	Check(w.T, stored.Close())
	return id
}

func timeViewPages(w *World, id string, steps int) (times []time.Duration) {
	calls := 0
	for request := (task.ConversationRequest{Task: id}); times == nil || request.Before > 0; {
		began := time.Now()
		page, err := w.Client.Conversation(w.Ctx, request)
		took := time.Since(began)
		Check(w.T, err)
		for _, passage := range page.Passages {
			if passage.Result != nil {
				calls++
			}
		}
		request.Before = page.Earlier
		if page.Earlier > 0 { // The first page is not full.
			times = append(times, took)
		}
	}
	Equal(w.T, "the calls shown", calls, steps)
	return times
}

func timeTextPages(w *World, id string, steps int) (times []time.Duration) {
	var whole strings.Builder
	for full := true; full; {
		page := text.First{Limit: tools.MaxReplyBytes, OnFull: func() error { return io.ErrShortWrite }}
		request := task.ReadRequest{Task: id, Part: task.PartTranscript, Offset: int64(whole.Len())}
		began := time.Now()
		err := w.Client.Read(w.Ctx, request, &page)
		times = append(times, time.Since(began))
		whole.WriteString(page.String())
		full = page.Room() == 0
		if !full {
			Check(w.T, err)
		}
	}
	Equal(w.T, "the calls shown", strings.Count(whole.String(), "[call read]"), steps)
	return times
}
