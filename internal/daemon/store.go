package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/errand/errand/internal/daemon/backup"
	"github.com/errand/errand/internal/daemon/cluster"
	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/task"
)

// haltIfBroken stops the workers once a SQLite store can record nothing more. The
// daemon stays, to tell each caller why.
func (d *daemon) haltIfBroken(ctx context.Context, stored record.Store, running *engine.Engine) {
	file, ok := stored.(*store.SQLite)
	if !ok {
		return
	}
	go func() {
		select {
		case <-file.Broken():
			_, why := running.Unfinished(ctx)
			d.log.Error("stop the workers", "error", why)
			running.Stop()
		case <-ctx.Done():
		}
	}()
}

// Backup copies a home's tasks to the new folder dir. It needs no daemon, and holds up none.
func Backup(ctx context.Context, env config.Env, dir string) (made task.Backup, err error) {
	d, err := newDaemon(env)
	if err == nil {
		err = d.readCluster()
	}
	switch {
	case err != nil:
		return made, err
	case d.clustered():
		return made, task.Errorf(task.ErrInvalid,
			"this Errand keeps its tasks, logs and artifacts in PostgreSQL; "+
				"back up the database of cluster.database_url with pg_dump")
	}
	return backup.Make(ctx, d.home, dir)
}

// Migrate copies a home's SQLite store, logs and artifacts into its cluster's database.
func Migrate(ctx context.Context, env config.Env) (copied task.Migration, err error) {
	d, err := newDaemon(env)
	if err != nil {
		return copied, err
	}
	if err := d.readCluster(); err != nil {
		return copied, err
	}
	if !d.clustered() {
		return copied, task.Errorf(task.ErrInvalid,
			"there is no database to copy into; set database_url under [cluster] in config.toml")
	}
	if _, err := os.Stat(d.home.Store()); err != nil {
		return copied, task.Errorf(task.ErrNotFound, "there is nothing to copy: %v", err)
	}
	defer func() { err = errors.Join(err, d.release()) }()
	if err := d.lock(ctx); err != nil {
		return copied, fmt.Errorf("%w; run `errand daemon stop` first", err)
	}
	source, err := store.Open(ctx, d.home.Store())
	if err != nil {
		return copied, err
	}
	d.cleanups = append(d.cleanups, source.Close)
	return cluster.Migrate(ctx, d.nodeOptions(), source)
}
