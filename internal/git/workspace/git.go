// Package workspace is the git plumbing of isolated work: snapshots of a checkout
// as it stands, reusable private worktrees, merges, and landings that are all or
// nothing.
//
// All content lives as commits in a pin store of Errand's own (store.go), and the user's
// repository gets only the files that a task touched (publish.go). Every command runs with
// the user's git directory and a private index, so the user's index, HEAD and
// hooks are never involved, and git never runs inside a repository that a worker
// could write. A checked-out submodule is part of a snapshot as plain files.
package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/errand/errand/internal/support/inherit"
)

func asOptions(pairs ...string) (args []string) {
	for _, pair := range pairs {
		args = append(args, "-c", pair)
	}
	return args
}

// RepositoryVariables tie git to one repository. A caller has them set when it is
// a git hook, and neither Errand's git nor a worker's may inherit them.
var RepositoryVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_QUARANTINE_PATH", "GIT_IMPLICIT_WORK_TREE",
	"GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REFERENCE_BACKEND", "GIT_INTERNAL_SUPER_PREFIX",
}

// outputVariables change how git reads paths or writes its output.
var outputVariables = []string{
	"GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_LITERAL_PATHSPECS",
	"GIT_NOGLOB_PATHSPECS", "GIT_ATTR_SOURCE", "GIT_CONFIG",
}

// git runs the program in one folder, with one environment and one set of options.
type git struct {
	program, dir string
	env, options []string
	umask        *inherit.Umask
}

func newGit(dir string, env []string) (git, error) {
	g := git{dir: dir, umask: inherit.UmaskOf(env)}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if name == "PATH" {
			g.program = findGit(value)
		}
		if !slices.Contains(RepositoryVariables, name) && !slices.Contains(outputVariables, name) {
			g.env = append(g.env, entry)
		}
	}
	if g.program == "" {
		return g, errors.New("git is not on the PATH")
	}
	// Errand prunes nothing, so git may pass over a broken ref, such as a sync service's "main 2".
	return g.with("LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_REF_PARANOIA=0"), nil
}

func findGit(path string) string {
	for _, dir := range filepath.SplitList(path) {
		if program, err := exec.LookPath(filepath.Join(dir, "git")); err == nil && filepath.IsAbs(dir) {
			return program
		}
	}
	return ""
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) configured(pairs ...string) git {
	g.options = slices.Concat(g.options, asOptions(pairs...))
	return g
}

// in returns g at the top of a working tree, with a private index.
func (g git) in(dir, index string) git {
	g.dir = dir
	return g.with("GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+index)
}

// gitError is a command that ran and failed.
type gitError struct {
	command, stderr string
	status          int
}

func (e *gitError) Error() string {
	if e.stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.command, e.status)
	}
	return fmt.Sprintf("git %s: %s", e.command, e.stderr)
}

// answeredNo reports whether err is exit status 1, by which many commands answer "no".
func answeredNo(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.status == 1
}

// stream runs a command, and returns what it wrote to standard error.
func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := g.umask.Command(slices.Concat([]string{g.program}, g.options, args))
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = g.dir, g.env, 10*time.Second
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	// A git that is killed leaves its lock files, which would block the user's git and ours for good.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	err := cmd.Run()
	said := strings.TrimSpace(stderr.String())
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return said, nil
	case ctx.Err() != nil:
		return said, context.Cause(ctx)
	case exited:
		return said, &gitError{command: args[0], stderr: said, status: exit.ExitCode()}
	}
	return said, fmt.Errorf("git %s: %w", args[0], err)
}

// runWithInput runs a command with input, and returns its output without the last line end.
func (g git) runWithInput(ctx context.Context, input string, args ...string) (string, error) {
	var stdin io.Reader
	if input != "" {
		stdin = strings.NewReader(input)
	}
	var stdout strings.Builder
	_, err := g.stream(ctx, stdin, &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.runWithInput(ctx, "", args...)
}

// splitNUL splits output whose items each end in NUL.
func splitNUL(output string) []string {
	if output == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, "\x00"), "\x00")
}

// joinNUL ends each item in NUL, as input for a command with -z.
func joinNUL(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\x00") + "\x00"
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// quoted is s as git reads it in a line of input or a settings file.
func quoted(s string) string { return `"` + quoter.Replace(s) + `"` }

// inBackground starts read, which must change nothing, and returns a function that waits for its result.
func inBackground[T any](read func() (T, error)) func() (T, error) {
	result := sync.OnceValues(read)
	go func() { _, _ = result() }()
	return result
}
