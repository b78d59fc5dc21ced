//go:build programs

package e2e

import (
	"database/sql"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/internal/support/golden"
	"github.com/errand/errand/task"
)

// With -update it keeps what it has recorded, and fails if that format has a fixture already.
func TestRealRecordStoredData(t *testing.T) {
	w := newRecordingWorld(NewWorld(t, Setup{Git: true, Model: withReviewer(approve)}))
	w.Write("notes.txt", "the vault code is 4711\n")
	w.recordFinished()
	w.recordGroups()
	w.recordEdits()
	w.recordGateAndCheckpoints()
	w.recordUnfinished()
	recorded := w.readAll()
	w.KillDaemon()

	fixture, format := w.pack(recorded)
	w.wantNothingLocal(fixture)
	t.Run("opens", func(t *testing.T) { openStored(t, fixture) })
	t.Cleanup(func() {
		if *golden.Update && !t.Failed() {
			// CopyFS refuses to replace a file.
			Check(t, os.CopyFS(fmt.Sprintf("%s/format-%d", storedDir, format), os.DirFS(fixture)))
		}
	})
}

func newRecordingWorld(w *World) storedWorld {
	w.Env[0] = "PATH=/usr/bin:/bin" // A child's plan names each folder on it.
	return newStoredWorld(w)
}

func (w storedWorld) succeeds(spec task.Spec) {
	w.T.Helper()
	WantState(w.T, w.Run(spec), task.Succeeded)
}

func (w storedWorld) recordFinished() {
	t := w.T
	talker := Agent("talker",
		scripted.Think("A signed thought."), scripted.Call("read", Args{"path": "notes.txt"}),
		scripted.Call("report_progress", Args{"current": 1, "total": 2, "label": "read"}),
		scripted.Call("ask_parent", Args{"question": "Which colour?"}),
		scripted.Call("report_result", Args{
			"result": Args{"code": 4711}, "artifacts": []Args{
				{"name": "notes", "path": "notes.txt"}, {"name": "link", "url": "https://example.com"},
			},
		}),
		scripted.Say("Grüße, 世界."))
	talker.Description = "Talk for two turns"
	talker.BudgetUSD = 5
	w.Run(talker)
	w.Tell("talker", "teal")
	WantState(t, w.Tell("talker", scripted.Script(DelegateStep(IdleMember("child")), scripted.Say("Waiting."),
		scripted.Say("Second turn."))), task.Succeeded)
	fork := IdleMember("fork")
	fork.Fork = "talker"
	w.succeeds(fork)

	w.succeeds(task.Spec{
		Name: "harness", Harness: "toy",
		Prompt: "The word is heron.\n" + ToyScript("plan note it", "sh echo fine", "say Noted."),
	})
	w.succeeds(task.Spec{Name: "remote", Agent: "far", Prompt: "make things"})
	w.succeeds(task.Spec{Name: "command", Command: "echo out; echo err >&2", Key: "once"})
	WantFailure(t, w.Run(task.Spec{Name: "failed", Command: "echo wrong; exit 3", Retries: new(1)}), task.ErrExitStatus)

	w.Start(task.Spec{Name: "monitor", Command: "echo same", Schedule: "@every 1s"})
	_, err := w.Client.Wait(w.Ctx, task.WaitRequest{Tasks: []string{"monitor"}, Any: true})
	Check(t, err)
	w.Errand("cancel", "monitor").OK()
	WantState(t, w.Wait("monitor")[0], task.Canceled)
	w.Errand("token", "create", "ci", "--budget-usd", "1").OK()
}

func (w storedWorld) recordGroups() {
	w.succeeds(task.Spec{
		Name: "parallel", Isolated: new(false), Tasks: []task.Spec{{Command: "echo left"}, IdleMember("right")},
	})
	w.succeeds(task.Spec{Name: "chain", Chain: []task.Spec{{Command: "echo seed"}, {Command: "cat"}}})
	WantFailure(w.T, w.Run(task.Spec{Name: "graph", Isolated: new(false), Tasks: []task.Spec{
		{ID: "a", Command: "false"}, {ID: "b", Command: "true", Needs: []string{"a"}},
	}}), task.ErrChildFailed)
	w.succeeds(task.Spec{
		Name: "best-of", BestOf: 2, Command: "echo entry >best.txt",
		Judge: new(Agent("", scripted.Say("Winner: try-2"))),
	})
}

func (w storedWorld) recordEdits() {
	w.Landed(task.Spec{Name: "landed", Command: "echo More. >>README.md", Verify: "true"})
	w.succeeds(task.Spec{Name: "branch", Command: "echo aside >aside.txt", Land: task.LandBranch})
	held := HeldWriter("held")
	WantChanges(w.T, w.Run(held), task.ChangesHeld)
}

func (w storedWorld) recordGateAndCheckpoints() {
	t := w.T
	w.succeeds(editor("in-place", "echo turn 1 >kept.txt", "echo turn 2 >kept.txt; echo x >dropped.txt"))
	WantState(t, w.Tell("in-place", "Go on."), task.Succeeded)

	// Its base has a file that is gone by the end, so only its pin has that.
	w.Write("fleeting.txt", "not for long\n")
	spec := reviewed(editor("reviewed", "echo final >approved.txt"))
	spec.Land = task.LandManual
	Equal(t, "whether it was approved", w.Run(spec).Changes.Review.Approved, true)
	Check(t, os.Remove(w.Path("fleeting.txt")))

	picture, err := base64.StdEncoding.DecodeString(storedPicture)
	Check(t, err)
	w.Write("dot.gif", string(picture))
	viewer := IdleMember("viewer")
	viewer.Files = []string{"dot.gif"}
	w.succeeds(viewer)
	Check(t, os.Remove(w.Path("dot.gif")))
}

// recordUnfinished ends with both slots taken, and a task queued for one.
func (w storedWorld) recordUnfinished() {
	ann, bob := IdleMember("ann"), IdleMember("bob")
	ann.Isolated, bob.Isolated = new(false), new(false)
	w.Team(ann, bob)
	w.AddItem("First")
	w.AddItem("Second", "1")
	w.AddItem("Third", "2")
	w.AwaitTeamIdle()
	w.MailScript("ann", ClaimStep("1"), CompleteStep("1"), ClaimStep("2"), MailStep("bob", "One is done."),
		scripted.Say("Resting."))
	w.AwaitTeamIdle()
	turns := w.Get("bob").Turn
	w.MailScript("bob", MailStep("lead", "Nobody has read this."), scripted.Say("Resting."))
	w.Await("bob", func(row task.Task) bool { return row.Turn > turns && row.State.Ended() })

	WantState(w.T, w.Run(task.Spec{Name: "flow", Script: `
		const ran = await errand.exec(['sh', '-c', 'echo ran | tee -a calls.txt'])
		return [ran.output, await errand.ask('Go on?')]`}), task.AwaitingInput)
	w.Start(task.Spec{Name: "calendar", Command: "true", Schedule: "2099-01-01 00:00", Timezone: "UTC"})
	w.Await("calendar", func(row task.Task) bool { return strings.HasPrefix(row.StateDetail, "next firing") })
	w.Start(task.Spec{
		Name: "waiting-chain", Chain: []task.Spec{Asker("asker", "Which colour?"), {Name: "blocked", Command: "cat"}},
	})
	w.AwaitState("asker", task.AwaitingInput)
	w.Start(IdleMember("undelivered"))
	w.AwaitState("undelivered", task.Succeeded)

	w.Start(Agent("running", scripted.Call("read", Args{"path": "notes.txt"}),
		BashStep("touch before-crash.txt"), scripted.Hold("stored"),
		scripted.Call("report_progress", Args{"current": 1}), scripted.Say("Resumed after reading {{result[0]}}")))
	w.AwaitHeld("stored", 1)
	w.Errand("message", "running", "Mind the time.").OK()
	w.Start(task.Spec{Name: "cut-off", Command: "echo begun; sleep 600"})
	w.Poll("the command's output", func() bool { return w.Errand("logs", "cut-off").OK().Stdout != "" })
	w.Start(Agent("queued", scripted.Hold("stored"), scripted.Say("My turn came.")))
	WantState(w.T, w.Get("queued"), task.Queued)
}

// pack gathers what the killed daemon left, less its worktrees and its own log.
func (w storedWorld) pack(recorded map[string]any) (fixture string, format int) {
	t, fixture := w.T, w.T.TempDir()
	for _, dir := range []string{"logs", "artifacts", "env"} {
		Check(t, os.CopyFS(fixture+"/home/"+dir, os.DirFS(w.Home+"/"+dir)))
	}
	Check(t, os.CopyFS(fixture+"/pins", os.DirFS(w.pinStore())))
	format = w.closeStore()
	w.Write(fixture+"/home/errand.db", w.Read(w.Home+"/errand.db"))

	w.Git("bundle", "create", "--quiet", fixture+"/project.bundle", "--all")
	for name := range strings.FieldsSeq(w.Git("ls-files", "--cached", "--others")) {
		w.Write(fixture+"/project/"+name, w.Read(name))
	}
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(recorded)) {
		lines = append(lines, ToJSON(key)+": "+ToJSON(recorded[key]))
	}
	w.Write(fixture+"/recorded.json", "{\n"+strings.Join(lines, ",\n")+"\n}\n")
	w.rewrite(fixture, w.toStored())
	return fixture, format
}

// closeStore moves what a killed daemon left in the write-ahead log into the file, and returns its format.
func (w storedWorld) closeStore() (format int) {
	db, err := sql.Open("sqlite", w.Home+"/errand.db")
	Check(w.T, err)
	Check(w.T, db.QueryRow("SELECT max(version_id) FROM goose_db_version").Scan(&format))
	Check(w.T, db.Close())
	return format
}

func (w storedWorld) wantNothingLocal(fixture string) {
	host, err := os.Hostname()
	Check(w.T, err)
	me, err := user.Current()
	Check(w.T, err)
	local := regexp.MustCompile(fmt.Sprintf(`.{0,40}(%s/|127\.0\.0\.1|dummy|[@ "]%s\b|[<"/]%s[@/])`,
		regexp.QuoteMeta(os.TempDir()), regexp.QuoteMeta(host), regexp.QuoteMeta(me.Username)))
	look := func(name, content string) {
		if found := local.FindString(content); found != "" {
			w.T.Errorf("%s holds something of this machine: %q", name, found)
		}
	}
	look("the repository", w.Git("log", "--all", "--format=fuller", "--patch"))
	Check(w.T, filepath.WalkDir(fixture, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			look(path, w.Read(path))
		}
		return err
	}))
}
