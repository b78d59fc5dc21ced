package e2e

import (
	"bytes"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func TestEndingsThatComeTogetherWakeAParentOnceAndDeliverNothing(t *testing.T) {
	w := NewWorld(t, Setup{})
	first := w.RunUnread("chat", Agent("", scripted.Say("SECRET")))
	second := w.RunUnread("chat", Agent("", scripted.Refuse("SECRET")))
	host := w.Claude("chat")
	line := Receive(w, "a wake-up", host.Posted)
	Contains(t, "the wake-up", line, first+" succeeded")
	Contains(t, "the wake-up", line, second+" failed")
	Equal(t, "whether it holds output", strings.Contains(line, "SECRET"), false)

	asker := host.Call("delegate", Agent("", scripted.Call("ask_parent", Args{"question": "SECRET?"}))).Task
	Contains(t, "the next wake-up", Receive(w, "a wake-up", host.Posted), "Errand: "+asker.ID+" asks a question. Call")
	Equal(t, "the number of notices", len(host.Call("wait_task", Args{"timeout_seconds": 0}).Tasks), 3)
}

func TestWakingFollowsTheConversationThatIsOpen(t *testing.T) {
	w := NewWorld(t, Setup{})
	resumed := w.RunUnread("resumed", task.Spec{Command: "true"})
	host := w.Claude("resumed")
	Contains(t, "the wake-up before any call", Receive(w, "a wake-up", host.Posted), resumed)

	host.TurnTo("cleared")
	started := host.Call("delegate", task.Spec{Command: "true"}).Task
	Equal(t, "the session after a clear", started.SessionID, "cleared")
	Contains(t, "the wake-up", Receive(w, "a wake-up", host.Posted), started.ID)

	other := w.RunUnread("resumed", task.Spec{Command: "true"})
	w.RunUnread("cleared", task.Spec{Command: "true", Wake: task.WakeSilent})
	last := w.RunUnread("cleared", task.Spec{Command: "true"})
	Contains(t, "the wake-up", Receive(w, "a wake-up", host.Posted), "Errand: "+last+" succeeded. ")
	host.TurnTo("resumed")
	Contains(t, "the wake-up on going back", Receive(w, "a wake-up", host.Posted), "Errand: "+other+" succeeded. ")
}

func TestWakingOutlastsACrashAndLeavesAStoppedDaemonStopped(t *testing.T) {
	w := NewWorld(t, Setup{})
	host := w.Claude("chat")
	id := host.Call("delegate", Agent("", scripted.Hold("work"), scripted.Say("done"))).Task.ID
	w.AwaitHeld("work", 1)
	w.KillDaemon()
	w.Model.Release("work")
	Contains(t, "the wake-up", Receive(w, "a wake-up", host.Posted), id+" succeeded")

	// Until a watcher has connected it starts a daemon like any client, and may find that one gone.
	for remarks := new(bytes.Buffer); !strings.Contains(remarks.String(), "has been stopped"); {
		watcher := w.HookProgram("pi", "idle", Args{"session_id": "other"})
		watcher.Stderr = remarks
		Check(t, watcher.Start())
		ended := make(chan error, 1)
		go func() { ended <- watcher.Wait() }()
		for len(ended) == 0 {
			w.Errand("daemon", "stop").OK()
		}
		<-ended // Only now may its remarks be read.
	}
}

func TestCodexIsWokenOnlyOnceItsTurnHasEnded(t *testing.T) {
	w := NewWorld(t, Setup{})
	host := w.Codex("thread-1")
	host.Record("event_msg", Args{"type": "task_started"})
	read := host.Call("delegate", task.Spec{Command: "true"})
	Contains(t, "the advice", read.Next, "you will be woken")
	Equal(t, "the session", read.Task.SessionID, "thread-1")
	_, err := w.Client.WithSession("thread-1").News(w.Ctx, task.NewsRequest{Until: task.UntilFresh})
	Check(t, err)
	host.Call("get_task", Args{"task_id": read.Task.ID})

	unread := host.Call("delegate", task.Spec{Command: "false"}).Task.ID
	w.AwaitState(unread, task.Failed)
	host.Record("event_msg", Args{"type": "task_complete"})
	host.Queued.Await(1)
	Contains(t, "the queue", w.Read("queue"), "queue --thread=thread-1 --message=Errand: "+unread+" failed. ")
	Equal(t, "the number of messages", strings.Count(w.Read("queue"), "\n"), 1)
}

func TestAHeadlessParentIsHeldUntilItHasANotice(t *testing.T) {
	w := NewWorld(t, Setup{})
	const headless = "CLAUDE_CODE_ENTRYPOINT=sdk-cli"
	stop := Args{"session_id": "chat"}
	Equal(t, "the decision with no tasks", w.Hook("claude", "stop", stop, headless).Decision, "")

	id := w.StartIn("chat",
		Agent("", scripted.Hold("work"), scripted.Call("ask_parent", Args{"question": "Which?"}), scripted.Say("done")))
	Equal(t, "the decision at a terminal", w.Hook("claude", "stop", stop, "CLAUDE_CODE_ENTRYPOINT=cli").Decision, "")
	held := w.HookProgram("claude", "stop", stop, headless)
	var printed bytes.Buffer
	held.Stdout = &printed
	Check(t, held.Start())
	w.AwaitHeld("work", 1)
	w.Model.Release("work")
	Check(t, held.Wait())
	Contains(t, "the reply", printed.String(), `"decision":"block","reason":"Errand: `+id+" asks a question")

	// A parent that ignores the question is let go, since nothing more can come.
	Equal(t, "the decision on a repeat", w.Hook("claude", "stop", stop, headless).Decision, "")
	w.Errand("message", id, "That one.").OK()
	Contains(t, "the reason", w.Hook("gemini", "stop", stop).Reason+w.Hook("pi", "stop", stop).Reason, id+" succeeded")
}

func TestANewConversationIsToldWhatOthersLeftInItsProject(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	greeting := func(session string) string {
		return w.Hook("claude", "start", Args{"session_id": session}).HookSpecificOutput.AdditionalContext
	}
	Equal(t, "the first greeting", greeting("new"), "")
	w.Write("sub/file", "")
	result := w.RunUnread("old", task.Spec{Name: "SECRET", Command: "echo SECRET", Cwd: "sub"})
	question := w.RunUnread("old", Agent("", scripted.Call("ask_parent", Args{"question": "SECRET?"})))
	w.RunUnread("old", task.Spec{Command: "true", Cwd: w.UserHome})

	line := greeting("new")
	Contains(t, "the greeting", line, "("+question+" asks a question, "+result+" succeeded)")
	Equal(t, "whether it is one line with no task's text", strings.Contains(line, "\n") ||
		strings.Contains(line, "SECRET"), false)
	Contains(t, "Codex's instructions", w.Codex("thread").Session.InitializeResult().Instructions, line)

	w.MCP().Call("get_task", Args{"task_id": result, "parent": "new"})
	Contains(t, "a later greeting", greeting("newer"), "("+question+" asks a question)")
	Contains(t, "the greeting of the parent itself", greeting("old"), result+" succeeded")
}

func TestAHostInAReadOnlyModeGetsOnlyReadTasks(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Run(Agent("writer", scripted.Say("done")))
	claude, codex := w.MCPAs("claude-code"), w.Codex("thread")
	plans := func(tool string, arguments Args) ToolReply {
		// The hook overrules what a model claims.
		arguments["_parent"] = Args{"read_only": false}
		input := Args{
			"session_id": "chat", "transcript_path": "none", "permission_mode": "plan", "tool_input": arguments,
		}
		return claude.Try(tool, w.Hook("claude", "call", input).HookSpecificOutput.UpdatedInput)
	}
	sandboxed := func(tool string, arguments Args) ToolReply {
		codex.Meta["x-codex-turn-metadata"] = Args{"sandbox_mode": "read-only"}
		return codex.Try(tool, arguments)
	}
	for _, call := range []func(string, Args) ToolReply{plans, sandboxed} {
		Equal(t, "the default access", call("delegate", Args{"command": "true"}).Task.Access, task.AccessRead)
		Contains(t, "the refusal", call("delegate", Args{"tasks": []Args{{"command": "true", "access": "write"}}}).Raw,
			"allows only read")
		Contains(t, "the refusal", call("message_task", Args{"task_id": "writer", "message": "Change it."}).Raw,
			"forbidden")
	}
	delete(codex.Meta, "x-codex-turn-metadata")
	Equal(t, "the access in another mode", codex.Call("delegate", Args{"command": "true"}).Task.Access,
		task.AccessWrite)
	codex.Record("event_msg", Args{"type": "task_started", "collaboration_mode_kind": "plan"})
	Equal(t, "the access in plan mode", codex.Call("delegate", Args{"command": "true"}).Task.Access, task.AccessRead)
}

func TestAWaitEndsBeforeTheHostGivesItUp(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Write(w.AtHome(codexSettings), "[mcp_servers.errand]\ntool_timeout_sec = 0.2\n")
	w.Write(w.AtHome(geminiSettings), `{"mcpServers": {"errand": {"timeout": 200}}}`)
	id := w.Start(Agent("", scripted.Hold("never")))
	for _, client := range []string{"codex-mcp-client", "gemini-cli-mcp-client"} {
		Equal(t, "timed_out", w.MCPAs(client).Call("wait_task", Args{"task_id": id, "timeout_seconds": 3600}).TimedOut,
			true)
	}
}

func TestAHookNeverBlocksItsHostByAccident(t *testing.T) {
	w := NewWorld(t, Setup{})
	// Status 2 would tell a host to refuse the call, or to go on with the turn.
	w.Errand("hook", "claude", "stop").Exits(1)
	w.Finish(w.HookProgram("claude", "stop", Args{})).Exits(1)
	w.Finish(w.HookProgram("claude", "later", Args{"session_id": "chat"})).Exits(1)
	w.RunUnread("old", task.Spec{Command: "true"})
	inside := w.Run(task.Spec{Command: `echo '{"session_id":"worker"}' | errand hook claude start`})
	WantState(t, inside, task.Succeeded)
	Equal(t, "what a worker is told", inside.Output, "")
}

func TestASessionThatTheUserNamesOverrulesTheHosts(t *testing.T) {
	w := NewWorld(t, Setup{Env: []string{"ERRAND_SESSION=mine"}})
	host := w.Claude("chat")
	started := host.Call("delegate", task.Spec{Command: "true"}).Task
	Equal(t, "the session", started.SessionID, "mine")
	Contains(t, "the wake-up", Receive(w, "a wake-up", host.Posted), started.ID)
	Contains(t, "the greeting", w.Hook("claude", "start",
		Args{"session_id": "chat"}).HookSpecificOutput.AdditionalContext, "This conversation has unread")
}
