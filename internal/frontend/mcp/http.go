package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/agents/tools"
	"github.com/errand/errand/task"
)

const (
	// sessionless is the first version of the protocol in which a request is all there is.
	sessionless = "2026-07-28"
	// idleSession is how long a host may be silent before it must initialize again.
	idleSession = 24 * time.Hour
	// postHeader leads from a call back to the request that carried it.
	postHeader = "Errand-Post"
)

// Handler serves MCP over streamable HTTP. Each call goes through c with the token
// that its request bears. The client must have ManualReceipt set.
func Handler(c *client.Client, version string) http.Handler {
	var posts sync.Map
	protocol := newProtocol(version, append(tools.Verbs(), tools.TeamTools()...), false,
		func(ctx context.Context, tool tools.Tool, req *sdk.CallToolRequest) tools.Reply {
			carrier, open := posts.Load(req.Extra.Header.Get(postHeader))
			if !open {
				return tools.Reply{
					JSON: []byte(`{"error":{"kind":"unavailable","message":"the request has ended"}}`), IsError: true,
				}
			}
			return carrier.(*post).call(ctx, c, tool, req)
		})
	handler := func(stateless bool) http.Handler {
		return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return protocol },
			&sdk.StreamableHTTPOptions{
				Stateless: stateless, SessionTimeout: idleSession, MaxRequestBodyBytes: task.MaxRequestBytes,
				// No web page has the token, and a proxy on loopback passes on a public name.
				DisableLocalhostProtection: true,
			})
	}
	withSessions := handler(false)
	without := handler(true)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The protocol demands this check. No page of Errand's calls here, so every origin but its own is foreign.
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host && origin != "https://"+r.Host {
			http.Error(w, "a request from a web page is refused", http.StatusForbidden)
			return
		}
		p := &post{ResponseWriter: w, request: r}
		id := rand.Text()
		r.Header.Set(postHeader, id)
		posts.Store(id, p)
		defer posts.Delete(id)
		defer p.end()
		if r.Header.Get("Mcp-Protocol-Version") >= sessionless {
			without.ServeHTTP(p, r)
		} else {
			withSessions.ServeHTTP(p, r)
		}
	})
}

// post is one request. As outbox does on standard output, it confirms the notices
// of a reply only if that has been written to a host that is still there.
type post struct {
	http.ResponseWriter
	request *http.Request

	mu            sync.Mutex
	replies       []*postedReply
	failed, ended bool
}

type postedReply struct {
	unsent
	written bool
}

func (p *post) call(callCtx context.Context, c *client.Client, tool tools.Tool, req *sdk.CallToolRequest) tools.Reply {
	ctx, cancel := context.WithCancel(callCtx)
	defer cancel()
	defer context.AfterFunc(p.request.Context(), cancel)()
	stopProgress := keepAlive(ctx, req)

	_, secret, _ := strings.Cut(p.request.Header.Get("Authorization"), " ")
	session, _ := url.PathUnescape(p.request.Header.Get(task.HeaderSession)) // A wrong one is none.
	// The host's files are on another machine, so it is given no environment to find them by.
	h := hostOf(req.ClientInfo())
	parent, arguments := h.Identify(nil, req.Params.Meta, req.Params.Arguments)
	caller := forHost(c.WithToken(secret).WithSession(cmp.Or(session, parent.ID)), h, parent)
	call := tools.Call{Backend: caller, Arguments: arguments}
	call.DefaultWait, call.LongestWait = h.WaitLimits(nil, req.Params.GetProgressToken() != nil)
	reply := tool.Run(ctx, call)
	stopProgress()

	held := &postedReply{unsent: unsent{caller: caller, receipt: reply.Receipt}}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended || ctx.Err() != nil {
		held.sendReceipt(ctx, false)
	} else {
		p.replies = append(p.replies, held)
	}
	return reply
}

// Write implements http.ResponseWriter.
func (p *post) Write(data []byte) (int, error) {
	gone := p.request.Context().Err() != nil
	n, err := p.ResponseWriter.Write(data)
	if err == nil {
		err = p.FlushError()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, reply := range p.replies {
		reply.written = true
	}
	p.failed = p.failed || gone || err != nil
	return n, err
}

// FlushError is what an http.ResponseController calls.
func (p *post) FlushError() error { return http.NewResponseController(p.ResponseWriter).Flush() }

func (p *post) end() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ended = true
	for _, reply := range p.replies {
		reply.sendReceipt(p.request.Context(), reply.written && !p.failed)
	}
}
