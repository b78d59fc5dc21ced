// Package cluster makes a daemon one node among several, on PostgreSQL and River.
//
// Every decision is still a transaction of the engine's. This package adds what lies
// between nodes: leases, word of each commit, the dispatch of pools, and shared blobs.
package cluster

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/store"
	"github.com/errand/errand/internal/wakeup"
	"github.com/errand/errand/task"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	connectPatience = 5 * time.Second
	// sharedConnections serve River, blobs and claims.
	sharedConnections = 5
)

// Options describes a node.
type Options struct {
	config.Cluster
	// Dir is the folder of the home's data.
	Dir     string
	Version string
	Log     *slog.Logger
}

// Node implements engine.Cluster.
type Node struct {
	options  Options
	database *pgx.ConnConfig
	// home is the same at every start, and lease is new.
	name, home, lease string

	store *store.Postgres
	// leases is apart from pool, so that no load can hold up a renewal.
	pool, leases *pgxpool.Pool
	jobs         *river.Client[pgx.Tx]
	// engine is set by Serve.
	engine atomic.Pointer[engine.Engine]
	roster atomic.Pointer[roster]
	hub    wakeup.Hub
	logs   logs

	// life ends with the lease, and then nothing more is tried.
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
}

// Join prepares the database, and takes a lease as this home's node.
func Join(ctx context.Context, options Options) (*Node, error) {
	n, err := connect(ctx, options)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err = n.takeLease(ctx); err == nil {
		n.jobs, err = n.newDispatcher()
	}
	if err == nil {
		_, err = n.readRoster(ctx)
	}
	if err != nil {
		return nil, errors.Join(n.explain(err), n.Close())
	}
	n.running.Go(func() { n.keepLease(began) })
	return n, nil
}

// connect returns a node that has a name and its tables, but no lease.
func connect(ctx context.Context, options Options) (*Node, error) {
	pooling, err := pgxpool.ParseConfig(options.DatabaseURL)
	if err != nil { // Its text may quote the password.
		return nil, task.Errorf(task.ErrInvalid, "cluster.database_url cannot be used; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, "+
			"with each special character of the password as %%XX, and check its options")
	}
	n := &Node{options: options, database: pooling.ConnConfig, lease: rand.Text()}
	n.logs = logs{node: n, writers: map[string]*logWriter{}}
	n.database.RuntimeParams["application_name"] = connectionName(n.lease)
	if n.database.ConnectTimeout == 0 {
		n.database.ConnectTimeout = connectPatience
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
	if err = n.prepare(ctx); err == nil {
		err = n.register(ctx)
	}
	if err != nil {
		n.disconnect()
		return nil, n.explain(err)
	}
	return n, nil
}

func connectionName(lease string) string { return "errand " + lease }

func (n *Node) prepare(ctx context.Context) error {
	return store.MigratePostgres(ctx, n.database, func(db *sql.DB) error {
		if err := store.Upgrade(ctx, db, migrations, "errand_cluster_version"); err != nil {
			return err
		}
		migrator, err := rivermigrate.New(riverpgxv5.New(n.pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
		if err == nil {
			_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
		}
		return err
	})
}

// homeFile holds the id of a home that has been in a cluster.
const homeFile = "node-id"

// HasJoined reports whether the home with that data has ever been in a cluster.
func HasJoined(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, homeFile))
	return err == nil
}

// register gives the home its name. That never changes, since tasks are bound to it.
func (n *Node) register(ctx context.Context) error {
	file := filepath.Join(n.options.Dir, homeFile)
	id, err := os.ReadFile(file)
	if n.home = strings.TrimSpace(string(id)); errors.Is(err, os.ErrNotExist) || err == nil && n.home == "" {
		n.home = strings.ToLower(rand.Text())
		err = os.WriteFile(file, []byte(n.home+"\n"), 0o600)
	}
	host, hostErr := os.Hostname()
	if err := errors.Join(err, hostErr); err != nil {
		return err
	}
	wanted := n.options.Node
	if host, _, _ = strings.Cut(host, "."); wanted == "" {
		wanted = fmt.Sprintf("%s-%.4s", host, n.home)
	}
	if _, err := n.pool.Exec(ctx, "INSERT INTO nodes (name, home) VALUES ($1, $2) ON CONFLICT DO NOTHING", wanted, n.home); err != nil {
		return err
	}
	switch err := n.pool.QueryRow(ctx, "SELECT name FROM nodes WHERE home = $1", n.home).Scan(&n.name); {
	case errors.Is(err, pgx.ErrNoRows):
		return task.Errorf(task.ErrConflict, "another node is named %s; choose another cluster.node, or if that one is gone, run `errand nodes forget %[1]s` on a third", wanted)
	case err == nil && n.options.Node != "" && n.name != wanted:
		return task.Errorf(task.ErrConflict, "this home joined as %s, and its tasks are bound to that name; set cluster.node to it", n.name)
	default:
		return err
	}
}

// explain names the database in an error.
func (n *Node) explain(err error) error {
	kind := task.ErrUnavailable
	if refusal, ok := errors.AsType[*task.Error](err); ok {
		kind = refusal.Kind
	}
	return task.Errorf(kind, "the cluster's database %s: %v", store.Describe(n.database), err)
}

// Node implements engine.Cluster.
func (n *Node) Node() string { return n.name }

// Store is the state that the nodes share. It writes only while this one has its lease.
func (n *Node) Store() engine.Store { return n.store }

// Lost is closed once the node has no lease. Its workers must then be stopped.
func (n *Node) Lost() <-chan struct{} { return n.life.Done() }

// Why says why the lease was lost.
func (n *Node) Why() error { return n.explain(context.Cause(n.life)) }

// Serve connects a started engine to the other nodes, until stop is called.
func (n *Node) Serve(e *engine.Engine) (stop func(), err error) {
	n.engine.Store(e)
	ctx, cancel := context.WithCancel(n.life)
	var serving sync.WaitGroup
	serving.Go(func() { n.listen(ctx, e) })
	serving.Go(func() { n.watch(ctx, e) })
	stop = func() {
		cancel()
		serving.Wait()
	}
	if len(n.options.Pools) > 0 {
		if err := n.jobs.Start(ctx); err != nil {
			stop()
			return nil, n.explain(err)
		}
		serving.Go(func() {
			<-ctx.Done()
			select {
			case <-n.jobs.Stopped():
			case <-n.life.Done(): // With no database, River takes long to give up.
			}
		})
	}
	return stop, nil
}

var errLeft = errors.New("the node has left")

// Close gives up the lease, so that other nodes take over at once. The engine must have stopped.
func (n *Node) Close() (err error) {
	if n.life.Err() == nil {
		n.giveUpLease()
	}
	n.end(errLeft)
	n.running.Wait()
	if n.store != nil {
		err = n.store.Close()
	}
	n.disconnect()
	return err
}

func (n *Node) disconnect() {
	n.end(errLeft)
	// These wait for connections that may hang.
	go n.pool.Close()
	go n.leases.Close()
}

// persist runs a statement that may be repeated, until the database answers or the lease is lost.
func (n *Node) persist(ctx context.Context, run func(context.Context) error) error {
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
		sleep(ctx, pause)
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

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}
