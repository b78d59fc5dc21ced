package storetest

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// writeOneOfEach stores a task and one of everything that a task can own.
func writeOneOfEach(tx record.Tx, r *record.Record) {
	id := r.Task.ID
	tx.InsertTask(r)
	tx.Attach(id, "plan", json.RawMessage(`1`))
	tx.PutNotice(record.Notice{
		ID: "notice_" + id, Recipient: r.Recipient, Kind: record.NoticeEnding, TaskID: id, Turn: 1,
	})
	tx.PutMessage(record.Message{TaskID: id, Message: task.Message{ID: "msg_" + id, Delivery: task.Pending}})
	tx.AppendEvent(r, task.Event{Type: task.EventState, TaskID: id})
	tx.AppendEntry(id, record.Entry{Opens: true, Data: json.RawMessage(`1`)})
}

// owned counts the things of each sort that writeOneOfEach stores.
func owned(reader record.Reader, r *record.Record) ([]int, error) {
	id := r.Task.ID
	tasks, err1 := reader.Count(record.Filter{ID: id})
	attached, err2 := reader.Attachment(id, "plan")
	notices, err3 := reader.Notices(record.NoticeFilter{TaskID: id})
	messages, err4 := reader.Messages(record.MessageFilter{TaskID: id})
	events, err5 := reader.Events(record.EventFilter{})
	entries, err6 := reader.Entries(record.EntryFilter{TaskID: id})
	events = slices.DeleteFunc(events, func(event task.Event) bool { return event.TaskID != id })
	return []int{tasks, len(attached), len(notices), len(messages), len(events), len(entries)}, errors.Join(err1, err2,
		err3, err4, err5, err6)
}

func (f *fixture) owns(r *record.Record, count int) {
	f.Helper()
	f.same("what "+r.Task.ID+" owns", ask(f, owned, r), slices.Repeat([]int{count}, 6))
}

func seesOwnWrites(f *fixture) {
	r := newRecord("task_1", nil)
	var inside []int
	f.check(f.store.Update(f.Context(), func(tx record.Tx) (err error) {
		writeOneOfEach(tx, r)
		inside, err = owned(tx, r)
		return err
	}))
	f.same("what the transaction saw", inside, []int{1, 1, 1, 1, 1, 1})
	f.owns(r, 1)
}

var errRefused = errors.New("refused")

func failureChangesNothing(f *fixture) {
	r := newRecord("task_1", nil)
	err := f.store.Update(f.Context(), func(tx record.Tx) error {
		writeOneOfEach(tx, r)
		tx.AfterCommit(func() { f.Error("the effect of a failed transaction ran") })
		return errRefused
	})
	if !errors.Is(err, errRefused) {
		f.Errorf("got %v, want the transaction's own error", err)
	}
	f.owns(r, 0)
}

func failedWriteFailsAll(f *fixture) {
	keyed := func(r *record.Record) { r.Key = "key" }
	f.insert(newRecord("task_1", nil, keyed))
	for _, twin := range []*record.Record{newRecord("task_1", nil), newRecord("task_2", nil, keyed)} {
		r := newRecord("task_3", nil)
		err := f.store.Update(f.Context(), func(tx record.Tx) error {
			writeOneOfEach(tx, r)
			tx.InsertTask(twin)
			tx.AfterCommit(func() { f.Error("the effect of a failed transaction ran") })
			return nil
		})
		if err == nil || task.IsKind(err, task.ErrUnavailable) {
			f.Errorf("a second task with the id or key of %s was not refused for good: %v", twin.Task.ID, err)
		}
		f.owns(r, 0)
	}
	f.insert(newRecord("task_4", nil))
	f.selects(record.Filter{}, "task_4", "task_1")
}

// increment adds one to a number that is attached to task_1.
func increment(tx record.Tx) (int, error) {
	stored, err := tx.Attachment("task_1", "count")
	count, _ := strconv.Atoi(string(stored)) // None is zero.
	tx.Attach("task_1", "count", json.RawMessage(strconv.Itoa(count+1)))
	return count + 1, err
}

// Every third transaction fails, which must not touch those that commit with it.
func transactionsAreSerial(f *fixture) {
	f.insert(newRecord("task_1", nil))
	var mu sync.Mutex
	var effects, want []int
	var writers sync.WaitGroup
	for i := range 90 {
		var outcome error
		if i%3 == 0 {
			outcome = errRefused
		} else {
			want = append(want, len(want)+1)
		}
		writers.Go(func() {
			var count int
			err := f.store.Update(f.Context(), func(tx record.Tx) (err error) {
				count, err = increment(tx)
				tx.AfterCommit(func() {
					mu.Lock()
					defer mu.Unlock()
					effects = append(effects, count)
				})
				return errors.Join(err, outcome)
			})
			mu.Lock()
			defer mu.Unlock()
			if !errors.Is(err, outcome) || err == nil && !slices.Contains(effects, count) {
				f.Errorf("got %v, want %v, and the effect before Update returns", err, outcome)
			}
		})
	}
	writers.Wait()
	f.same("the effects, in order", effects, want)
}

func outlivesItsContext(f *fixture) {
	r := newRecord("task_1", nil)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	f.check(f.store.Update(ctx, func(tx record.Tx) error {
		cancel()
		writeOneOfEach(tx, r)
		return nil
	}))
	f.owns(r, 1)
}

func viewIsASnapshot(f *fixture) {
	f.insert(newRecord("task_1", nil))
	counts := read(f, func(reader record.Reader) ([]int, error) {
		before, err1 := reader.Count(record.Filter{})
		f.insert(newRecord("task_2", nil))
		after, err2 := reader.Count(record.Filter{})
		return []int{before, after}, errors.Join(err1, err2)
	})
	f.same("the counts in one view", counts, []int{1, 1})
	f.selects(record.Filter{}, "task_2", "task_1")
}

func survivesReopening(f *fixture) {
	r := newRecord("task_1", nil)
	hold, ticket := record.Hold{Key: "acme", Until: moment.Add(time.Hour)},
		record.Ticket{TaskID: "task_1", Provider: "acme"}
	f.write(func(tx record.Tx) {
		writeOneOfEach(tx, r)
		tx.PutHold(hold)
		tx.PutTicket(ticket)
	})
	cursor := read(f, record.Reader.LastCursor)
	f.check(f.closeStore())
	f.store, f.closeStore = f.open()

	f.owns(r, 1)
	f.same("the holds", ask(f, record.Reader.Holds, moment), []record.Hold{hold})
	f.same("the tickets", ask(f, record.Reader.Tickets, "acme"), []record.Ticket{ticket})
	f.same("the last cursor", read(f, record.Reader.LastCursor), cursor)
}

func unencodableValueIsRefused(f *fixture) {
	err := f.store.Update(f.Context(), func(tx record.Tx) error {
		tx.InsertTask(newRecord("task_1", nil, func(r *record.Record) { r.SpentUSD = math.Inf(1) }))
		return nil
	})
	if err == nil || task.IsKind(err, task.ErrUnavailable) {
		f.Errorf("it was not refused for good: %v", err)
	}
	f.selects(record.Filter{})
}
