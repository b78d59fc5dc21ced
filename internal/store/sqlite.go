// Package store keeps the engine's state in SQLite or PostgreSQL, with one schema and
// one set of queries: a writer that commits concurrent transactions together, and a
// pool of readers.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver.

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/task"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	readers = 4
	// maxPathBytes is SQLite's limit, less the ending of a side file's name.
	maxPathBytes = 512 - len("-journal")
)

// SQLite is an engine.Store in one file.
type SQLite struct {
	*committer
	db      *sql.DB
	readers chan *sqliteConn
	writer  *sqliteConn
}

// Open opens the store at path, and creates or upgrades it. A store that a newer
// release wrote, or that is damaged, is refused and left as it is.
func Open(ctx context.Context, path string) (*SQLite, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open the store %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (_ *SQLite, err error) {
	if len(path) > maxPathBytes {
		return nil, task.Errorf(task.ErrInvalid, "SQLite opens no path over %d bytes; choose a shorter ERRAND_HOME", maxPathBytes)
	}
	// SQLite gives its side files the mode of this one.
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return nil, err
		}
	}
	// With auto_vacuum, what is pruned goes back to the disk. A file keeps it from its
	// first page on, and setting it again would be a write.
	options := "_pragma=busy_timeout(10000)"
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		options += "&_pragma=auto_vacuum(FULL)"
	}
	db, err := sql.Open("sqlite", address(path, options+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"+
		"&_pragma=journal_size_limit(16777216)&_pragma=temp_store(MEMORY)"))
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, db.Close())
		}
	}()
	if err := migrate(ctx, db, path); err != nil {
		return nil, err
	}
	s := &SQLite{db: db, readers: make(chan *sqliteConn, readers)}
	for range readers {
		reader, err := connect(ctx, db)
		if err != nil {
			return nil, err
		}
		s.readers <- reader
	}
	if s.writer, err = connect(ctx, db); err != nil {
		return nil, err
	}
	s.committer = startCommitter(s.writer)
	return s, nil
}

func address(path, options string) string {
	return (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String()
}

func migrate(ctx context.Context, db *sql.DB, path string) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	migrator, err := goose.NewProvider(goose.DialectSQLite3, db, files)
	if err != nil {
		return err
	}
	sources := migrator.ListSources()
	known := sources[len(sources)-1].Version
	stored, err := storedVersion(ctx, path)
	switch {
	case err != nil || stored == known:
		return err
	case stored > known:
		return task.Errorf(task.ErrVersion,
			"it has format %d, from a newer release of Errand, and this one reads up to %d; upgrade Errand, or use another ERRAND_HOME", stored, known)
	}
	_, err = migrator.Up(ctx)
	return err
}

// storedVersion reads the format through a connection that cannot write.
func storedVersion(ctx context.Context, path string) (version int64, err error) {
	db, err := sql.Open("sqlite", address(path, "mode=ro&_pragma=busy_timeout(10000)"))
	if err != nil {
		return 0, err
	}
	defer db.Close()
	var tables int
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE name = 'goose_db_version'`).Scan(&tables)
	if err != nil || tables == 0 {
		return 0, err
	}
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`).Scan(&version)
	return version, err
}

// Close waits for the transactions under way, and closes the file.
func (s *SQLite) Close() error {
	s.stop()
	err := s.writer.close()
	for range readers {
		err = errors.Join(err, (<-s.readers).close())
	}
	return errors.Join(err, s.db.Close())
}

// View implements engine.Store.
func (s *SQLite) View(ctx context.Context, read func(engine.Reader) error) error {
	var reader *sqliteConn
	select {
	case reader = <-s.readers:
	case <-s.closing:
		return errClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { s.readers <- reader }()
	if err := reader.exec("BEGIN"); err != nil {
		return err
	}
	defer reader.rollBack()
	return read(&tx{conn: reader})
}
