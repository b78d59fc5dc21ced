package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// RequireEmpty refuses a store that has tasks.
func (s *Postgres) RequireEmpty(ctx context.Context) error { return s.View(ctx, requireEmpty) }

func requireEmpty(reader record.Reader) error {
	count, err := reader.Count(record.Filter{Limit: 1})
	if count > 0 {
		return task.Errorf(task.ErrConflict,
			"the database has tasks already; tasks can be copied only into an empty one")
	}
	return err
}

// CopyTo copies every table that the file has into a transaction of a Postgres, and counts their rows.
func (s *SQLite) CopyTo(ctx context.Context, target record.Tx) (counts map[string]int64, err error) {
	var tables []string
	err = s.View(ctx, func(reader record.Reader) (err error) {
		tables, err = rows(reader.(*tx),
			`SELECT name FROM sqlite_schema WHERE type = 'table'
		AND name NOT LIKE 'sqlite_%' AND name <> 'goose_db_version'`,
			nil, func(row *sql.Rows, name *string) error { return row.Scan(name) })
		return err
	})
	if err == nil {
		err = requireEmpty(target)
	}
	counts = map[string]int64{}
	for _, table := range tables {
		if err == nil {
			Join(target, func(ctx context.Context, into pgx.Tx) (err error) {
				counts[table], err = s.copyTable(ctx, table, into)
				if err != nil {
					return fmt.Errorf("copy %s: %w", table, err)
				}
				return nil
			})
		}
	}
	return counts, err
}

func (s *SQLite) copyTable(ctx context.Context, table string, into pgx.Tx) (int64, error) {
	found, err := s.db.QueryContext(ctx, "SELECT * FROM "+pgx.Identifier{table}.Sanitize())
	if err != nil {
		return 0, err
	}
	defer found.Close()
	columns, err := found.ColumnTypes()
	if err != nil {
		return 0, err
	}
	names, values, targets := make([]string, len(columns)), make([]any, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		names[i], targets[i] = column.Name(), &values[i]
	}
	count, err := into.CopyFrom(ctx, pgx.Identifier{table}, names, pgx.CopyFromFunc(func() ([]any, error) {
		if !found.Next() {
			return nil, found.Err()
		}
		err := found.Scan(targets...)
		for i, column := range columns {
			if number, ok := values[i].(int64); ok && column.DatabaseTypeName() == "BOOLEAN" {
				values[i] = number != 0
			}
		}
		return postgresValues(slices.Clone(values)), err
	}))
	if err != nil {
		return 0, err
	}
	return count, s.continueSequences(ctx, table, names, into)
}

// continueSequences numbers new rows after all that SQLite has numbered, so that cursors stay valid.
func (s *SQLite) continueSequences(ctx context.Context, table string, columns []string, into pgx.Tx) error {
	for _, column := range columns {
		var sequence *string
		if err := into.QueryRow(ctx, "SELECT pg_get_serial_sequence($1, $2)", table,
			column).Scan(&sequence); err != nil {
			return err
		}
		if sequence == nil {
			continue
		}
		var last int64
		err := s.db.QueryRowContext(ctx,
			fmt.Sprintf(
				`SELECT max(coalesce(max(%s), 0), coalesce((SELECT seq FROM sqlite_sequence WHERE name = ?), 0))
		FROM %s`,
				pgx.Identifier{column}.Sanitize(), pgx.Identifier{table}.Sanitize()), table).Scan(&last)
		if err == nil {
			_, err = into.Exec(ctx, "SELECT setval($1, $2, false)", *sequence, last+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
