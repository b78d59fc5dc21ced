package engine

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/task"
)

// Conversation returns a page of a task's conversation, for a person to read. That of a command is its text.
func (c *Caller) Conversation(ctx context.Context, req task.ConversationRequest) (task.ConversationReply, error) {
	if err := c.may(toolname.GetTask); err != nil {
		return task.ConversationReply{}, err
	}
	if req.Before < 0 {
		return task.ConversationReply{}, task.Errorf(task.ErrInvalid, "before cannot be negative")
	}
	return view(ctx, c.engine, func(reader record.Reader) (task.ConversationReply, error) {
		r, err := c.find(reader, req.Task)
		if err != nil {
			return task.ConversationReply{}, err
		}
		if r.Task.Kind.RunsCommand() {
			return commandPage(reader, r.Task.ID)
		}
		return c.engine.pageBefore(reader, r.Task.ID, req.Before)
	})
}

// commandPage has a command's text where an agent has its prompt. A monitor that fires a workflow has none.
func commandPage(reader record.Reader, taskID string) (task.ConversationReply, error) {
	page := task.ConversationReply{Passages: []task.Passage{}}
	var planned plan.Plan
	if _, err := attachment(reader, taskID, planAttachment, &planned); err != nil || planned.Spec.Command == "" {
		return page, err
	}
	page.Passages = append(page.Passages,
		task.Passage{ID: "command", Kind: task.PassageUser, Turn: 1, Text: planned.Spec.Command})
	return page, nil
}

// entriesAtOnce is how many entries of a transcript one query reads.
const entriesAtOnce = 64

// pageBefore returns the page that ends before the entry with that Seq, or with zero the latest.
func (e *Engine) pageBefore(reader record.Reader, taskID string, before int) (task.ConversationReply, error) {
	earlier := record.EntryFilter{TaskID: taskID, Before: before, NewestFirst: true, Limit: entriesAtOnce}
	var readErr error
	page, err := e.transcripts.Page(func(yield func(record.Entry) bool) {
		for more := true; more; {
			var entries []record.Entry
			entries, readErr = reader.Entries(earlier)
			for _, entry := range entries {
				if !yield(entry) {
					return
				}
				earlier.Before = entry.Seq
			}
			more = len(entries) == entriesAtOnce
		}
	})
	return page, cmp.Or(readErr, err)
}

// readTranscript writes a transcript as text, from an offset in that text, until w fails.
func (e *Engine) readTranscript(ctx context.Context, r *record.Record, offset int64, w io.Writer) error {
	id := r.Task.ID
	for at := e.bookmarks.before(id, offset); ; {
		entries, err := view(ctx, e, func(reader record.Reader) ([]record.Entry, error) {
			return reader.Entries(record.EntryFilter{TaskID: id, After: at.entry, Limit: entriesAtOnce})
		})
		if err != nil {
			return err
		}
		for _, entry := range entries {
			rendered, err := e.transcripts.Render(entry)
			if err != nil {
				return err
			}
			size := int64(len(rendered))
			if skipped := max(0, offset-at.offset); skipped < size {
				if _, err := io.WriteString(w, rendered[skipped:]); err != nil {
					return err
				}
			}
			at = bookmark{entry: entry.Seq, offset: at.offset + size}
		}
		if len(entries) < entriesAtOnce {
			return nil
		}
		e.bookmarks.add(id, at)
	}
}

// bookmark says where the entry with a Seq ends in the text of its transcript.
// Entries never change, so it stays true for as long as the same program renders them.
type bookmark struct {
	entry  int
	offset int64
}

// bookmarks lets a reader who pages through a transcript skip what has been rendered before.
type bookmarks struct {
	mu sync.Mutex
	// byTask has each task's in order.
	byTask map[string][]bookmark
}

// maxBookmarked is how many tasks have bookmarks at once.
const maxBookmarked = 256

// before returns the last bookmark that is not past an offset.
func (b *bookmarks) before(taskID string, offset int64) bookmark {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, mark := range slices.Backward(b.byTask[taskID]) {
		if mark.offset <= offset {
			return mark
		}
	}
	return bookmark{}
}

func (b *bookmarks) add(taskID string, mark bookmark) {
	b.mu.Lock()
	defer b.mu.Unlock()
	marks := b.byTask[taskID]
	if len(marks) > 0 && marks[len(marks)-1].entry >= mark.entry {
		return
	}
	if b.byTask == nil || len(marks) == 0 && len(b.byTask) == maxBookmarked {
		b.byTask = map[string][]bookmark{}
	}
	b.byTask[taskID] = append(marks, mark)
}
