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
	"path/filepath"

	"github.com/pressly/goose/v3"
	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite" // The driver.

	"github.com/errand/errand/internal/engine/record"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	readers = 4
	// maxPathBytes is SQLite's limit, less the ending of a side file's name.
	maxPathBytes = 512 - len("-journal")
)

// SQLite is a record.Store in one file.
type SQLite struct {
	*committer
	db      *sql.DB
	readers chan *sqliteConn
	writer  *sqliteConn
	health  *health
}

// Open opens the store at path, and creates or upgrades it. A store that a newer
// release wrote, or that is damaged, is refused with an *UnfitError and left as it is.
func Open(ctx context.Context, path string) (*SQLite, error) {
	s, err := open(ctx, path)
	if _, named := errors.AsType[*UnfitError](err); err != nil && !named {
		err = fmt.Errorf("open the store %s: %w%s", path, err, spaceHint(err))
	}
	return s, err
}

func open(ctx context.Context, path string) (_ *SQLite, err error) {
	found, err := inspect(ctx, path, unix.R_OK|unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		found, err = &inspection{path: path}, create(ctx, path)
	} else if err == nil {
		err = found.Close()
	}
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite",
		address(path, "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"+
			"&_pragma=journal_size_limit(16777216)&_pragma=temp_store(MEMORY)"+
			"&_pragma=fullfsync(1)")) // On macOS a plain fsync stops at the drive's cache.
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(found.explain(err), db.Close())
		}
	}()
	if found.version < NewestFormat() {
		if err := migrate(ctx, db); err != nil {
			return nil, err
		}
	}
	s := &SQLite{
		db: db, readers: make(chan *sqliteConn, readers), health: &health{path: path, broken: make(chan struct{})},
	}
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
	s.writer.health, s.writer.mark = s.health, openMark(path)
	s.committer = startCommitter(s.writer)
	return s, nil
}

// create gives a new store its name only once it has its first page, so that an empty
// file is always a damaged one.
func create(ctx context.Context, path string) error {
	// SQLite gives its side files the mode of this one. The name is no longer than the store's.
	draft := filepath.Join(filepath.Dir(path), "new.db")
	if err := errors.Join(os.WriteFile(draft, nil, 0o600), removeMark(path)); err != nil {
		return err
	}
	// With auto_vacuum, what is pruned goes back to the disk. A file keeps it from its first page on.
	db, err := sql.Open("sqlite", address(draft, "_pragma=auto_vacuum(FULL)&_pragma=journal_mode(WAL)"))
	if err == nil {
		err = errors.Join(db.PingContext(ctx), db.Close())
	}
	if err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func address(path, options string) string {
	return (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String()
}

// NewestFormat is the one that this release writes. The migrations are numbered from 1, without gaps.
func NewestFormat() int64 {
	files, _ := migrations.ReadDir("migrations") // They are embedded.
	return int64(len(files) + len(codeMigrations()))
}

func migrate(ctx context.Context, db *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	migrator, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithGoMigrations(codeMigrations()...))
	if err == nil {
		_, err = migrator.Up(ctx)
	}
	return err
}

// Close waits for the transactions under way, and closes the file.
func (s *SQLite) Close() error {
	s.stop()
	s.writer.mark.close()
	broken := s.health.refusal() != nil
	if broken {
		// The last connection to close writes the log into the file, unless it can only read.
		if last, err := openToRead(s.health.path); err == nil {
			defer last.Close()
			_, _ = last.ExecContext(context.Background(), "PRAGMA schema_version") // It is here for its lock.
		}
	}
	err := s.writer.close()
	for range readers {
		err = errors.Join(err, (<-s.readers).close())
	}
	err = errors.Join(err, s.db.Close())
	if err != nil || broken {
		return err
	}
	return removeMark(s.health.path)
}

// Update implements record.Store.
func (s *SQLite) Update(ctx context.Context, write func(record.Tx) error) error {
	return s.health.explain(s.committer.Update(ctx, write))
}

// View implements record.Store.
func (s *SQLite) View(ctx context.Context, read func(record.Reader) error) error {
	if err := s.health.refusal(); err != nil {
		return err
	}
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
	return s.health.explain(read(&tx{conn: reader}))
}
