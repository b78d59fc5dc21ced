package plan_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/task"
)

const settings = `
default_harness = "builtin"
default_model = "acme/large"
[providers.acme]
api = "anthropic"
base_url = "http://127.0.0.1:1"
api_key_env = "ACME_KEY"
[categories.cheap]
models = ["acme/small"]
[remote_agents.far]
url = "http://127.0.0.1:1"
`

// A user has settings and an empty repository, and calls from the command line.
type user struct {
	t       *testing.T
	planner *plan.Planner
	caller  plan.Caller
}

func newUser(t *testing.T) user {
	t.Parallel()
	root := fspath.Resolve(t.TempDir())
	repo := filepath.Join(root, "repo")
	env := config.Env{"HOME=" + root, "PATH=" + os.Getenv("PATH"), "ACME_KEY=dummy"}
	git := exec.Command("git", "init", repo)
	git.Env = env
	u := user{t, plan.NewPlanner(config.Home{Config: root, Data: root}, env), plan.Caller{Dir: repo, Env: env}}
	u.caller.Via = task.ViaCLI
	u.check(git.Run())
	u.check(os.MkdirAll(filepath.Join(repo, "a/b"), 0o700))
	u.check(os.WriteFile(filepath.Join(root, "config.toml"), []byte(settings), 0o600))
	return u
}

func (u user) check(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u user) try(written string) (plan.Plan, error) {
	u.t.Helper()
	var spec task.Spec
	u.check(json.Unmarshal([]byte(written), &spec))
	return u.planner.Plan(u.caller, spec)
}

func (u user) plan(written string) plan.Plan {
	u.t.Helper()
	planned, err := u.try(written)
	u.check(err)
	return planned
}

func (u user) refuses(written string, kind task.ErrorKind, reason string) {
	u.t.Helper()
	if _, err := u.try(written); !task.IsKind(err, kind) || !strings.Contains(err.Error(), reason) {
		u.t.Errorf("%s gives %v, want %s: %s", written, err, kind, reason)
	}
}

// wantSteps compares what describe says of each step.
func (u user) wantSteps(p plan.Plan, describe func(plan.Plan) []any, want ...string) {
	u.t.Helper()
	var got []string
	for _, step := range p.Steps {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(describe(step)...)), " "))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		u.t.Errorf("the steps are\n%q, want\n%q", got, want)
	}
}

func TestAFieldThatWouldBeIgnoredIsRefused(t *testing.T) {
	u := newUser(t)
	for written, reason := range map[string]string{
		`{"command": "x", "skills": ["s"]}`:                            "skills does not apply here",
		`{"command": "x", "context": "fork"}`:                          "this task is a command",
		`{"command": "x", "best_of": 2, "model": "m"}`:                 "model does not apply",
		`{"command": "x", "schedule": "@daily", "retries": 1}`:         "retries does not apply",
		`{"command": "x", "schedule": "@daily", "verify": "v"}`:        "verify does not apply",
		`{"command": "x", "timezone": "UTC"}`:                          "timezone goes with a schedule",
		`{"prompt": "x", "schedule": "@daily"}`:                        `errand run "PROMPT"`,
		`{"prompt": "x", "needs": ["a"]}`:                              "belongs on a step",
		`{"prompt": "x", "fail_fast": true}`:                           "beside tasks",
		`{"prompt": "x", "judge": {}}`:                                 "best_of, which is not set",
		`{"prompt": "x", "best_of": 2, "judge": {"command": "x"}}`:     "judge: command does not apply",
		`{"prompt": "x", "agent": "far", "land": "manual"}`:            `"far" is a remote agent, so land does not`,
		`{"chain": [{"prompt": "x"}], "result_schema": {}}`:            "its last step's",
		`{"chain": [{"prompt": "x"}], "best_of": 2}`:                   "repeats one prompt",
		`{"tasks": [{"chain": [{"prompt": "x", "wake": "silent"}]}]}`:  "tasks[0].chain[0]: wake does not apply",
		`{"tasks": [{"prompt": "x", "background": false}]}`:            "belong on the whole plan",
		`{"tasks": [{"prompt": "x", "id": "a", "needs": ["a"]}]}`:      "in a cycle",
		`{"tasks": [{"prompt": "x", "conversation": [{"text": ""}]}]}`: "at the top of the request",
	} {
		u.refuses(written, task.ErrInvalid, reason)
	}
	member := task.Spec{Name: "ann", Key: "k"}
	_, err := u.planner.Team(u.caller, task.TeamSpec{Name: "team", Members: []task.Spec{member}})
	if !strings.Contains(fmt.Sprint(err), "key does not apply here: a member") {
		t.Errorf("a member with a key gives %v", err)
	}
}

func TestAFieldThatAsksForNothingFitsAnyTask(t *testing.T) {
	monitor := newUser(t).plan(`{"command": "x", "schedule": "@daily",
		"context": "fresh", "isolated": false, "retries": 0, "mcp": [], "needs": []}`)
	if monitor.Kind != task.KindMonitor {
		t.Errorf("the kind is %s", monitor.Kind)
	}
}

func TestStepsInheritWhatAppliesToThem(t *testing.T) {
	u := newUser(t)
	group := u.plan(`{"model": "acme/own", "fork": "source", "cwd": "a", "access": "read", "retries": 3,
		"timeout_seconds": 9, "chain": [
			{"prompt": "x"},
			{"prompt": "x", "category": "cheap", "context": "fresh", "cwd": "b", "retries": 0},
			{"command": "x"},
			{"prompt": "x", "agent": "far"}]}`)
	u.wantSteps(group, func(p plan.Plan) []any {
		s := p.Spec
		return []any{s.Agent, s.Model, s.Fork, filepath.Base(s.Cwd), s.Access, p.Rules.Retries, s.TimeoutSeconds}
	}, "worker acme/own source a read 3 0", "worker b read 0 0", "a read 3 0", "far a read 3 0")
	if warnings := fmt.Sprint(group.Steps[3].Warnings); !strings.Contains(warnings, "sent only its prompt") {
		t.Errorf("the remote step warns of %s", warnings)
	}
}

func landing(p plan.Plan) []any {
	if p.Isolation == nil {
		return []any{"in place"}
	}
	return []any{p.Isolation.Land, p.Isolation.Verify}
}

func TestParallelStepsLandOneByOneAndAChainAsAWhole(t *testing.T) {
	u := newUser(t)
	const steps = `[{"prompt": "x"}, {"prompt": "x", "verify": "own"}]`
	u.wantSteps(u.plan(`{"land": "manual", "verify": "v", "tasks": `+steps+`}`), landing, "manual v", "manual own")
	u.wantSteps(u.plan(`{"land": "manual", "verify": "v", "chain": `+steps+`}`), landing, "in place", "auto own")
	u.wantSteps(u.plan(`{"isolated": false, "tasks": `+steps+`}`), landing, "in place", "auto own")
}

func TestTriesRepeatTheWorkButNotTheLimits(t *testing.T) {
	u := newUser(t)
	group := u.plan(`{"prompt": "x", "best_of": 2, "name": "n", "model": "acme/own", "verify": "v",
		"budget_tokens": 5, "judge": {"prompt": "pick"}}`)
	u.wantSteps(group, func(p plan.Plan) []any {
		return append([]any{p.Spec.Name, p.Spec.Prompt, p.Spec.Model, p.Spec.BudgetTokens}, landing(p)...)
	}, "try-1 x acme/own 0 manual v", "try-2 x acme/own 0 manual v", "judge pick acme/own 0 in place")
}

func TestNoTaskGetsMoreThanItsCallerHas(t *testing.T) {
	u := newUser(t)
	u.refuses(`{"access": "read", "tasks": [{"prompt": "x", "access": "write"}]}`, task.ErrForbidden, "its group has")

	parent := u.plan(`{"prompt": "x", "access": "read", "cwd": "a"}`)
	u.caller.Dir = parent.Spec.Cwd
	u.caller.Parent = &plan.Parent{Plan: &parent, Dir: parent.Spec.Cwd}
	if access := u.plan(`{"command": "x"}`).Spec.Access; access != task.AccessRead {
		t.Errorf("a reader's child has %s access", access)
	}
	u.refuses(`{"command": "x", "access": "write"}`, task.ErrForbidden, "cannot give write")
	u.refuses(`{"command": "x", "cwd": ".."}`, task.ErrForbidden, "inside its directory")
	u.refuses(`{"command": "x", "verify": "v"}`, task.ErrForbidden, "verify runs")
}

func TestOnlyTheUsersOwnWordWidensTheNetwork(t *testing.T) {
	u := newUser(t)
	const refusal = "can only narrow it"
	for name, content := range map[string]string{
		"../config.toml":               settings + "[sandbox]\nnetwork = ['a.test', 'b.test']\n",
		"../workflows/own.yaml":        "{prompt: p, network: [all]}",
		".errand/workflows/wide.yaml":  "{prompt: p, network: [all]}",
		".errand/workflows/outer.yaml": "{workflow: wide, network: [all]}",
		".errand/workflows/tight.yaml": "{prompt: p, network: [a.test]}",
		".errand/teams/wide.yaml":      "{members: [{name: m, access: read, network: [all]}]}",
	} {
		path := filepath.Join(u.caller.Dir, name)
		u.check(os.MkdirAll(filepath.Dir(path), 0o700))
		u.check(os.WriteFile(path, []byte(content), 0o600))
	}
	for written, want := range map[string]string{
		`{"prompt":"p","network":["all"]}`:         "all",
		`{"workflow":"own"}`:                       "all",
		`{"workflow":"wide","network":["c.test"]}`: "c.test",
		`{"workflow":"tight"}`:                     "a.test",
	} {
		if got := u.plan(written).Confinement.Network.String(); got != want {
			t.Errorf("%s reaches %s, want %s", written, got, want)
		}
	}

	u.refuses(`{"workflow":"wide"}`, task.ErrForbidden, refusal)
	u.refuses(`{"workflow":"outer"}`, task.ErrForbidden, refusal)
	if _, err := u.planner.Team(u.caller, task.TeamSpec{Name: "wide"}); !strings.Contains(fmt.Sprint(err), refusal) {
		t.Errorf("a project's team that opens the network got %v", err)
	}

	u.caller.Token = &task.Token{}
	u.caller.Token.Access = task.AccessWrite
	u.caller.Token.Dirs = []string{u.caller.Dir}
	u.refuses(`{"prompt":"p","network":["all"]}`, task.ErrForbidden, refusal)
}
