package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// Publication is work to show in the user's repository. It goes there as the files that it touches, on top of
// one of the user's own commits. The rest of its base, untracked files above all, stays in the pin store.
type Publication struct {
	// Onto is the commit that the base was made from. It is zero in a repository with no commit.
	Onto Commit
	// Work is all that has been done since the base, and Shown the part that the last commit is to have.
	Work, Shown Work
	// Aside lists the worker's commits that are not in its files.
	Aside []string
	// Earlier is a published commit that must stay reachable, or "".
	Earlier string
	Message string
}

// Published is a publication as commits.
type Published struct {
	// Base is the only parent of Result.
	Base   string `json:"base"`
	Result string `json:"result"`
	// Aside, after a name of Result, names a commit whose parents are those left aside.
	Aside string `json:"aside,omitempty"`
}

// Digest is the same for two pieces of work that leave the same content at the same paths.
func (r *Repo) Digest(ctx context.Context, work Work) (string, error) {
	changed, err := r.changes(ctx, work.Base.Tree, work.Result.Tree)
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, newSides(changed)))), err
}

// Publish points a ref of the user's repository at a publication. That reads back each file which the work changes.
func (r *Repo) Publish(ctx context.Context, ref string, p Publication) (Published, error) {
	whole, err := r.changes(ctx, p.Work.Base.Tree, p.Work.Result.Tree)
	shown, shownErr := r.changes(ctx, p.Shown.Base.Tree, p.Shown.Result.Tree)
	if err := errors.Join(err, shownErr); err != nil {
		return Published{}, err
	}
	before, after := p.Shown.Base.Tree, p.Shown.Result.Tree
	if before != p.Onto.Tree {
		edits := newSides(slices.Concat(whole, shown))
		var building errgroup.Group
		building.Go(func() (err error) {
			after, err = r.edit(ctx, p.Onto.Tree, edits)
			return err
		})
		before, err = r.edit(ctx, p.Onto.Tree, slices.Concat(edits, oldSides(shown)))
		if err := errors.Join(err, building.Wait()); err != nil {
			return Published{}, err
		}
	}

	var published Published
	parents := slices.DeleteFunc([]string{p.Onto.ID, p.Earlier}, func(id string) bool { return id == "" })
	if len(p.Aside) > 0 {
		aside, err := r.asideAlone(ctx, p, before)
		if err != nil {
			return Published{}, err
		}
		parents = append(parents, aside)
		published.Aside = fmt.Sprintf("^^%d", len(parents))
	}
	base := p.Onto
	if before != base.Tree || !slices.Equal(parents, []string{base.ID}) {
		if base, err = r.commit(ctx, before, "What a task found in the files that it changed", parents...); err != nil {
			return Published{}, err
		}
	}
	result, err := r.commit(ctx, after, p.Message, base.ID)
	if err != nil {
		return Published{}, err
	}
	published.Base, published.Result = base.ID, result.ID
	return published, r.export(ctx, result.ID, "update-ref", ref, result.ID)
}

func newSides(changed []change) []entry {
	entries := make([]entry, len(changed))
	for i, c := range changed {
		entries[i] = c.new
	}
	return entries
}

func oldSides(changed []change) []entry {
	entries := make([]entry, len(changed))
	for i, c := range changed {
		entries[i] = c.old
	}
	return entries
}

// asideAlone returns a commit of tree whose parents are the commits left aside, each rewritten
// so that it has only what the worker changed.
func (r *Repo) asideAlone(ctx context.Context, p Publication, tree string) (string, error) {
	args := []string{"rev-list", "--reverse", "--topo-order", "--no-commit-header", "--date=raw", "--encoding=UTF-8",
		"--format=%H %T %P%n%an <%ae> %ad%n%cn <%ce> %cd%n%B%x00", "--stdin", "--not", "--branches", "--remotes",
		"--tags"}
	if p.Onto.ID != "" {
		args = append(args, p.Onto.ID)
	}
	out, err := r.git.runWithInput(ctx, strings.Join(p.Aside, "\n")+"\n", args...)
	if err != nil {
		return "", err
	}
	// rewritten has the stand-in of each commit at or after a snapshot, and snapshots the tree of that snapshot.
	rewritten, snapshots := map[string]string{}, map[string]string{}
	standIn := func(id string) string {
		if other, ok := rewritten[id]; ok {
			return other
		}
		return id
	}
	for _, item := range splitNUL(out) {
		parts := strings.SplitN(strings.TrimPrefix(item, "\n"), "\n", 4)
		ids := strings.Fields(parts[0])
		id, own, parents := ids[0], ids[1], ids[2:]
		isBase := id == p.Work.Base.ID
		if isBase || strings.HasPrefix(parts[2], ownIdentity) && isSnapshotMessage(parts[3]) {
			rewritten[id], snapshots[id] = p.Onto.ID, own
			continue
		}
		for i, parent := range parents {
			snapshots[id] = cmp.Or(snapshots[id], snapshots[parent])
			parents[i] = standIn(parent)
		}
		// An amended snapshot and the start of an orphan branch have the snapshot's files, but not its history.
		startsAnew := len(parents) == 0 || parents[0] == p.Onto.ID
		if snapshots[id] == "" && !startsAnew {
			continue
		}
		snapshot := cmp.Or(snapshots[id], p.Work.Base.Tree)
		changed, err := r.changes(ctx, snapshot, own)
		if err != nil {
			return "", err
		}
		alone, err := r.edit(ctx, p.Onto.Tree, newSides(changed))
		if err != nil {
			return "", err
		}
		if snapshots[id] == "" && alone == own {
			continue
		}
		snapshots[id] = snapshot
		commit, err := r.commitAs(ctx, parts[1], parts[2], alone, parts[3], parents...)
		if err != nil {
			return "", err
		}
		rewritten[id] = commit.ID
	}
	tips := make([]string, len(p.Aside))
	for i, id := range p.Aside {
		tips[i] = standIn(id)
	}
	return r.Octopus(ctx, Commit{Tree: tree}, tips)
}

func isSnapshotMessage(message string) bool { return strings.TrimSpace(message) == snapshotMessage }

// exportTries allows for a git gc --prune=now, which removes the temporary files of a pack that is arriving.
const exportTries = 3

// export gives the user's repository what a commit needs, and then runs a git command there that puts a ref on it.
// Like a fetch, it sends a pack that is marked to be kept until then, so no git gc can come between the two.
func (r *Repo) export(ctx context.Context, commit string, setRef ...string) (err error) {
	for range exportTries {
		if err = r.tryExport(ctx, commit, setRef); err == nil || ctx.Err() != nil {
			break
		}
	}
	return err
}

func (r *Repo) tryExport(ctx context.Context, commit string, setRef []string) error {
	var added, pack string
	var err error
	if !r.isReplica() {
		added, err = r.addedObjects(ctx, commit)
	}
	if err == nil && added != "" {
		err = r.withPack(ctx, added+"\n", func(file *os.File) error {
			var said strings.Builder
			_, err := r.public.stream(ctx, file, &said, "index-pack", "--stdin", "--keep="+keepReason)
			pack = objectID.FindString(said.String())
			return err
		})
		defer os.Remove(filepath.Join(r.Common, "objects", "pack", "pack-"+pack+".keep"))
	}
	if err == nil {
		_, err = r.public.run(ctx, setRef...)
	}
	return err
}

// keepReason is what the mark on one of Errand's packs says.
const keepReason = "errand"

// unmarkOldPacks removes the marks of exports that a crash cut off. With one, git would keep the pack for good.
func (r *Repo) unmarkOldPacks() {
	packs := filepath.Join(r.Common, "objects", "pack")
	marks, _ := fs.Glob(os.DirFS(packs), "*.keep") // the pattern is valid
	for _, name := range marks {
		mark := filepath.Join(packs, name)
		reason, _ := os.ReadFile(mark)
		info, err := os.Stat(mark)
		if err == nil && string(reason) == keepReason+"\n" && time.Since(info.ModTime()) > pruneGrace {
			_ = os.Remove(mark) // The next clean-up tries again.
		}
	}
}

// withPack calls use with a pack of the objects that are listed one to a line.
func (r *Repo) withPack(ctx context.Context, list string, use func(*os.File) error) error {
	return WithTempFile(r.home, func(pack *os.File) error {
		_, err := r.git.stream(ctx, strings.NewReader(list), pack, "pack-objects", "--quiet", "--window=0", "--stdout")
		if err != nil {
			return err
		}
		if _, err := pack.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return use(pack)
	})
}

// Unpublish removes an owner's refs from the user's repository, but for the one named keep.
func (r *Repo) Unpublish(ctx context.Context, owner, keep string) error {
	refs, err := r.public.run(ctx, "for-each-ref", "--format=%(refname)", Ref(owner, ""))
	var deletions strings.Builder
	for ref := range strings.FieldsSeq(refs) {
		if ref != keep {
			deletions.WriteString("delete " + ref + "\n")
		}
	}
	if err == nil && deletions.Len() > 0 {
		_, err = r.public.runWithInput(ctx, deletions.String(), "update-ref", "--stdin")
	}
	return err
}

// borrowedRef names the ref that keeps the user's commits for as long as a worker may read them.
const borrowedRef = "branches"

// Borrow keeps a commit of the user's and the tips of other branches until GiveBack, even if the user
// deletes or rewrites them meanwhile.
func (r *Repo) Borrow(ctx context.Context, owner string, commit Commit, tips []string) error {
	tips = slices.DeleteFunc(slices.Clone(tips), func(id string) bool { return id == commit.ID })
	if len(tips) > 0 {
		if commit.ID == "" {
			var err error
			if commit, _, err = r.Resolve(ctx, tips[0]); err != nil {
				return err
			}
		} else {
			tips = append(tips, commit.ID)
		}
		// A pack is named by its content, and a running git gc removes any that it saw unused, kept or not.
		// So this commit must differ from all earlier ones.
		all, err := r.commit(ctx, commit.Tree, "The branches that a task can see\n\n"+rand.Text(), tips...)
		if err != nil {
			return err
		}
		commit = all
	}
	if commit.ID == "" {
		return nil
	}
	return r.export(ctx, commit.ID, "update-ref", Ref(owner, borrowedRef), commit.ID)
}

// GiveBack ends Borrow. If the refs are locked just then, the ref goes later with owner's others.
func (r *Repo) GiveBack(ctx context.Context, owner string) {
	_, _ = r.public.run(ctx, "update-ref", "-d", Ref(owner, borrowedRef))
}
