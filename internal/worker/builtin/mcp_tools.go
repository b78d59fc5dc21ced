package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/internal/agents/usermcp"
	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/model"
	"github.com/errand/errand/internal/support/lenient"
	"github.com/errand/errand/internal/support/picture"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	serverPrefix      = "mcp__"
	warningBytes      = 300
	serverResultBytes = 50 << 10
)

// servers are the user's MCP servers, connected for one run. A user with none costs no process.
type servers struct {
	supervisor *engine.Supervisor
	clients    []*mcpClient
	// rejected names the tools that a provider has refused.
	rejected []string
}

// connectServers adds the tools of the task's servers. One that fails costs only a warning.
func (a *agent) connectServers(ctx context.Context) (err error) {
	place := a.attempt.Place()
	all, warnings := a.attempt.Plan.FindServers(a.attempt.Env, place.Outward(place.Dir))
	chosen := a.attempt.Plan.Servers(all, "")
	if slices.ContainsFunc(chosen, func(s usermcp.Server) bool { return s.Command != nil || s.HeadersCommand != "" }) {
		if a.servers.supervisor, err = a.processes.Supervise(ctx); err != nil {
			return err
		}
	}
	listed := make([][]*sdk.Tool, len(chosen))
	errs := make([]error, len(chosen))
	var connecting sync.WaitGroup
	for i, server := range chosen {
		c := &mcpClient{Server: server, attempt: a.attempt, ownVersion: a.version, supervisor: a.servers.supervisor}
		a.servers.clients = append(a.servers.clients, c)
		connecting.Go(func() { listed[i], errs[i] = c.open(ctx) })
	}
	connecting.Wait()
	for i, c := range a.servers.clients {
		if errs[i] != nil && ctx.Err() == nil {
			warnings = append(warnings, text.Line(fmt.Sprintf("the MCP server %s is not available: %s",
				c.Name, withoutURL(errs[i], c.Server)), warningBytes))
		}
		warnings = append(warnings, a.setTools(c, listed[i])...)
	}
	return a.attempt.Warn(ctx, warnings...)
}

// refreshServerTools applies the changes that servers have made to their tools. One
// that cannot list them keeps those that it had.
func (a *agent) refreshServerTools(ctx context.Context) error {
	var warnings []string
	for _, c := range a.servers.clients {
		if c.session == nil || !c.outdated.Swap(false) {
			continue
		}
		if listed, err := c.listAgain(ctx); err != nil {
			a.attempt.Notef("! the MCP server %s did not list its tools: %s",
				c.Name, text.Line(withoutURL(err, c.Server), warningBytes))
		} else {
			warnings = append(warnings, a.setTools(c, listed)...)
		}
	}
	return a.attempt.Warn(ctx, warnings...)
}

// setTools gives the agent those of a server's tools that the task may have. They take
// the place of its earlier ones, so an unchanged list leaves the provider's cache valid.
func (a *agent) setTools(c *mcpClient, listed []*sdk.Tool) (warnings []string) {
	isOwn := func(t tool) bool { return t.server == c }
	at := slices.IndexFunc(a.tools, isOwn)
	a.tools = slices.DeleteFunc(a.tools, isOwn)
	if at < 0 {
		at = len(a.tools)
	}
	limited := slices.ContainsFunc(a.attempt.Plan.Rules.Models, func(m record.Model) bool {
		return model.API(m.API) == model.OpenAIChat
	})
	over := 0
	for _, definition := range listed {
		needsApproval, refusal := a.attempt.Plan.JudgeMCP(c.Server, definition.Name)
		switch t := a.serverTool(c, definition, needsApproval); {
		case refusal != nil || a.find(t.Name).Name != "" || slices.Contains(a.servers.rejected, t.Name):
		case limited && len(a.tools) >= model.MaxChatTools:
			over++
		default:
			a.tools = slices.Insert(a.tools, at, t)
			at++
		}
	}
	if over == 0 {
		return nil
	}
	return []string{fmt.Sprintf(
		"%d tools of the MCP server %s are left out, as the model takes only %d in all; name fewer servers in mcp",
		over, c.Name, model.MaxChatTools)}
}

// removeRejectedTools takes away the servers' tools that a provider has rejected, so that one odd
// schema does not stop every task. It reports whether there were any.
func (a *agent) removeRejectedTools(ctx context.Context, fault *model.Error) (bool, error) {
	var warnings []string
	a.tools = slices.DeleteFunc(a.tools, func(t tool) bool {
		rejected := t.server != nil && slices.Contains(fault.Tools, t.Name)
		if rejected {
			a.servers.rejected = append(a.servers.rejected, t.Name)
			warnings = append(warnings, text.Line(fmt.Sprintf("the tool %s is left out, as the provider rejects it: %s",
				t.Name, fault.Message), warningBytes))
		}
		return rejected
	})
	return warnings != nil, a.attempt.Warn(ctx, warnings...)
}

// withoutURL keeps a server's address, which may hold its key, out of a message.
func withoutURL(err error, server usermcp.Server) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err.Error()
	}
	return strings.ReplaceAll(err.Error(), cmp.Or(server.URL, "\x00"), "its URL")
}

func (a *agent) serverTool(server *mcpClient, listed *sdk.Tool, needsApproval bool) tool {
	schema := model.ToolSchema(listed.InputSchema)
	return tool{
		Tool: model.Tool{
			Name:        model.ToolName(serverPrefix + server.Name + "__" + listed.Name),
			Description: cmp.Or(listed.Description, listed.Name),
			Schema:      schema,
		},
		server: server, needsApproval: needsApproval,
		run: func(ctx context.Context, call invocation) outcome {
			call.Arguments = string(lenient.Arguments([]byte(call.Arguments), schema))
			if needsApproval {
				request := fmt.Sprintf("Call %s of the MCP server %s:\n%s", listed.Name, server.Name, call.Arguments)
				if err := a.approve(ctx, call.key, request, task.AccessFull); err != nil {
					return outcome{text: err.Error(), failed: true}
				}
			}
			result, err := server.call(ctx, listed.Name, ownPaths(a.attempt, call.Arguments), call.key)
			if err != nil {
				return outcome{text: withoutURL(err, server.Server), failed: true}
			}
			return outcomeOf(listed.Name, result)
		},
	}
}

func outcomeOf(tool string, result *sdk.CallToolResult) outcome {
	const leftOut = "[A part that is neither text nor a picture was left out.]"
	var parts []string
	var pictures []picture.Picture
	addData := func(data []byte) {
		shown, err := picture.New(fmt.Sprintf("%d of %s", len(pictures)+1, tool), data)
		switch {
		case !picture.Is(data):
			parts = append(parts, leftOut)
		case err != nil:
			parts = append(parts, fmt.Sprintf("[Left out: the picture %v.]", err))
		case len(pictures) == picture.MaxPerRequest:
			parts = append(parts, "[A picture was left out, as there are too many.]")
		default:
			parts = append(parts, "[The picture "+shown.Name+".]")
			pictures = append(pictures, shown)
		}
	}
	for _, content := range result.Content {
		switch content := content.(type) {
		case *sdk.TextContent:
			parts = append(parts, content.Text)
		case *sdk.ImageContent:
			addData(content.Data)
		case *sdk.EmbeddedResource:
			if content.Resource != nil && len(content.Resource.Blob) > 0 {
				addData(content.Resource.Blob)
			} else if content.Resource != nil {
				parts = append(parts, content.Resource.Text)
			}
		case *sdk.ResourceLink:
			parts = append(parts, content.URI)
		default:
			parts = append(parts, leftOut)
		}
	}
	if parts == nil && result.StructuredContent != nil {
		structured, _ := json.Marshal(result.StructuredContent) // It came as JSON.
		parts = []string{string(structured)}
	}
	said := text.Clip(text.Paragraphs(parts...), serverResultBytes)
	return outcome{text: said, pictures: pictures, failed: result.IsError}
}

func (s *servers) close() (err error) {
	var closing sync.WaitGroup
	for _, c := range s.clients {
		closing.Go(c.close)
	}
	closing.Wait()
	if s.supervisor != nil {
		err = s.supervisor.Close()
	}
	*s = servers{}
	return err
}
