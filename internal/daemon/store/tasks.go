package store

import (
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// indexedStates are those with an index of their own, which only a literal can select.
var indexedStates = map[task.State]struct{ term, index string }{
	task.AwaitingInput: {"state = 'awaiting_input'", "tasks_asking"},
	task.Failed:        {"state = 'failed'", "tasks_failed"},
	task.Canceled:      {"state = 'canceled'", "tasks_canceled"},
}

// selectTasks returns the table and condition of a filter. It names the index, so
// that the cost of a query does not hang on the planner's statistics.
func selectTasks(f record.Filter) (string, *where) {
	w := &where{}
	w.equal("id", f.ID)
	w.equal("session", f.Session)
	w.sessions(f.Sessions)
	w.equal("name", f.Name)
	w.equal("station", f.Placement)
	w.equal("recipient", f.Recipient)
	w.equal("kind", string(f.Kind))
	rareKind := f.Kind != "" && f.Kind != task.KindAgent
	w.when(rareKind, "kind <> 'subagent'")
	byState, rareState := indexedStates[f.State]
	// Unary plus keeps a bound value from being tried against the partial indexes.
	w.when(f.State != "" && !rareState, "+state = ?", string(f.State))
	w.when(rareState, byState.term)
	w.when(f.Key != "", "key <> '' AND key = ? AND parent = ?", f.Key, f.Parent)
	w.when(f.Key == "" && f.Parent != "", "parent <> '' AND parent = ?", f.Parent)
	w.when(f.Below != "", "parent <> '' AND path > ? AND path < ?", f.Below, pathEnd(f.Below))
	unfinished := f.Unfinished || f.State != "" && !f.State.Ended()
	w.when(unfinished, "stage <> 'done'")
	w.when(f.Noticed, "noticed")
	w.when(f.TopLevel, "parent = ''")
	w.when(f.Held, "held")
	w.when(f.Unsettled, "unsettled")
	w.equal("project", f.Project)
	w.search(f.Search)
	w.when(f.Landing, "landing")
	w.when(f.Awaited, "kind NOT IN ('monitor', 'team')")
	w.when(f.Collected, `stage = 'done'
		AND (ended_at < ? OR NOT EXISTS (SELECT 1 FROM notices WHERE notices.task_id = tasks.id))`,
		f.OrEndedBefore.UnixMicro())
	w.when(f.Before != "", "id < ?", f.Before)
	w.when(f.After != "", "id > ?", f.After)

	var index string
	switch {
	case f.ID != "":
	case f.Landing:
		index = "tasks_landing"
	case f.Key != "" && f.Session != "":
		index = "tasks_key"
	case f.Name != "":
		index = "tasks_name"
	case f.State == task.AwaitingInput:
		index = byState.index
	case f.Unsettled:
		index = "tasks_unsettled"
	case f.Held:
		index = "tasks_held"
	case f.Parent != "" && f.Key == "":
		index = "tasks_parent"
	case f.Below != "":
		index = "tasks_path"
	case unfinished && f.Recipient != "":
		index = "tasks_recipient"
	case unfinished:
		index = "tasks_stage"
	case rareState:
		index = byState.index
	case rareKind:
		index = "tasks_kind"
	case f.Session != "" || f.Sessions != "":
		index = "tasks_session"
	case f.TopLevel:
		index = "tasks_top"
	}
	if index == "" {
		return " FROM tasks" + w.String(), w
	}
	return " FROM tasks INDEXED BY " + index + w.String(), w
}

func (t *tx) Tasks(f record.Filter) ([]*record.Record, error) {
	from, w := selectTasks(f)
	order := " ORDER BY id DESC"
	if f.Oldest {
		order = " ORDER BY id"
	}
	query := "SELECT record" + from + order + w.limit(f.Limit)
	found, err := documents[*record.Record](t, query, w.args...)
	if err != nil {
		return nil, err
	}
	if f.Oldest {
		slices.Reverse(found)
	}
	for _, r := range found {
		r.ShowKnownCost() // A record of format 3 has it only in SpentUSD.
	}
	return found, nil
}

func (t *tx) Count(f record.Filter) (int, error) {
	from, w := selectTasks(f)
	query := "SELECT count(*) FROM (SELECT 1" + from + w.limit(f.Limit) + ") AS found"
	return scalar[int](t, query, w.args...)
}

func (t *tx) Ended(from, before time.Time, limit int) ([]record.Ended, error) {
	w := &where{}
	w.when(true, "parent = '' AND stage = 'done' AND ended_at >= ? AND ended_at < ?", from.UnixMicro(),
		before.UnixMicro())
	query := "SELECT id, ended_at FROM tasks INDEXED BY tasks_ended" + w.String() + " ORDER BY ended_at" +
		w.limit(limit)
	return rows(t, query, w.args, func(row *sql.Rows, ended *record.Ended) error {
		var at int64
		err := row.Scan(&ended.ID, &at)
		ended.At = time.UnixMicro(at).UTC()
		return err
	})
}

const byStage = " FROM tasks INDEXED BY tasks_stage WHERE stage <> 'done' AND station = ? AND stage = "

func (t *tx) Queue(placement string) (record.Queue, error) {
	queues, err := rows(t, "SELECT (SELECT count(*)"+byStage+"'active'), EXISTS (SELECT 1"+byStage+"'ready')",
		[]any{placement, placement},
		func(row *sql.Rows, queue *record.Queue) error { return row.Scan(&queue.Active, &queue.AnyReady) })
	if err != nil {
		return record.Queue{}, err
	}
	return queues[0], nil
}

// slotsTaken numbers the active tasks of each project on a node. A cap of N is reached if there is an Nth.
const slotsTaken = "SELECT project, row_number() OVER (PARTITION BY project)" + byStage + "'active'"

func (t *tx) NextReady(placement, node string, active, slots int) (*record.Record, error) {
	from, args := byStage+"'ready' AND (slots = 0 OR (project, slots) NOT IN ("+slotsTaken+"))", []any{placement, node}
	if active >= slots {
		from = " FROM tasks INDEXED BY tasks_own_slots WHERE stage = 'ready' AND station = ? AND slots > 0 AND " +
			"slots > ? + 0"
		args = []any{placement, active}
	}
	next, err := documents[*record.Record](t, "SELECT record"+from+" ORDER BY rank, id LIMIT 1", args...)
	if len(next) == 0 {
		return nil, err
	}
	return next[0], nil
}

func (t *tx) NextRank(placement, session string) (int64, error) {
	return scalar[int64](t, `SELECT coalesce(max(rank), 1) FROM (SELECT min(rank) AS rank`+byStage+`'ready' AND rank > 0
		UNION ALL SELECT max(rank) + 1 FROM tasks INDEXED BY tasks_ready
		WHERE stage = 'ready' AND session = ? AND station = ?) AS bounds`,
		placement, session, placement)
}

// changingColumns are the values that UpdateTask writes, in its order.
func (t *tx) changingColumns(r *record.Record) []any {
	var endedAt int64
	if r.Stage == record.Done {
		endedAt = r.Task.FinishedAt.UnixMicro()
	}
	noticed := r.Rules.Wake != task.WakeSilent && !r.Forgotten
	held := r.Task.Changes != nil && r.Task.Changes.State.Waits() && !r.Contender
	return []any{
		string(r.Task.State), string(r.Stage), r.Placement, r.Recipient, noticed, held, r.Rank,
		r.Rules.Slots, r.Project,
		endedAt, r.Landing != nil, r.Task.Unsettled, t.document(r), r.Task.ID,
	}
}

func (t *tx) InsertTask(r *record.Record) {
	t.write(
		`INSERT INTO tasks (state, stage, station, recipient, noticed, held, rank, slots, project, ended_at,
		landing, unsettled, record, id, session, name, parent, path, key, kind)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		append(t.changingColumns(r), r.Task.SessionID, r.Task.Name, r.Task.ParentID, r.Path, r.Key,
			string(r.Task.Kind))...)
}

func (t *tx) UpdateTask(r *record.Record) {
	t.write(
		`UPDATE tasks SET state = ?, stage = ?, station = ?, recipient = ?, noticed = ?, held = ?, rank = ?,
		slots = ?, project = ?, ended_at = ?, landing = ?, unsettled = ?, record = ? WHERE id = ?`,
		t.changingColumns(r)...)
}

func (t *tx) Attachment(taskID, name string) (json.RawMessage, error) {
	return scalar[[]byte](t, `SELECT value FROM attachments WHERE task_id = ? AND name = ?`, taskID, name)
}

func (t *tx) Attach(taskID, name string, value json.RawMessage) {
	if value == nil {
		t.write(`DELETE FROM attachments WHERE task_id = ? AND name = ?`, taskID, name)
		return
	}
	t.write(`INSERT INTO attachments (task_id, name, value) VALUES (?, ?, ?)
		ON CONFLICT (task_id, name) DO UPDATE SET value = excluded.value`, taskID, name, string(value))
}

func (t *tx) DeleteTree(top string) {
	const tree = ` IN (SELECT ? UNION ALL SELECT id FROM tasks WHERE parent <> '' AND path > ? AND path < ?)`
	ids, path := strings.Split(top, "/"), top+"/"
	topID := ids[len(ids)-1]
	for _, shared := range []struct{ table, users string }{{"chunks", "inherited"}, {"pictures", "task_pictures"}} {
		t.write(`DELETE FROM `+shared.table+`
			WHERE digest IN (SELECT digest FROM `+shared.users+` WHERE task_id`+tree+`)
			AND NOT EXISTS (SELECT 1 FROM `+shared.users+` AS other
				WHERE other.digest = `+shared.table+`.digest AND task_id NOT`+tree+`)`,
			topID, path, pathEnd(path), topID, path, pathEnd(path))
	}
	for _, owned := range []string{
		"inherited WHERE task_id", "task_pictures WHERE task_id",
		"attachments WHERE task_id", "notices WHERE task_id", "messages WHERE task_id", "entries WHERE task_id",
		"search_texts WHERE task_id", "tasks WHERE id",
	} {
		t.write("DELETE FROM "+owned+tree, topID, path, pathEnd(path))
	}
	t.write(`DELETE FROM events WHERE root = ? AND path >= ? AND path < ?`, ids[0], path, pathEnd(path))
}
