package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/model"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/internal/worker/transcript"
	"github.com/errand/errand/task"
)

// startChildren makes one firing of a monitor start tasks, which end with nobody waiting.
func (r *rig) startChildren(monitor string, count int) {
	r.Helper()
	for range count {
		var child task.Reply
		r.tell(monitor, func(ctx context.Context, a *engine.Attempt) (err error) {
			child, err = a.Caller().Delegate(ctx, task.Spec{})
			return err
		})
		r.tell(child.Task.ID, succeed)
	}
}

func (r *rig) countChildren(parent string) (count int) {
	r.Helper()
	synctest.Wait()
	r.check(r.store.View(r.Context(), func(reader record.Reader) (err error) {
		count, err = reader.Count(record.Filter{Parent: parent})
		return err
	}))
	return count
}

func TestAFiringReadsOnlyTheOldChildrenThatAreDue(t *testing.T) {
	const kept, started = 100, 180
	withRig(t, func(r *rig) {
		monitor := r.delegate(task.Spec{Schedule: "@every 10m"})
		time.Sleep(10 * time.Minute)
		r.startChildren(monitor, started)
		fireAgain := func() {
			r.tell(monitor, succeed)
			time.Sleep(10 * time.Minute)
			synctest.Wait()
		}

		r.store.records.Store(0)
		fireAgain()
		if read := r.store.records.Load(); read > kept+10 {
			r.Errorf("a firing read %d records", read)
		}
		if count := r.countChildren(monitor); count != started {
			r.Errorf("%d children are left, though no ending has been read", count)
		}
		if listed := len(r.get(monitor).Children); listed != kept {
			r.Errorf("the monitor lists %d children", listed)
		}

		time.Sleep(time.Hour)
		fireAgain()
		if count := r.countChildren(monitor); count != kept {
			r.Errorf("%d children are left after the retention period", count)
		}
	}, func(o *engine.Options) { o.Retention = func() time.Duration { return time.Hour } })
}

func TestWithNoRetentionOnlyAMonitorsReadChildrenGo(t *testing.T) {
	withRig(t, func(r *rig) {
		r.tell(r.delegate(task.Spec{}), succeed)
		monitor := r.delegate(task.Spec{Schedule: "@every 10m"})
		time.Sleep(10 * time.Minute)
		r.startChildren(monitor, 103)
		r.tell(monitor, succeed)
		time.Sleep(1000 * time.Hour)
		if count := r.countChildren(monitor); count != 103 {
			r.Errorf("%d children are left, though no ending has been read", count)
		}
		swept, err := r.user.GC(r.Context(), task.GCRequest{})
		r.check(err)
		if swept.Tasks != 0 {
			r.Errorf("gc removed %d tasks", swept.Tasks)
		}

		r.check(r.puppets.collect(r.Context(), r.user, 0))
		r.tell(monitor, succeed)
		time.Sleep(10 * time.Minute)
		if count := r.countChildren(monitor); count != 100 {
			r.Errorf("%d children are left, though every ending has been read", count)
		}
	})
}

// waitFor starts a wait, and returns where its reply will arrive.
func (r *rig) waitFor(req task.WaitRequest) <-chan task.WaitReply {
	replies := make(chan task.WaitReply, 1)
	go func() {
		reply, err := r.user.Wait(r.Context(), req)
		if err != nil {
			r.Error(err)
		}
		replies <- reply
	}()
	synctest.Wait()
	return replies
}

func (r *rig) delegateMany(count int) (ids []string) {
	for range count {
		ids = append(ids, r.delegate(task.Spec{}))
	}
	return ids
}

func TestAWaitOnManyTasksReadsEachAFewTimes(t *testing.T) {
	withRig(t, func(r *rig) {
		ids := r.delegateMany(60)
		r.store.records.Store(0)
		replies := r.waitFor(task.WaitRequest{Tasks: ids})
		for _, id := range ids {
			if len(replies) > 0 {
				r.Fatal("the wait ended early")
			}
			r.tell(id, succeed)
		}
		if reply := <-replies; len(reply.Tasks) != len(ids) {
			r.Errorf("the reply has %d tasks", len(reply.Tasks))
		}
		if read := int(r.store.records.Load()); read > 12*len(ids) {
			r.Errorf("a wait on %d tasks read %d records", len(ids), read)
		}
	})
}

func TestAWaitOnManyTasksEndsAtOneQuestionOrWithAnyAtOneEnding(t *testing.T) {
	withRig(t, func(r *rig) {
		ids := r.delegateMany(3)
		all := r.waitFor(task.WaitRequest{Tasks: ids})
		first := r.waitFor(task.WaitRequest{Tasks: ids, Any: true})
		r.tell(ids[0], succeed)
		if len(first) != 1 || len(all) != 0 {
			r.Fatalf("after one ending, any has %d replies and all has %d", len(first), len(all))
		}
		r.tell(ids[2], func(ctx context.Context, a *engine.Attempt) error {
			return unlessRefused(a.Caller().Ask(ctx, task.Question{Prompt: "Which?"}))
		})
		if len(all) != 1 {
			r.Fatal("a question did not end the wait")
		}
	})
}

const longTranscript = 1500

// withLongTranscript gives a test a task whose nth entry is the assistant saying "line n".
func withLongTranscript(t *testing.T, test func(r *rig, id string)) {
	withRig(t, func(r *rig) {
		id := r.delegate(task.Spec{})
		var batch engine.Batch
		for n := 1; n < longTranscript; n++ {
			said := model.Message{Role: model.Assistant, Text: fmt.Sprint("line ", n)}
			data, err := json.Marshal(transcript.Entry{Message: said})
			r.check(err)
			batch.Entries = append(batch.Entries, record.Entry{Data: data})
		}
		r.tell(id, func(ctx context.Context, a *engine.Attempt) error { return a.Conversation().Record(ctx, batch) })
		test(r, id)
	}, func(o *engine.Options) { o.Transcripts = transcript.Transcripts{} })
}

func TestAPageOfAConversationReadsOnlyItsOwnEntries(t *testing.T) {
	withLongTranscript(t, func(r *rig, id string) {
		next := longTranscript - 1
		for request := (task.ConversationRequest{Task: id}); next > 0; {
			r.store.entries.Store(0)
			page, err := r.user.Conversation(r.Context(), request)
			r.check(err)
			if read := r.store.entries.Load(); read > 200 || len(page.Passages) == 0 {
				r.Fatalf("a page of %d passages read %d entries", len(page.Passages), read)
			}
			for _, passage := range slices.Backward(page.Passages) {
				if passage.Text != fmt.Sprint("line ", next) || passage.ID != fmt.Sprint(next+1, "-0") {
					r.Fatalf("in place of line %d came %+v", next, passage)
				}
				next--
			}
			request.Before = page.Earlier
		}
	})
}

func TestPagesOfATranscriptJoinUpAndEachReadsLittle(t *testing.T) {
	withLongTranscript(t, func(r *rig, id string) {
		request := task.ReadRequest{Task: id, Part: task.PartTranscript}
		var paged strings.Builder
		for {
			page := text.First{Limit: 501, OnFull: func() error { return io.ErrShortWrite }}
			r.store.entries.Store(0)
			request.Offset = int64(paged.Len())
			err := r.user.Read(r.Context(), request, &page)
			paged.WriteString(page.String())
			if read := r.store.entries.Load(); read > 200 {
				r.Fatalf("the page at %d read %d entries", request.Offset, read)
			}
			if !errors.Is(err, io.ErrShortWrite) {
				r.check(err)
				break
			}
		}
		var whole strings.Builder
		request.Offset = 0
		r.check(r.user.Read(r.Context(), request, &whole))
		if paged.String() != whole.String() || strings.Count(whole.String(), "line ") != longTranscript-1 {
			r.Errorf("the pages have %d bytes, and the whole has %d", paged.Len(), whole.Len())
		}
	})
}
