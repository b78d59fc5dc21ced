package model

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/errand/errand/task"
)

// anthropicExchange is a call to the Messages API.
type anthropicExchange struct {
	replyProgress
	blocks []*anthropicBlock
	stop   Stop
	ended  bool
}

type anthropicBlock struct {
	Type, ID, Name, Text, Thinking, Signature, Data string
	Input                                           json.RawMessage

	index    int
	streamed pieces
}

type anthropicUsage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

// update returns the earlier counts, with those that this event has in their place.
func (u anthropicUsage) update(earlier task.Usage) task.Usage {
	return task.Usage{
		InputTokens: cmp.Or(u.Input, earlier.InputTokens), OutputTokens: cmp.Or(u.Output, earlier.OutputTokens),
		CacheReadTokens:  cmp.Or(u.CacheRead, earlier.CacheReadTokens),
		CacheWriteTokens: cmp.Or(u.CacheWrite, earlier.CacheWriteTokens),
	}
}

func (*anthropicExchange) open(ctx context.Context, to target, request func() Request) (*http.Response, error) {
	header := http.Header{"Anthropic-Version": {anthropicVersion}}
	return to.post(ctx, "v1/messages", header, func() ([]byte, error) {
		return json.Marshal(newAnthropicRequest(request()))
	})
}

func (a *anthropicExchange) accept(data []byte) (bool, error) {
	if isDone(data) {
		return true, nil
	}
	var event struct {
		Type    string
		Index   int
		Error   any
		Block   *anthropicBlock `json:"content_block"`
		Usage   anthropicUsage
		Message struct{ Usage anthropicUsage }
		Delta   struct {
			Text, Thinking, Signature string
			JSON                      string `json:"partial_json"`
			Stop                      string `json:"stop_reason"`
		}
	}
	malformed := json.Unmarshal(data, &event)
	if event.Type == "error" || event.Error != nil {
		return false, classify(0, nil, data)
	}
	if malformed != nil {
		return false, malformed
	}
	switch event.Type {
	case "message_start":
		a.reported = event.Message.Usage.update(a.reported)
	case "content_block_start":
		if event.Block != nil {
			event.Block.index = event.Index
			a.blocks = append(a.blocks, event.Block)
			a.kept += partSize + len(data)
		}
	case "content_block_delta":
		for _, block := range slices.Backward(a.blocks) {
			if block.index == event.Index {
				more := event.Delta.Text + event.Delta.Thinking + event.Delta.JSON
				block.streamed.add(more)
				block.Signature += event.Delta.Signature
				a.kept += len(more) + len(event.Delta.Signature)
				break
			}
		}
	case "message_delta":
		a.reported = event.Usage.update(a.reported)
		stop, err := stopFor(event.Delta.Stop)
		if err != nil {
			return false, err
		}
		a.stop = cmp.Or(stop, a.stop)
	case "message_stop":
		a.ended = true
	}
	return a.ended, nil
}

func (a *anthropicExchange) reply() (Reply, bool) {
	var parts []part
	seen := seenCalls{}
	for _, block := range a.blocks {
		streamed := block.streamed.String()
		switch block.Type {
		case "text":
			parts = append(parts, part{text: block.Text + streamed})
		case "tool_use":
			call := Call{ID: block.ID, Name: block.Name, Arguments: block.streamed.arguments()}
			if call.Arguments == "{}" {
				call.Arguments = wholeArguments(string(block.Input))
			}
			if !seen.repeats(call) {
				parts = append(parts, part{IsCall: true, call: call})
			}
		case "thinking":
			// A block that was stopped before its signature would be rejected.
			if block.Signature != "" || a.stop == "" || a.stop == StopCalls {
				thinking := thinkingBlock{
					Type: block.Type, Signature: block.Signature, Thinking: block.Thinking + streamed,
				}
				parts = append(parts, part{Reasoning: mustJSON(thinking)})
			}
		case "redacted_thinking":
			parts = append(parts, part{Reasoning: mustJSON(redactedThinkingBlock{Type: block.Type, Data: block.Data})})
		}
	}
	return Reply{Message: assemble(parts), Stop: a.stop}, a.ended
}
