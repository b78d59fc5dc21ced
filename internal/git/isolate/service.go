package isolate

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/config"
)

// Service implements engine.Isolator.
type Service struct {
	home string
	// env is the daemon's environment. git gets it when no caller brings one.
	env    config.Env
	log    *slog.Logger
	engine *engine.Engine
	spares *workspace.Spares

	// Locks are taken from a task upwards, and for each task in the order of these three fields.
	//
	// worktreeLocks is by task id. Whoever overwrites or releases the task's worktree holds the lock
	// exclusively. Whoever works in it, reads it or lands in it shares the lock.
	worktreeLocks locks
	// landingLocks is by target folder, and is held from a landing's snapshot until its files are
	// written, but never for its check. It is also by branch, and then held for a whole landing there.
	// Among those who share a worktree, the lock of its folder also guards its task's state.
	landingLocks locks
	// fileLocks is by target folder. It is held exclusively while a landing writes files, and shared
	// while a snapshot reads them, so that no snapshot has half of a landing.
	fileLocks locks
	// queues has the *queue of each target, by folder.
	queues sync.Map
	// bestOfLocks is by the id of a best of N. Nobody waits for one.
	bestOfLocks locks

	baseRuns baseRuns
	// recorders has the *recorder of each checkout, by folder.
	recorders sync.Map

	// cluster is zero on one machine.
	cluster Cluster
	// uploads bounds how many tasks prepare their files for a pool at once.
	uploads *semaphore.Weighted
	// remoteRunners has the *runner of each pool's task that works on this node, by task id.
	remoteRunners sync.Map
	// projectLocks is by project, and guards its stored history and its replica.
	projectLocks locks
}

// New returns the service of the daemon that keeps its data in home.
func New(home string, env config.Env, log *slog.Logger) *Service {
	return &Service{home: home, env: env, log: log, uploads: semaphore.NewWeighted(maxUploads)}
}

// journalDir has a file for each landing that is writing files.
func (s *Service) journalDir() string { return filepath.Join(s.home, "landings") }

// historiesDir holds the .git of each repository that a task made inside its worktree.
func (s *Service) historiesDir(id string) string { return filepath.Join(s.home, "histories", id) }

// Start implements engine.Isolator. It frees the worktrees that a crash left in use, and finishes
// or takes back each landing that was cut off.
func (s *Service) Start(ctx context.Context, e *engine.Engine) (err error) {
	s.engine = e
	if s.home, err = filepath.EvalSymlinks(s.home); err != nil {
		return err
	}
	_ = os.RemoveAll(workspace.Scratch(s.home)) // A git of the last daemon may still be writing there.
	if s.spares, err = workspace.OpenSpares(workspace.SparesDir(s.home)); err != nil {
		return err
	}
	for _, owner := range s.spares.Owners() {
		if strings.HasSuffix(owner, borrowedSuffix) {
			s.logError(s.spares.Release(owner))
		}
	}
	s.releaseAbandoned(ctx)
	landings, err := workspace.Interrupted(s.journalDir())
	for _, landing := range landings {
		// One that fails stays in the journal for the next start, and stops nothing else.
		s.logError(s.recoverLanding(ctx, landing))
	}
	return err
}

// logError is for a failure of housekeeping, which loses nothing and has no caller to go to.
func (s *Service) logError(err error) {
	if err != nil {
		s.log.Error("isolation", "error", err)
	}
}
