package store

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/errand/errand/internal/engine/record"
)

// conn runs the statements of a transaction. They must suit both databases; see dialect.go.
type conn interface {
	exec(query string, args ...any) error
	query(query string, args ...any) (*sql.Rows, error)
}

// tx implements record.Tx. After its first failed statement, it writes no more.
type tx struct {
	conn    conn
	err     error
	effects []func()
}

func (t *tx) AfterCommit(effect func()) { t.effects = append(t.effects, effect) }

func (t *tx) write(query string, args ...any) {
	if t.err == nil {
		t.err = t.conn.exec(query, args...)
	}
}

// document is a value as its JSON column holds it.
func (t *tx) document(value any) string {
	encoded, err := json.Marshal(value)
	_ = t.fail(err)
	return string(encoded)
}

// decode is the reverse of document. Every change of a task reads its record, and this library
// takes a quarter of the standard one's time.
func decode(document []byte, value any) error { return fastjson.Unmarshal(document, value) }

// fail makes a failure, if it is the first, that of the whole transaction. It returns err.
func (t *tx) fail(err error) error {
	if t.err == nil {
		t.err = err
	}
	return err
}

// rows runs a query, and makes one T of each row with scan.
func rows[T any](t *tx, query string, args []any, scan func(*sql.Rows, *T) error) (all []T, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read the store: %w", err)
		}
	}()
	found, err := t.conn.query(query, args...)
	if err != nil {
		return nil, t.fail(err)
	}
	defer found.Close()
	for found.Next() {
		var item T
		if err := scan(found, &item); err != nil {
			return nil, fmt.Errorf("%w: %w", record.ErrUnreadable, err)
		}
		all = append(all, item)
	}
	return all, t.fail(found.Err())
}

// documents runs a query that selects one JSON column.
func documents[T any](t *tx, query string, args ...any) ([]T, error) {
	return rows(t, query, args, func(row *sql.Rows, item *T) error {
		var document sql.RawBytes
		if err := row.Scan(&document); err != nil {
			return err
		}
		return decode(document, item)
	})
}

// scalar runs a query that selects one value, and returns zero if it has no row.
func scalar[T any](t *tx, query string, args ...any) (value T, err error) {
	values, err := rows(t, query, args, func(row *sql.Rows, item *T) error { return row.Scan(item) })
	if len(values) > 0 {
		value = values[0]
	}
	return value, err
}

// where builds a condition. Values are always bound, never written into the text.
type where struct {
	terms []string
	args  []any
}

// when adds a term if it applies.
func (w *where) when(applies bool, term string, args ...any) {
	if applies {
		w.terms = append(w.terms, term)
		w.args = append(w.args, args...)
	}
}

// equal adds a term unless value is empty.
func (w *where) equal(column, value string) { w.when(value != "", column+" = ?", value) }

func (w *where) String() string {
	if len(w.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.terms, " AND ")
}

// limit ends a query. It must come after every term.
func (w *where) limit(rows int) string {
	if rows == 0 {
		return ""
	}
	w.args = append(w.args, rows)
	// The sum hides the value from the planner, which would otherwise plan again at each run.
	return " LIMIT ? + 0"
}

// pathEnd is above every path that starts with prefix.
func pathEnd(prefix string) string { return prefix + "~" }
