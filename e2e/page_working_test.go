//go:build programs

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func TestSmokePageStartsAndFindsWork(t *testing.T) {
	w := NewWorld(t, Setup{
		Git: true, Timeout: pageTimeout,
		Settings: "[models.\"acme/other\"]\ninput_usd_per_mtok = 1\noutput_usd_per_mtok = 1\n",
	})
	browser := w.Browser()

	browser.Play("startAPrompt", nil)
	started := w.AwaitAllEnded()
	Equal(t, "the number of tasks", len(started), 1)
	Equal(t, "its agent and model", started[0].Agent+" "+started[0].Model, "worker acme/other")
	Equal(t, "whether its gate isolated it", w.Get(started[0].ID).Changes.InPlace, false)

	other := filepath.Join(filepath.Dir(w.Project), "other")
	Check(t, os.Mkdir(other, 0o700))
	w.Git("init", other)
	w.Write("../other/.errand/workflows/greet.js", savedScript("greet", "return 'hello ' + args.who"))
	w.Errand("trust", other).OK()
	_, err := w.Client.WithDir(other).Delegate(w.Ctx, task.Spec{Command: "true"})
	Check(t, err)
	browser.Play("startAWorkflowElsewhere", nil)
	browser.Play("findATask", nil)
}

func TestSmokePageShowsWorkAsItIs(t *testing.T) {
	w := NewWorld(t, Setup{Git: true, Timeout: pageTimeout})
	browser := w.Browser()

	w.Run(task.Spec{Name: "contest", BestOf: 3, Command: "echo $$ >entry", Verify: "true"})
	browser.Play("compareTries", nil)

	w.Run(task.Spec{Name: "halfway", Command: "touch half; exit 1", Isolated: new(true)})
	w.Run(task.Spec{Name: "wordy", Command: "touch a", Verify: "test ! -e a || { seq 30; false; }"})
	w.Run(task.Spec{Name: "plan", Tasks: []task.Spec{
		{ID: "first", Command: "false"}, {Name: "after", Command: "true", Needs: []string{"first"}},
	}})
	w.Start(task.Spec{Name: "watch", Command: "echo down; exit 3", Schedule: everySecond})
	browser.Play("readFailures", nil)
	w.Errand("cancel", "watch").OK()

	reads := func(count int) (steps []scripted.Step) {
		for range count {
			steps = append(steps, scripted.Call("read", Args{"path": "README.md", "limit": count + len(steps)}))
		}
		return steps
	}
	w.Start(Agent("talker", scripted.Together(reads(40)...), scripted.Hold("go on"),
		scripted.Together(reads(120)...), scripted.Say("All read.")))
	w.AwaitHeld("go on", 1)
	browser.Play("followATranscript", Cues{"go on": func() { w.Model.Release("go on") }})
}
