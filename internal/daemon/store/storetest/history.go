package storetest

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/picture"
	"github.com/errand/errand/task"
)

// logs checks the task ids of the events that a filter selects.
func (f *fixture) logs(filter record.EventFilter, want ...string) {
	f.Helper()
	f.same(fmt.Sprintf("%+v", filter),
		each(ask(f, record.Reader.Events, filter), func(e task.Event) string { return e.TaskID }), want)
}

func events(f *fixture) {
	type filter = record.EventFilter
	start := read(f, record.Reader.LastCursor)
	top, other := newRecord("task_1", nil), newRecord("task_2", nil, inSession("other"))
	child := newRecord("task_3", top, func(r *record.Record) { r.Task.DisplayName = awkward })
	grandchild := newRecord("task_4", child)
	f.insert(top, other, child, grandchild)
	f.write(func(tx record.Tx) {
		for _, r := range []*record.Record{child, other, top, grandchild} {
			tx.AppendEvent(r, task.Event{Type: task.EventStep, At: moment, TaskID: r.Task.ID, Task: r.Task.Row()})
		}
	})
	all := ask(f, record.Reader.Events, filter{})
	if len(all) != 4 {
		f.Fatalf("got %d events, want 4", len(all))
	}
	f.same("the first event", all[0],
		task.Event{Cursor: all[0].Cursor, Type: task.EventStep, At: moment, TaskID: "task_3", Task: child.Task.Row()})
	f.logs(filter{After: start}, "task_3", "task_2", "task_1", "task_4")
	f.logs(filter{After: all[0].Cursor, Limit: 2}, "task_2", "task_1")
	f.logs(filter{After: read(f, record.Reader.LastCursor)})
	f.logs(filter{Session: "other"}, "task_2")
	f.logs(filter{Path: top.Path}, "task_3", "task_1", "task_4")
	f.logs(filter{Path: child.Path}, "task_3", "task_4")

	for _, cursor := range []string{"nonsense", "-1", "1 OR 1=1"} {
		err := f.store.View(f.Context(), func(reader record.Reader) error {
			_, err := reader.Events(filter{After: cursor})
			return err
		})
		if !task.IsKind(err, task.ErrInvalid) {
			f.Errorf("the cursor %q gave %v, want it refused as invalid", cursor, err)
		}
	}
}

// A store that numbers events before it commits them may show a later one first.
func cursorMissesNothing(f *fixture) {
	const count = 100
	r := newRecord("task_1", nil)
	f.insert(r)
	committed := make(chan error, count)
	var writers sync.WaitGroup
	defer writers.Wait()
	for i := range count {
		writers.Go(func() {
			committed <- f.store.Update(f.Context(), func(tx record.Tx) error {
				tx.AppendEvent(r, task.Event{TaskID: fmt.Sprint(i)})
				return nil
			})
		})
	}
	var cursor string
	seen, want := map[string]int{}, map[string]int{}
	for i := range count {
		f.check(<-committed)
		want[fmt.Sprint(i)] = 1
		for _, event := range ask(f, record.Reader.Events, record.EventFilter{After: cursor}) {
			seen[event.TaskID]++
			cursor = event.Cursor
		}
	}
	f.same("how often each event was read", seen, want)
}

func transcripts(f *fixture) {
	shown := func(e record.Entry) string { return fmt.Sprint(e.Opens, " ", string(e.Data)) }
	current := func(id string, want ...string) {
		f.Helper()
		f.same(id, each(ask(f, record.Reader.Transcript, id), shown), want)
	}
	span := func(filter record.EntryFilter, want ...string) []record.Entry {
		f.Helper()
		filter.TaskID = "task_1"
		entries := ask(f, record.Reader.Entries, filter)
		f.same(fmt.Sprintf("%+v", filter), each(entries, shown), want)
		return entries
	}
	const exact = `{"z":1.0,"a":"\u0000é"}`
	f.insert(newRecord("task_1", nil), newRecord("task_2", nil), newRecord("task_3", nil))
	f.write(func(tx record.Tx) {
		for i, data := range []string{"1", "2", "3", exact} {
			tx.AppendEntry("task_1", record.Entry{Opens: i%2 == 0, Data: json.RawMessage(data)})
		}
		tx.AppendEntry("task_2", record.Entry{Opens: true, Data: json.RawMessage("5")})
	})
	all := span(record.EntryFilter{}, "true 1", "false 2", "true 3", "false "+exact)
	span(record.EntryFilter{After: all[0].Seq, Limit: 2}, "false 2", "true 3")
	span(record.EntryFilter{After: all[3].Seq})
	span(record.EntryFilter{Before: all[3].Seq, NewestFirst: true, Limit: 2}, "true 3", "false 2")
	span(record.EntryFilter{Before: all[0].Seq, NewestFirst: true})
	current("task_1", "true 3", "false "+exact)
	current("task_2", "true 5")
	current("task_3")
}

func sharedChunks(f *fixture) {
	inherits := func(id string, want ...string) {
		f.Helper()
		f.same(id, each(ask(f, record.Reader.Inherited, id), func(data []byte) string { return string(data) }), want)
	}
	first := newRecord("task_1", nil)
	f.insert(first, newRecord("task_2", first), newRecord("task_3", nil), newRecord("task_4", nil))
	f.write(func(tx record.Tx) {
		tx.PutChunks([]record.Chunk{{Digest: "a", Data: []byte("shared")}, {Digest: "b", Data: []byte("own")}})
		tx.PutChunks([]record.Chunk{{Digest: "a", Data: []byte("shared")}})
		tx.Inherit("task_2", []string{"b", "a", "b"})
		tx.Inherit("task_3", []string{"a"})
	})
	inherits("task_1")
	inherits("task_2", "own", "shared", "own")

	f.write(func(tx record.Tx) { tx.DeleteTree("task_1") })
	inherits("task_2")
	inherits("task_3", "shared")
	// A chunk that has gone can be stored anew.
	f.write(func(tx record.Tx) {
		tx.PutChunks([]record.Chunk{{Digest: "b", Data: []byte("anew")}})
		tx.Inherit("task_4", []string{"b"})
	})
	inherits("task_4", "anew")
}

func sharedPictures(f *fixture) {
	f.insert(newRecord("task_1", nil), newRecord("task_2", nil))
	shot := picture.Picture{Digest: "a", Base64: "content"}
	f.write(func(tx record.Tx) {
		tx.PutPicture("task_1", shot)
		tx.PutPicture("task_1", shot)
		tx.SharePictures("task_1", "task_2")
	})
	f.write(func(tx record.Tx) { tx.DeleteTree("task_1") })
	f.same("a picture that a task still has", ask(f, record.Reader.Picture, "a"), "content")
	f.write(func(tx record.Tx) { tx.DeleteTree("task_2") })
	f.same("one that none has", ask(f, record.Reader.Picture, "a"), "")
}
