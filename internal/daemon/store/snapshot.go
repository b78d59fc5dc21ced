package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/errand/errand/internal/engine/record"
)

// Snapshot copies the store at path, as of one moment, to a new file. It holds up no
// writer, refuses to pass damage on, and counts the tasks. The caller removes a copy that failed.
func Snapshot(ctx context.Context, path, target string) (tasks int, err error) {
	if len(target) > maxPathBytes {
		return 0, fmt.Errorf("SQLite opens no path over %d bytes", maxPathBytes)
	}
	source, err := inspect(ctx, path, unix.R_OK)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := source.ExecContext(ctx, `VACUUM INTO ?`, target); err != nil {
		return 0, source.explain(err)
	}
	db, err := sql.Open("sqlite", address(target, ""))
	if err != nil {
		return 0, err
	}
	// The copy has the faults of its source, so they are told under that name.
	copied := &inspection{DB: db, path: path, version: source.version}
	tasks, err = copied.check(ctx)
	if err == nil && source.version > 0 {
		// A daemon ends the processes that its store names, and these are the source's.
		_, err = db.ExecContext(ctx, `DELETE FROM attachments WHERE name IN (?, ?)`,
			record.ProcessesAttachment, record.LandingProcessesAttachment)
	}
	return tasks, errors.Join(copied.explain(err), db.Close(), file.Sync())
}
