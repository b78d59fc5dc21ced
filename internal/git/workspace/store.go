package workspace

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Each repository has a pin store in Errand's home: a bare repository that borrows the user's objects.
// All that Errand's git writes goes there, where the user's git gc cannot remove it and git push cannot
// publish it. A pin is a ref there, with a copy of each object that the user's branches do not lead to.

// StoresDir is the folder in Errand's home that has a pin store for each repository.
func StoresDir(home string) string { return filepath.Join(home, "pins") }

// usesDir, in a pin store, has a file for each owner that lists the objects which its pins use. So a store
// can be pruned without a walk through the user's history, which may be huge, rewritten or gone.
const usesDir = "uses"

// pruneGrace is how long an object may wait for its pin.
const pruneGrace = time.Hour

// pruning is held exclusively to remove objects, and shared to pin them.
var pruning sync.RWMutex

// store is the folder of the repository's pin store. It stays the same when the repository is moved.
func (at Location) store(home string) string {
	key := at.Common
	if at.MovedFrom != "" {
		key = at.MovedFrom
	}
	return filepath.Join(StoresDir(home), fmt.Sprintf("%.8x", sha256.Sum256([]byte(key))))
}

// openStore makes the pin store if need be, and has r.git write there. A replica is its own store.
func (r *Repo) openStore() error {
	r.public = r.git
	if r.isReplica() {
		r.store = r.Common
		return nil
	}
	r.store = r.Location.store(r.home)
	for _, dir := range []string{"objects/info", "refs", usesDir} {
		if err := os.MkdirAll(filepath.Join(r.store, dir), 0o700); err != nil {
			return err
		}
	}
	for name, content := range map[string]string{
		"HEAD":                    "ref: refs/heads/none\n",
		"config":                  r.formatSettings() + "[core]\n\tbare = true\n[gc]\n\tauto = 0\n",
		"objects/info/alternates": quoted(filepath.Join(r.Common, "objects")) + "\n",
	} {
		file := filepath.Join(r.store, name)
		if now, _ := os.ReadFile(file); string(now) == content {
			continue
		}
		if err := replaceFile(file, []byte(content)); err != nil {
			return err
		}
	}
	r.git = r.git.with("GIT_OBJECT_DIRECTORY=" + r.objects())
	return nil
}

// objects is the folder through which every object can be read, Errand's and the user's.
func (r *Repo) objects() string { return filepath.Join(r.store, "objects") }

// Ref is the name of one of an owner's refs, in a pin store or in the user's repository.
func Ref(owner, name string) string { return "refs/errand/" + owner + "/" + name }

// Pin keeps commits in the pin store until Unpin. It fails if they lack an object. If name is not
// empty, the first commit is also given Ref(owner, name) there. Other empty ids are left out.
func (r *Repo) Pin(ctx context.Context, owner, name string, ids ...string) error {
	if name != "" && ids[0] == "" {
		return fmt.Errorf("no commit to pin as %s", Ref(owner, name))
	}
	commits := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" })
	refs := keptRefs(owner, commits)
	if name != "" {
		refs[Ref(owner, name)] = ids[0]
	}
	if r.isReplica() {
		var updates strings.Builder
		for ref, id := range refs {
			fmt.Fprintf(&updates, "update %s %s\n", ref, id)
		}
		_, err := r.git.with("GIT_DIR="+r.store).runWithInput(ctx, updates.String(), "update-ref", "--stdin")
		return err
	}
	if err := r.secure(ctx, owner, commits); err != nil {
		return err
	}
	return r.writeRefs(refs)
}

func keptRefs(owner string, commits []string) map[string]string {
	refs := map[string]string{}
	for _, id := range commits {
		refs[Ref(owner, "kept/"+id)] = id
	}
	return refs
}

// writeRefs sets refs in a pin store, where each is a file. As git does, it renames a whole one into place.
func (r *Repo) writeRefs(refs map[string]string) error {
	for ref, id := range refs {
		file := filepath.Join(r.store, ref)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		draft := filepath.Join(r.scratch, rand.Text())
		if err := os.WriteFile(draft, []byte(id+"\n"), 0o600); err != nil {
			return err
		}
		if err := os.Rename(draft, file); err != nil {
			return err
		}
	}
	return nil
}

// secure sees to it that the store itself has what commits add to the user's branches, and notes that
// owner uses it. git writes no object that the user's repository has, even one that is about to be pruned there.
func (r *Repo) secure(ctx context.Context, owner string, commits []string) error {
	pruning.RLock()
	defer pruning.RUnlock()
	added, err := r.addedObjects(ctx, commits...)
	if err != nil {
		return err
	}
	return r.keepObjects(ctx, owner, added)
}

// keepObjects is secure for the objects that addedObjects has listed. The caller shares the lock on pruning.
func (r *Repo) keepObjects(ctx context.Context, owner, added string) error {
	var borrowed strings.Builder
	for id := range strings.FieldsSeq(added) {
		if !exists(filepath.Join(r.objects(), id[:2], id[2:])) {
			borrowed.WriteString(id + "\n")
		}
	}
	if borrowed.Len() > 0 {
		if err := r.copyToStore(ctx, borrowed.String()); err != nil {
			return err
		}
	}
	uses, err := os.OpenFile(filepath.Join(r.store, usesDir, owner), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = uses.WriteString("\n" + added) // A full disk may have cut the last line short.
	return errors.Join(err, uses.Close())
}

// addedObjects lists, one to a line, the objects that commits need beyond the user's branches.
// It fails if one of them is missing.
func (r *Repo) addedObjects(ctx context.Context, commits ...string) (string, error) {
	args := []string{"rev-list", "--objects", "--no-object-names", "--stdin"}
	if r.partialClone() {
		args = append(args, "--missing=allow-promisor")
	}
	// HEAD may be unborn.
	args = append(args, "--ignore-missing", "--not", "HEAD", "--branches", "--remotes", "--")
	return r.git.runWithInput(ctx, strings.Join(commits, "\n")+"\n", args...)
}

// copyToStore copies the listed objects from the user's repository.
func (r *Repo) copyToStore(ctx context.Context, list string) error {
	dir, err := r.tempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// They are unpacked where git cannot see that it has them already.
	err = r.withPack(ctx, list, func(pack *os.File) error {
		_, err := r.git.with("GIT_OBJECT_DIRECTORY="+dir).stream(ctx, pack, nil, "unpack-objects", "-q")
		return err
	})
	if err != nil {
		return err
	}
	for id := range strings.FieldsSeq(list) {
		to := filepath.Join(r.objects(), id[:2], id[2:])
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(dir, id[:2], id[2:]), to); err != nil {
			return err
		}
	}
	return nil
}

// Unpin removes all of an owner's pins, and its refs in the user's repository.
func (r *Repo) Unpin(ctx context.Context, owner string) error {
	r.unmarkOldPacks()
	return errors.Join(r.Unpublish(ctx, owner, ""), UnpinEverywhere(r.home, owner))
}

// UnpinEverywhere removes an owner's pins from all of a home's stores. It needs no repository.
func UnpinEverywhere(home, owner string) (err error) {
	stores, _ := os.ReadDir(StoresDir(home)) // The folder is made for the first.
	for _, store := range stores {
		dir := filepath.Join(StoresDir(home), store.Name())
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, Ref(owner, ""))),
			os.RemoveAll(filepath.Join(dir, usesDir, owner)))
	}
	return err
}

// PinOwners lists those who have pins in any of a home's stores.
func PinOwners(home string) []string {
	files, _ := fs.Glob(os.DirFS(StoresDir(home)), "*/"+usesDir+"/*") // the pattern is valid
	for i, file := range files {
		files[i] = filepath.Base(file)
	}
	return files
}

// PruneStores removes the objects that no pin uses from a home's stores, and returns their size.
// A dry run only counts.
func PruneStores(home string, dryRun bool) (bytes int64, err error) {
	pruning.Lock()
	defer pruning.Unlock()
	stores, _ := os.ReadDir(StoresDir(home)) // The folder is made for the first.
	for _, store := range stores {
		size, pruneErr := pruneStore(filepath.Join(StoresDir(home), store.Name()), dryRun)
		bytes += size
		err = errors.Join(err, pruneErr)
	}
	return bytes, err
}

func pruneStore(store string, dryRun bool) (bytes int64, err error) {
	owners, err := os.ReadDir(filepath.Join(store, usesDir))
	if err != nil {
		return 0, err
	}
	used := map[string]bool{}
	for _, owner := range owners {
		list, err := os.ReadFile(filepath.Join(store, usesDir, owner.Name()))
		if err != nil && !missing(err) {
			return 0, err
		}
		for id := range strings.FieldsSeq(string(list)) {
			used[id] = true
		}
	}
	objects := filepath.Join(store, "objects")
	loose, _ := fs.Glob(os.DirFS(objects), "??/*") // the pattern is valid
	for _, name := range loose {
		file := filepath.Join(objects, name)
		info, statErr := os.Lstat(file)
		if statErr != nil || used[name[:2]+name[3:]] || time.Since(info.ModTime()) < pruneGrace {
			continue
		}
		bytes += info.Size()
		if !dryRun {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return bytes, err
}
