package engine_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/wakeup"
	"github.com/errand/errand/task"
)

// rig is the real engine and store on a fake clock, with puppets for workers, for a test of one scenario.
type rig struct {
	*testing.T
	store   *meteredStore
	puppets *puppets
	// user is the machine's owner.
	user *engine.Caller
}

func withRig(t *testing.T, test func(*rig), changes ...func(*engine.Options)) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, puppets: &puppets{moves: map[string]chan move{}}}
		stored, err := store.Open(t.Context(), filepath.Join(dir, "errand.db"))
		r.check(err)
		defer stored.Close()
		r.store = &meteredStore{Store: stored}
		options := engine.Options{
			Store: r.store, Planner: planner{}, Workers: r.puppets.workers(), Home: config.Home{Data: dir},
			Log: slog.New(slog.DiscardHandler), SleepUntil: sleepUntil,
		}
		for _, change := range changes {
			change(&options)
		}
		started, err := engine.Start(t.Context(), options)
		r.check(err)
		defer started.Stop()
		r.user = started.As(engine.Identity{Session: "one"})
		test(r)
	})
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// delegate starts a task as the user, and returns its id.
func (r *rig) delegate(spec task.Spec) string {
	r.Helper()
	reply, err := r.user.Delegate(r.Context(), spec)
	r.check(err)
	return reply.Task.ID
}

// get returns a task once nothing moves.
func (r *rig) get(ref string) task.Task {
	r.Helper()
	synctest.Wait()
	reply, err := r.user.Get(r.Context(), task.GetRequest{Task: ref})
	r.check(err)
	return reply.Task
}

// tell has a task's worker make a move, and returns once nothing moves.
func (r *rig) tell(id string, next move) {
	r.Helper()
	synctest.Wait()
	if !r.puppets.has(id) {
		r.Fatalf("%s has no worker", id)
	}
	r.puppets.send(id, next)
	synctest.Wait()
}

func succeed(context.Context, *engine.Attempt) error { return errSucceed }

// requireState gives the engine time for any retries, and then checks a task's state.
func (r *rig) requireState(ref string, want task.State) task.Task {
	r.Helper()
	time.Sleep(10 * time.Second)
	shown := r.get(ref)
	if shown.State != want {
		r.Fatalf("%s is %s (%v), want %s", shown.Name, shown.State, shown.Error, want)
	}
	return shown
}

// damage makes one of a task's attachments unreadable.
func (r *rig) damage(id, name string) {
	r.Helper()
	r.check(r.store.Update(r.Context(), func(tx record.Tx) error {
		tx.Attach(id, name, json.RawMessage(`"not what was stored"`))
		return nil
	}))
}

// meteredStore counts what views read, and can refuse writes as a full disk does.
type meteredStore struct {
	record.Store
	records, entries atomic.Int64
	full             atomic.Bool
}

func (s *meteredStore) View(ctx context.Context, read func(record.Reader) error) error {
	return s.Store.View(ctx, func(reader record.Reader) error { return read(meteredReader{reader, s}) })
}

func (s *meteredStore) Update(ctx context.Context, write func(record.Tx) error) error {
	if s.full.Load() {
		return task.Errorf(task.ErrUnavailable, "the disk is full")
	}
	return s.Store.Update(ctx, write)
}

type meteredReader struct {
	record.Reader
	meter *meteredStore
}

func (r meteredReader) Tasks(filter record.Filter) ([]*record.Record, error) {
	found, err := r.Reader.Tasks(filter)
	r.meter.records.Add(int64(len(found)))
	return found, err
}

func sleepUntil(ctx context.Context, due time.Time) error { return wakeup.After(ctx, time.Until(due)) }

func (r meteredReader) Entries(filter record.EntryFilter) ([]record.Entry, error) {
	found, err := r.Reader.Entries(filter)
	r.meter.entries.Add(int64(len(found)))
	return found, err
}
