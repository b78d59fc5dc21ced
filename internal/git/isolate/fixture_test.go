package isolate

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/proc"
	"github.com/errand/errand/internal/worker/command"
	"github.com/errand/errand/task"
)

func TestMain(m *testing.M) {
	proc.Main()
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// fixture is the service with a real engine, store and git, around one project.
type fixture struct {
	t             *testing.T
	root, project string
	env           config.Env
	service       *Service
	user          *engine.Caller
}

// faultyGit is git, except that it refuses what matches the shell pattern in a file: to write a commit with that
// text, or to list the objects of one that is being pinned, which is matched as "pin " and its subject.
const faultyGit = `#!/bin/sh
if [ -e "$HOME/fault" ]; then case "$*" in *"hash-object -t commit"* | *"rev-list --objects"*)
	input=$(cat)
	matched=$input
	case "$*" in *rev-list*) matched="pin $(%[1]s show -s --format=%%s $input)";; esac
	case "$matched" in $(cat "$HOME/fault")) echo "No space left on device" >&2; exit 128;; esac
	printf '%%s\n' "$input" | %[1]s "$@"
	exit;;
esac; fi
exec %[1]s "$@"
`

// newFixture runs command tasks with worker, or if that is nil as Errand does.
func newFixture(t *testing.T, worker engine.Worker) *fixture {
	t.Helper()
	t.Parallel()
	ctx := t.Context()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	git, err := exec.LookPath("git")
	must(t, err)
	f := &fixture{t: t, root: root, project: filepath.Join(root, "project")}
	f.env = config.Env{"PATH=" + root + "/bin:" + os.Getenv("PATH"), "HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"}
	// A shell writes the script. If this process did, a test that forks meanwhile could keep it from being run.
	f.sh(root, `mkdir bin project; printf %s "$1" >bin/git; chmod +x bin/git`, fmt.Sprintf(faultyGit, git))
	f.sh(f.project, `git config --global user.name Ada; git config --global user.email ada@example.com
		git init -q; echo a >a; git add a; git commit -qm first`)

	stored, err := store.Open(ctx, filepath.Join(root, "errand.db"))
	must(t, err)
	t.Cleanup(func() { must(t, stored.Close()) })
	if worker == nil {
		worker = command.Worker{}
	}
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	f.service = New(root, f.env, log)
	e, err := engine.Start(ctx, engine.Options{
		Store: stored, Planner: plan.NewPlanner(config.Home{Config: root, Data: root, Run: root}, f.env),
		Isolator: f.service, Home: config.Home{Data: root}, Log: log,
		Workers: map[task.Kind]engine.Worker{task.KindCommand: worker},
	})
	must(t, err)
	t.Cleanup(e.Stop)
	f.user = e.As(engine.Identity{Session: "test", Dir: f.project, Env: f.env, Via: task.ViaCLI})
	return f
}

func (f *fixture) sh(dir, script string, args ...string) string {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, f.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// failGitOn makes git refuse the commits and pins that match a shell pattern.
func (f *fixture) failGitOn(pattern string) {
	f.t.Helper()
	must(f.t, os.WriteFile(filepath.Join(f.root, "fault"), []byte(pattern), 0o600))
}

// run returns a task once it has ended.
func (f *fixture) run(spec task.Spec) task.Task {
	f.t.Helper()
	spec.Name = "task"
	_, err := f.user.Delegate(f.t.Context(), spec)
	must(f.t, err)
	ended, err := f.user.Wait(f.t.Context(), task.WaitRequest{Tasks: []string{spec.Name}})
	must(f.t, err)
	return ended.Tasks[0]
}

// held runs a command whose work is kept for the user, and opens its state.
func (f *fixture) held(spec task.Spec) *job {
	f.t.Helper()
	spec.Land = task.LandManual
	ended := f.run(spec)
	if ended.Error != nil {
		f.t.Fatal(ended.Error)
	}
	_, err := f.service.Path(f.t.Context(), ended.ID, f.env)
	must(f.t, err)
	j, err := f.service.open(f.t.Context(), ended.ID, f.env)
	must(f.t, err)
	return j
}

func (f *fixture) land() task.Changes {
	f.t.Helper()
	reply, err := f.user.Land(f.t.Context(), task.LandRequest{Task: "task"})
	must(f.t, err)
	return *reply.Task.Changes
}

// roles is a worker that runs the function which a task's command names.
type roles map[string]func(context.Context, *engine.Attempt) error

func (r roles) Run(ctx context.Context, a *engine.Attempt) (engine.Outcome, error) {
	return engine.Outcome{}, r[a.Plan.Spec.Command](ctx, a)
}
