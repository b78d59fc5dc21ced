package store

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/errand/errand/task"
)

// From https://sqlite.org/fileformat.html#the_database_header.
const (
	magic          = "SQLite format 3\x00"
	smallestPage   = 512
	pageSizeOffset = 16
	journalOffset  = 18
	journalIsWAL   = 2
)

// inspection is a look at a store that cannot change it.
type inspection struct {
	*sql.DB
	path    string
	version int64
}

// inspect opens a store for reading, and refuses one that is plainly unfit. It reads
// a few pages, however large the store is. A missing store is fs.ErrNotExist.
func inspect(ctx context.Context, path string, access uint32) (*inspection, error) {
	// SQLite follows links before it applies its limit, so no short link can lift that.
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // A missing folder is reported below.
	if room := maxPathBytes - len("/"+filepath.Base(path)); len(dir) > room {
		return nil, task.Errorf(task.ErrInvalid,
			"the real path of its folder has %d bytes, and SQLite allows %d; choose a shorter ERRAND_HOME",
			len(dir), room)
	}
	if err := inspectFiles(path, access); err != nil {
		return nil, err
	}
	db, err := openToRead(path)
	if err != nil {
		return nil, err
	}
	in := &inspection{DB: db, path: path}
	if err := in.inspectContent(ctx); err != nil {
		return nil, errors.Join(in.explain(err), db.Close())
	}
	return in, nil
}

func openToRead(path string) (*sql.DB, error) {
	return sql.Open("sqlite", address(path, "mode=ro&_pragma=busy_timeout(10000)"))
}

// inspectFiles finds what SQLite would pass over or make worse. It takes an empty file
// for a new database and deletes its log, and it applies any log to any database.
func inspectFiles(path string, access uint32) error {
	for _, name := range []string{path, path + "-wal", path + "-shm"} {
		if err := unix.Access(name, access); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return &UnfitError{
				Path: path, Cause: fmt.Sprintf("cannot be opened: %s: %v", name, err), kind: task.ErrUnavailable,
				Fix: "Give that file back to this user, with the mode 600, on a disk that can be written.",
			}
		}
	}
	log, err := os.Stat(path + "-wal")
	logged := err == nil && log.Size() > 0
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && logged:
		return damaged(path, "the file is missing, and its write-ahead log is not")
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return damaged(path, "it is not a regular file")
	case info.Size() < smallestPage:
		return damaged(path, "it has been cut to %d bytes", info.Size())
	}
	switch first := header(path); {
	case string(first[:len(magic)]) != magic: // SQLite refuses it, unless the log has that page.
	// A full disk can leave a part of a page, but then the log has the whole.
	case !logged && info.Size()%max(smallestPage, int64(binary.BigEndian.Uint16(first[pageSizeOffset:]))) != 0:
		return damaged(path, "it has been cut to %d bytes", info.Size())
	case logged && first[journalOffset] != journalIsWAL:
		return &UnfitError{
			Path:  path,
			Cause: "is a backup, and the write-ahead log beside it belongs to the store that was there before",
			kind:  task.ErrUnavailable,
			Fix:   fmt.Sprintf("Move %s-* aside.", path),
		}
	}
	return nil
}

// header must not be called while this process has the store open: closing the file would drop its locks.
func header(path string) (first [smallestPage]byte) {
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.ReadFull(file, first[:]) // SQLite says why it cannot be read.
	}
	return first
}

func (in *inspection) inspectContent(ctx context.Context) error {
	acknowledged := readMark(in.path) // First, since a daemon may be at work.
	var tables, versioned, last int64
	err := in.QueryRowContext(ctx,
		`SELECT count(*), count(*) FILTER (WHERE name = 'goose_db_version') FROM sqlite_schema`).Scan(&tables,
		&versioned)
	if err == nil && versioned > 0 {
		err = in.QueryRowContext(ctx, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`).Scan(&in.version)
	}
	if err == nil && in.version > 0 && in.version <= NewestFormat() {
		err = in.QueryRowContext(ctx, lastEvent).Scan(&last)
	}
	switch {
	case err != nil:
		return err
	case tables > 0 && versioned == 0:
		return damaged(in.path, "it is another program's database")
	case in.version > NewestFormat():
		return &UnfitError{
			Path: in.path, kind: task.ErrVersion, Fix: "Upgrade Errand, or use another ERRAND_HOME.",
			Cause: fmt.Sprintf("has format %d, from a newer release of Errand, and this one reads up to %d",
				in.version, NewestFormat()),
		}
	case last < acknowledged:
		fault := damaged(in.path, "it lacks its newest %d events, so its write-ahead log (%s-wal) is lost or damaged",
			acknowledged-last, in.path)
		fault.Fix += fmt.Sprintf(" To go on with what is left instead, remove %s.", in.path+markSuffix)
		return fault
	}
	return nil
}

func (in *inspection) explain(err error) error {
	if corrupt(err) {
		return damaged(in.path, "%v", err)
	}
	return err
}

// documentColumns hold JSON, which SQLite's own check takes for any text.
var documentColumns = [][2]string{
	{"tasks", "record"}, {"attachments", "value"}, {"events", "event"}, {"messages", "message"},
	{"entries", "data"}, {"tickets", "ticket"}, {"outbox", "outgoing"}, {"tokens", "token"},
}

// Check reads all of a store, whether or not another process has it open. It changes
// nothing. Damage is an *UnfitError, and a missing store fs.ErrNotExist.
func Check(ctx context.Context, path string) error {
	in, err := inspect(ctx, path, unix.R_OK|unix.W_OK)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = in.check(ctx)
	return in.explain(err)
}

// check also counts the tasks.
func (in *inspection) check(ctx context.Context) (tasks int, err error) {
	var verdict string
	if err := in.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil {
		return 0, err
	} else if verdict != "ok" {
		return 0, damaged(in.path, "SQLite's check says %q", verdict)
	} else if in.version == 0 {
		return 0, nil
	}
	for _, c := range documentColumns {
		var row int64
		err := in.QueryRowContext(ctx,
			fmt.Sprintf(`SELECT rowid FROM %s WHERE NOT json_valid(%s)`, c[0], c[1])).Scan(&row)
		if err == nil {
			return 0, damaged(in.path, "row %d of the table %s is not JSON", row, c[0])
		} else if !errors.Is(err, sql.ErrNoRows) {
			return 0, err
		}
	}
	err = in.QueryRowContext(ctx, `SELECT count(*) FROM tasks`).Scan(&tasks)
	return tasks, err
}
