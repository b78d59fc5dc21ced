package model

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/errand/errand/internal/support/text"
)

// chatExchange is a call to the Chat Completions API.
type chatExchange struct {
	replyProgress
	text, reasoning strings.Builder
	// reasoningField is the name under which the reasoning came, if that is not the usual one.
	reasoningField        string
	details               details
	calls                 []*chatCall
	stop                  Stop
	began, finished, done bool
}

type chatCall struct {
	index     int
	id, name  string
	arguments pieces
	extra     json.RawMessage
}

func (c *chatCall) size() int { return len(c.id) + len(c.name) + c.arguments.Len() + len(c.extra) }

// awaitsArguments reports whether the call has half of them, or only a placeholder that name follows.
func (c *chatCall) awaitsArguments(name string) bool {
	written := c.arguments.String()
	if written == "{}" {
		return name == c.name
	}
	return !json.Valid([]byte(strings.TrimPrefix(written, "{}")))
}

// chatNative is what compatible servers add to a reply and want back.
type chatNative struct {
	Reasoning string `json:"reasoning,omitempty"`
	// Field is empty for reasoning_content.
	Field string `json:"field,omitempty"`
	// Details is OpenRouter's reasoning_details.
	Details []json.RawMessage `json:"details,omitempty"`
	// Extra is the extra_content of calls, by position.
	Extra map[int]json.RawMessage `json:"extra,omitempty"`
}

func (*chatExchange) open(ctx context.Context, to target, request func() Request) (*http.Response, error) {
	return to.post(ctx, "chat/completions", nil, func() ([]byte, error) {
		return text.JSON(newChatRequest(to, request()))
	})
}

type chatDelta struct {
	Content chatText
	Refusal string
	chatReasoning
	Details []json.RawMessage `json:"reasoning_details"`
	Calls   []chatCallDelta   `json:"tool_calls"`
}

type chatCallDelta struct {
	Index    *int
	ID       string
	Extra    *json.RawMessage `json:"extra_content"`
	Function struct {
		Name      string
		Arguments arguments
	}
}

// chatText is content, which some servers send as a list of parts. Mistral's thoughts are among those.
type chatText struct{ said, thought string }

func (t *chatText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &t.said)
	}
	var parts []struct {
		Type           string
		Text, Thinking chatText
	}
	err := json.Unmarshal(data, &parts)
	for _, p := range parts {
		t.thought += p.Thinking.said
		if p.Type != "thinking" && p.Type != "reasoning" {
			t.said += p.Text.said
		}
	}
	return err
}

type chatUsage struct {
	Input   int64       `json:"prompt_tokens"`
	Output  int64       `json:"completion_tokens"`
	Total   int64       `json:"total_tokens"`
	Details cacheCounts `json:"prompt_tokens_details"`
	cacheCounts
}

// report takes a chunk's usage, if it has one. Some servers count reasoning in the total alone.
func (c *chatExchange) report(u *chatUsage) {
	if u != nil {
		c.reported = openAIUsage(u.Input, max(u.Output, u.Total-u.Input), u.Details, u.cacheCounts)
	}
}

func (c *chatExchange) accept(data []byte) (bool, error) {
	c.done = isDone(data)
	if c.done {
		return true, nil
	}
	var chunk struct {
		Error   any
		Choices []struct {
			Finish string `json:"finish_reason"`
			Error  any
			Delta  chatDelta
			Usage  *chatUsage // Moonshot's place for it.
		}
		Usage *chatUsage
	}
	malformed := json.Unmarshal(data, &chunk)
	c.report(chunk.Usage)
	if chunk.Error != nil {
		return false, classify(0, nil, data)
	} else if malformed != nil {
		return false, malformed
	}
	for _, choice := range chunk.Choices {
		if choice.Error != nil {
			return false, classify(0, nil, mustJSON(choice.Error))
		}
		c.report(cmp.Or(chunk.Usage, choice.Usage))
		c.add(choice.Delta)
		stop, err := stopFor(choice.Finish)
		if err != nil {
			return false, err
		}
		if choice.Delta.Refusal != "" {
			stop = StopRefusal
		}
		c.began = true
		c.finished = c.finished || choice.Finish != ""
		if c.stop == "" || c.stop == StopCalls {
			c.stop = cmp.Or(stop, c.stop)
		}
	}
	return false, nil
}

func (c *chatExchange) add(delta chatDelta) {
	field, thought := delta.read()
	if thought == "" {
		field, thought = inContent, delta.Content.thought
	}
	if thought != "" {
		c.reasoningField = field
	}
	c.text.WriteString(delta.Content.said + delta.Refusal)
	c.reasoning.WriteString(thought)
	c.kept += len(delta.Content.said) + len(delta.Refusal) + len(thought)
	for _, fragment := range delta.Details {
		c.kept += c.details.add(fragment)
	}
	for _, piece := range delta.Calls {
		call := c.callFor(piece)
		before := call.size()
		call.id = cmp.Or(call.id, piece.ID)
		call.name = cmp.Or(call.name, piece.Function.Name)
		call.arguments.add(string(piece.Function.Arguments))
		if piece.Extra != nil {
			call.extra = *piece.Extra
		}
		c.kept += call.size() - before
	}
}

// callFor finds the call that delta continues, or starts one. Servers leave out
// indexes or ids, or give every call the same index, so a name counts too.
func (c *chatExchange) callFor(delta chatCallDelta) *chatCall {
	for _, call := range slices.Backward(c.calls) {
		if delta.Index != nil && *delta.Index != call.index {
			continue
		}
		if delta.Function.Name == "" || call.name == "" {
			return call
		}
		if delta.ID != "" && delta.ID == call.id {
			return call
		}
		// With no id, a repeated name continues a call whose arguments are incomplete.
		if delta.ID == "" && delta.Index != nil && call.awaitsArguments(delta.Function.Name) {
			return call
		}
		break
	}
	call := &chatCall{index: len(c.calls)}
	if delta.Index != nil {
		call.index = *delta.Index
	}
	c.calls = append(c.calls, call)
	c.kept += partSize
	return call
}

func (c *chatExchange) reply() (Reply, bool) {
	reply := Reply{Message: Message{Text: c.text.String()}, Stop: c.stop}
	native := chatNative{Reasoning: c.reasoning.String(), Details: c.details.encode(), Extra: map[int]json.RawMessage{}}
	native.Field = c.reasoningField
	seen := seenCalls{}
	for _, streamed := range c.calls {
		call := Call{ID: streamed.id, Name: streamed.name, Arguments: streamed.arguments.arguments()}
		if seen.repeats(call) {
			continue
		}
		if streamed.extra != nil {
			native.Extra[len(reply.Message.Calls)] = streamed.extra
		}
		reply.Message.Calls = append(reply.Message.Calls, call)
	}
	if native.Reasoning != "" || len(native.Details)+len(native.Extra) > 0 {
		reply.Message.Native = mustJSON(native)
	}
	return reply, c.finished || c.began && c.done
}
