package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/support/socket"
	"github.com/errand/errand/task"
)

// daemon stands in for the HTTP API. A wait that names a task blocks, and any
// other gives one notice.
type daemon struct {
	client   *client.Client
	waits    chan seen[task.WaitRequest]
	receipts chan seen[task.Receipt]
	hangUps  chan struct{}
}

type seen[Body any] struct {
	session string
	body    Body
}

func receive[Body any](t *testing.T, r *http.Request) seen[Body] {
	t.Helper()
	got := seen[Body]{session: r.Header.Get(task.HeaderSession)}
	data, err := io.ReadAll(r.Body)
	if err := errors.Join(err, json.Unmarshal(data, &got.body)); err != nil {
		t.Error(err)
	}
	return got
}

func startDaemon(t *testing.T) *daemon {
	t.Helper()
	path := filepath.Join(t.TempDir(), "socket")
	listener, err := socket.Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	d := &daemon{
		client: client.New(path, client.Options{Session: "own", ManualReceipt: true}),
		waits:  make(chan seen[task.WaitRequest], 1), receipts: make(chan seen[task.Receipt], 1),
		hangUps: make(chan struct{}, 1),
	}
	routes := http.NewServeMux()
	routes.HandleFunc("/v1/wait", func(w http.ResponseWriter, r *http.Request) {
		wait := receive[task.WaitRequest](t, r)
		d.waits <- wait
		if len(wait.body.Tasks) > 0 {
			<-r.Context().Done()
			d.hangUps <- struct{}{}
			return
		}
		_, _ = io.WriteString(w, `{"tasks":[{"id":"t1","state":"succeeded","output":"<done>","notice_id":"n1"}]}`)
	})
	routes.HandleFunc("/v1/receipts", func(w http.ResponseWriter, r *http.Request) {
		d.receipts <- receive[task.Receipt](t, r)
		_, _ = io.WriteString(w, `{}`)
	})
	server := &httptest.Server{
		Listener: listener, Config: &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute},
	}
	server.Start()
	t.Cleanup(server.Close)
	return d
}

// connect serves a host of the given name until ctx ends. A wrap changes the server's end.
func (d *daemon) connect(
	ctx context.Context, t *testing.T, host string, options Options, wrap ...func(sdk.Transport) sdk.Transport,
) *sdk.ClientSession {
	t.Helper()
	hostEnd, memory := sdk.NewInMemoryTransports()
	serverEnd := sdk.Transport(memory)
	for _, wrap := range wrap {
		serverEnd = wrap(serverEnd)
	}
	served := make(chan error, 1)
	go func() { served <- serve(ctx, serverEnd, d.client, "test", options) }()
	session, err := sdk.NewClient(&sdk.Implementation{Name: host}, nil).Connect(t.Context(), hostEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = session.Close()
		<-served
	})
	return session
}

func waitCall(arguments string) *sdk.CallToolParams {
	return &sdk.CallToolParams{Name: "wait_task", Arguments: json.RawMessage(arguments)}
}

func TestAWrittenReplyIsConfirmedToItsSession(t *testing.T) {
	t.Parallel()
	for session, options := range map[string]Options{"chat-7": {}, "own": {FixedSession: true}} {
		d := startDaemon(t)
		result, err := d.connect(t.Context(), t, "host", options).CallTool(t.Context(), waitCall(`{"parent":"chat-7"}`))
		if err != nil {
			t.Fatal(err)
		}
		var text any
		if err := json.Unmarshal([]byte(result.Content[0].(*sdk.TextContent).Text), &text); err != nil ||
			!reflect.DeepEqual(text, result.StructuredContent) {
			t.Errorf("the text is %v (%v), but the structure is %v", text, err, result.StructuredContent)
		}
		wait, receipt := <-d.waits, <-d.receipts
		if wait.session != session || receipt.session != session ||
			!slices.Equal(receipt.body.Delivered, []string{"n1"}) {
			t.Errorf("want session %s, got the wait %+v and the receipt %+v", session, wait, receipt)
		}
	}
}

// brokenPipe fails to write a reply that holds a notice.
type brokenPipe struct {
	sdk.Transport
	sdk.Connection
}

func (b *brokenPipe) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	b.Connection, err = b.Transport.Connect(ctx)
	return b, err
}

func (b *brokenPipe) Write(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok && strings.Contains(string(response.Result), "notice_id") {
		return io.ErrClosedPipe
	}
	return b.Connection.Write(ctx, message)
}

func wantReturned(t *testing.T, d *daemon) {
	t.Helper()
	if got := (<-d.receipts).body; !reflect.DeepEqual(got, task.Receipt{Returned: []string{"n1"}}) {
		t.Errorf("the receipt is %+v, want the notice returned", got)
	}
}

func TestAReplyThatCannotBeWrittenIsReturned(t *testing.T) {
	t.Parallel()
	d := startDaemon(t)
	session := d.connect(t.Context(), t, "host", Options{}, func(inner sdk.Transport) sdk.Transport {
		return &brokenPipe{Transport: inner}
	})
	if _, err := session.CallTool(t.Context(), waitCall(`{}`)); err == nil {
		t.Error("the call succeeded")
	}
	wantReturned(t, d)
}

func TestAReplyThatTheHostGaveUpIsReturned(t *testing.T) {
	t.Parallel()
	d, box := startDaemon(t), newOutbox(nil)
	canceled := make(chan struct{})
	close(canceled)
	reply := unsent{caller: d.client, receipt: task.Receipt{Delivered: []string{"n1"}}, abandoned: canceled}

	box.hold(jsonrpc.ID{}, reply)
	if err := box.Write(t.Context(), &jsonrpc.Response{}); err != nil {
		t.Error(err)
	}
	wantReturned(t, d)

	box.hold(jsonrpc.ID{}, reply)
	box.returnUnsent(t.Context())
	wantReturned(t, d)
}

func TestAWaitEndsWithItsCallOrItsServer(t *testing.T) {
	t.Parallel()
	for _, ended := range []string{"call", "server"} {
		d := startDaemon(t)
		ctx, cancel := context.WithCancel(t.Context())
		contexts := map[string]context.Context{"call": t.Context(), "server": t.Context()}
		contexts[ended] = ctx
		session := d.connect(contexts["server"], t, "host", Options{})
		go func() {
			<-d.waits
			cancel()
		}()
		if result, err := session.CallTool(contexts["call"], waitCall(`{"task_id":"t1"}`)); err == nil &&
			!result.IsError {
			t.Errorf("the wait succeeded after the end of its %s", ended)
		}
		<-d.hangUps
	}
}

func TestTheDefaultWaitFitsTheHost(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		host     string
		progress bool
		want     float64
	}{
		{"claude-code", false, 300}, {"gemini-cli-mcp-client", false, 300}, {"codex-mcp-client", true, 280},
		{"opencode", true, 300}, {"opencode", false, 40}, {"stranger", true, 25},
	} {
		d, call := startDaemon(t), waitCall(`{}`)
		if test.progress {
			call.SetProgressToken("token")
		}
		if _, err := d.connect(t.Context(), t, test.host, Options{}).CallTool(t.Context(), call); err != nil {
			t.Fatal(err)
		}
		if got := *(<-d.waits).body.TimeoutSeconds; got != test.want {
			t.Errorf("%+v: waited %v s", test, got)
		}
	}
}

func TestWorkerToolsAreOfferedOnlyInsideATask(t *testing.T) {
	t.Parallel()
	for _, inTask := range []bool{false, true} {
		listed, err := startDaemon(t).connect(t.Context(), t, "host", Options{InTask: inTask}).ListTools(t.Context(),
			nil)
		if err != nil {
			t.Fatal(err)
		}
		if offered := slices.ContainsFunc(listed.Tools,
			func(tool *sdk.Tool) bool { return tool.Name == "ask_parent" }); offered != inTask {
			t.Errorf("inside a task: %v, but ask_parent is offered: %v", inTask, offered)
		}
	}
}

// A host sends the definitions with every request to its model. A worker has three tools more.
func TestTheToolDefinitionsStaySmall(t *testing.T) {
	t.Parallel()
	for inTask, limit := range map[bool]int{false: 11_200, true: 12_000} {
		session := startDaemon(t).connect(t.Context(), t, "host", Options{InTask: inTask})
		listed, err := session.ListTools(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		if encoded, err := json.Marshal(listed); err != nil || len(encoded) > limit {
			t.Errorf("the definitions have %d bytes, and may have %d (%v)", len(encoded), limit, err)
		}
		// Claude Code cuts off what is longer.
		if size := len(session.InitializeResult().Instructions); size == 0 || size > 2048 {
			t.Errorf("the instructions have %d bytes", size)
		}
	}
}

func TestALongCallReportsProgress(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		server := sdk.NewServer(&sdk.Implementation{Name: "server"}, nil)
		server.AddTool(&sdk.Tool{Name: "wait_task", InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				defer keepAlive(ctx, req)()
				time.Sleep(35 * time.Second)
				return &sdk.CallToolResult{}, nil
			})
		hostEnd, serverEnd := sdk.NewInMemoryTransports()
		if _, err := server.Connect(t.Context(), serverEnd, nil); err != nil {
			t.Fatal(err)
		}
		reports := make(chan float64, 10)
		session, err := sdk.NewClient(&sdk.Implementation{Name: "host"}, &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
				reports <- req.Params.Progress
			},
		}).Connect(t.Context(), hostEnd, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		call := waitCall(`{}`)
		call.SetProgressToken("token")
		if _, err := session.CallTool(t.Context(), call); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Minute)
		if len(reports) != 3 || <-reports != 10 {
			t.Errorf("want reports at 10, 20 and 30 s, and none after the call")
		}
	})
}
