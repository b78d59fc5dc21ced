package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/task"
)

func TestWorkflowRetryRunsOnlyTheTwoThatFailed(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := workflowOf(`
		const items = [...Array(102).keys()]
		const answers = await parallel(items.map(i => () => agent(steps({
			say: 'item ' + i, holds: i >= 60 ? ['late'] : [],
			failures: i == 7 || i == 80 ? [{status: 400, times: 1}] : [],
		}))))
		log('mapped')
		return items.filter(i => answers[i] !== 'item ' + i)`)
	id := w.StartIn("another", spec)
	w.AwaitHeld("late", 8)
	w.KillDaemon()
	w.Model.Release("late")
	first := w.Wait(id)[0]
	wantReturn(t, first, "[7,80]")
	Equal(t, "the calls, and those that the model answered",
		fmt.Sprint(len(first.Children), first.Usage.Steps), "102 100")

	w.KillDaemon()
	second := w.Errand("retry", id, "--json").OK().JSON().Task
	Equal(t, "what is left", len(Decode[[]int](t, string(second.Result))), 0)
	Equal(t, "the same after a retry", fmt.Sprint(len(second.Children), second.Usage.Steps), "104 102")
	Equal(t, "the notes of two runs", strings.Count(w.Errand("logs", id).OK().Stdout, "mapped"), 2)
}

func TestWorkflowRetryRepeatsWhatFollowsChangedFiles(t *testing.T) {
	for name, c := range map[string]struct {
		git, isolated bool
		mend, want    string
	}{
		"no change":          {git: true, mend: "true", want: "mend"},
		"in a checkout":      {git: true, mend: "echo new > f.txt", want: "mend test"},
		"in a worktree":      {git: true, isolated: true, mend: "echo new > f.txt", want: "mend test"},
		"worktree as it was": {git: true, isolated: true, mend: "true", want: "mend"},
		"in a folder":        {mend: "echo new > f.txt", want: "mend test"},
		"folder as it was":   {mend: "true", want: "mend"},
	} {
		t.Run(name, func(t *testing.T) {
			w := NewWorld(t, Setup{Git: c.git})
			outside := t.TempDir()
			spec := workflowOf(`
				const sh = (name, command) =>
					errand.exec(['sh', '-c', 'echo ' + name + ' >> "$0/ran"; ' + command, args.dir])
				const [mended] = await Promise.all([
					sh('mend', 'test -f "$0/go" && ' + args.mend), sh('sibling', 'touch kept')])
				await sh('test', 'true')
				if (!mended.ok) throw new Error('not mended')`)
			spec.Args, spec.Isolated = []byte(ToJSON(Args{"dir": outside, "mend": c.mend})), &c.isolated
			WantFailure(t, w.Run(spec), task.ErrScript)
			for _, file := range []string{"go", "ran"} {
				Check(t, os.WriteFile(filepath.Join(outside, file), nil, 0o600))
			}
			w.Errand("retry", "flow").OK()
			ran, err := os.ReadFile(filepath.Join(outside, "ran"))
			Check(t, err)
			Equal(t, "what ran again", strings.Join(strings.Fields(string(ran)), " "), c.want)
			w.Read("kept")
		})
	}
}

func TestWorkflowRetryKeepsTheStepsOfAFailedCall(t *testing.T) {
	w := NewWorld(t, Setup{})
	first := w.Run(workflowOf(`
		const chain = [{prompt: say('a')}, {prompt: steps({say: 'b', failures: [{status: 400, times: 1}]})}]
		return (await errand.task({chain})).state`))
	wantReturn(t, first, `"failed"`)
	w.Errand("retry", "flow").OK()
	second := w.Get("flow")
	wantReturn(t, second, `"succeeded"`)
	Equal(t, "the model's answers", second.Usage.Steps, 2)
}

func TestWorkflowRetryStartsAfreshAfterADiscard(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := workflowOf(`await errand.exec(['touch', 'made'])`)
	spec.Land = task.LandManual
	WantChanges(t, w.Run(spec), task.ChangesHeld)
	w.Errand("discard", "flow").OK()
	Equal(t, "its edits", fmt.Sprint(w.Errand("retry", "flow", "--json").OK().JSON().Task.Changes.Files), "[made]")
}

func TestWaitingWorkflowHoldsNoSlotAndNoProcess(t *testing.T) {
	w := NewWorld(t, Setup{Settings: "[limits]\nconcurrency = 1\n"})
	w.Start(workflowOf(`
		log('before')
		const short = new Promise(done => setTimeout(done, 100, 'short'))
		const long = new Promise(done => setTimeout(done, 36e5, 'long'))
		const winner = await Promise.race([agent(steps({holds: ['slow'], say: 'slow'})), short, long])
		return [winner, await agent(steps({holds: ['last'], say: 'last'}))]`))
	w.Await("flow", func(row task.Task) bool { return row.Progress != nil && row.Progress.Total == 4 })
	daemon := w.Daemon().PID
	w.Poll("the script's process to end", func() bool { return len(ChildrenOf(w, daemon)) == 0 })
	w.Model.Release("slow")
	w.AwaitHeld("last", 1)
	w.KillDaemon()
	w.Model.Release("last")
	wantReturn(t, w.Wait("flow")[0], `["short","last"]`)
	Equal(t, "the log", w.Errand("logs", "flow").OK().Stdout, "before\n")
}

// The agents end in a seeded order, and the daemon is killed at seeded points while they do.
func TestWorkflowKeepsItsOrderThroughKills(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := NewWorld(t, Setup{})
			random := rand.New(rand.NewPCG(seed, 0))
			w.Start(workflowOf(`
				const order = []
				const all = [0, 1, 2, 3, 4, 5].map(i => agent(steps({holds: ['gate' + i], say: '' + i})))
				const winner = Promise.race(all).then(first => agent(say('won ' + first)))
				await Promise.all(all.map(async answer =>
					order.push(await agent(say(await answer + ':' + order.length)))))
				return [await winner, ...order]`))
			order := random.Perm(6)
			for i, gate := range order {
				w.Model.Release(fmt.Sprint("gate", gate))
				if i == 0 {
					w.Await("flow", func(row task.Task) bool { return row.Progress != nil && row.Progress.Current > 0 })
				}
				if random.IntN(3) > 0 {
					w.Get("flow")
					w.KillDaemon()
				}
			}
			first := w.Wait("flow")[0]
			Contains(t, "the result", string(first.Result), fmt.Sprintf(`["won %d",`, order[0]))
			w.Errand("retry", "flow").OK()
			second := w.Get("flow")
			wantReturn(t, second, string(first.Result))
			Equal(t, "the tasks and the model's answers", fmt.Sprint(len(second.Children), second.Usage.Steps), "13 13")
		})
	}
}

func TestWorkflowTimerRunsOnWhileTheDaemonIsDown(t *testing.T) {
	w := NewWorld(t, Setup{})
	// Set anew at each start, the timer would never ring between two kills.
	id := w.Start(workflowOf(`await new Promise(done => setTimeout(done, 3000)); return 'rang'`))
	w.Poll("the timer", func() bool {
		waited, err := w.Client.Wait(w.Ctx, task.WaitRequest{Tasks: []string{id}, TimeoutSeconds: new(2.0)})
		Check(t, err)
		w.KillDaemon()
		return !waited.TimedOut
	})
	wantReturn(t, w.Get(id), `"rang"`)
}
