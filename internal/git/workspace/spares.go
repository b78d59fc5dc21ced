package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/errand/errand/internal/support/fspath"
)

// maxIdle is how many unused worktrees are kept for each checkout.
const maxIdle = 8

// Spares lends out worktrees, and keeps those that come back for reuse. Each is in a numbered
// folder, and stays its owner's, across restarts, until it is released.
type Spares struct {
	dir string

	mu    sync.Mutex
	trees map[int]*Worktree
}

// Worktree is a private copy of a checkout. Only its owner may use it.
type Worktree struct {
	// Number is unique among the worktrees of all repositories.
	Number int
	// Dir is the top of the files.
	Dir string

	// root holds Dir, the index and the state. A worker cannot write there.
	root string
	// lease is guarded by Spares.mu.
	lease lease
	state worktreeState
}

// lease says who has a worktree. Its field names are stored.
type lease struct {
	Checkout string
	// Owner is empty for an idle worktree.
	Owner string
	Since time.Time
}

// removing is the owner of a worktree on its way out.
const removing = "(removing)"

// SparesDir is the folder in Errand's home that holds the worktrees.
func SparesDir(home string) string { return filepath.Join(home, "worktrees") }

// CheckoutOf returns the checkout that dir is a copy of, if dir is inside one of a home's worktrees.
func CheckoutOf(home, dir string) (checkout string, found bool) {
	spares := SparesDir(fspath.Resolve(home))
	below, found := strings.CutPrefix(dir, spares+string(filepath.Separator))
	if !found {
		return "", false
	}
	number, _, _ := strings.Cut(below, string(filepath.Separator))
	var held lease
	err := loadState(filepath.Join(spares, number, "lease"), &held)
	return held.Checkout, err == nil
}

// OpenSpares reads the worktrees in dir.
func OpenSpares(dir string) (*Spares, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &Spares{dir: dir, trees: map[int]*Worktree{}}
	for _, folder := range folders {
		number, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue
		}
		var held lease
		if err := loadState(filepath.Join(dir, folder.Name(), "lease"), &held); err != nil {
			continue // The folder is left as it is, and its number is not used.
		}
		t := s.add(number, held)
		if err := loadState(filepath.Join(t.root, "state"), &t.state); err != nil {
			t.state = worktreeState{}
		}
		if held.Owner == removing {
			t.lease = lease{Owner: ""} // no checkout takes it, and the next clean-up does
		}
	}
	return s, nil
}

func (s *Spares) add(number int, held lease) *Worktree {
	root := filepath.Join(s.dir, strconv.Itoa(number))
	// Tools such as docker compose name a project after its folder, so each differs.
	name := fmt.Sprintf("%s-%d", filepath.Base(held.Checkout), number)
	s.trees[number] = &Worktree{Number: number, Dir: filepath.Join(root, name), root: root, lease: held}
	return s.trees[number]
}

// SiblingPattern is a regular expression for the Dir of every worktree of a checkout, given one.
func SiblingPattern(dir, checkout string) string {
	return regexp.QuoteMeta(filepath.Dir(filepath.Dir(dir))) + `/\d+/` +
		regexp.QuoteMeta(filepath.Base(checkout)) + `-\d+`
}

// Acquire returns owner's worktree. If it has none, it gets the one with the
// preferred number if that is idle, else the last used, else a new one.
func (s *Spares) Acquire(checkout, owner string, preferred int) (*Worktree, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.owned(owner); t != nil {
		return t, nil
	}
	held := lease{Checkout: checkout, Owner: owner, Since: time.Now()}
	if idle := s.idle(checkout); len(idle) > 0 {
		t := idle[max(0, slices.IndexFunc(idle, func(t *Worktree) bool { return t.Number == preferred }))]
		return t, t.setLease(held)
	}
	number := 1
	for s.trees[number] != nil || exists(filepath.Join(s.dir, strconv.Itoa(number))) {
		number++
	}
	t := s.add(number, lease{Checkout: checkout})
	return t, t.setLease(held)
}

func (t *Worktree) setLease(held lease) error {
	if err := os.MkdirAll(t.root, 0o700); err != nil {
		return err
	}
	if err := saveState(filepath.Join(t.root, "lease"), held); err != nil {
		return err
	}
	t.lease = held
	return nil
}

// idle lists a checkout's idle worktrees, the last used first.
func (s *Spares) idle(checkout string) (trees []*Worktree) {
	for _, t := range s.trees {
		if t.lease.Owner == "" && t.lease.Checkout == checkout {
			trees = append(trees, t)
		}
	}
	slices.SortFunc(trees, func(a, b *Worktree) int { return b.lease.Since.Compare(a.lease.Since) })
	return trees
}

// Owned returns owner's worktree, or nil.
func (s *Spares) Owned(owner string) *Worktree {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.owned(owner)
}

func (s *Spares) owned(owner string) *Worktree {
	for _, t := range s.trees {
		if t.lease.Owner == owner {
			return t
		}
	}
	return nil
}

// Owners lists the owners of the worktrees that are in use.
func (s *Spares) Owners() (owners []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.trees {
		if t.lease.Owner != "" && t.lease.Owner != removing {
			owners = append(owners, t.lease.Owner)
		}
	}
	return owners
}

// Release gives up owner's worktree, if it has one. Whatever in it is not pinned will be lost.
func (s *Spares) Release(owner string) error {
	s.mu.Lock()
	t := s.owned(owner)
	if t == nil {
		s.mu.Unlock()
		return nil
	}
	next := lease{Checkout: t.lease.Checkout, Since: time.Now()}
	if len(s.idle(next.Checkout)) >= maxIdle {
		next.Owner = removing
	}
	err := t.setLease(next)
	s.mu.Unlock()
	if err != nil || next.Owner == "" {
		return err
	}
	return s.remove(t)
}

func (s *Spares) remove(t *Worktree) error {
	// The lease goes last, so that a later clean-up finds whatever could not be removed now.
	if err := removeOrSetAside(t.Dir); err != nil {
		return err
	}
	if err := removeOrSetAside(t.root); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.trees, t.Number)
	return nil
}

// unclearedPrefix starts the name of a folder that could not be removed.
const unclearedPrefix = "uncleared-"

// removeOrSetAside frees the path of a folder, even one with another user's files, as a container leaves them.
func removeOrSetAside(dir string) error {
	if removeAll(dir) == nil {
		return nil
	}
	return os.Rename(dir, filepath.Join(filepath.Dir(dir), unclearedPrefix+rand.Text()))
}

// HasWorktreeUnder reports whether a checkout right under dir has a worktree that Prune would leave.
func (s *Spares) HasWorktreeUnder(dir string, before time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.trees {
		if filepath.Dir(t.lease.Checkout) == dir && !t.lease.idleSince(before) {
			return true
		}
	}
	return false
}

func (l lease) idleSince(before time.Time) bool { return l.Owner == "" && l.Since.Before(before) }

// Prune removes the worktrees that have been idle since before a time, and returns
// their number and size. A dry run only counts.
func (s *Spares) Prune(before time.Time, dryRun bool) (count int, bytes int64, err error) {
	var old []*Worktree
	s.mu.Lock()
	for _, t := range s.trees {
		if t.lease.idleSince(before) {
			old = append(old, t)
			if !dryRun {
				// It goes even if this cannot be stored: a full disk is a reason to prune.
				t.lease.Owner = removing
				_ = t.setLease(t.lease)
			}
		}
	}
	s.mu.Unlock()
	for _, t := range old {
		bytes += DiskUsage(t.Dir) + DiskUsage(t.index())
		if !dryRun {
			err = errors.Join(err, s.remove(t))
		}
	}
	return len(old), bytes, err
}
