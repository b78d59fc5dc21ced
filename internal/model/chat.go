package model

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"github.com/errand/errand/task"
)

// Gemini wants a signature on every step's first call, and documents this one for calls that it did not make.
const (
	geminiHost     = "generativelanguage.googleapis.com"
	geminiUnsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
)

// chatExchange is a call to the Chat Completions API.
type chatExchange struct {
	text, reasoning strings.Builder
	details         []json.RawMessage
	calls           []*chatCall
	usage           task.Usage
	finish          string
	refused         bool
	began, done     bool
}

type chatCall struct {
	index     int
	id, name  string
	arguments strings.Builder
	extra     json.RawMessage
}

// chatNative is what compatible servers add to a reply and want back.
type chatNative struct {
	Reasoning string `json:"reasoning,omitempty"`
	// Details is OpenRouter's reasoning_details.
	Details []json.RawMessage `json:"details,omitempty"`
	// Extra is the extra_content of calls, by position.
	Extra map[int]json.RawMessage `json:"extra,omitempty"`
}

func (*chatExchange) open(ctx context.Context, to target, request Request) (*http.Response, error) {
	params, err := chatParams(to, request)
	if err != nil {
		return nil, err
	}
	return postToOpenAI(ctx, to, "chat/completions", params)
}

func chatParams(to target, request Request) (openai.ChatCompletionNewParams, error) {
	params := openai.ChatCompletionNewParams{Model: request.Model}
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	if !withoutReasoning.MatchString(request.Model) {
		params.ReasoningEffort = shared.ReasoningEffort(request.Effort)
	}
	if limit := int64(request.MaxOutputTokens); limit > 0 && to.isOpenAI() {
		params.MaxCompletionTokens = openai.Int(limit)
	} else if limit > 0 {
		params.MaxTokens = openai.Int(limit)
	}
	if request.CacheKey != "" && to.isOpenAI() {
		params.PromptCacheKey = openai.String(cacheKey(request.CacheKey))
	}
	for _, tool := range request.Tools {
		schema, err := parameters(tool)
		if err != nil {
			return params, err
		}
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description), Parameters: schema,
		}))
	}
	if !isBlank(request.System) {
		params.Messages = append(params.Messages, openai.SystemMessage(request.System))
	}
	for _, message := range request.Messages {
		if message.Role == Assistant {
			params.Messages = append(params.Messages, openai.ChatCompletionMessageParamUnion{OfAssistant: chatAssistant(to, message)})
			continue
		}
		for _, result := range message.Results {
			params.Messages = append(params.Messages, openai.ToolMessage(resultText(result), result.CallID))
		}
		if message.Text != "" {
			params.Messages = append(params.Messages, openai.UserMessage(message.Text))
		}
	}
	return params, nil
}

func chatAssistant(to target, message Message) *openai.ChatCompletionAssistantMessageParam {
	var native chatNative
	_ = json.Unmarshal(message.Native, &native) // Most messages have none.
	assistant := &openai.ChatCompletionAssistantMessageParam{}
	if message.Text != "" {
		assistant.Content.OfString = openai.String(message.Text)
	}
	extra := map[string]any{}
	if native.Reasoning != "" {
		extra["reasoning_content"] = native.Reasoning
	}
	if len(native.Details) > 0 {
		extra["reasoning_details"] = native.Details
	}
	assistant.SetExtraFields(extra)
	for i, call := range message.Calls {
		sent := &openai.ChatCompletionMessageFunctionToolCallParam{ID: call.ID}
		sent.Function.Name, sent.Function.Arguments = call.Name, call.Arguments
		signature := native.Extra[i]
		if signature == nil && i == 0 && to.host == geminiHost {
			signature = json.RawMessage(geminiUnsigned)
		}
		if signature != nil {
			sent.SetExtraFields(map[string]any{"extra_content": signature})
		}
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: sent})
	}
	return assistant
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

// chatText is content, which some servers send as a list of parts.
type chatText string

func (t *chatText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Text chatText }
	err := json.Unmarshal(data, &parts)
	for _, p := range parts {
		*t += p.Text
	}
	return err
}

func (c *chatExchange) accept(data []byte) (bool, error) {
	if c.done = isDone(data); c.done {
		return true, nil
	}
	var chunk struct {
		Error   any
		Choices []struct {
			Finish string `json:"finish_reason"`
			Delta  struct {
				Content   chatText
				Refusal   string
				Reasoning string            `json:"reasoning_content"`
				Details   []json.RawMessage `json:"reasoning_details"`
				Calls     []chatCallDelta   `json:"tool_calls"`
			}
		}
		Usage *struct {
			Input  int64        `json:"prompt_tokens"`
			Output int64        `json:"completion_tokens"`
			Total  int64        `json:"total_tokens"`
			Cache  cacheDetails `json:"prompt_tokens_details"`
		}
	}
	if err := json.Unmarshal(data, &chunk); chunk.Error != nil {
		return false, classify(0, nil, data)
	} else if err != nil {
		return false, err
	}
	if u := chunk.Usage; u != nil {
		// Some servers count reasoning in the total alone.
		c.usage = u.Cache.usage(u.Input, max(u.Output, u.Total-u.Input))
	}
	for _, choice := range chunk.Choices {
		if choice.Finish == "error" {
			return false, classify(0, nil, data)
		}
		c.began, c.finish = true, cmp.Or(choice.Finish, c.finish)
		c.refused = c.refused || choice.Delta.Refusal != ""
		c.text.WriteString(string(choice.Delta.Content) + choice.Delta.Refusal)
		c.reasoning.WriteString(choice.Delta.Reasoning)
		c.details = append(c.details, choice.Delta.Details...)
		for _, delta := range choice.Delta.Calls {
			call := c.callFor(delta)
			call.id, call.name = cmp.Or(call.id, delta.ID), cmp.Or(call.name, delta.Function.Name)
			call.arguments.WriteString(string(delta.Function.Arguments))
			if delta.Extra != nil {
				call.extra = *delta.Extra
			}
		}
	}
	return false, nil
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
		if delta.ID != "" && delta.ID == call.id || delta.ID == "" && !json.Valid([]byte(call.arguments.String())) && delta.Index != nil {
			return call
		}
		break
	}
	call := &chatCall{index: *cmp.Or(delta.Index, new(len(c.calls)))}
	c.calls = append(c.calls, call)
	return call
}

func (c *chatExchange) reply() (Reply, bool) {
	reply := Reply{Message: Message{Text: c.text.String()}, Usage: c.usage}
	native := chatNative{Reasoning: c.reasoning.String(), Details: joinDetails(c.details), Extra: map[int]json.RawMessage{}}
	for i, call := range c.calls {
		reply.Message.Calls = append(reply.Message.Calls, Call{call.id, call.name, cmp.Or(call.arguments.String(), "{}")})
		if call.extra != nil {
			native.Extra[i] = call.extra
		}
	}
	if native.Reasoning != "" || len(native.Details)+len(native.Extra) > 0 {
		reply.Message.Native = mustJSON(native)
	}
	switch {
	case c.finish == "length":
		reply.Stop = StopLength
	case c.finish == "content_filter" || c.refused:
		reply.Stop = StopRefusal
	}
	return reply, c.finish != "" || c.began && c.done
}

// joinDetails joins the streamed fragments of each reasoning_details entry, whose signature covers the whole text.
func joinDetails(fragments []json.RawMessage) []json.RawMessage {
	var entries []map[string]any
	for _, raw := range fragments {
		var fragment map[string]any
		if json.Unmarshal(raw, &fragment) != nil || fragment == nil {
			continue
		}
		kind, _ := fragment["type"].(string)
		member := strings.TrimPrefix(kind, "reasoning.")
		if len(entries) == 0 || member != "text" && member != "summary" {
			entries = append(entries, fragment)
			continue
		}
		last := entries[len(entries)-1]
		if signature, _ := last["signature"].(string); last["type"] != kind || signature != "" {
			entries = append(entries, fragment)
			continue
		}
		before, _ := last[member].(string)
		more, _ := fragment[member].(string)
		last[member] = before + more
		if signature := fragment["signature"]; signature != nil {
			last["signature"] = signature
		}
	}
	var joined []json.RawMessage
	for _, entry := range entries {
		joined = append(joined, mustJSON(entry))
	}
	return joined
}
