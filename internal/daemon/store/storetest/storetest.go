// Package storetest is the contract of record.Store, as tests that every
// implementation must pass.
package storetest

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// Open opens the same database each time it is called. The suite calls the
// returned function before it opens the database again, and at the end of a test.
type Open func() (store record.Store, closeStore func() error)

// Run runs the suite. It calls fresh once for each test, for an empty database.
func Run(t *testing.T, fresh func(*testing.T) Open) {
	for name, test := range map[string]func(*fixture){
		"a transaction sees its own writes":       seesOwnWrites,
		"a failed transaction changes nothing":    failureChangesNothing,
		"a failed write fails its transaction":    failedWriteFailsAll,
		"a value that is no JSON is refused":      unencodableValueIsRefused,
		"children that are due":                   dueChildren,
		"concurrent transactions are serial":      transactionsAreSerial,
		"a begun transaction outlives its caller": outlivesItsContext,
		"a view is one snapshot":                  viewIsASnapshot,
		"all survives a reopening":                survivesReopening,
		"a record comes back whole":               recordRoundTrips,
		"filters":                                 filtersSelect,
		"an update moves a task between filters":  updatesAreSelected,
		"a search":                                searchFinds,
		"the queue":                               queueOrder,
		"each placement has its own queue":        placements,
		"any text can be a key":                   awkwardKeys,
		"ranks":                                   ranksTakeTurns,
		"attachments":                             attachments,
		"deleting a tree":                         deleteTree,
		"a monitor's history":                     monitorHistory,
		"the outbox":                              outbox,
		"tokens":                                  tokens,
		"notices":                                 notices,
		"messages":                                messages,
		"events":                                  events,
		"a cursor misses no event":                cursorMissesNothing,
		"tasks share pictures":                    sharedPictures,
		"forks share chunks":                      sharedChunks,
		"transcripts":                             transcripts,
		"the ledger":                              ledger,
		"top-level and held tasks":                overviewFilters,
		"holds":                                   holds,
		"quotas":                                  quotas,
		"tickets":                                 tickets,
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, open: fresh(t)}
			f.store, f.closeStore = f.open()
			t.Cleanup(func() { f.check(f.closeStore()) })
			test(f)
		})
	}
}

type fixture struct {
	*testing.T
	open       Open
	store      record.Store
	closeStore func() error
}

// moment has the precision that the engine uses.
var moment = time.Date(2030, 1, 2, 3, 4, 5, 678901000, time.UTC)

// awkward is text that a database or a query could mangle.
const awkward = "it's \"100%\" _ \\ ? $1 \x00 \u2028 é 😀"

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// same compares values by their JSON, in which no list and an empty one are alike.
func (f *fixture) same(what string, got, want any) {
	f.Helper()
	encode := func(value any) string {
		encoded, err := json.Marshal(value)
		f.check(err)
		if string(encoded) == "[]" {
			return "null"
		}
		return string(encoded)
	}
	if got, want := encode(got), encode(want); got != want {
		f.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func (f *fixture) write(write func(record.Tx)) {
	f.Helper()
	f.check(f.store.Update(f.Context(), func(tx record.Tx) error {
		write(tx)
		return nil
	}))
}

func (f *fixture) insert(records ...*record.Record) {
	f.Helper()
	f.write(func(tx record.Tx) {
		for _, r := range records {
			tx.InsertTask(r)
		}
	})
}

func read[T any](f *fixture, query func(record.Reader) (T, error)) (value T) {
	f.Helper()
	f.check(f.store.View(f.Context(), func(reader record.Reader) (err error) {
		value, err = query(reader)
		return err
	}))
	return value
}

// ask reads with a method of record.Reader that has one argument.
func ask[A, T any](f *fixture, method func(record.Reader, A) (T, error), argument A) T {
	f.Helper()
	return read(f, func(reader record.Reader) (T, error) { return method(reader, argument) })
}

func each[T, U any](items []T, pick func(T) U) (picked []U) {
	for _, item := range items {
		picked = append(picked, pick(item))
	}
	return picked
}

// selects checks the ids that a filter selects, and their count.
func (f *fixture) selects(filter record.Filter, want ...string) {
	f.Helper()
	what, err := json.Marshal(filter)
	f.check(err)
	f.same(string(what), each(ask(f, record.Reader.Tasks, filter), func(r *record.Record) string { return r.Task.ID }),
		want)
	f.same("the count of "+string(what), ask(f, record.Reader.Count, filter), len(want))
}

// newRecord returns a running agent of the session "s". Ids sort as ages do.
func newRecord(id string, parent *record.Record, changes ...func(*record.Record)) *record.Record {
	r := &record.Record{
		Task: task.Task{
			ID: id, Name: "name-" + id, Kind: task.KindAgent, State: task.Running, SessionID: "s", Turn: 1,
			CreatedAt: moment,
		},
		Path: id + "/", Depth: 1, Turn: record.Turn{Stage: record.Active, Recipient: "session:s"},
	}
	if parent != nil {
		r.Task.ParentID, r.Recipient, r.Path, r.Depth = parent.Task.ID, parent.Task.ID, parent.Path+
			r.Path, parent.Depth+1
	}
	for _, change := range changes {
		change(r)
	}
	return r
}

func endedAt(at time.Time) func(*record.Record) {
	return func(r *record.Record) { r.Stage, r.Task.State, r.Task.FinishedAt = record.Done, task.Succeeded, at }
}

func inSession(session string) func(*record.Record) {
	return func(r *record.Record) { r.Task.SessionID, r.Recipient = session, "session:"+session }
}

func ready(rank int64, slots int) func(*record.Record) {
	return func(r *record.Record) {
		r.Stage, r.Task.State, r.Rank, r.Rules.Slots = record.Ready, task.Queued, rank, slots
	}
}
