// Package daemon puts the store, the engine, its workers and the API together,
// once for each home.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/errand/errand/internal/daemon/api"
	"github.com/errand/errand/internal/daemon/cluster"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/frontend/launch"
	"github.com/errand/errand/internal/git/isolate"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/disk"
	"github.com/errand/errand/internal/support/inherit"
)

const (
	// maxHeaderBytes leaves room for the largest environment that a process can have.
	maxHeaderBytes  = 4 << 20
	shutdownTimeout = time.Second
)

type daemon struct {
	home     config.Home
	env      config.Env
	settings *config.Loader
	log      *slog.Logger
	// cleanups holds what to do at the end, in the order in which it was set up.
	cleanups []func() error

	isolator *isolate.Service
	// owner is the command that a private daemon ends with, if that has started it.
	owner *launch.Starter

	// cluster is nil for a private daemon, and node on one machine.
	cluster *config.Cluster
	node    *cluster.Node
	// rejoining is true once a lease has been lost. standby serves until there is another.
	rejoining bool
	standby   *http.Server
	stopAsked atomic.Bool

	// program is where the binary is installed. handOver is set once the daemon stops for a new
	// one there, to the lock that keeps clients from starting another meanwhile.
	program  string
	handOver atomic.Pointer[flock.Flock]
}

func newDaemon(env config.Env) (*daemon, error) {
	home, err := config.FindHome(env)
	return &daemon{home: home, env: env, settings: config.NewLoader(home)}, err
}

// private reports whether the daemon ends with one command. It then leaves the
// user's hooks and ports to the user's own daemon.
func (d *daemon) private() bool { return d.env.Dir(config.PrivateVariable, "") != "" }

// Run serves until ctx ends or a client asks it to stop. Stopping cancels no task.
func Run(ctx context.Context, env config.Env) (err error) {
	starter, env := launch.CallStarter(ctx, env)
	inherit.Shed()
	if env.Get("GOGC") == "" {
		paceCollector(100)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d, err := newDaemon(env)
	if err != nil {
		starter.Report(err)
		return err
	}
	d.program = starter.Program
	d.openLog(starter.Detached)
	if starter.Owns {
		d.owner = &starter
		defer func() { err = errors.Join(err, d.removeHome()) }()
		go func() {
			starter.AwaitHangUp()
			stop()
		}()
	}
	if err = d.lock(ctx); err == nil {
		err = d.readCluster()
	}
	if err != nil {
		err = errors.Join(err, d.release())
		starter.Report(err)
		return err
	}
	for report := starter.Report; ; report = func(error) {} {
		err := d.serve(ctx, report)
		if d.handOver.Load() != nil && ctx.Err() == nil && !d.stopAsked.Load() {
			return errors.Join(err, starter.HandOver(d.home, env))
		}
		if !d.rejoining {
			return err
		}
	}
}

// serve runs one engine to its end. After a lost lease the daemon keeps its lock, and
// starts again as it would after a crash.
func (d *daemon) serve(life context.Context, report func(error)) error {
	ctx, stop := context.WithCancel(life)
	defer stop()
	keptCleanups := len(d.cleanups)
	released := make(chan struct{})
	d.node = nil
	server, err := d.start(ctx, func() {
		stop()
		<-released
	})
	served := err == nil
	if served {
		report(nil)
		d.log.Info("serving", "version", launch.Version(), "pid", os.Getpid())
		<-ctx.Done()
	}
	stopping := life.Err() != nil || d.stopAsked.Load() || d.handOver.Load() != nil
	d.rejoining = (served || d.rejoining) && !stopping && d.lostLease()
	if !d.rejoining {
		keptCleanups = 0
	}
	if d.stopAsked.Load() {
		err = nil
	}
	err = errors.Join(err, d.releaseFrom(keptCleanups))
	close(released)
	if !served {
		report(err)
	}
	shutdown, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	for _, server := range []*http.Server{server, d.standby} {
		if server != nil {
			_ = server.Shutdown(shutdown) // It only lets the reply to a stop go out.
		}
	}
	return err
}

func (d *daemon) start(ctx context.Context, stop func()) (*http.Server, error) {
	remote, err := d.listenOnNetwork()
	if err != nil {
		return nil, err
	}
	var reserve *disk.Reserve
	if !d.private() && !d.clustered() {
		reserve = disk.NewReserve(d.home.Data)
	}
	reserve.Draw()
	reserve.Fill()
	stored, err := d.openStore(ctx, stop)
	if err != nil {
		return nil, err
	}

	// A resumed task may call back before recovery is over. Its call waits in the backlog.
	var listener *net.UnixListener
	options := d.engineOptions(stored)
	options.Reserve = reserve
	options.Listen = func() (err error) {
		listener, err = d.listen()
		return err
	}
	startNotifier := d.notifications(&options)
	running, err := engine.Start(ctx, options)
	if err == nil {
		d.atEnd(d.windUp)
		d.atEnd(running.Stop)
	}
	if listener != nil {
		d.cleanups = append(d.cleanups, func() error {
			return errors.Join(d.removeSocket(), listener.Close())
		})
	}
	if err == nil {
		err = d.serveCluster(running)
	}
	if err != nil {
		return nil, err
	}
	startNotifier(ctx, running)
	d.haltIfBroken(ctx, stored, running)
	meter, err := d.startMeter(ctx, running)
	if err != nil {
		return nil, err
	}
	routes := &api.Server{Engine: running, Meter: meter, Home: d.home, Version: launch.Version(), Env: d.env,
		CheckoutOf: func(dir string) (string, bool) { return workspace.CheckoutOf(d.home.Data, dir) },
		Stop: func() {
			d.stopAsked.Store(true)
			stop()
		}}
	if remote != nil {
		d.serveNetwork(ctx, remote, routes)
	}
	server := &http.Server{
		Handler: routes.Handler(), ConnContext: api.ConnContext, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(d.log.Handler(), slog.LevelError),
	}
	go func() {
		err := server.Serve(listener)
		if ctx.Err() == nil {
			d.log.Error("serve", "error", err)
			stop()
		}
	}()
	if !d.private() {
		go d.yieldToSuccessor(ctx, routes, server, stop)
	}
	return server, nil
}

// atEnd adds a cleanup that cannot fail.
func (d *daemon) atEnd(stop func()) {
	d.cleanups = append(d.cleanups, func() error {
		stop()
		return nil
	})
}

func (d *daemon) release() error { return d.releaseFrom(0) }

// releaseFrom runs the cleanups, newest first, but for those that were added first.
func (d *daemon) releaseFrom(first int) (err error) {
	for _, cleanup := range slices.Backward(d.cleanups[first:]) {
		err = errors.Join(err, cleanup())
	}
	d.cleanups = d.cleanups[:first]
	return err
}
