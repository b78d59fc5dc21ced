package isolate

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Commits travel between nodes as git packs, which the cluster stores as blobs. A repository's history
// is a chain of packs, each sent once. A task's own packs hold only what it adds to that history.
// A node that lacks the repository unpacks them into a replica of it.

// noLimit is the limit of a pack that may have any size.
const noLimit = math.MaxInt64

// project names the task's repository throughout the cluster.
func (j *job) project() string {
	return fmt.Sprintf("%.12x", sha256.Sum256([]byte(j.OwnerNode+"\x00"+j.Settings.Repo.Common)))
}

// replicasDir has a folder for each project of another node that this one has worked on.
func (s *Service) replicasDir() string { return filepath.Join(s.home, "stand-ins") }

func (j *job) openReplica(ctx context.Context) (*workspace.Repo, error) {
	s := j.service
	defer s.projectLocks.mustLock(j.project(), exclusive)()
	top := filepath.Join(s.replicasDir(), j.project(), filepath.Base(j.Settings.Repo.Top))
	return workspace.OpenReplica(ctx, top, j.Settings.Repo.Format, j.ignoredFilesDir(), j.env, s.home)
}

// ignoredFilesDir is where this node has the project's files that git ignores: the checkout, or a folder in its stead.
func (j *job) ignoredFilesDir() string {
	if !j.repoIsElsewhere() {
		return j.Settings.Repo.Top
	}
	return filepath.Join(j.service.home, "supply", filepath.Base(j.Settings.Repo.Top))
}

// uploadWork stores what the task's commits add to those that the receiver has, and returns the
// name of that pack. The name is empty if they add nothing.
func (j *job) uploadWork(ctx context.Context, have []string, limit int64) (string, error) {
	want := slices.DeleteFunc(j.commits(), func(id string) bool { return slices.Contains(have, id) })
	if len(want) == 0 {
		return "", nil
	}
	name := "parcel/" + rand.Text()
	return name, j.upload(ctx, j.task.ID, name, want, have, limit)
}

// uploadResult runs before each save on a pool's node, so that the stored state names no commit
// that only this node has. It returns the pack that is no longer needed once the state is saved.
func (j *job) uploadResult(ctx context.Context) (replaced string, err error) {
	if !j.onPoolNode || slices.Equal(j.commits(), j.Remote.ResultCommits) {
		return "", nil
	}
	pack, err := j.uploadWork(ctx, j.Remote.BaseCommits, noLimit)
	if err != nil {
		return "", fmt.Errorf("send its work back: %w", err)
	}
	replaced = j.Remote.ResultPack
	j.Remote.ResultPack = pack
	j.Remote.ResultCommits = j.commits()
	return replaced, nil
}

// uploadHistory stores the history up to the commit that the base was made from, if this node has
// the repository. It returns commits that every receiver will have.
func (j *job) uploadHistory(ctx context.Context) (have []string, err error) {
	cluster, project := j.service.cluster, j.project()
	release, err := j.service.projectLocks.lock(ctx, project, exclusive)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := cluster.Blobs.UseBlobs(ctx, project, j.task.ID); err != nil {
		return nil, err
	}
	// Each pack of the chain is named after its position and its newest commit.
	names, err := cluster.Blobs.BlobNames(ctx, project)
	if err != nil {
		return nil, err
	}
	var sent []string
	for _, name := range names {
		_, tip, _ := strings.Cut(name, "-")
		sent = append(sent, tip)
	}
	tip := cmp.Or(j.From.ID, j.Head.Commit.ID)
	if slices.Contains(sent, tip) {
		return []string{tip}, nil
	}
	have, err = j.repo.Present(ctx, sent)
	if err != nil || tip == "" || j.repoIsElsewhere() {
		return have, err
	}
	name := fmt.Sprintf("%08d-%s", len(names), tip)
	return []string{tip}, j.upload(ctx, project, name, []string{tip}, have, cluster.MaxBytes)
}

// upload stores a pack of the wanted commits as one of owner's blobs.
func (j *job) upload(ctx context.Context, owner, name string, want, have []string, limit int64) error {
	return workspace.WithTempFile(j.service.home, func(file *os.File) error {
		pack := &text.Limited{To: file, Limit: cmp.Or(limit, noLimit)}
		err := j.repo.Pack(ctx, want, have, pack)
		if pack.Exceeded() {
			return task.Errorf(task.ErrTooLarge,
				"the project's files and history are over the limit of %d MiB for a pool (cluster.max_bundle_mb); "+
					"ignore what is large, use a shallow clone, or raise the limit", limit>>20)
		}
		if err != nil {
			return err
		}
		return j.service.cluster.Blobs.PutBlob(ctx, owner, name, file)
	})
}

// downloadWork adds all that the task's commits need to this node's repository.
func (j *job) downloadWork(ctx context.Context) error {
	if j.repoIsElsewhere() {
		if err := j.downloadHistory(ctx); err != nil {
			return err
		}
	}
	if err := j.download(ctx, j.task.ID, j.Remote.BasePack, j.repo.Unpack); err != nil {
		return err
	}
	return j.download(ctx, j.task.ID, j.Remote.ResultPack, j.repo.Unpack)
}

// downloadHistory brings a replica up to date.
func (j *job) downloadHistory(ctx context.Context) error {
	release, err := j.service.projectLocks.lock(ctx, j.project(), exclusive)
	if err != nil {
		return err
	}
	defer release()
	names, err := j.service.cluster.Blobs.BlobNames(ctx, j.project())
	if err != nil {
		return err
	}
	if err := j.repo.AdoptSideFiles(j.Remote.SideFiles); err != nil {
		return err
	}
	if err := j.repo.AdoptRemotes(ctx, j.Remote.Remotes); err != nil {
		return err
	}
	// It has an empty file for each pack that the replica has.
	received := filepath.Join(j.repo.Common, "errand-received")
	if err := os.MkdirAll(received, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if _, err := os.Stat(filepath.Join(received, name)); err == nil {
			continue
		}
		if err := j.download(ctx, j.project(), name, j.repo.KeepPack); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(received, name), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// download hands one of owner's packs to add. With no name it does nothing.
func (j *job) download(ctx context.Context, owner, name string, add func(context.Context, io.Reader) error) error {
	if name == "" {
		return nil
	}
	return workspace.WithTempFile(j.service.home, func(file *os.File) error {
		if err := j.service.cluster.Blobs.CopyBlob(ctx, owner, name, file); err != nil {
			return err
		}
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return add(ctx, file)
	})
}

// deletePacks removes packs that the stored state no longer names. Any that stay are removed with the task.
func (j *job) deletePacks(ctx context.Context, names ...string) {
	for _, name := range names {
		if name != "" {
			j.service.logError(j.service.cluster.Blobs.DeleteBlob(ctx, j.task.ID, name))
		}
	}
}
