package mcp

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/errand/errand/internal/tools"
)

const (
	progressInterval = 10 * time.Second
	// codexWait ends before Codex gives a call up at 300 s, which progress does not extend.
	codexWait = 280 * time.Second
	// cautiousWait ends before the limit of any host that is known.
	cautiousWait = 25 * time.Second
)

// defaultWait is how long the calling host lets a call last, up to tools.StandardWait.
func defaultWait(req *sdk.CallToolRequest) time.Duration {
	var host string
	if info := req.ClientInfo(); info != nil {
		host = strings.ToLower(info.Name)
	}
	switch {
	case strings.HasPrefix(host, "claude-code"), strings.HasPrefix(host, "gemini-cli"):
		return tools.StandardWait
	case strings.HasPrefix(host, "codex"):
		return codexWait
	case (host == "opencode" || host == "pi") && req.Params.GetProgressToken() != nil:
		// Their limit of 60 s starts again at each progress notification.
		return tools.StandardWait
	default:
		return cautiousWait
	}
}

// keepAlive sends progress for a call that asked for it, until stop is called.
func keepAlive(ctx context.Context, req *sdk.CallToolRequest) (stop func()) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() {
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for waited := progressInterval; ; waited += progressInterval {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			progress := &sdk.ProgressNotificationParams{
				ProgressToken: token, Progress: waited.Seconds(), Message: fmt.Sprintf("waited %s", waited),
			}
			if req.Session.NotifyProgress(ctx, progress) != nil {
				return // the connection is gone, which ends the call too
			}
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}
