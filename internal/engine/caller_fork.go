package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"iter"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/task"
)

// History is a conversation that a task starts from: the data of its entries, none
// of which holds a line end.
type History []json.RawMessage

// Transcripts knows what is in a transcript's entries, which the engine only stores.
type Transcripts interface {
	// Render turns an entry into text for a reader.
	Render(record.Entry) (string, error)
	// Page makes a page of a conversation from its entries, newest first.
	// It takes only as many as the page needs.
	Page(newestFirst iter.Seq[record.Entry]) (task.ConversationReply, error)
	// OfHost turns a conversation that was held outside into entries.
	OfHost([]task.Remark) (History, error)
	// OfTask returns what a task has before it now, given what it started from and
	// its entries since the last that opens.
	OfTask(inherited History, own []record.Entry) (History, error)
}

// meanChunkBytes weighs a fork's list of chunks against the last, which it has alone.
const meanChunkBytes = 32 << 10

// chunks cuts a history after entries that their own content picks. So two
// histories have the same chunks wherever they agree, whatever comes before.
func (h History) chunks() (chunks []record.Chunk) {
	var run []byte
	for i, entry := range h {
		run = append(append(run, entry...), '\n')
		sum := sha256.Sum256(entry)
		if int(binary.BigEndian.Uint32(sum[:])%meanChunkBytes) < len(entry) || i == len(h)-1 {
			sum = sha256.Sum256(run)
			digest := base64.RawURLEncoding.EncodeToString(sum[:])
			chunks = append(chunks, record.Chunk{Digest: digest, Data: run})
			run = nil
		}
	}
	return chunks
}

func inherited(reader record.Reader, taskID string) (history History, err error) {
	chunks, err := reader.Inherited(taskID)
	for _, chunk := range chunks {
		for entry := range bytes.Lines(chunk) {
			history = append(history, bytes.TrimSuffix(entry, []byte("\n")))
		}
	}
	return history, err
}

// forkSources gathers the conversations that the tasks of one request start from.
type forkSources struct {
	*Caller
	// said is the caller's own conversation, if it is not a task.
	said []task.Remark
	// origins is keyed by Spec.Fork.
	origins map[string]*plan.Origin
	chunks  []record.Chunk
}

// gather gives each fork in a plan its origin, as that conversation stands now.
func (f *forkSources) gather(ctx context.Context, planned *plan.Plan) (err error) {
	if ref := planned.Spec.Fork; planned.Forks() {
		if f.origins[ref] == nil {
			f.origins[ref], err = f.snapshot(ctx, ref)
			if err != nil {
				return err
			}
		}
		planned.Origin = f.origins[ref]
	}
	for i := range planned.Steps {
		if err := f.gather(ctx, &planned.Steps[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f *forkSources) snapshot(ctx context.Context, ref string) (origin *plan.Origin, err error) {
	var history History
	switch {
	case ref != "":
		if err = f.may(toolname.GetTask); err == nil {
			origin, history, err = f.ofTask(ctx, ref)
		}
	case f.Attempt != nil:
		origin, history, err = f.ofTask(ctx, f.Attempt.ID())
	case len(f.said) > 0:
		origin = &plan.Origin{}
		history, err = f.engine.transcripts.OfHost(f.said)
	default:
		err = task.Errorf(task.ErrNoConversation, "the caller's conversation is not known, so it cannot be forked; "+
			"put what the agent needs into the prompt, or name a task in fork")
	}
	if err != nil {
		return nil, err
	}
	for _, chunk := range history.chunks() {
		origin.Digests = append(origin.Digests, chunk.Digest)
		f.chunks = append(f.chunks, chunk)
	}
	return origin, nil
}

func (f *forkSources) ofTask(ctx context.Context, ref string) (origin *plan.Origin, history History, err error) {
	err = f.engine.store.View(ctx, func(reader record.Reader) error {
		r, err := f.find(reader, ref)
		if err != nil {
			return err
		}
		if r.Task.Kind != task.KindAgent {
			return task.Errorf(task.ErrInvalid, "%s is a %s, and only an agent has a conversation to fork",
				r.Task.Name, r.Task.Kind)
		}
		own, err := reader.Transcript(r.Task.ID)
		if err != nil {
			return err
		}
		if len(own) == 0 {
			return task.Errorf(task.ErrConflict, "%s is %s, and has no conversation to fork yet",
				r.Task.Name, r.Task.State)
		}
		origin = &plan.Origin{Harness: r.Task.Harness, Task: r.Task.ID}
		before, err := inherited(reader, r.Task.ID)
		if err == nil {
			history, err = f.engine.transcripts.OfTask(before, own)
		}
		return err
	})
	return origin, history, err
}
