package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func TestTheDataOfEveryReleasedFormatOpens(t *testing.T) {
	t.Parallel()
	formats, err := filepath.Glob(storedDir + "/format-*")
	Check(t, err)
	for _, format := range formats {
		t.Run(filepath.Base(format), func(t *testing.T) { openStored(t, format) })
	}
}

// openStored starts today's daemon on a copy of what recordStored left, and carries on with its tasks.
func openStored(t *testing.T, fixture string) {
	w := newStoredWorld(NewWorld(t, Setup{}))
	root := filepath.Dir(w.Home)
	Check(t, os.CopyFS(root+"/copy", os.DirFS(fixture)))
	w.rewrite(root+"/copy", w.toLocal())
	Check(t, os.CopyFS(w.Home, os.DirFS(root+"/copy/home")))
	Check(t, os.CopyFS(w.Project, os.DirFS(root+"/copy/project")))
	_, err := os.Stat(root + "/copy/pins")
	sinceFormat5 := err == nil
	if sinceFormat5 {
		Check(t, os.CopyFS(w.pinStore(), os.DirFS(root+"/copy/pins")))
	}
	w.Git("init", "--quiet", "--initial-branch=main")
	w.Git("fetch", "--quiet", "--update-head-ok", root+"/copy/project.bundle", "refs/*:refs/*")
	w.Git("reset", "--quiet")

	w.AwaitState("cut-off", task.Failed)
	w.AwaitHeld("stored", 2)
	w.AwaitState("asker", task.AwaitingInput)
	w.wantAsRecorded(Decode[map[string]any](t, w.Read(root+"/copy/recorded.json")))

	Equal(t, "a search of what was stored", found(w.World, "--all", "--search", "CUT-OFF"), "cut-off")

	w.Model.Release("stored")
	if sinceFormat5 {
		w.continueFormat5()
	}
	w.resumeStored()
	w.continueStored()
}

func (w storedWorld) wantAsRecorded(recorded map[string]any) {
	read, unfinished := w.readAll(), map[string]bool{}
	for _, value := range recorded {
		if reply, _ := value.(Args); reply["messages"] != nil && reply["task"].(Args)["finished_at"] == nil {
			// These are what a restart changes.
			shown := reply["task"].(Args)
			maps.DeleteFunc(shown, func(name string, _ any) bool {
				return slices.Contains([]string{"state", "state_detail", "activity", "attempt"}, name)
			})
			delete(reply, "log_bytes")
			for _, message := range reply["messages"].([]any) {
				if message.(Args)["delivery"] == string(task.Pending) {
					delete(message.(Args), "delivery")
				}
			}
			unfinished[shown["id"].(string)] = true
		}
	}
	for key, want := range recorded {
		id, _, _ := strings.Cut(key, " ")
		if now, isText := read[key].(string); isText && unfinished[id] && strings.HasPrefix(now, want.(string)) {
			continue // Its log and its transcript may have grown.
		}
		w.wantKept(key, want, read[key])
	}
}

// wantKept allows an object to have gained fields, and no other difference.
func (w storedWorld) wantKept(path string, want, got any) {
	wantFields, isObject := want.(Args)
	wantItems, isList := want.([]any)
	gotFields, _ := got.(Args)
	gotItems, _ := got.([]any)
	switch {
	case isObject && gotFields != nil:
		for name, field := range wantFields {
			w.wantKept(path+"."+name, field, gotFields[name])
		}
	case isList && gotItems != nil && len(gotItems) == len(wantItems):
		for i, item := range wantItems {
			w.wantKept(path+"[]", item, gotItems[i])
		}
	case ToJSON(got) != ToJSON(want):
		w.T.Errorf("%s was recorded as %.500s, and reads as %.500s", path, ToJSON(want), ToJSON(got))
	}
}

func (w storedWorld) wantAnswer(ref, answer string) {
	w.T.Helper()
	got := w.Wait(ref)[0]
	WantState(w.T, got, task.Succeeded)
	Contains(w.T, "the output of "+ref, got.Output, answer)
}

// resumeStored takes each task that was unfinished to its end.
func (w storedWorld) resumeStored() {
	t := w.T
	w.wantAnswer("running", "the vault code is 4711")
	Contains(t, "the resumed transcript", w.TranscriptOf("running"), "Mind the time.")
	w.wantAnswer("queued", "My turn came.")
	WantFailure(t, w.Get("cut-off"), task.ErrInterrupted)

	w.Errand("message", "asker", "blue").OK()
	w.wantAnswer("waiting-chain", `You said **{"answer":"blue"}**`)

	w.MailScript("ann", CompleteStep("2"), scripted.Say("Both done."))
	w.AwaitTeamIdle()
	Equal(t, "the board", w.Board(), "1 completed ann, 2 completed ann, 3 pending")
	w.Errand("team", "stop", "crew").OK()

	Contains(t, "the monitor", w.Get("calendar").StateDetail, "next firing at 2099")
	w.Errand("cancel", "calendar").OK()
	w.AwaitAllEnded()
}

// continueStored uses what finished tasks keep for later, and no reply shows.
func (w storedWorld) continueStored() {
	t := w.T
	for _, name := range []string{"talker", "fork"} {
		mark := "Once more, " + name + "."
		w.Errand("message", name, mark).OK()
		w.wantAnswer(name, mark)
		request, err := w.Model.AwaitRequest(w.Ctx, func(r scripted.Request) bool { return r.Contains(mark) })
		Check(t, err)
		Equal(t, "whether "+name+" remembers its first turn", request.Contains("the vault code is 4711"), true)
	}
	w.Errand("message", "harness", "!recall").OK()
	w.wantAnswer("harness", "heron")
	Equal(t, "a retried command's output", w.Errand("retry", "command").OK().Stdout, "out\nerr\n")
	Equal(t, "the task of a repeated key", w.Start(task.Spec{Command: "false", Key: "once"}), w.Get("command").ID)

	w.Errand("land", "held").OK()
	Equal(t, "the landed file", w.Read("greeting.txt"), "hello there\n")
	w.Errand("undo", "landed").OK()
	Equal(t, "the undone file", w.Read("README.md"), "# A project\n")
}

// continueFormat5 uses what that format added: checkpoints, workflows, verdicts, pictures and pins.
func (w storedWorld) continueFormat5() {
	t := w.T
	w.Git("gc", "--quiet", "--prune=now")
	w.Wait("running")
	Equal(t, "the edits around the crash", ToJSON(w.Get("running").Changes.Files), `["before-crash.txt"]`)
	Contains(t, "the first turn's diff", w.Errand("diff", "in-place", "--turn", "1").OK().Stdout, "+turn 1")
	w.Errand("undo", "in-place", "dropped.txt").OK()
	w.WantNoFile("dropped.txt")
	Equal(t, "the file that stays", w.Read("kept.txt"), "turn 2\n")

	w.AwaitState("flow", task.AwaitingInput)
	Equal(t, "the workflow's result", string(w.Tell("flow", "yes").Result), `["ran\n","yes"]`)
	Equal(t, "the runs of the workflow's finished call", w.Read("calls.txt"), "ran\n")

	w.Errand("land", "reviewed").OK()
	approved := w.Get("reviewed")
	Equal(t, "whether the verdict stands", approved.Changes.Review.Approved, true)
	Equal(t, "its reviewers", len(approved.Children), 1)
	Equal(t, "the work that only a pin had", w.Read("approved.txt"), "final\n")

	const mark = "Look once more."
	WantState(t, w.Tell("viewer", mark), task.Succeeded)
	request, err := w.Model.AwaitRequest(w.Ctx, func(r scripted.Request) bool { return r.Contains(mark) })
	Check(t, err)
	Equal(t, "the pictures", ToJSON(request.Pictures), ToJSON([]string{storedPicture}))
}
