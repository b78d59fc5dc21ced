package world

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Dialect is how a remote agent speaks. The zero value streams JSON-RPC 1.0.
type Dialect struct{ Polled, REST, Old bool }

// RemoteAgent is an agent served by the official Go SDK. The first word of a
// message says what it does.
type RemoteAgent struct {
	URL string
	// Received gets each message that it acts on, and Canceled each task that it stops.
	Received chan *a2a.Message
	Canceled chan a2a.TaskID
	// Release lets the tasks that hold go on.
	Release chan struct{}
	// Before, if set, sees each request first, and reports whether it has answered.
	Before atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
	Server *httptest.Server

	testEnded <-chan struct{}
}

// Remote serves an agent, and names it "far" with more of its table's settings.
func (w *World) Remote(d Dialect, settings string) *RemoteAgent {
	r := &RemoteAgent{
		Received: make(chan *a2a.Message, 100), Canceled: make(chan a2a.TaskID, 100),
		Release: make(chan struct{}), testEnded: w.Ctx.Done(),
	}
	mux := http.NewServeMux()
	r.Server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if before := r.Before.Load(); before == nil || !(*before)(out, request) {
			mux.ServeHTTP(out, request)
		}
	}))
	w.T.Cleanup(func() {
		r.Server.CloseClientConnections()
		r.Server.Close()
	})
	r.URL = r.Server.URL
	endpoint := a2a.NewAgentInterface(r.URL+"/a2a", a2a.TransportProtocolJSONRPC)
	card := &a2a.AgentCard{
		Name: "far", SupportedInterfaces: []*a2a.AgentInterface{endpoint},
		Capabilities: a2a.AgentCapabilities{Streaming: !d.Polled},
	}
	enforcer, err := a2asrv.NewAgentCardEnforcer(card)
	Check(w.T, err)
	handler := a2asrv.NewHandler(r, a2asrv.WithLogger(slog.New(slog.DiscardHandler)),
		a2asrv.WithCallInterceptors(enforcer))
	var served any = card
	switch {
	case d.REST:
		endpoint.ProtocolBinding = a2a.TransportProtocolHTTPJSON
		mux.Handle("/a2a/", http.StripPrefix("/a2a", a2asrv.NewRESTHandler(handler)))
	case d.Old:
		served = Args{"name": "far", "url": endpoint.URL, "protocolVersion": "0.3.0", "capabilities": card.Capabilities}
		mux.Handle("/a2a", a2av0.NewJSONRPCHandler(handler))
	default:
		mux.Handle("/a2a", a2asrv.NewJSONRPCHandler(handler))
	}
	mux.HandleFunc(a2asrv.WellKnownAgentCardPath, func(out http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(out, ToJSON(served))
	})
	w.Configure(Setup{Settings: fmt.Sprintf("[remote_agents.far]\nurl = %q\n%s", r.URL, settings)})
	return r
}

func (r *RemoteAgent) Intercept(before func(http.ResponseWriter, *http.Request) bool) {
	r.Before.Store(&before)
}

// Receive returns the next value, or fails the test when its time is up.
func Receive[T any](w *World, what string, from <-chan T) (value T) {
	w.T.Helper()
	select {
	case value = <-from:
	case <-w.Ctx.Done():
		w.T.Fatalf("%s did not come", what)
	}
	return value
}

// Execute implements a2asrv.AgentExecutor.
func (r *RemoteAgent) Execute(ctx context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		r.Received <- call.Message
		words := call.Message.Parts[0].Text()
		say := func(words string) *a2a.Message {
			return a2a.NewMessageForTask(a2a.MessageRoleAgent, call, a2a.NewTextPart(words))
		}
		status := func(state a2a.TaskState, words string) bool {
			return yield(a2a.NewStatusUpdateEvent(call, state, say(words)), nil)
		}
		made := func(name string, parts ...*a2a.Part) a2a.ArtifactID {
			event := a2a.NewArtifactEvent(call, parts...)
			event.Artifact.Name = name
			yield(event, nil)
			return event.Artifact.ID
		}
		verb, _, _ := strings.Cut(words, " ")
		if verb == "chat" {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("just words")), nil)
			return
		}
		if call.StoredTask == nil {
			yield(a2a.NewSubmittedTask(call, call.Message), nil)
		}
		status(a2a.TaskStateWorking, "thinking")
		switch verb {
		case "ask":
			status(a2a.TaskStateInputRequired, "Which colour?")
			return
		case "fail":
			status(a2a.TaskStateFailed, "the printer is on fire")
			return
		case "hold", "login":
			if verb == "login" {
				status(a2a.TaskStateAuthRequired, "Open the link")
			}
			select {
			case <-r.Release:
			case <-ctx.Done():
				return
			case <-r.testEnded:
				return
			}
		case "make":
			made("../../escape.bin", a2a.NewRawPart([]byte{0, 1}), a2a.NewRawPart([]byte{2}))
			made("escape.bin", a2a.NewDataPart(Args{"count": 3}))
			made("link", a2a.NewFileURLPart("https://example.com/report", "text/html"))
		}
		yield(a2a.NewArtifactUpdateEvent(call, made("answer", a2a.NewTextPart("did ")), a2a.NewTextPart(words)), nil)
		status(a2a.TaskStateCompleted, "finished")
	}
}

// Cancel implements a2asrv.AgentExecutor.
func (r *RemoteAgent) Cancel(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		r.Canceled <- call.TaskID
		yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCanceled, nil), nil)
	}
}
