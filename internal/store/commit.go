package store

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/task"
)

// maxBatch bounds how long the first transaction of a batch waits for the rest.
const maxBatch = 128

type write struct {
	run  func(engine.Tx) error
	tx   tx
	err  error
	done chan struct{}
}

// Update implements engine.Store. Transactions that arrive together share one
// commit, and so one wait for the disk, but each succeeds or fails alone.
func (s *SQLite) Update(ctx context.Context, run func(engine.Tx) error) error {
	w := &write{run: run, tx: tx{conn: s.writer}, done: make(chan struct{})}
	select {
	case s.writes <- w:
	case <-s.closing:
		return errClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	<-w.done
	return w.err
}

func (s *SQLite) commitLoop() {
	defer close(s.closed)
	for {
		select {
		case first := <-s.writes:
			s.commit(first)
		case <-s.closing:
			return
		}
	}
}

func (s *SQLite) commit(first *write) {
	batch := []*write{first}
	err := s.runFirst(first)
	for err == nil && len(batch) < maxBatch {
		next := s.waiting()
		if next == nil {
			break
		}
		batch = append(batch, next)
		err = s.runNext(next)
	}
	if err == nil {
		err = unavailable(s.writer.exec("COMMIT"))
	}
	if err != nil {
		s.writer.rollBack()
	}
	for _, w := range batch {
		if err != nil {
			w.err = err
		}
		if w.err == nil {
			for _, effect := range w.tx.effects {
				effect()
			}
		}
		close(w.done)
	}
}

func (s *SQLite) waiting() *write {
	select {
	case next := <-s.writes:
		return next
	default:
		return nil
	}
}

// runFirst needs no savepoint: if it fails, there is nothing else to keep.
func (s *SQLite) runFirst(w *write) error {
	if err := s.writer.exec("BEGIN IMMEDIATE"); err != nil {
		return unavailable(err)
	}
	return w.attempt()
}

// runNext returns an error only if the whole batch is lost.
func (s *SQLite) runNext(w *write) error {
	if err := s.writer.exec("SAVEPOINT one"); err != nil {
		return unavailable(err)
	}
	w.err = w.attempt()
	if w.tx.err != nil {
		return w.err // SQLite may have rolled everything back, as on a full disk.
	}
	if w.err != nil {
		if err := s.writer.exec("ROLLBACK TO one"); err != nil {
			return unavailable(err)
		}
	}
	return unavailable(s.writer.exec("RELEASE one"))
}

// attempt runs the transaction's function. A panic fails that transaction, and
// not the one goroutine that every write depends on.
func (w *write) attempt() (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("panic in a transaction: %v\n%s", fault, debug.Stack())
		}
	}()
	err = w.run(&w.tx)
	if w.tx.err != nil {
		return unavailable(w.tx.err)
	}
	return err
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return task.Errorf(task.ErrUnavailable, "the store could not be written, so nothing was recorded; is the disk full? (%v)", err)
}
