package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// scriptHelpers is one line, so that a script's own lines keep their numbers.
const scriptHelpers = `const steps = (...steps) => 'Go. #script\n' + JSON.stringify({steps}); ` +
	`const say = text => steps({say: text}); ` +
	`const bash = command => ({calls: [{name: 'bash', args: {command}}]}); `

func workflowOf(script string) task.Spec {
	return task.Spec{Name: "flow", Script: scriptHelpers + script}
}

func wantReturn(t *testing.T, ended task.Task, want string) {
	t.Helper()
	WantState(t, ended, task.Succeeded)
	Equal(t, "the result", string(ended.Result), want)
}

func TestWorkflowFromAFile(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write("list.js",
		"\uFEFF// A list.\r\nexport const meta = {name: 'lister', description: 'Lists'}\r\n"+scriptHelpers+`
		phase('Find')
		const found = await errand.exec(['printf', '%s\\n', args.first, '$HOME; *', args.count])
		log('found', {ok: found.ok})
		phase('Ask')
		return parallel(found.output.trim().split('\n').map(line => () => agent(say(line), {label: line})))`)
	ended := w.Errand("run", "-f", "list.js", "--json",
		"--args", `{"count": 2}`, "--arg", "first=a,b=c").OK().JSON().Task
	Equal(t, "the result", strings.Join(Decode[[]string](t, string(ended.Result)), "|"), "a,b=c|$HOME; *|2")
	Equal(t, "the kind and title", string(ended.Kind)+" "+ended.DisplayName, "workflow lister")
	Equal(t, "the phases", ended.Children[0].Phase+" "+ended.Children[3].Phase, "Find Ask")
	Equal(t, "the progress", *ended.Progress, task.Progress{Current: 4, Total: 4, Label: "Ask"})
	Equal(t, "the log", w.Errand("logs", ended.ID).OK().Stdout, "== Find\nfound {\"ok\":true}\n== Ask\n")

	w.Write("text.js", `return "plain " + args`)
	Equal(t, "text", w.Errand("run", "-f", "text.js", "--args", `"words"`).OK().Stdout, "plain words\n")
	Contains(t, "bad arguments", w.Errand("run", "-f", "text.js", "--args", "{").Exits(2).Stderr, "not JSON")
	Contains(t, "a wrong harness", w.Errand("run", "-f", "text.js", "--harness", "nobody").Exits(2).Stderr, "nobody")
	w.Write("big.js", "//"+strings.Repeat("x", task.MaxTextBytes))
	Contains(t, "a large script", w.Errand("run", "-f", "big.js").Exits(2).Stderr, "1 MiB")
}

func TestWorkflowFromAHostAndAsAStep(t *testing.T) {
	w := NewWorld(t, Setup{})
	host := w.MCP()
	host.Call("delegate", Args{
		"name": "inline", "args": Args{"n": 3},
		"script": scriptHelpers +
			`return (await parallel([...Array(args.n)].map((_, i) => () => agent(say('' + i))))).length`,
	})
	notices := host.Collect()
	Equal(t, "the notices", len(notices), 1)
	Equal(t, "the result", string(w.Get("inline").Result), "3")

	chain := w.Run(task.Spec{Chain: []task.Spec{
		workflowOf(`return {word: await agent(say('tea'))}`),
		{Prompt: "Drink {previous.word}. " + scripted.Script(scripted.Say("{{user}}"))},
	}})
	Contains(t, "the chain's output", chain.Output, "Drink tea.")
}

func TestWorkflowGivesWhatClaudeCodeGives(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write("inner.js",
		"export const meta = {name: 'inner'}\nreturn [args.n + 1, await workflow('x').catch(() => 'deep')]")
	ended := w.Run(workflowOf(`
		const schema = {type: 'object', properties: {n: {type: 'number'}}, required: ['n']}
		const throws = promise => promise.then(() => 'kept', () => 'threw')
		return [
			await agent(steps({failures: [{status: 400}], say: 'never'})),
			await agent(say('Blocked: no key'), {model: 'sonnet', agentType: 'Explore', effort: 'odd', unknown: 1}),
			await agent(say('{"n": 1}'), {schema, model: 'inherit', agentType: 'general-purpose'}),
			await throws(agent(steps({forever: [{say: 'prose'}]}), {schema})),
			await throws(agent('x', {agentType: 'nobody'})),
			await throws(agent('x', {schema: {type: 'string'}})),
			await throws(parallel([Promise.resolve(1)])),
			await parallel([() => { throw new Error('x') }, async () => ({f() {}, n: 2})]),
			await pipeline([0, 1, 2], n => n == 1 ? null : n, (n, item, i) => { if (i == 2) throw 1; return n + 'x' }),
			await workflow({scriptPath: 'inner.js'}, '{"n": 1}'),
			await new Promise(done => { clearTimeout(setTimeout(done, 0, 'cleared')); setTimeout(done, 1, 'timer') }),
			[budget.total, budget.remaining() === Infinity, budget.spent() > 0, typeof args, typeof meta],
			await agent(steps(bash('echo held > held.txt'), {say: 'wrote'}), {isolation: 'worktree'}),
		]`))
	wantReturn(t, ended, `[null,"Blocked: no key",{"n":1},"threw","threw","threw","threw",[null,{"n":2}],`+
		`["0x",null,null],[2,"deep"],"timer",[null,true,true,"undefined","undefined"],"wrote"]`)
	Equal(t, "the worktree's edits", ended.Children[len(ended.Children)-1].Changes, task.ChangesHeld)
	w.WantNoFile("held.txt")
}

func TestWorkflowMessagesLandsAndAsks(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	asking := w.Run(workflowOf(`
		const first = await errand.task({prompt: steps(bash('echo one > f.txt'), {say: 'one'}), land: 'manual'})
		const second = await errand.message(first.id, steps(bash('echo two >> f.txt # sequel'), {say: 'two'}))
		const [answer, other] = await Promise.all([errand.ask('Land it?'), errand.ask('Sure?')])
		const landed = await errand.land(first.id)
		const failed = await errand.exec(['sh', '-c', 'seq 30000; exit 3'])
		return [second.turn, second.output, answer, other, landed.changes.state,
			failed.ok, failed.exit_code, failed.output.split('\n').length,
			await errand.message('nobody', 'x').catch(() => 'threw')]`))
	Equal(t, "the question", asking.InputRequest.Prompt, "Land it?")
	w.KillDaemon()
	w.Errand("message", "flow", "yes").OK()
	w.Await("flow", func(task.Task) bool {
		question := w.Get("flow").InputRequest
		return question != nil && question.Prompt == "Sure?"
	})
	w.Errand("message", "flow", "quite").OK()
	wantReturn(t, w.Wait("flow")[0], `[2,"two","yes","quite","landed",false,3,30001,"threw"]`)
	Equal(t, "the file", w.Read("f.txt"), "one\ntwo\n")
	found := w.Errand("list", "--search", "sequel", "--json").OK()
	Contains(t, "a search for the message", found.Stdout, w.Get("flow").Children[0].ID)
}

func TestWorkflowThatThrowsCancelsItsCalls(t *testing.T) {
	w := NewWorld(t, Setup{})
	spec := workflowOf("agent(steps({holds: ['never'], say: 'x'}))\nawait agent(say('a'))\nnull.field")
	spec.ScriptFile = "broken.js"
	ended := w.Run(spec)
	WantFailure(t, ended, task.ErrScript)
	Contains(t, "the error", ended.Error.Message, "broken.js:3: TypeError")
	Equal(t, "the call that still ran", ended.Children[0].State, task.Canceled)
}

func TestWorkflowStaysWithinItsLimits(t *testing.T) {
	w := NewWorld(t, Setup{Settings: "[limits]\nmax_workflow_calls = 8\nmax_tree_tasks = 4\nmax_depth = 2\n"})
	busy := w.Start(task.Spec{Script: `for (;;) {}`})
	for script, words := range map[string]string{
		"\nlet x = = 1":                               "script:2: SyntaxError",
		`import fs from 'fs'`:                         "script:1: SyntaxError",
		`Date.now()`:                                  "the clock is not available",
		`new Date()`:                                  "the clock is not available",
		`Math.random()`:                               "Math.random() is not available",
		`(() => {}).constructor('1')`:                 "making code from text is not available",
		`fetch('x')`:                                  "'fetch' is not defined",
		`await new Promise(() => {})`:                 "no call or timer will settle",
		`const f = () => f() + 1; f()`:                "stack overflow",
		`for (;;) await agent('Go.')`:                 "at most 8 calls (limits.max_workflow_calls)",
		`await errand.exec('ls | wc')`:                "as a list",
		`await errand.task({promt: 'x'})`:             `unknown field "promt"`,
		`return 'x'.repeat(2 << 20)`:                  "over the limit of 1 MiB",
		`await errand.exec(['ls'], {access: 'full'})`: "cannot give full",
		`await errand.exec(['ls'], {cwd: '/'})`:       "inside its directory",
		`await parallel([() => { for (const all = [];;) all.push(new ArrayBuffer(1e7)) }])`: "256 MB",
	} {
		ended := w.Run(task.Spec{Script: script})
		WantFailure(t, ended, task.ErrScript)
		Contains(t, script, ended.Error.Message, words)
	}

	w.Write(w.AtHome(".ssh/id_test"), "a dummy key")
	reader := w.Run(task.Spec{
		Script: `return (await errand.exec(['cat', args])).ok`, Args: []byte(ToJSON(w.AtHome(".ssh/id_test"))),
	})
	wantReturn(t, reader, "false")

	nested := w.Run(task.Spec{
		Script: `return (await errand.task({script: args, args})).error.message`,
		Args:   []byte(`"await errand.task({script: args, args})"`),
	})
	Contains(t, "endless nesting", nested.Output, "workflows nest at most 2 deep")

	spender := workflowOf(`for (const i of [1, 2, 3]) await parallel([() => agent(say('' + i))])`)
	spender.BudgetTokens = 1
	WantFailure(t, w.Run(spender), task.ErrBudget)
	Equal(t, "its calls after a retry",
		len(w.Errand("retry", "flow", "--budget-tokens", "1000000", "--json").OK().JSON().Task.Children), 3)

	Contains(t, "a busy loop", w.Wait(busy)[0].Error.Message, "look for an endless loop")
}

func TestWorkflowRunsWhereItIsMoved(t *testing.T) {
	w := NewWorld(t, Setup{})
	spec := workflowOf(`
		await agent('Go.', {model: 'opus'})
		await errand.task({prompt: 'Go.', model: 'acme/large'})`)
	spec.Model = "acme/other"
	ended := w.Run(spec)
	Equal(t, "the calls", len(ended.Children), 2)
	for _, child := range ended.Children {
		Equal(t, "the model", w.Get(child.ID).Model, "acme/other")
	}

	w.Configure(Setup{Settings: ToyHarness("toy")})
	spec.Model, spec.Harness = "", "toy"
	ended = w.Run(spec)
	WantState(t, ended, task.Succeeded)
	Equal(t, "the calls on a harness", len(ended.Children), 2)
	for _, child := range ended.Children {
		moved := w.Get(child.ID)
		Equal(t, "the harness", moved.Harness, "toy")
		Equal(t, "it was given Claude's alias", strings.Contains(moved.Model, "opus"), false)
	}
}

func TestIsolatedWorkflowLandsOnceBehindItsGate(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	spec := workflowOf(`
		await errand.exec(['sh', '-c', 'echo a > a.txt'])
		await agent(steps(bash('cat a.txt > b.txt'), {say: 'first'}, bash('touch mended'), {say: 'second'}))
		await agent(steps({holds: ['last'], say: 'x'}), {agentType: 'Explore'})
		return 'done'`)
	spec.Verify = "test -f b.txt && test -f mended"
	w.Start(spec)
	w.AwaitHeld("last", 1)
	w.WantNoFile("a.txt")
	w.Model.Release("last")
	ended := w.Wait("flow")[0]
	wantReturn(t, ended, `"done"`)
	WantChanges(t, ended, task.ChangesLanded)
	Equal(t, "what landed", fmt.Sprint(ended.Changes.Files, ended.Changes.Verified), "[a.txt b.txt mended] true")

	reviewed := task.Spec{Script: `await errand.exec(['touch', 'c.txt'])`, Review: &task.Spec{
		Prompt: scripted.Script(scripted.Call("report_result", Args{"result": Args{"approved": true}})),
	}}
	Equal(t, "the review", w.Landed(reviewed).Changes.Review.Approved, true)
}
