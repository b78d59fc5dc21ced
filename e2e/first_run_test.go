package e2e

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/frontend/doctor"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func TestAFailedModelCallNamesTheSettingToCheck(t *testing.T) {
	w := NewWorld(t, Setup{})
	for status, want := range map[int]string{
		401: "check the key in ACME_KEY", 404: "the address " + w.ModelURL + "/v1",
	} {
		ended := w.Run(Agent("", scripted.Fail(scripted.Failure{Status: status})))
		WantFailure(t, ended, task.ErrModel)
		Contains(t, "the error", ended.Error.Message, want)
	}
}

func TestARetrySaysWhatFailed(t *testing.T) {
	w := NewWorld(t, Setup{})
	id := w.Start(Agent("", scripted.Fail(scripted.Failure{Status: 500})))
	w.Await(id, func(row task.Task) bool {
		return strings.Contains(ToJSON(row), "trying again after acme/large failed: HTTP 500")
	})
}

func TestANewcomersGuessIsPointedToTheRightCommand(t *testing.T) {
	w := NewWorld(t, Setup{})
	for guess, want := range map[string]string{
		"status": "errand get TASK", "kill": "errand cancel TASK", "login": "errand doctor",
		"restore": "errand backup --help", "Fix the bug": `errand run "PROMPT"`,
	} {
		Contains(t, "the refusal", w.Errand(guess).Exits(2).Stderr, want)
	}
	w.Write("plan.yaml", "prompt: Review it\n")
	Contains(t, "the refusal", w.Errand("run", "plan.yaml").Exits(2).Stderr, "put -f before it")
	w.Write("team.yaml", "lead: {}\nmembers: [{name: ann}]\n")
	Contains(t, "the refusal", w.Errand("run", "-f", "team.yaml").Exits(2).Stderr, "is a team, not a plan")
	Contains(t, "the refusal", w.Errand("team", "start", "team.yaml").Exits(2).Stderr, "started by its name")
	Equal(t, "the number of requests", len(w.Model.Requests()), 0)
	w.Errand("run", "Explain plan.yaml").OK()
}

func TestStoppingTheDaemonSaysWhetherOneRan(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Errand("daemon", "start").OK()
	Contains(t, "the first stop", w.Errand("daemon", "stop").OK().Stdout, "Stopped")
	Contains(t, "the second", w.Errand("daemon", "stop").OK().Stdout, "not running")
}

func TestDoctorFindsALocalModelThatIsNotRunning(t *testing.T) {
	server := httptest.NewServer(nil)
	w := NewWorld(t, Setup{Settings: "[providers.local]\nbase_url = '" + server.URL + "'"})
	wantFinding(w, "keys", doctor.OK, "local at")
	server.Close()
	wantFinding(w, "keys", doctor.Warning, "nothing listens")
}

func TestADryRunWithNoModelShowsThePlanAndWhatIsMissing(t *testing.T) {
	git, err := exec.LookPath("git")
	Check(t, err)
	bin := t.TempDir() // It has no coding agent.
	Check(t, os.Symlink(git, filepath.Join(bin, "git")))
	w := NewWorld(t, Setup{Git: true, Env: []string{"PATH=" + filepath.Dir(Binary()) + ":" + bin}})
	w.Write(filepath.Join(w.Home, "config.toml"), "")
	example, err := filepath.Abs("../examples/feature.yaml")
	Check(t, err)
	shown := w.Errand("run", "-f", example, "--dry-run").OK()
	Contains(t, "the plan", shown.Stdout, "planner (no model)")
	Equal(t, "the mentions of the missing model", strings.Count(shown.Stderr, "no model is available"), 1)
	Contains(t, "a real run's refusal", w.Errand("run", "-f", example).Exits(2).Stderr, "no model is available")
	Contains(t, "a wrong plan's refusal",
		w.Errand("run", "--dry-run", "--agent", "nobody", "Go").Exits(2).Stderr, "nobody")
}

func TestASecondLandingOrUndoSaysThatItDidNothing(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Run(HeldWriter("a"))
	for _, c := range []struct{ command, want string }{
		{"land a", "1 file landed"}, {"land a", "nothing to do, already landed"},
		{"undo a", "1 file undone"}, {"undo a", "nothing to do, already undone"},
		{"land a", "1 file landed"}, {"land a --branch b", "1 file on branch b"},
		{"land a --branch b", "nothing to do, already on branch b"},
	} {
		Contains(t, "the reply to "+c.command, w.Errand(strings.Fields(c.command)...).OK().Stderr, "a: "+c.want+"\n")
	}
	Contains(t, "a host's reply", w.MCP().Call("land_task", Args{"task_id": "a"}).Next, "done already")
}

func TestPlainProgressNamesAGroupFirstAndCountsInWords(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Write("plan.yaml",
		"name: all\ndescription: Two steps\nchain: [{name: a, command: echo}, {name: b, command: echo}]\n")
	progress := w.Errand("run", "-f", "plan.yaml").OK().Stderr
	first, _, _ := strings.Cut(progress, "\n")
	Equal(t, "the first line", first, "all: Two steps")
	Contains(t, "the progress", progress, "all: 1 of 2 tasks ended\n")
	Contains(t, "the start of a step that had waited", progress, "b: running\n")
}

func TestTheBareCommandShowsALongPlanAndNotItsLastSteps(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Run(task.Spec{Name: "all", Tasks: slices.Repeat([]task.Spec{{Command: "true"}}, 10)})
	shown := w.Errand("--json").OK().JSON().Tasks
	Equal(t, "the number of rows", len(shown), 1)
	Equal(t, "the row", shown[0].Name, "all")
}

func TestACheckThatLacksItsDependenciesSaysSo(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write(".gitignore", "node_modules/\n.venv/\n")
	w.Write(".venv/bin/pytest", "")
	failure := func(verify string) string {
		return w.Errand("exec", "--verify", verify, "--", "touch", "made").Exits(1).Stderr
	}
	Contains(t, "a missing program", failure(".venv/bin/pytest"), "lacks .venv")
	Equal(t, "whether another failure is put down to it", strings.Contains(failure("false"), "lacks"), false)
	w.Write("node_modules/dep/index.js", "")
	Contains(t, "a missing package", failure("cat node_modules/dep/index.js"), "lacks node_modules")
}
