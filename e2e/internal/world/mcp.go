package world

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/task"
)

// MCPHost is an MCP client of a real `errand mcp`.
type MCPHost struct {
	W       *World
	Session *sdk.ClientSession
	Server  *exec.Cmd
	// HangUp closes the server's input, and returns how the server exited.
	HangUp func() error
	// Meta is sent with each call.
	Meta sdk.Meta
}

// MCP starts a server, with more environment variables if any are given.
func (w *World) MCP(env ...string) *MCPHost {
	w.T.Helper()
	return w.MCPAs("test-host", env...)
}

// MCPAs is MCP for a host that gives that name.
func (w *World) MCPAs(name string, env ...string) *MCPHost {
	w.T.Helper()
	return w.MCPOf(Binary(), name, env...)
}

// MCPOf is MCPAs with another copy of the binary.
func (w *World) MCPOf(program, name string, env ...string) *MCPHost {
	w.T.Helper()
	server := w.Program(program, "mcp")
	server.Env = slices.Concat(w.Env, env)
	var stderr bytes.Buffer
	server.Stderr = &stderr
	stdin, inErr := server.StdinPipe()
	stdout, outErr := server.StdoutPipe()
	Check(w.T, errors.Join(inErr, outErr, server.Start()))
	h := &MCPHost{W: w, Server: server, HangUp: sync.OnceValue(func() error {
		_ = stdin.Close()
		return server.Wait()
	})}
	w.T.Cleanup(func() {
		_ = h.HangUp() // the end of the test's context kills it
		if crash.Match(stderr.Bytes()) {
			w.T.Errorf("the MCP server crashed or raced:\n%s", &stderr)
		}
	})
	var err error
	h.Session, err = sdk.NewClient(&sdk.Implementation{Name: name}, nil).
		Connect(w.Ctx, &sdk.IOTransport{Reader: io.NopCloser(stdout), Writer: stdin}, nil)
	Check(w.T, err)
	return h
}

// ToolReply is a tool's reply, decoded and as its text.
type ToolReply struct {
	Reply
	Raw string
}

// Call calls a tool that must not refuse. The arguments may be Args or a task.Spec.
func (h *MCPHost) Call(tool string, arguments any) ToolReply {
	h.W.T.Helper()
	got := h.Try(tool, arguments)
	if got.Error != nil {
		h.W.T.Fatalf("%s refused: %s", tool, got.Raw)
	}
	return got
}

// Try calls a tool, and checks what must hold of every reply.
func (h *MCPHost) Try(tool string, arguments any) ToolReply {
	t := h.W.T
	t.Helper()
	result, err := h.Session.CallTool(h.W.Ctx,
		&sdk.CallToolParams{Meta: maps.Clone(h.Meta), Name: tool, Arguments: arguments})
	Check(t, err)
	Equal(t, "the number of content blocks", len(result.Content), 1)
	text := result.Content[0].(*sdk.TextContent).Text
	if len(text) > 10_000 ||
		!reflect.DeepEqual(Decode[any](t, text), Decode[any](t, ToJSON(result.StructuredContent))) {
		t.Fatalf("%s: the text has %d bytes, or differs from the structured content: %s", tool, len(text), text)
	}
	got := ToolReply{Decode[Reply](t, text), text}
	Equal(t, "isError", result.IsError, got.Error != nil)
	return got
}

// Abandon makes a call whose reply the test will not read. Calling cancel cancels it.
func (h *MCPHost) Abandon(tool string, arguments any) (cancel func()) {
	ctx, stop := context.WithCancel(h.W.Ctx)
	var calling sync.WaitGroup
	calling.Go(func() { _, _ = h.Session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments}) })
	cancel = func() {
		stop()
		calling.Wait()
	}
	h.W.T.Cleanup(cancel)
	return cancel
}

// MCPTools returns what a host is offered, and what a worker is offered besides.
func (w *World) MCPTools() (instructions string, host, worker []*sdk.Tool) {
	w.T.Helper()
	Check(w.T, w.StartDaemon(w.Ctx))
	list := func(server *MCPHost) []*sdk.Tool {
		instructions = server.Session.InitializeResult().Instructions
		listed, err := server.Session.ListTools(w.Ctx, nil)
		Check(w.T, err)
		return listed.Tools
	}
	worker = list(w.MCP("ERRAND_TASK=task_any"))
	host = list(w.MCP())
	worker = slices.DeleteFunc(worker, func(tool *sdk.Tool) bool {
		return slices.ContainsFunc(host, func(other *sdk.Tool) bool { return other.Name == tool.Name })
	})
	return instructions, host, worker
}

// ReadAll joins the pages of a part that is text.
func (h *MCPHost) ReadAll(ref, part string) string {
	h.W.T.Helper()
	var all strings.Builder
	for offset := 0; ; {
		page := h.Call("get_task", Args{"task_id": ref, "part": part, "offset": offset})
		all.WriteString(page.Task.Output + page.Text)
		if offset = page.NextOffset; offset == 0 {
			return all.String()
		}
	}
}

// Collect waits until nothing is outstanding, and fails if a task is reported twice.
func (h *MCPHost) Collect() map[string]task.Task {
	t := h.W.T
	t.Helper()
	reported := map[string]task.Task{}
	for {
		got := h.Call("wait_task", Args{"timeout_seconds": 100})
		Equal(t, "timed_out", got.TimedOut, false)
		if len(got.Tasks) == 0 {
			Contains(t, "the last reply", got.Next, "Nothing is outstanding")
			return reported
		}
		for _, ended := range got.Tasks {
			if _, again := reported[ended.ID]; again || ended.NoticeID == "" {
				t.Fatalf("%s was reported again, or without a notice id: %s", ended.Name, got.Raw)
			}
			reported[ended.ID] = ended
		}
	}
}
