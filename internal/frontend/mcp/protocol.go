package mcp

import (
	"context"
	"encoding/json"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/internal/agents/tools"
)

// newProtocol returns a server that offers tools on any transport, and runs them with call.
func newProtocol(
	version string, offered []tools.Tool, inTask bool,
	call func(context.Context, tools.Tool, *sdk.CallToolRequest) tools.Reply,
) *sdk.Server {
	protocol := sdk.NewServer(
		&sdk.Implementation{Name: "errand", Title: "Errand", Version: version},
		&sdk.ServerOptions{
			Instructions: tools.Instructions,
			Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}},
		},
	)
	for _, tool := range offered {
		definition := &sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.HostSchema}
		if inTask {
			definition.InputSchema = tool.Schema
		}
		if tool.ReadOnly {
			definition.Annotations = &sdk.ToolAnnotations{ReadOnlyHint: true}
		}
		protocol.AddTool(definition, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			reply := call(ctx, tool, req)
			// Some hosts show a model only the text, and others only the structure.
			return &sdk.CallToolResult{
				Content:           []sdk.Content{&sdk.TextContent{Text: string(reply.JSON)}},
				StructuredContent: json.RawMessage(reply.JSON),
				IsError:           reply.IsError,
			}, nil
		})
	}
	return protocol
}
