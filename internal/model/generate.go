package model

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/errand/errand/internal/support/text"
)

const maxErrorBytes = 1000

// exchange is one call on one API.
type exchange interface {
	// open sends the request and returns the response, which is a stream of events.
	// The request is made only to be encoded, so that one in flight keeps no copy of it.
	open(ctx context.Context, to target, request func() Request) (*http.Response, error)
	// accept takes the data of one event, and reports whether it was the last.
	accept(data []byte) (last bool, err error)
	progress() replyProgress
	// reply returns what has arrived, and whether that is a whole reply.
	reply() (reply Reply, whole bool)
}

// target is an Endpoint made ready for use.
type target struct {
	base             *url.URL
	host, query, key string
	header           http.Header
	transport        http.RoundTripper
}

// isOpenAI reports whether the host takes the fields that compatible servers reject.
func (t target) isOpenAI() bool {
	return t.host == "api.openai.com" || strings.HasSuffix(t.host, ".api.openai.com") ||
		strings.HasSuffix(t.host, ".openai.azure.com")
}

// Generate makes one model call. It returns the context's error if ctx ends
// first, and a *Error for every other failure. If the server reports no usage,
// the reply's is estimated from sizes, so that budgets hold. With an error, the
// reply holds only the usage of what was cut off or discarded.
//
// Providers bind reasoning to the account, system prompt, tools and messages that
// it was made with, and some refuse what they have themselves sent. After either, the request
// is sent once more with only the words and calls of the earlier replies.
func Generate(ctx context.Context, endpoint Endpoint, request Request) (Reply, error) {
	request.marked = marksPrefixes(endpoint.API, request.Model)
	reply, err := generate(ctx, endpoint, request, false)
	if request.marked && rejectedBreakpoint(err) {
		request.marked = false
		reply, err = generate(ctx, endpoint, request, false)
	}
	if mayBeOwnFault(err, request) {
		reply, err = generate(ctx, endpoint, request, true)
	}
	if err == nil {
		return reply, nil
	}
	if ctx.Err() != nil {
		return reply, ctx.Err()
	}
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = &Error{Class: Transient, Message: err.Error()}
	}
	if failure.Class == Rejected {
		failure.Tools = toolsNamedIn(failure.Message, request.Tools)
	}
	for _, secret := range append([]string{strings.TrimSpace(endpoint.Key)}, endpoint.Secrets...) {
		if secret != "" {
			failure.Message = strings.ReplaceAll(failure.Message, secret, "[key]")
		}
	}
	failure.Message = text.Clip(strings.ToValidUTF8(failure.Message, "?"), maxErrorBytes)
	return reply, failure
}

// mayBeOwnFault reports whether a request may have failed for the reasoning or the ids in an earlier reply.
func mayBeOwnFault(err error, request Request) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return false
	}
	words := strings.ToLower(failure.Message)
	malformed := failure.Class == Rejected && toolsNamedIn(failure.Message, request.Tools) == nil
	aboutReasoning := saysBadReasoning.MatchString(words) || malformed && namesReasoning.MatchString(words)
	aboutID := malformed && namesCallID.MatchString(words)
	return slices.ContainsFunc(request.Messages, func(m Message) bool {
		return aboutReasoning && m.Native != nil || aboutID && m.Calls != nil
	})
}

// prepare returns a new exchange on the endpoint's API, and the base URL with any default filled in.
func (e Endpoint) prepare() (call exchange, base string, err error) {
	base, _, _ = strings.Cut(e.BaseURL, "?")
	base = strings.TrimRight(base, "/")
	switch e.API {
	case Anthropic:
		return &anthropicExchange{}, cmp.Or(strings.TrimSuffix(base, "/v1"), anthropicBase), nil
	case OpenAIChat:
		return &chatExchange{}, cmp.Or(base, openAIBase), nil
	case OpenAIResponses:
		return &responsesExchange{arguments: map[string]*pieces{}}, cmp.Or(base, openAIBase), nil
	}
	known := []API{Anthropic, OpenAIChat, OpenAIResponses}
	return nil, "", &Error{Class: Rejected, Message: text.Unknown("API", e.API, known)}
}

// generate makes one request. If fresh is set, it leaves out all earlier reasoning.
func generate(ctx context.Context, endpoint Endpoint, request Request, fresh bool) (Reply, error) {
	call, base, err := endpoint.prepare()
	if err != nil {
		return Reply{}, err
	}
	address := text.WebURL(base)
	if address == nil {
		return Reply{}, &Error{
			Class: Rejected, Message: "the provider's base URL must be an http:// or https:// address",
		}
	}
	_, query, _ := strings.Cut(endpoint.BaseURL, "?")
	// The address is hashed because it is stored, and may hold a secret.
	addressSum := sha256.Sum256([]byte(base))
	origin := fmt.Sprintf("%s %x %s", endpoint.API, addressSum[:6], request.Model)
	fitted := func() Request { return request.fitted(origin, fresh) }

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	to := target{
		base: address, host: address.Hostname(), query: query, key: strings.TrimSpace(endpoint.Key),
		header: endpoint.Header, transport: endpoint.Transport,
	}
	response, err := call.open(ctx, to, fitted)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	events := &stream{
		response: response, abort: cancel, maxSilence: request.MaxSilence,
		onProgress: request.OnProgress, onOutput: request.OnOutput,
	}
	reply, err := events.read(call)
	got := call.progress()
	if err != nil {
		// An error that a provider sends in place of any output costs only what it reported.
		failure, classified := errors.AsType[*Error](err)
		cutShort := events.began && (!classified || failure.Silent)
		if got.kept > 0 || cutShort {
			return Reply{Usage: got.estimate(fitted())}, err
		}
		return Reply{Usage: got.reported}, err
	}

	reply.Message.Role = Assistant
	reply.Message.Origin = origin
	reply.Message.Fresh = fresh
	reply.Message.Thinking, reply.Message.Text = splitThinking(reply.Message.Text)
	assignCallIDs(reply.Message.Calls)
	if reply.Stop == "" {
		reply.Stop = StopEnd
		if len(reply.Message.Calls) > 0 {
			reply.Stop = StopCalls
		}
	}
	reply.Usage = got.reported
	if reply.Usage.Tokens() == 0 {
		reply.Usage = replyProgress{kept: reply.Message.Size()}.estimate(fitted())
	}
	reply.Usage.Steps = 1
	return reply, nil
}

// fitted returns the request as the model at origin takes it.
func (r Request) fitted(origin string, fresh bool) Request {
	stale := lastFresh(r.Messages, origin)
	if fresh {
		stale = len(r.Messages)
	}
	r.Messages = portable(r.Messages, origin, stale)
	if !r.marked {
		return r.unmarked()
	}
	return r
}

// splitThinking separates a leading <think> block, and the space around it, from the answer.
// A block that is never closed is all thought.
func splitThinking(content string) (thinking, answer string) {
	if !strings.HasPrefix(strings.TrimSpace(content), "<think>") {
		return "", content
	}
	_, answer, _ = strings.Cut(content, "</think>")
	answer = strings.TrimLeft(answer, " \t\r\n")
	return content[:len(content)-len(answer)], answer
}

// assignCallIDs gives an id to each call that came without one of its own.
func assignCallIDs(calls []Call) {
	taken := map[string]bool{"": true}
	for i := range calls {
		if taken[calls[i].ID] {
			calls[i].ID = rand.Text()[:callIDLength]
		}
		taken[calls[i].ID] = true
	}
}
