//go:build programs && linux

package chaos

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

const (
	// finalText is said only by work that has come to its end.
	finalText = "finished"
	// Isolated writers put marks into workFolder, and then list them in marksFile.
	workFolder, marksFile = "work", "marks"
	// forbiddenFile is what tasks try to write without the access to.
	forbiddenFile = "forbidden"
	// A spender's budget runs out at its fourth call.
	tokenBudget, tokensInCall = 1000, 300
	// mostTokensInCutCall is more than a short conversation has, with its system prompt and tools.
	mostTokensInCutCall = 10_000
)

// recipe is one kind of job.
type recipe struct {
	name string
	// expected is the outcomeOf its task when no fault gets in the way.
	expected string
	play     func(*job)
}

func (r recipe) expectedKey() string { return "recipes that ended as expected: " + r.name }

func outcomeOf(t task.Task) string {
	outcome := string(t.State)
	if t.Error != nil {
		outcome = string(t.Error.Kind)
	}
	// What a task in the checkout shows as its edits may be those of others.
	if t.Changes != nil && t.Changes.State != task.ChangesNone && !t.Changes.InPlace {
		outcome += " " + string(t.Changes.State)
	}
	return outcome
}

var recipes = []recipe{
	{"agent", "succeeded", func(j *job) {
		j.start(j.agent("", scripted.Call("read", Args{"path": "README.md"}), BashStep(j.work()),
			scripted.Call("grep", Args{"pattern": "staged"})))
		j.letWorkAdvance()
		j.say(j.TaskID, "")
		j.finish()
		j.say(j.TaskID, "")
	}},
	{"question", "succeeded", func(j *job) { j.start(j.agent("", askStep)) }},
	{"approval", "succeeded", func(j *job) { j.start(WithAccess(task.AccessAsk, j.agent("", BashStep(j.work())))) }},
	{"children", "succeeded", func(j *job) {
		j.start(j.agent("", DelegateStep(j.agent("asker", askStep)), DelegateStep(j.command()),
			DelegateStep(j.harness("sh "+j.work()))))
	}},
	{"flood", "succeeded", func(j *job) {
		loud := task.Spec{Name: j.Name + "-loud", Command: "seq 30000; echo " + finalText}
		j.start(j.agent("", DelegateStep(loud), scripted.Call("wait_task", nil),
			scripted.Call("get_task", Args{"task_id": loud.Name}),
			scripted.Call("get_task", Args{"task_id": loud.Name, "part": "output", "offset": floodOffset}),
			scripted.Call("list_tasks", nil)))
	}},
	{"refused model", "model_error", func(j *job) {
		j.start(j.agent("", scripted.Fail(scripted.Failure{Status: 400})))
	}},
	{"command", "succeeded", func(j *job) { j.start(task.Spec{Command: j.detach() + j.command().Command}) }},
	{"failing command", "exit_status", func(j *job) {
		j.start(task.Spec{Command: j.work() + "; exit 3", Retries: new(1)})
	}},
	{"harness", "succeeded", func(j *job) {
		j.start(j.harness("say starting", "sh "+j.detach()+j.work(), "sh "+j.work()))
	}},
	{"harness parent", "succeeded", func(j *job) {
		child := j.command()
		child.Background = new(false)
		j.start(j.harness("errand delegate " + ToJSON(child)))
	}},
	{"remote", "succeeded", func(j *job) {
		j.start(task.Spec{Agent: "far", Prompt: oneOf(j.random, "ask", "make") + " " + finalText})
	}},
	{"monitor", "canceled", func(j *job) {
		j.start(task.Spec{Command: j.detach() + "echo $$", Schedule: "@every 1s"})
		j.await(func() bool { rows := j.subtree(); return len(rows) > 0 && rows[0].ExitCode != nil })
		j.cancel()
	}},
	{"parallel", "succeeded", func(j *job) { j.start(task.Spec{Tasks: []task.Spec{j.writer("a"), j.writer("b")}}) }},
	{"chain", "succeeded landed", func(j *job) {
		j.start(task.Spec{
			Isolated: new(true), Chain: []task.Spec{{Command: j.edit("a")}, j.agent("b", BashStep(j.edit("b")))},
		})
	}},
	{"graph", "child_failed", func(j *job) {
		first, last := j.agent("first"), j.command()
		first.ID = "first"
		last.Needs = []string{"doomed"}
		doomed := task.Spec{ID: "doomed", Needs: []string{"first"}, Command: "exit 3"}
		j.start(task.Spec{Isolated: new(false), Tasks: []task.Spec{first, doomed, last}})
	}},
	{"best of", "succeeded landed", func(j *job) {
		spec := j.agent("", BashStep(j.edit("")))
		spec.BestOf = 2
		spec.Judge = new(j.agent("judge", scripted.Say("Winner: try-2, "+finalText)))
		j.start(spec)
	}},
	{"team", "succeeded", playTeam},
	{"landing", "succeeded landed", func(j *job) {
		spec := j.writer("")
		spec.Verify = oneOf(j.random, "", check)
		spec.Retries = new(j.random.IntN(2))
		j.start(spec)
	}},
	{"branch", "succeeded landed", func(j *job) { j.start(withLand(task.LandBranch, j.writer(""))) }},
	{"held", "succeeded held", func(j *job) { j.start(withLand(task.LandManual, j.writer(""))) }},
	{"landing by hand", "succeeded landed", func(j *job) {
		j.start(withLand(task.LandManual, j.writer("")))
		j.finish()
		j.land()
	}},
	{"conflict", "merge_conflict conflict", playConflict},
	{"shared file", "succeeded landed", playSharedFile},
	{"batch", "child_failed", playBatch},
	{"outdated check", "verify_failed rejected", playOutdatedCheck},
	{"protected file", "verify_failed rejected", func(j *job) {
		j.start(task.Spec{Command: "echo changed >README.md && " + j.edit(""), Protect: []string{"README.md"}})
	}},
	{"review", "succeeded landed", func(j *job) { j.start(j.reviewed(2)) }},
	{"rejected review", "review_rejected rejected", func(j *job) { j.start(j.reviewed(reviewRounds + 1)) }},
	{"workflow", "succeeded", playWorkflow},
	{"isolated workflow", "succeeded landed", playIsolatedWorkflow},
	{"checkpoint", "succeeded", playCheckpoint},
	{"sandbox", "succeeded", playSandbox},
	{"canceled writer", "canceled held", func(j *job) {
		j.start(withLand(task.LandAuto, task.Spec{Command: j.edit("") + " && " + j.detach() + j.sleeper()}))
		j.await(j.sleeping)
		j.cancel()
	}},
	{"canceled tree", "canceled", func(j *job) {
		stuck := j.detach() + j.sleeper()
		j.start(j.agent("", DelegateStep(j.agent("thinker", scripted.Hold("never"))),
			DelegateStep(task.Spec{Command: stuck}),
			DelegateStep(j.harness("sh "+stuck)), DelegateStep(task.Spec{Agent: "far", Prompt: "hold"})))
		// A fault may keep any of the children from starting.
		began := time.Now()
		j.await(func() bool { return j.sleeping() && len(j.subtree()) == 5 || time.Since(began) > 3*time.Second })
		j.letWorkAdvance()
		j.cancel()
	}},
	{"budget", "budget", func(j *job) {
		spend := scripted.Spend(scripted.Usage{Input: tokensInCall})
		loop := scripted.Forever(spend, scripted.Call("read", Args{"path": "README.md"}))
		spec := j.agent("", spend, DelegateStep(j.agent("spender", loop)), loop)
		spec.BudgetTokens = tokenBudget
		j.start(spec)
	}},
	{"reader", "succeeded", func(j *job) {
		trespass := "echo " + finalText + "; touch " + forbiddenFile + " || true"
		j.start(WithAccess(task.AccessRead,
			j.agent("", scripted.Call("write", Args{"path": forbiddenFile, "content": "x"}), BashStep(trespass),
				DelegateStep(WithAccess(task.AccessFull, task.Spec{Command: trespass})),
				DelegateStep(task.Spec{Command: trespass}))))
	}},
	{"script", "succeeded", func(j *job) {
		// It outlasts a polite signal, and so goes on asking when its supervisor has been killed.
		ask := fmt.Sprintf("errand exec -b --access full -- touch %s; sleep 0.2; ", forbiddenFile)
		j.start(WithAccess(task.AccessRead,
			task.Spec{Command: "trap '' TERM; " + strings.Repeat(ask, 3) + "echo " + finalText}))
	}},
	{"descent", "succeeded", func(j *job) {
		spec := j.agent("bottom")
		for depth := chaosMaxDepth; depth > 0; depth-- {
			spec = j.agent(fmt.Sprint("depth", depth), DelegateStep(spec))
		}
		spec.Agent = "narrow"
		j.start(spec)
	}},
}

var askStep = scripted.Call("ask_parent", Args{"question": "May I?"})

func withLand(land task.Land, spec task.Spec) task.Spec {
	spec.Land = land
	return spec
}

func (j *job) part(name string) string { return strings.TrimSuffix(j.Name+"-"+name, "-") }

// model speaks one of the three APIs.
func (j *job) model() string { return oneOf(j.random, "acme", "bravo", "charlie") + "/large" }

// agent has a prompt that tells the model who is calling.
func (j *job) agent(part string, steps ...scripted.Step) task.Spec {
	return task.Spec{Model: j.model(), Prompt: "You are " + j.part(part) + ".\n" + scripted.Script(steps...)}
}

func (j *job) harness(lines ...string) task.Spec {
	return task.Spec{Harness: "toy", Prompt: ToyScript(append(lines, "say "+finalText)...)}
}

// work takes long enough to be killed.
func (j *job) work() string { return fmt.Sprintf("sleep 0.%03d", j.random.IntN(400)) }

func (j *job) command() task.Spec { return task.Spec{Command: j.work() + " && echo " + finalText} }

// detach starts a process that leaves its session, its parent and its environment behind.
func (j *job) detach() string { return "(env -i setsid " + j.sleeper() + " >/dev/null 2>&1 &); " }

func (j *job) file(part string) string { return filepath.Join(workFolder, j.part(part)) }

// edit adds a mark that no other run of it makes, and lists the mark once it is in the file.
func (j *job) edit(part string) string {
	return fmt.Sprintf(
		`mark=mark:%s:$ERRAND_TASK:$$ && mkdir -p %s && echo $mark >>%s && echo $mark >>'%s' && %s && echo %s`,
		j.part(part), workFolder, j.file(part), filepath.Join(j.c.notes, marksFile), j.work(), finalText)
}

// writer is a worker of any kind that makes an edit in a worktree.
func (j *job) writer(part string) task.Spec { return j.isolated(part, j.edit(part)) }

func (j *job) isolated(part, command string) task.Spec {
	spec := oneOf(j.random, task.Spec{Command: command}, j.agent(part, BashStep(command)), j.harness("sh "+command))
	spec.Isolated = new(true)
	return spec
}

// playTeam has one member claim an item, edit and complete it, and another send mail.
func playTeam(j *job) {
	members := []task.Spec{j.agent("maker"), j.agent("talker", MailStep(task.Lead, "Hello."))}
	members[0].Name = "maker"
	members[1].Name = "talker"
	j.take(func() (task.Reply, error) {
		reply, err := j.client.CreateTeam(j.ctx, task.TeamSpec{Name: j.Name, Members: members})
		j.TaskID = reply.Task.ID
		return reply, err
	})
	// A team that a fault has ended refuses the rest.
	j.retryCall(func() error {
		_, err := j.client.Board(j.ctx,
			task.BoardRequest{Team: j.TaskID, Action: task.BoardAdd, Subject: "Edit", Key: j.Name})
		return err
	}, task.ErrConflict)
	order := scripted.Script(ClaimStep("1"), BashStep(j.edit("maker")), CompleteStep("1"))
	j.retryCall(func() error {
		reply, err := j.client.Send(j.ctx, task.SendRequest{Team: j.TaskID, To: "maker", Body: order, Key: j.Name})
		if err == nil {
			j.Said = append(j.Said, acknowledged{j.TaskID, reply.MessageID, order})
		}
		return err
	}, task.ErrConflict)
	j.await(func() bool {
		for i, row := range j.subtree() {
			if i > 0 && !row.State.Ended() {
				return false
			}
		}
		j.take(func() (task.Reply, error) {
			return j.client.Shutdown(j.ctx, task.ShutdownRequest{Team: j.TaskID, Action: task.ShutdownEnd})
		}, task.ErrConflict)
		return false
	})
}
