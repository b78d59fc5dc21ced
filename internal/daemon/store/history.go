package store

import (
	"cmp"
	"database/sql"
	"strconv"
	"strings"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

func (t *tx) Events(f record.EventFilter) ([]task.Event, error) {
	after, err := strconv.ParseUint(cmp.Or(f.After, "0"), 10, 63)
	if err != nil {
		return nil, task.Errorf(task.ErrInvalid, "the cursor is not one that an event gave")
	}
	w := &where{}
	w.when(true, "seq > ?", int64(after))
	w.equal("session", f.Session)
	w.sessions(f.Sessions)
	root, _, _ := strings.Cut(f.Path, "/")
	w.when(f.Path != "", "root = ? AND path >= ? AND path < ?", root, f.Path, pathEnd(f.Path))
	query := "SELECT seq, event FROM events" + w.String() + " ORDER BY seq" + w.limit(f.Limit)
	return rows(t, query, w.args, func(row *sql.Rows, event *task.Event) error {
		var cursor string
		var document sql.RawBytes
		if err := row.Scan(&cursor, &document); err != nil {
			return err
		}
		err := decode(document, event)
		event.Cursor = cursor
		return err
	})
}

func (t *tx) LastCursor() (string, error) {
	return scalar[string](t, `SELECT coalesce(max(seq), 0) FROM events`)
}

func (t *tx) AppendEvent(r *record.Record, event task.Event) {
	t.write(`INSERT INTO events (root, path, session, event) VALUES (?, ?, ?, ?)`, r.RootID(), r.Path, r.Task.SessionID,
		t.document(event))
}

func (t *tx) TrimEvents(r *record.Record, keep int) {
	t.write(`DELETE FROM events WHERE root = ? AND path = ?
		AND seq <= (SELECT seq FROM events WHERE root = ? AND path = ? ORDER BY seq DESC LIMIT 1 OFFSET ?)`,
		r.RootID(), r.Path, r.RootID(), r.Path, keep)
}

func (t *tx) Transcript(taskID string) ([]record.Entry, error) {
	return rows(t, `SELECT seq, opens, data FROM entries WHERE task_id = ?
		AND seq >= coalesce((SELECT seq FROM entries WHERE task_id = ? AND opens ORDER BY seq DESC LIMIT 1), 0)
		ORDER BY seq`, []any{taskID, taskID}, scanEntry)
}

func (t *tx) Entries(f record.EntryFilter) ([]record.Entry, error) {
	w := &where{}
	w.when(true, "task_id = ? AND seq > ?", f.TaskID, f.After)
	w.when(f.Before > 0, "seq < ?", f.Before)
	order := " ORDER BY seq"
	if f.NewestFirst {
		order += " DESC"
	}
	query := "SELECT seq, opens, data FROM entries INDEXED BY entries_task" + w.String() + order + w.limit(f.Limit)
	return rows(t, query, w.args, scanEntry)
}

func scanEntry(row *sql.Rows, entry *record.Entry) error {
	return row.Scan(&entry.Seq, &entry.Opens, (*[]byte)(&entry.Data))
}

func (t *tx) AppendEntry(taskID string, entry record.Entry) {
	t.write(`INSERT INTO entries (task_id, opens, data) VALUES (?, ?, ?)`, taskID, entry.Opens, string(entry.Data))
}

func (t *tx) Inherited(taskID string) ([][]byte, error) {
	return rows(t, `SELECT data FROM inherited JOIN chunks USING (digest) WHERE task_id = ? ORDER BY seq`,
		[]any{taskID},
		func(row *sql.Rows, data *[]byte) error { return row.Scan(data) })
}

func (t *tx) PutChunks(chunks []record.Chunk) {
	for _, chunk := range chunks {
		t.write(`INSERT INTO chunks (digest, data) VALUES (?, ?) ON CONFLICT (digest) DO NOTHING`, chunk.Digest,
			string(chunk.Data))
	}
}

func (t *tx) Inherit(taskID string, digests []string) {
	for seq, digest := range digests {
		t.write(`INSERT INTO inherited (task_id, seq, digest) VALUES (?, ?, ?)`, taskID, seq, digest)
	}
}
