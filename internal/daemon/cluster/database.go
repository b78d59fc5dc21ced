package cluster

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/support/wakeup"
	"github.com/errand/errand/task"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	connectTimeout = 5 * time.Second
	// sharedConnections serve River, blobs and claims.
	sharedConnections = 5
)

// connect returns a node that has a name and its tables, but no lease.
func connect(ctx context.Context, options Options) (*Node, error) {
	pooling, err := pgxpool.ParseConfig(options.DatabaseURL)
	if err != nil { // Its text may quote the password.
		return nil, task.Errorf(task.ErrInvalid,
			"cluster.database_url cannot be used; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, "+
				"with each special character of the password as %%XX, and check its options")
	}
	n := &Node{options: options, database: pooling.ConnConfig, lease: rand.Text()}
	n.logs = logs{node: n, writers: map[string]*logWriter{}}
	n.database.RuntimeParams["application_name"] = connectionName(n.lease)
	if n.database.ConnectTimeout == 0 {
		n.database.ConnectTimeout = connectTimeout
	}
	n.life, n.end = context.WithCancelCause(context.WithoutCancel(ctx))
	renewing := pooling.Copy()
	pooling.MaxConns, renewing.MaxConns = sharedConnections, 1
	if n.pool, err = pgxpool.NewWithConfig(n.life, pooling); err != nil {
		return nil, n.explain(err)
	}
	if n.leases, err = pgxpool.NewWithConfig(n.life, renewing); err != nil {
		return nil, n.explain(err)
	}
	for _, step := range []func(context.Context) error{n.requireNoOlderNode, n.prepare, n.register} {
		if err := step(ctx); err != nil {
			n.disconnect()
			return nil, n.explain(err)
		}
	}
	return n, nil
}

func connectionName(lease string) string { return "errand " + lease }

// undefinedTable is PostgreSQL's code for a table that does not exist.
const undefinedTable = "42P01"

// requireNoOlderNode refuses to upgrade the store under a node that is up. That node would run tasks without
// the rules that it does not know, and drop those from each record that it rewrites.
func (n *Node) requireNoOlderNode(ctx context.Context) error {
	homeID, _ := os.ReadFile(filepath.Join(n.options.Dir, homeFile)) // A new home has none.
	var older string
	err := n.pool.QueryRow(ctx, `SELECT coalesce(string_agg(name, ', ' ORDER BY name), '') FROM nodes
		WHERE lease IS NOT NULL AND lease_until > now() AND home <> $1
		AND (SELECT max(version_id) FROM errand_store_version) < $2`,
		strings.TrimSpace(string(homeID)), store.NewestFormat()).Scan(&older)
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.Code == undefinedTable {
		return nil // The database is new.
	}
	if err != nil || older == "" {
		return err
	}
	return task.Errorf(task.ErrVersion,
		"this release must upgrade it, and an older one still runs on %s; run `errand daemon stop` there first", older)
}

func (n *Node) prepare(ctx context.Context) error {
	return store.MigratePostgres(ctx, n.database, func(db *sql.DB) error {
		if err := store.Upgrade(ctx, db, migrations, "errand_cluster_version"); err != nil {
			return err
		}
		migrator, err := rivermigrate.New(riverpgxv5.New(n.pool),
			&rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		return err
	})
}

func (n *Node) disconnect() {
	n.end(errLeft)
	// These wait for connections that may hang.
	go n.pool.Close()
	go n.leases.Close()
}

// explain names the database in an error.
func (n *Node) explain(err error) error {
	kind := task.ErrUnavailable
	if refusal, ok := errors.AsType[*task.Error](err); ok {
		kind = refusal.Kind
	}
	return task.Errorf(kind, "the cluster's database %s: %v", store.Describe(n.database), err)
}

func (n *Node) exec(ctx context.Context, statement string, args ...any) error {
	return n.retry(ctx, func(ctx context.Context) error {
		_, err := n.pool.Exec(ctx, statement, args...)
		return err
	})
}

// retry runs a statement that may be repeated, until the database answers or the lease is lost.
func (n *Node) retry(ctx context.Context, run func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := run(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil || !isOutage(err) {
			return n.explain(err)
		}
		_ = wakeup.After(ctx, pause) // The next try reports the end of ctx.
	}
}

// isOutage is false for an error that a server gave on a connection that lives, and for a file's.
func isOutage(err error) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return answer.SeverityUnlocalized != "ERROR"
	}
	_, isFiles := errors.AsType[*os.PathError](err)
	return !isFiles
}
