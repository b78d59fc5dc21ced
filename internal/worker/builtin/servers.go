package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/launch"
	"github.com/errand/errand/internal/model"
	"github.com/errand/errand/internal/proc"
	"github.com/errand/errand/internal/text"
	"github.com/errand/errand/internal/usermcp"
)

const (
	serverPatience    = 30 * time.Second
	serverResultBytes = 50 << 10
	shownArguments    = 4 << 10
)

// servers are the user's MCP servers, connected for one run. A user with none costs no process.
type servers struct {
	supervisor *engine.Supervisor
	sessions   []*sdk.ClientSession
}

// connectServers adds the tools of the task's servers. One that fails costs only a warning.
func (a *agent) connectServers(ctx context.Context) (err error) {
	place := a.Place()
	all, warnings := usermcp.Find(a.Env, place.Outward(place.Dir))
	chosen := a.Plan.Servers(all, "")
	if slices.ContainsFunc(chosen, func(s usermcp.Server) bool { return s.Command != nil }) {
		if a.servers.supervisor, err = a.Supervise(ctx, a.Plan.Spec.Access, place.Dir); err != nil {
			return err
		}
	}
	a.servers.sessions = make([]*sdk.ClientSession, len(chosen))
	offered, faults := make([][]tool, len(chosen)), make([]error, len(chosen))
	var connecting sync.WaitGroup
	for i, server := range chosen {
		connecting.Go(func() { a.servers.sessions[i], offered[i], faults[i] = a.connect(ctx, server) })
	}
	connecting.Wait()
	for i, server := range chosen {
		if faults[i] != nil && ctx.Err() == nil {
			warnings = append(warnings, text.Line(fmt.Sprintf("the MCP server %s is not available: %s", server.Name, withoutURL(faults[i], server)), 300))
		}
		for _, t := range offered[i] {
			if !slices.ContainsFunc(a.tools, func(other tool) bool { return other.Name == t.Name }) {
				a.tools = append(a.tools, t)
			}
		}
	}
	return a.Warn(ctx, warnings...)
}

// withoutURL keeps a server's address, which may hold its key, out of a message.
func withoutURL(err error, server usermcp.Server) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return strings.ReplaceAll(err.Error(), cmp.Or(server.URL, "\x00"), "its URL")
}

func (a *agent) connect(ctx context.Context, server usermcp.Server) (session *sdk.ClientSession, offered []tool, err error) {
	transport, err := a.transport(server)
	if err != nil {
		return nil, nil, err
	}
	// An event stream lasts as long as the context that opened it, so only a slow start ends that.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer time.AfterFunc(serverPatience, func() { giveUp(fmt.Errorf("it did not answer within %s", serverPatience)) }).Stop()
	if session, err = sdk.NewClient(&sdk.Implementation{Name: "errand", Version: launch.Version()}, nil).Connect(ctx, transport, nil); err != nil {
		return nil, nil, cmp.Or(context.Cause(ctx), err)
	}
	for listed, err := range session.Tools(ctx, nil) {
		if err != nil {
			return session, nil, cmp.Or(context.Cause(ctx), err)
		}
		if asks, refusal := a.Plan.JudgeMCP(server, listed.Name); refusal == nil {
			offered = append(offered, a.serverTool(session, server, listed, asks))
		}
	}
	return session, offered, nil
}

func (a *agent) transport(server usermcp.Server) (sdk.Transport, error) {
	if server.Command == nil {
		client := &http.Client{
			Transport: withHeaders(server.Headers),
			// The headers are for this server alone.
			CheckRedirect: func(next *http.Request, via []*http.Request) error {
				if next.URL.Host != via[0].URL.Host || len(via) > 5 {
					return http.ErrUseLastResponse
				}
				return nil
			},
		}
		if server.SSE {
			return &sdk.SSEClientTransport{Endpoint: server.URL, HTTPClient: client}, nil
		}
		return &sdk.StreamableClientTransport{Endpoint: server.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
	}
	command := proc.Command{Args: server.Command, Dir: a.Place().Dir, Env: a.ProcessEnv()}
	for name, value := range server.Env {
		command.Env = config.Env(command.Env).With(name + "=" + value)
	}
	var in, out *os.File
	var inErr, err error
	command.Stdin, in, inErr = os.Pipe()
	out, command.Stdout, err = os.Pipe()
	if err = errors.Join(inErr, err); err == nil {
		_, err = a.servers.supervisor.Spawn(command)
	}
	_, _ = command.Stdin.Close(), command.Stdout.Close()
	if err != nil {
		_, _ = in.Close(), out.Close()
		return nil, err
	}
	return &sdk.IOTransport{Reader: out, Writer: in}, nil
}

type withHeaders map[string]string

func (h withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (a *agent) serverTool(session *sdk.ClientSession, server usermcp.Server, listed *sdk.Tool, asks bool) tool {
	schema, _ := json.Marshal(listed.InputSchema) // It has just been decoded.
	return tool{
		Tool:          model.Tool{Name: model.ToolName("mcp__" + server.Name + "__" + listed.Name), Description: listed.Description, Schema: schema},
		needsApproval: asks,
		run: func(ctx context.Context, call invocation) outcome {
			if asks {
				request := fmt.Sprintf("Call %s of the MCP server %s:\n%s", listed.Name, server.Name, text.Clip(call.Arguments, shownArguments))
				if err := a.approve(ctx, call.key, request); err != nil {
					return outcome{text: err.Error(), failed: true}
				}
			}
			result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: listed.Name, Arguments: json.RawMessage(cmp.Or(call.Arguments, "{}"))})
			if err != nil {
				return outcome{text: withoutURL(err, server), failed: true}
			}
			return outcome{text: text.Clip(resultText(result), serverResultBytes), failed: result.IsError}
		},
	}
}

func resultText(result *sdk.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, content.Text)
		case *sdk.EmbeddedResource:
			if content.Resource != nil {
				parts = append(parts, content.Resource.Text)
			}
		case *sdk.ResourceLink:
			parts = append(parts, content.URI)
		default:
			parts = append(parts, "[A part that is not text was left out.]")
		}
	}
	if structured, err := json.Marshal(result.StructuredContent); parts == nil && result.StructuredContent != nil && err == nil {
		return string(structured)
	}
	return text.Paragraphs(parts...)
}

func (s *servers) close() (err error) {
	if s.supervisor != nil {
		err = s.supervisor.Close()
	}
	for _, session := range s.sessions {
		if session != nil {
			_ = session.Close() // Its process is gone already.
		}
	}
	*s = servers{}
	return err
}
