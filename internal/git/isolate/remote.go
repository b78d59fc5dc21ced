package isolate

import (
	"context"

	"github.com/errand/errand/internal/engine"
)

// A task in a pool takes the same steps as any other, on two nodes. Its owner, the node that has the
// checkout, takes the base and sends it. A node of the pool runs the worker (poolnode.go). The owner
// then takes the result back and lands it. A repair is one more remote run.

// maxUploads is how many bases a node takes at once. Such a task holds no slot, so nothing else bounds them.
const maxUploads = 2

// Cluster is what a node needs to send and receive work.
type Cluster struct {
	// Node is this node's name.
	Node  string
	Blobs engine.Blobs
	// MaxBytes bounds each pack that is sent to a pool.
	MaxBytes int64
}

// Join lets the service work for a cluster. It is called before Start.
func (s *Service) Join(cluster Cluster) { s.cluster = cluster }

// repoIsElsewhere reports whether the task's repository is on another node.
func (j *job) repoIsElsewhere() bool {
	return j.OwnerNode != "" && j.OwnerNode != j.service.cluster.Node
}

// sendToPool stores the work where every node can read it, and gives up the worktree here.
func (r *runner) sendToPool(ctx context.Context) error {
	if worktree := r.worktree(); worktree != nil {
		r.tearDown(ctx, worktree)
		if err := r.keepHistories(worktree); err != nil {
			return err
		}
		if err := r.service.spares.Release(r.task.ID); err != nil {
			return err
		}
	}
	if err := r.repo.Borrow(ctx, r.task.ID, r.onto(), nil); err != nil {
		return err
	}
	have, err := r.uploadHistory(ctx)
	if err != nil {
		return err
	}
	pack, err := r.uploadWork(ctx, have, r.service.cluster.MaxBytes)
	if err != nil {
		return err
	}
	run := remoteRun{
		BasePack: pack, BaseCommits: r.commits(), ResultCommits: r.commits(),
		SideFiles: r.repo.SideFiles(), Remotes: r.repo.Remotes(),
	}
	if err := r.advanceWith(sentToPool, r.Latest, run); err != nil {
		return err
	}
	return r.save(ctx)
}

// takeBack ends a remote run: it fetches and pins the result, and deletes the packs.
func (r *runner) takeBack(ctx context.Context) error {
	if err := r.openRepo(ctx); err != nil {
		return err
	}
	// While the task was queued, `errand path` may have handed the result to the user.
	if err := r.pinUserEdits(ctx); err != nil {
		return err
	}
	ended := r.Remote
	if err := r.advanceWith(takenBack, r.Latest, remoteRun{}); err != nil {
		return err
	}
	if err := r.describe(ctx, nil); err != nil {
		return err
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	r.deletePacks(ctx, ended.BasePack, ended.ResultPack)
	return nil
}
