package engine

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/period"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	defaultPage = 50
	maxPage     = 1000
	// Each word of a search reads every stored text.
	maxSearchWords = 12
	maxSearchBytes = 1000
	// newerMark starts a cursor that leads to newer tasks. The rest of any cursor is a task's id.
	newerMark = "newer-"
)

// List returns one page of rows, newest first. It delivers nothing.
func (c *Caller) List(ctx context.Context, req task.ListRequest) (task.ListReply, error) {
	if err := cmp.Or(c.may(toolname.ListTasks), checkList(req)); err != nil {
		return task.ListReply{}, err
	}
	if req.Details {
		if err := c.may(toolname.GetTask); err != nil {
			return task.ListReply{}, err
		}
	}
	req.All = req.All || req.Project != ""
	filter, err := c.filterOf(req)
	if err != nil {
		return task.ListReply{}, err
	}
	return view(ctx, c.engine, func(reader record.Reader) (task.ListReply, error) {
		records, reply, err := c.pageOf(reader, filter, req)
		if err != nil {
			return reply, err
		}
		reply.Count = len(records)
		reply.Tasks = make([]task.Task, len(records))
		for i, r := range records {
			if reply.Tasks[i], err = rowOf(reader, r, req); err != nil {
				return reply, err
			}
		}
		reply.EventCursor, err = reader.LastCursor()
		return reply, err
	})
}

func checkList(req task.ListRequest) error {
	switch {
	case req.State != "" && !slices.Contains(task.States(), req.State):
		return task.Errorf(task.ErrInvalid, "%s", text.Unknown("state", req.State, task.States()))
	case req.Kind != "" && !slices.Contains(task.Kinds(), req.Kind):
		return task.Errorf(task.ErrInvalid, "%s", text.Unknown("kind", req.Kind, task.Kinds()))
	case req.Cursor != "" && !strings.HasPrefix(strings.TrimPrefix(req.Cursor, newerMark), plan.IDPrefix):
		return task.Errorf(task.ErrInvalid, "the cursor is not one that a list gave")
	case req.Limit < 0:
		return task.Errorf(task.ErrInvalid, "limit cannot be negative")
	case len(req.Search) > maxSearchBytes || len(strings.Fields(req.Search)) > maxSearchWords:
		return task.Errorf(task.ErrTooLarge, "a search may have at most %d words and %d bytes",
			maxSearchWords, maxSearchBytes)
	}
	return nil
}

func (c *Caller) filterOf(req task.ListRequest) (record.Filter, error) {
	filter := c.scope()
	if req.All {
		filter.Session = ""
	}
	filter.State = req.State
	filter.Kind = req.Kind
	filter.TopLevel = req.TopLevel
	filter.Held = req.Held
	filter.Unsettled = req.Unsettled
	filter.Name = req.Name
	filter.Search = req.Search
	if req.Project != "" {
		filter.Project = c.projectOf(req.Project)
	}
	from, to, err := period.Between(req.Since, req.Until, time.Now())
	if err != nil {
		return filter, task.Errorf(task.ErrInvalid, "%v", err)
	}
	if !from.IsZero() {
		filter.After = plan.IDFloor(from)
	}
	if !to.IsZero() {
		filter.Before = plan.IDFloor(to)
	}
	return filter, nil
}

// projectOf returns the project that a folder is in. A folder that is gone can only name a project itself.
func (c *Caller) projectOf(dir string) string {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.Dir, dir)
	}
	dir = fspath.Resolve(dir)
	if _, err := os.Stat(dir); err != nil {
		return dir
	}
	return c.engine.home.ProjectRoot(dir)
}

// pageOf returns the records at a request's cursor, and a reply with the cursors to either side of them.
func (c *Caller) pageOf(
	reader record.Reader, filter record.Filter, req task.ListRequest,
) (records []*record.Record, reply task.ListReply, err error) {
	size := min(cmp.Or(req.Limit, defaultPage), maxPage)
	filter.Limit = size + 1
	id, newer := strings.CutPrefix(req.Cursor, newerMark)
	if newer {
		filter.After = id
		filter.Oldest = true
	} else if id != "" {
		filter.Before = id
	}
	if records, err = c.listed(reader, filter, req.Under); err != nil || len(records) == 0 {
		return nil, reply, err
	}
	hasNewer, hasOlder := id != "", len(records) > size
	if newer {
		hasNewer, hasOlder = len(records) > size, true
		records = records[max(0, len(records)-size):]
	}
	records = records[:min(size, len(records))]
	if hasNewer {
		reply.NewerCursor = newerMark + records[0].Task.ID
	}
	if hasOlder {
		reply.Cursor = records[len(records)-1].Task.ID
	}
	return records, reply, nil
}

func (c *Caller) listed(reader record.Reader, filter record.Filter, under string) ([]*record.Record, error) {
	if under == "" {
		return reader.Tasks(filter)
	}
	top, err := c.find(reader, under)
	if err != nil {
		return nil, err
	}
	filter.Session, filter.Below = "", top.Path
	below, err := reader.Tasks(filter)
	if err != nil {
		return nil, err
	}
	// The top is older than all below it, so it comes last.
	filter.Below, filter.ID = "", top.Task.ID
	itself, err := reader.Tasks(filter)
	return append(below, itself...), err
}

func rowOf(reader record.Reader, r *record.Record, req task.ListRequest) (task.Task, error) {
	row := r.Row()
	if req.All {
		row = r.GlobalRow()
		row.StepID, row.Needs = r.Task.StepID, r.Task.Needs
	}
	if !req.Details {
		return row, nil
	}
	row.InputRequest = r.Task.InputRequest
	row.Summary = r.Task.Summary
	row.Error = r.Task.Error
	row.Changes = r.Task.Changes
	err := completeChanges(reader, r, &row)
	return row, err
}
