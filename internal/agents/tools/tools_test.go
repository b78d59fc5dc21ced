package tools_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/internal/agents/tools"
	"github.com/errand/errand/task"
)

func running() task.Task {
	return task.Task{
		ID: id("task", 0), Name: "brisk-otter", Kind: task.KindAgent, State: task.Running, Cwd: "/some/where",
		DisplayName: strings.Repeat("x", 60), Progress: &task.Progress{Current: 3, Total: 5, Label: "the tests"},
	}
}

func TestDefinitionsAreFlat(t *testing.T) {
	t.Parallel()
	for _, tool := range allTools() {
		var schema struct {
			Type       string
			Properties map[string]struct{ Type string }
		}
		if err := json.Unmarshal(tool.HostSchema, &schema); err != nil || schema.Type != "object" {
			t.Errorf("%s: %v in %s", tool.Name, err, tool.Schema)
		}
		for name, property := range schema.Properties {
			if property.Type == "" {
				t.Errorf("%s: %s has no type", tool.Name, name)
			}
		}
		if schema.Properties["parent"].Type != "string" {
			t.Errorf("%s does not accept parent", tool.Name)
		}
		// It has parent in the place of conversation and script_file.
		if tool.Name == "delegate" && len(schema.Properties) != reflect.TypeFor[task.Spec]().NumField()-1 {
			t.Errorf("delegate does not offer every field of a spec: %s", tool.Schema)
		}
	}
}

func TestArgumentsReachTheBackend(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		tool, arguments string
		want            []any
	}{
		{"delegate", `{"prompt":"p","parent":"s"}`, []any{task.Spec{Prompt: "p", Key: "call"}}},
		{"delegate", `{"prompt":"p","key":"k","background":false}`, []any{
			task.Spec{Prompt: "p", Key: "k"},
			task.WaitRequest{Tasks: []string{id("task", 0)}, TimeoutSeconds: new(25.0), Foreground: true},
		}},
		{"wait_task", ``, []any{task.WaitRequest{TimeoutSeconds: new(25.0)}}},
		{"wait_task", `{"task_id":"a","task_ids":["b"],"any":true,"timeout_seconds":0}`, []any{
			task.WaitRequest{Tasks: []string{"a", "b"}, Any: true, TimeoutSeconds: new(0.0)},
		}},
		{"list_tasks", `{"all":true,"state":"failed","kind":"group"}`, []any{
			task.ListRequest{All: true, State: task.Failed, Kind: task.KindGroup, Limit: 40},
		}},
		{"get_task", `{"task_id":"a","turn":2}`, []any{task.GetRequest{Task: "a", Turn: 2}}},
		{"message_task",
			`{"task_id":"a","message":"m","in_reply_to":"q","model":"x/y","budget_usd":1,"budget_tokens":2}`, []any{
				task.MessageRequest{
					Task: "a", Message: "m", InReplyTo: "q", Model: "x/y",
					Budget: task.Budget{BudgetUSD: 1, BudgetTokens: 2},
				},
			}},
		{"cancel_task", `{"task_id":"a"}`, []any{"a"}},
		{"list_agents", `{"query":"go"}`, []any{task.AgentsRequest{Query: "go"}}},
		{"ask_parent", `{"question":"q"}`, []any{task.Question{Prompt: "q", Key: "call"}}},
		{"report_progress", `{"current":1,"total":2,"label":"l"}`, []any{
			task.Progress{Current: 1, Total: 2, Label: "l"},
		}},
		{"report_result", `{"result":[1],"artifacts":[{"name":"n"}]}`, []any{
			task.Report{Result: json.RawMessage(`[1]`), Artifacts: []task.Artifact{{Name: "n"}}},
		}},
	} {
		b := &backend{tasks: []task.Task{running()}}
		got := run(t, test.tool,
			tools.Call{Backend: b, Arguments: []byte(test.arguments), ID: "call", DefaultWait: 25 * time.Second})
		if got.IsError || !reflect.DeepEqual(b.asked, test.want) {
			t.Errorf("%s %s asked %+v, want %+v; reply: %s", test.tool, test.arguments, b.asked, test.want, got.JSON)
		}
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for _, test := range [][3]string{
		{"delegate", `{"promt":"p"}`, `did you mean "prompt"`},
		{"get_task", `{}`, "task_id is required"},
		{"get_task", `{"task_id":"t","part":"outptu"}`, "choose from: artifacts, children"},
		{"get_task", `{"task_id":"t","part":"transcript","offset":-1}`, "offset"},
		{"get_task", `{"task_id":"t","offset":9}`, "offset must be from 0 to 0"},
		{"get_task", `{"task_id":"t","part":"files","offset":9}`, "offset must be from 0 to 0"},
		{"wait_task", `{"timeout_seconds":86401}`, "from 0 to 86400"},
		{"wait_task", `{"task_ids":"a, b"}`, "task_ids: expected a list"},
		{"report_result", `{}`, "result, artifacts or outcome is required"},
	} {
		got := (&backend{tasks: []task.Task{running()}}).call(t, test[0], "%s", test[1])
		if !got.IsError || got.Error.Kind != task.ErrInvalid || !strings.Contains(got.Error.Message, test[2]) {
			t.Errorf("%s %s gave %s, want a refusal with %q", test[0], test[1], got.JSON, test[2])
		}
	}
}

func TestAWaitWithNoNewsIsTiny(t *testing.T) {
	t.Parallel()
	for _, tasks := range [][]task.Task{nil, {running()}} {
		got := (&backend{tasks: tasks, timedOut: true}).call(t, "wait_task", `{}`)
		if len(got.JSON) >= 300 || !got.TimedOut || got.Tasks == nil || len(got.Tasks) != len(tasks) || got.Next == "" {
			t.Errorf("the reply has %d bytes: %s", len(got.JSON), got.JSON)
		}
	}
}

func TestAWaitKeepsTheTaskThatEndedIt(t *testing.T) {
	t.Parallel()
	tasks := copies(running(), 500)
	tasks[499].State, tasks[499].Output = task.Succeeded, "the answer"
	got := (&backend{tasks: tasks}).call(t, "wait_task", `{"any":true}`)
	if last := got.Tasks[len(got.Tasks)-1]; last.Output != "the answer" || !slices.Contains(got.Cut, "tasks") {
		t.Errorf("the last task is %+v, and cut is %v", last, got.Cut)
	}
}

func TestAWaitShowsTheEndOfACommandOnce(t *testing.T) {
	t.Parallel()
	ended := task.Task{
		Kind: task.KindCommand, State: task.Failed, Summary: "FAIL", Output: strings.Repeat("ok\n", 20_000) + "FAIL",
	}
	got := (&backend{tasks: []task.Task{ended}}).call(t, "wait_task", `{}`)
	if strings.Count(string(got.JSON), "FAIL") != 1 || len(got.JSON) < tools.MaxReplyBytes-100 ||
		!strings.Contains(got.Next, "get_task") {
		t.Errorf("the reply is %s", got.JSON)
	}
}

func TestAForegroundTaskAlwaysGivesItsID(t *testing.T) {
	t.Parallel()
	for _, b := range []*backend{{timedOut: true}, {waitErr: errors.New("lost the connection")}} {
		b.tasks = []task.Task{running()}
		got := b.call(t, "delegate", `{"prompt":"p","background":false}`)
		if got.IsError || got.Task.ID != id("task", 0) || !strings.Contains(got.Next, "wait_task") {
			t.Errorf("the reply is %s", got.JSON)
		}
	}
}
