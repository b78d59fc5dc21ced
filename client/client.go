// Package client is the Go client of Errand's HTTP API.
//
// A refusal comes back as a *task.Error. The daemon must be running, unless
// Options.Start says how to start it; `errand daemon start` does so, and
// `errand daemon status --json` gives its socket.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/errand/errand/internal/support/socket"
	"github.com/errand/errand/task"
)

// Options says who is calling.
type Options struct {
	// Session scopes lists and notices. Empty is the project that Dir is in.
	Session string
	// Dir is the caller's working directory, and the default of Spec.Cwd.
	Dir string
	// Env is the environment that the caller's tasks run with. Nil is the daemon's.
	Env []string
	// Via names the front end. Empty is task.ViaAPI.
	Via task.Via
	// Version, if set, makes a daemon of any other version refuse the call.
	Version string
	// ManualReceipt keeps the notices in a reply pending until Confirm is called.
	// Otherwise they count as delivered once the daemon has written the reply.
	ManualReceipt bool
	// Start, if set, is called when no daemon answers. It returns once one does.
	Start func(context.Context) error
}

// ErrNoDaemon is wrapped by the error of a call that found no daemon listening.
var ErrNoDaemon = errors.New("the daemon is not running")

// ErrNoAnswer is the error of a wait whose time-out the daemon has overrun by Patience.
var ErrNoAnswer = errors.New("the daemon does not answer; `errand daemon status` says what to do")

// Patience is how late an answer may be before the daemon counts as frozen.
const Patience = 5 * time.Second

// errConnection is wrapped by the error of a call that the daemon's end cut short.
var errConnection = errors.New("lost the connection to the daemon")

// Client calls one daemon. It is safe for concurrent use.
type Client struct {
	http    *http.Client
	options Options
	// base is the URL that /v1 follows, and token is set for a remote caller.
	base, token string
	host        string
	access      task.Access
}

// New returns a client of the daemon that listens on the Unix socket at path.
func New(path string, options Options) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := socket.Dial(ctx, path)
		if err != nil && options.Start != nil {
			if err := options.Start(ctx); err != nil {
				return nil, startError{err}
			}
			conn, err = socket.Dial(ctx, path)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoDaemon, err)
		}
		return conn, nil
	}
	transport := &http.Transport{DialContext: dial, MaxIdleConnsPerHost: 32, DisableCompression: true}
	return &Client{http: &http.Client{Transport: transport}, options: options, base: "http://errand"}
}

type startError struct{ error }

// WithSession returns a client that shares c's connections and calls as another session.
func (c *Client) WithSession(session string) *Client {
	other := *c
	other.options.Session = session
	return &other
}

// WithDir returns a client that shares c's connections and calls from another working directory.
func (c *Client) WithDir(dir string) *Client {
	other := *c
	other.options.Dir = dir
	return &other
}

// Dir is the working directory that c calls from.
func (c *Client) Dir() string { return c.options.Dir }

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type request struct {
	method, path string
	query        url.Values
	body         any
	withEnv      bool
	// repeatable marks a call that is sent again if the daemon dies under it.
	repeatable bool
}

// maxReconnects bounds how many daemons may die in a row under one call.
const maxReconnects = 20

// call sends a request and decodes its reply.
func call[Reply any](ctx context.Context, c *Client, req request) (Reply, error) {
	for reconnects := 0; ; reconnects++ {
		reply, err := callOnce[Reply](ctx, c, req)
		if !c.reconnects(ctx, err, reconnects) || !req.repeatable {
			return reply, err
		}
	}
}

func (c *Client) reconnects(ctx context.Context, err error, soFar int) bool {
	return errors.Is(err, errConnection) && ctx.Err() == nil && soFar < maxReconnects
}

func callOnce[Reply any](ctx context.Context, c *Client, req request) (reply Reply, err error) {
	response, err := c.send(ctx, req)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	body, err := readBody(ctx, response, maxReplyBytes)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, fmt.Errorf("decode the daemon's reply: %w", err)
	}
	return reply, nil
}

// What a daemon sends is bounded, since a remote one may be anything. A reply has
// room for all the mail of a team, and an event or a refusal for a request quoted whole.
const (
	maxReplyBytes = 512 << 20
	maxItemBytes  = task.MaxRequestBytes
)

func readBody(ctx context.Context, response *http.Response, limit int64) ([]byte, error) {
	if response.ContentLength > limit {
		return nil, tooLarge("reply", limit)
	}
	body, err := io.ReadAll(io.LimitReader(stream{ctx, response.Body}, limit+1))
	if int64(len(body)) > limit {
		return nil, tooLarge("reply", limit)
	}
	return body, err
}

func tooLarge(what string, limit int64) error {
	return task.Errorf(task.ErrTooLarge, "the daemon's %s is over the limit of %d MiB", what, limit>>20)
}

func (c *Client) sendOnce(ctx context.Context, req request) (*http.Response, error) {
	var body bytes.Buffer
	if req.body != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(req.body); err != nil {
			return nil, task.Errorf(task.ErrInvalid, "encode the request: %v", err)
		}
	}
	if body.Len() > task.MaxRequestBytes {
		return nil, task.Errorf(task.ErrTooLarge, "the request is over the limit of 16 MiB")
	}
	address := c.base + "/v1" + req.path + "?" + req.query.Encode()
	httpRequest, err := http.NewRequestWithContext(ctx, req.method, address, &body)
	if err != nil {
		return nil, err
	}
	httpRequest.Header = c.header(req.withEnv)
	response, err := c.http.Do(httpRequest)
	if start, ok := errors.AsType[startError](err); ok {
		return nil, start.error
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted ||
		errors.Is(err, ErrNoDaemon) || errors.Is(err, http.ErrSchemeMismatch) {
		return nil, errors.Unwrap(err)
	}
	if err != nil {
		return nil, cutShort(ctx, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	var refusal struct{ Error *task.Error }
	if body, err := readBody(ctx, response, maxItemBytes); task.IsKind(err, task.ErrTooLarge) {
		return nil, err
	} else if json.Unmarshal(body, &refusal) != nil || refusal.Error == nil {
		return nil, task.Errorf(task.ErrOther, "the daemon answered %s", response.Status)
	}
	return nil, refusal.Error
}

func cutShort(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: %w", errConnection, err)
}

func (c *Client) header(withEnv bool) http.Header {
	header := http.Header{"Content-Type": {"application/json"}}
	set := func(name, value string) {
		if value != "" {
			header.Set(name, value)
		}
	}
	set(task.HeaderSession, url.PathEscape(c.options.Session))
	set(task.HeaderDir, url.PathEscape(c.options.Dir))
	if c.token != "" {
		set("Authorization", "Bearer "+c.token)
	}
	set(task.HeaderVia, string(c.options.Via))
	set(task.HeaderHost, c.host)
	set(task.HeaderAccess, string(c.access))
	set(task.HeaderVersion, c.options.Version)
	if c.options.ManualReceipt {
		set(task.HeaderReceipt, "manual")
	}
	if withEnv && c.options.Env != nil {
		// The last NUL tells an empty environment from none.
		set(task.HeaderEnv, base64.StdEncoding.EncodeToString([]byte(strings.Join(c.options.Env, "\x00")+"\x00")))
	}
	return header
}
