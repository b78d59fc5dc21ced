// Package mcp offers Errand's verbs to a host over the Model Context Protocol.
// It holds no state: tasks and notices belong to the daemon, and outlive it.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/agents/host"
	"github.com/errand/errand/internal/agents/tools"
	"github.com/errand/errand/internal/settings/config"
)

// Options says where the server runs.
type Options struct {
	// FixedSession keeps the client's session, whatever a call's parent argument
	// says. It is for when the user has set ERRAND_SESSION.
	FixedSession bool
	// InTask adds the tools of a worker. It is for when ERRAND_TASK is set.
	InTask bool
	// Env is what the host started the server with.
	Env config.Env
}

// Serve answers a host on standard input and output, until the input closes or
// ctx ends. The client must have ManualReceipt set.
func Serve(ctx context.Context, c *client.Client, version string, options Options) error {
	return serve(ctx, stdio(os.Stdin, os.Stdout), c, version, options)
}

func serve(ctx context.Context, transport sdk.Transport, c *client.Client, version string, options Options) error {
	s := &server{client: c, options: options, outbox: newOutbox(transport)}
	s.waker = &host.Waker{Env: options.Env, Caller: s.as}
	defer s.waker.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	offered := append(tools.Verbs(), tools.TeamTools()...)
	if options.InTask {
		status, _ := c.Status(ctx) // Without it all are offered, and the daemon refuses what it must.
		offered = slices.DeleteFunc(append(offered, tools.WorkerTools()...), func(tool tools.Tool) bool {
			return slices.Contains(status.Withheld, tool.Name)
		})
	}
	protocol := newProtocol(version, offered, options.InTask,
		func(callCtx context.Context, tool tools.Tool, req *sdk.CallToolRequest) tools.Reply {
			return s.call(ctx, callCtx, tool, req)
		})
	if !options.InTask {
		protocol.AddReceivingMiddleware(s.onHandshake(ctx))
	}
	err := protocol.Run(ctx, s.outbox)
	s.outbox.returnUnsent(ctx)
	if err != nil && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("serve MCP: %w", err)
	}
	return nil
}

type server struct {
	client  *client.Client
	options Options
	outbox  *outbox
	waker   *host.Waker
}

// call runs a tool. The end of either context ends a wait, and never a task.
func (s *server) call(serverCtx, callCtx context.Context, tool tools.Tool, req *sdk.CallToolRequest) tools.Reply {
	ctx, cancel := context.WithCancel(callCtx)
	defer cancel()
	defer context.AfterFunc(serverCtx, cancel)()
	defer keepAlive(ctx, req)()

	s.outbox.awaitReceipts()
	h := hostOf(req.ClientInfo())
	parent, arguments := h.Identify(s.options.Env, req.Params.Meta, req.Params.Arguments)
	if s.options.InTask {
		parent = host.Parent{} // The daemon knows the task, and wakes it.
	}
	caller := backend{forHost(s.as(parent.ID), h, parent), h, parent}
	call := tools.Call{Backend: caller, Arguments: arguments, AfterStart: caller.afterStart(s.options.Env)}
	call.DefaultWait, call.LongestWait = h.WaitLimits(s.options.Env, req.Params.GetProgressToken() != nil)
	reply := tool.Run(ctx, call)
	s.waker.Watch(serverCtx, h, parent)
	s.outbox.hold(req.ID, unsent{caller: caller.Client, receipt: reply.Receipt, abandoned: callCtx.Done()})
	return reply
}
