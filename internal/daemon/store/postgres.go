package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// The keys of Errand's advisory locks.
const (
	// writeLock is held by every transaction that writes. So transactions are serial
	// across machines, and events commit in the order of their cursors.
	writeLock = 0x657272616e6400 + iota
	schemaLock
)

// Postgres is a record.Store that several machines share.
type Postgres struct {
	*committer
	db      *sql.DB
	options PostgresOptions
	life    context.Context
}

// PostgresOptions describes one user of the database.
type PostgresOptions struct {
	Config *pgx.ConnConfig
	// Writer is a name that no other open store has.
	Writer string
	// Fence, if set, is a condition in SQL without which nothing commits.
	Fence string
	// Silence, if set, is how long the server lets a writer that sends nothing hold up the others.
	Silence time.Duration
}

// OpenPostgres returns the store in a database that MigratePostgres has prepared. A
// transaction that loses its connection is run again on another, until life ends.
func OpenPostgres(life context.Context, options PostgresOptions) *Postgres {
	// Every query has an index, and a plan that was made for an empty table must not stay.
	// PgBouncer would refuse these as parameters of the connection.
	tune := stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SET enable_seqscan = off; SET jit = off")
		return err
	})
	s := &Postgres{db: stdlib.OpenDB(*options.Config, tune), options: options, life: life}
	s.db.SetMaxOpenConns(readers + 1)
	s.db.SetMaxIdleConns(readers + 1)
	s.committer = startCommitter(&postgresWriter{store: s})
	return s
}

// Close waits for the transactions under way, and closes the connections.
func (s *Postgres) Close() error {
	s.stop()
	return s.db.Close()
}

// View implements record.Store.
func (s *Postgres) View(ctx context.Context, read func(record.Reader) error) error {
	return s.retry(ctx, func(c *postgresConn) error {
		if err := c.begin("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"); err != nil {
			return s.explain(err)
		}
		return read(&tx{conn: c})
	})
}

// transactionTimeout is how soon a connection that does not answer counts as lost.
const transactionTimeout = time.Minute

// retry runs a transaction on a connection, and on another if that one is lost.
func (s *Postgres) retry(ctx context.Context, run func(*postgresConn) error) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		lost, err := s.once(run)
		if !lost {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.life.Done():
			return s.explain(context.Cause(s.life))
		}
	}
}

func (s *Postgres) once(run func(*postgresConn) error) (lost bool, err error) {
	ctx, cancel := context.WithTimeout(s.life, transactionTimeout)
	defer cancel()
	pooled, err := s.db.Conn(ctx)
	if err != nil {
		return true, err
	}
	defer pooled.Close()
	c := &postgresConn{ctx: ctx, sql: pooled}
	err = run(c)
	return !c.end() && err != nil, err
}

func (s *Postgres) explain(err error) error {
	if refusal := refusedValue(err); refusal != nil {
		return refusal
	}
	return task.Errorf(task.ErrUnavailable, "the database %s: %v", Describe(s.options.Config), err)
}

// Describe names a database, without its password.
func Describe(config *pgx.ConnConfig) string {
	return fmt.Sprintf("%q at %s", config.Database, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))))
}

// MigratePostgres creates or upgrades the store's tables, and then calls more for any
// others. Any number of machines may call it at once.
func MigratePostgres(ctx context.Context, config *pgx.ConnConfig, more func(*sql.DB) error) error {
	db := stdlib.OpenDB(*config)
	defer db.Close() // This also lets go of the lock.
	locked, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer locked.Close()
	var encoding string
	if err := locked.QueryRowContext(ctx, "SELECT current_setting('server_encoding'), pg_advisory_lock($1)",
		schemaLock).Scan(&encoding, new(any)); err != nil {
		return err
	}
	if encoding != "UTF8" && encoding != "SQL_ASCII" {
		return task.Errorf(task.ErrInvalid, "its encoding is %s; create it with ENCODING 'UTF8'", encoding)
	}
	if err := Upgrade(ctx, db, migrations, "errand_store_version", codeMigrations()...); err != nil {
		return err
	}
	if _, err := db.ExecContext(ctx,
		"CREATE TABLE IF NOT EXISTS last_commits (writer TEXT PRIMARY KEY, token TEXT NOT NULL)"); err != nil {
		return err
	}
	return more(db)
}

// Upgrade applies to PostgreSQL those files in the folder migrations, and those steps in code,
// that it lacks by the named table of versions. A database that a newer release wrote is refused.
func Upgrade(ctx context.Context, db *sql.DB, files fs.FS, versions string, steps ...*goose.Migration) error {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return err
	}
	for _, name := range names {
		version, err := goose.NumericComponent(name)
		if err != nil {
			return err
		}
		apply := func(ctx context.Context, tx *sql.Tx) error {
			text, err := fs.ReadFile(files, name)
			if err == nil {
				_, err = tx.ExecContext(ctx, postgresTypes.Replace(string(text)))
			}
			return err
		}
		steps = append(steps, goose.NewGoMigration(version, &goose.GoFunc{RunTx: apply}, nil))
	}
	migrator, err := goose.NewProvider(goose.DialectPostgres, db, nil, goose.WithGoMigrations(steps...),
		goose.WithTableName(versions))
	if err != nil {
		return err
	}
	stored, err := migrator.GetDBVersion(ctx)
	if err == nil && stored > int64(len(steps)) {
		return task.Errorf(task.ErrVersion,
			"it has format %d, from a newer release of Errand, and this one reads up to %d; upgrade Errand",
			stored, len(steps))
	}
	_, upErr := migrator.Up(ctx)
	return errors.Join(err, upErr)
}
