package a2a

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"

	"github.com/errand/errand/internal/text"
)

const (
	// maxReplyBytes bounds one reply, or one stream.
	maxReplyBytes = 32 << 20
	// lookTime bounds a request that only reads.
	lookTime = time.Minute
	// credentialLife is how long a secret is used before it is read again, since a
	// command may print one that expires.
	credentialLife = 5 * time.Minute
	wellKnownCard  = "/.well-known/agent-card.json"
)

var errTooLarge = errors.New("its reply is over the limit of 32 MiB")

// connect reads the agent's card, and makes a client for A2A 1.0 or 0.3.
func (s *session) connect(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	remote := s.attempt.Plan.Remote
	g := &guard{header: remote.Header, origins: []string{origin(remote.URL)}, read: func(ctx context.Context) (string, error) {
		return remote.Credential(ctx, s.attempt.Env)
	}}
	web := &http.Client{Transport: g}
	card, err := s.card(ctx, web)
	if err != nil {
		return fmt.Errorf("read its card: %w", err)
	}
	if remote.Card != "" {
		// Whoever wrote the card into the file named these hosts too.
		for _, endpoint := range card.SupportedInterfaces {
			g.origins = append(g.origins, origin(endpoint.URL))
		}
	}
	s.streams = card.Capabilities.Streaming
	s.client, err = a2aclient.NewFromCard(ctx, card,
		a2aclient.WithJSONRPCTransport(web), a2aclient.WithRESTTransport(web),
		a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{Client: web}), a2av0.WithRESTTransport(a2av0.RESTTransportConfig{Client: web}))
	return err
}

func (s *session) card(ctx context.Context, web *http.Client) (*a2a.AgentCard, error) {
	remote := s.attempt.Plan.Remote
	if remote.Card != "" {
		return parseCard([]byte(remote.Card))
	}
	ctx, stop := context.WithTimeout(ctx, lookTime)
	defer stop()
	resolver := agentcard.Resolver{Client: web, CardParser: parseCard}
	if address, err := url.Parse(remote.URL); err != nil || strings.HasSuffix(address.Path, ".json") {
		return resolver.Resolve(ctx, remote.URL)
	}
	// The URL is the agent's own, or else its card's.
	card, err := resolver.Resolve(ctx, remote.URL, agentcard.WithPath(wellKnownCard))
	if status, ok := errors.AsType[*agentcard.ErrStatusNotOK](err); ok && status.StatusCode == http.StatusNotFound {
		return resolver.Resolve(ctx, remote.URL)
	}
	return card, err
}

// parseCard reads a card of either version. In 0.3 one that names no transport
// means JSON-RPC, which the SDK does not know.
func parseCard(document []byte) (*a2a.AgentCard, error) {
	card, err := a2av0.NewAgentCardParser()(document)
	var old struct{ URL string }
	if err == nil && len(card.SupportedInterfaces) == 0 && json.Unmarshal(document, &old) == nil && old.URL != "" {
		card.SupportedInterfaces = []*a2a.AgentInterface{{URL: old.URL, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version}}
	}
	return card, err
}

// origin is a URL's scheme, host and port.
func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// guard carries every request, redirects too. It adds the credential, sends that
// nowhere but where the user said, and bounds the reply.
type guard struct {
	header  string
	origins []string
	read    func(context.Context) (string, error)

	mu         sync.Mutex
	credential string
	readAt     time.Time
}

// refusal is the error of a request that was not sent, and that would fail again.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// RoundTrip implements http.RoundTripper.
func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if g.header != "" {
		credential, err := g.credentialFor(request)
		if err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, refusal{err}
		}
		request = request.Clone(request.Context())
		request.Header.Set(g.header, credential)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		_ = response.Body.Close()
		return nil, refusal{fmt.Errorf("it answered %d %s; check its key", status, http.StatusText(status))}
	case status == http.StatusTooManyRequests || status >= http.StatusBadGateway:
		_ = response.Body.Close()
		return nil, fmt.Errorf("it answered %d %s", status, http.StatusText(status))
	}
	response.Body = &boundedBody{ReadCloser: response.Body, room: maxReplyBytes}
	return response, nil
}

func (g *guard) credentialFor(request *http.Request) (_ string, err error) {
	if to := origin(request.URL.String()); !slices.Contains(g.origins, to) {
		return "", fmt.Errorf("it points to %s, where its key may not go; if you trust that address, make it the agent's url", text.Clip(to, 200))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.readAt) > credentialLife {
		if g.credential, err = g.read(request.Context()); err != nil {
			return "", err
		}
		g.readAt = time.Now().Round(0)
	}
	return g.credential, nil
}

type boundedBody struct {
	io.ReadCloser
	room int
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.room -= n; b.room < 0 {
		return 0, errTooLarge
	}
	return n, err
}

// passing reports whether a failure is the network's or a proxy's, and so may pass.
func passing(err error) bool {
	_, refused := errors.AsType[refusal](err)
	_, network := errors.AsType[net.Error](err)
	return !refused && (network || errors.Is(err, io.ErrUnexpectedEOF))
}
