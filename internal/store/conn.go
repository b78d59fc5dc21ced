package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// conn is a connection that keeps its statements prepared. Its statements are
// short and never cut off, so they take no context.
type conn struct {
	sql        *sql.Conn
	statements map[string]*sql.Stmt
}

func connect(ctx context.Context, db *sql.DB) (*conn, error) {
	c, err := db.Conn(ctx)
	return &conn{sql: c, statements: map[string]*sql.Stmt{}}, err
}

func (c *conn) prepared(query string) (*sql.Stmt, error) {
	if c.statements[query] == nil {
		statement, err := c.sql.PrepareContext(context.Background(), query)
		if err != nil {
			return nil, err
		}
		c.statements[query] = statement
	}
	return c.statements[query], nil
}

func (c *conn) exec(query string, args ...any) error {
	statement, err := c.prepared(query)
	if err == nil {
		_, err = statement.ExecContext(context.Background(), args...)
	}
	return err
}

// rollBack ends the open transaction. It fails only if SQLite has done so itself.
func (c *conn) rollBack() { _ = c.exec("ROLLBACK") }

func (c *conn) close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.sql.Close())
}

// tx implements engine.Tx. After its first failed write, it writes no more.
type tx struct {
	conn    *conn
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
	if t.err == nil {
		t.err = err
	}
	return string(encoded)
}

// rows runs a query, and makes one T of each row with scan.
func rows[T any](t *tx, query string, args []any, scan func(*sql.Rows, *T) error) (all []T, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read the store: %w", err)
		}
	}()
	statement, err := t.conn.prepared(query)
	if err != nil {
		return nil, err
	}
	found, err := statement.QueryContext(context.Background(), args...)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	for found.Next() {
		var item T
		if err := scan(found, &item); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, found.Err()
}

// documents runs a query that selects one JSON column.
func documents[T any](t *tx, query string, args ...any) ([]T, error) {
	return rows(t, query, args, func(row *sql.Rows, item *T) error {
		var document sql.RawBytes
		if err := row.Scan(&document); err != nil {
			return err
		}
		return json.Unmarshal(document, item)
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
		w.terms, w.args = append(w.terms, term), append(w.args, args...)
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
