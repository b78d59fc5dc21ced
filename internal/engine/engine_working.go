package engine

import (
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// workingReader answers from memory for a task that is at work. Its attempt is given each change of
// the record before anybody is woken, and before the writer is told of the commit.
//
// Such a record may be newer than the snapshot. So one that has a question, or is a monitor's, is read
// from the store, where it agrees with its notices.
type workingReader struct {
	record.Reader
	engine *Engine
}

// withWorking returns a reader whose records must not be changed.
func (e *Engine) withWorking(reader record.Reader) record.Reader {
	if e.cluster != nil {
		return reader // The news of another node's commit comes later.
	}
	return workingReader{reader, e}
}

func (w workingReader) Tasks(filter record.Filter) ([]*record.Record, error) {
	w.engine.mu.Lock()
	a := w.engine.attempts[filter.ID]
	w.engine.mu.Unlock()
	if a != nil && filter == (record.Filter{ID: filter.ID}) {
		if r := a.latest.Load(); r.Task.InputRequest == nil && r.Task.Kind != task.KindMonitor {
			return []*record.Record{r}, nil
		}
	}
	return w.Reader.Tasks(filter)
}
