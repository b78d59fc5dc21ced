package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// The oldest git with merge-tree --write-tree.
const minMajor, minMinor = 2, 38

// Location is where a checkout and its git data are. Links are resolved.
type Location struct {
	Top string `json:"top"`
	// GitDir is the checkout's own, and Common the one that linked worktrees share.
	GitDir string `json:"git_dir"`
	Common string `json:"common"`
	// Format is the hash of object ids: sha1 or sha256.
	Format string `json:"format"`
	// MovedFrom is what Common first was, if the repository has been moved since.
	MovedFrom string `json:"moved_from,omitempty"`
}

// Locate finds the checkout around dir. Its error says why there can be no isolated work there.
func Locate(ctx context.Context, dir string, env []string) (Location, error) {
	// Below an isolated task, dir may exist only in its worktree.
	for !exists(dir) {
		dir = filepath.Dir(dir)
	}
	g, err := newGit(dir, env)
	if err != nil {
		return Location{}, err
	}
	if err := checkVersion(ctx, g); err != nil {
		return Location{}, err
	}
	out, err := g.run(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir",
		"--show-object-format")
	if failure, ok := errors.AsType[*gitError](err); ok && strings.Contains(failure.stderr, "not a git repository") {
		return Location{}, fmt.Errorf("%s is not in a git repository; `git init` makes one", dir)
	} else if err != nil {
		return Location{}, err
	}
	lines := strings.Split(out, "\n")
	if len(lines) != 4 {
		return Location{}, fmt.Errorf("the path of the repository around %q has a line break in it", dir)
	}
	if dir != lines[0] {
		if _, err := g.configured("core.fsmonitor=false").run(ctx, "check-ignore", "--quiet", "."); err == nil {
			return Location{}, fmt.Errorf("the repository at %s ignores %s, so no edit there could land", lines[0], dir)
		}
	}
	return Location{Top: lines[0], GitDir: lines[1], Common: lines[2], Format: lines[3]}, nil
}

// recentEnough holds the path of each git that has passed checkVersion.
var recentEnough sync.Map

func checkVersion(ctx context.Context, g git) error {
	if _, passed := recentEnough.Load(g.program); passed {
		return nil
	}
	version, err := g.run(ctx, "version")
	if err != nil {
		return err
	}
	var major, minor int
	_, err = fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	if err != nil || major < minMajor || major == minMajor && minor < minMinor {
		return fmt.Errorf("%s is too old; install git %d.%d or later", version, minMajor, minMinor)
	}
	recentEnough.Store(g.program, true)
	return nil
}

// Repo is a user's repository, as one caller's environment sees it. It serves
// one piece of work. Only calls that compare no trees, and read no settings anew, may overlap another.
type Repo struct {
	Location
	// user runs with the user's own settings. git runs without those that would run a hook or hide an edit.
	user, git git
	// store is the folder of the pin store, where git writes its objects. public is git without it.
	store  string
	public git
	// home is Errand's, and is part of no snapshot even if it lies in the checkout.
	home, scratch string
	// copySource is set for a replica, which has no checkout, to the folder that workspace.copy reads.
	copySource string

	config []setting
	// compared holds the differences between pairs of trees, which a landing asks for repeatedly.
	compared map[[2]string][]change
}

// Scratch is the folder in Errand's home that holds temporary files. It can be
// removed while no Repo is in use.
func Scratch(home string) string { return filepath.Join(home, "scratch") }

// WithTempFile calls use with a temporary file in Errand's home. Open must have been called for that home.
func WithTempFile(home string, use func(*os.File) error) error {
	file, err := os.CreateTemp(Scratch(home), "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	return use(file)
}

// Open returns the repository at a location, for the Errand that has that home. Its
// error is fs.ErrNotExist if the repository is gone.
func Open(ctx context.Context, at Location, env []string, home string) (*Repo, error) {
	scratch := Scratch(home)
	if _, err := os.Stat(at.GitDir); err != nil {
		return nil, fmt.Errorf("the repository of %s is gone: %w", at.Top, err)
	}
	g, err := newGit(at.Top, env)
	if err != nil {
		return nil, err
	}
	r := &Repo{
		Location: at, user: g.with("GIT_DIR="+at.GitDir, "GIT_WORK_TREE="+at.Top), home: home, scratch: scratch,
		compared: map[[2]string][]change{},
	}
	if r.config, err = readSettings(ctx, r.user); err != nil {
		return nil, err
	}
	r.git = r.user.neutralized(r.config).with("GIT_INDEX_FILE=" + filepath.Join(scratch, "no-index"))
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return nil, err
	}
	return r, r.openStore()
}

// tempDir makes a folder that the caller removes.
func (r *Repo) tempDir() (string, error) { return os.MkdirTemp(r.scratch, "") }

// Head is a checkout's HEAD.
type Head struct {
	// Commit is zero in a repository with no commit.
	Commit Commit `json:"commit,omitzero"`
	// Branch is a full ref name, or empty if HEAD is detached.
	Branch string `json:"branch,omitempty"`
}

// Head reads the checkout's HEAD.
func (r *Repo) Head(ctx context.Context) (Head, error) {
	out, err := r.git.run(ctx, "rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD", "--")
	lines := strings.Split(out, "\n")
	if err == nil && len(lines) >= 3 {
		return Head{Commit: Commit{lines[0], lines[1]}, Branch: strings.TrimPrefix(lines[2], "HEAD")}, nil
	}
	branch, refErr := r.git.run(ctx, "symbolic-ref", "HEAD")
	if refErr != nil {
		return Head{}, errors.Join(err, refErr)
	}
	if _, bornErr := r.git.run(ctx, "rev-parse", "--quiet", "--verify", branch); !answeredNo(bornErr) {
		return Head{}, errors.Join(err, bornErr)
	}
	return Head{Branch: branch}, nil
}

// Resolve returns the commit that a revision names, and whether there is one.
func (r *Repo) Resolve(ctx context.Context, revision string) (Commit, bool, error) {
	return resolve(ctx, r.git, revision)
}

// Resolve returns the commit that a revision names, without opening the repository.
func (at Location) Resolve(ctx context.Context, env []string, revision string) (Commit, bool, error) {
	g, err := newGit(at.Top, env)
	if err != nil {
		return Commit{}, false, err
	}
	return resolve(ctx, g, revision)
}

func resolve(ctx context.Context, g git, revision string) (Commit, bool, error) {
	id, err := g.run(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if answeredNo(err) || err == nil && objectID.FindString(id) != id {
		return Commit{}, false, nil
	} else if err != nil {
		return Commit{}, false, err
	}
	tree, err := g.run(ctx, "rev-parse", id+"^{tree}")
	return Commit{id, tree}, err == nil, err
}

// OperationInProgress names the git operation that is in progress in the checkout, if one is.
func (r *Repo) OperationInProgress(ctx context.Context) (string, error) {
	reftable := exists(filepath.Join(r.Common, "reftable"))
	for _, sign := range []struct {
		name, operation string
		isRef           bool
	}{
		{"rebase-merge", "rebase", false}, {"rebase-apply", "rebase", false}, {"MERGE_HEAD", "merge", false},
		{"CHERRY_PICK_HEAD", "cherry-pick", true}, {"REVERT_HEAD", "revert", true},
		{"sequencer/todo", "cherry-pick or revert", false}, {"BISECT_LOG", "bisect", false},
	} {
		if exists(filepath.Join(r.GitDir, sign.name)) {
			return sign.operation, nil
		}
		if sign.isRef && reftable {
			if _, found, err := r.Resolve(ctx, sign.name); found || err != nil {
				return sign.operation, err
			}
		}
	}
	return "", nil
}
