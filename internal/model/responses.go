package model

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/errand/errand/internal/support/text"
)

// responsesExchange is a call to the Responses API, which is told to store nothing.
type responsesExchange struct {
	replyProgress
	items []outputItem
	// streamed is the text of the deltas, for servers that never send it whole.
	streamed strings.Builder
	// arguments holds the deltas of each call by its item's id, for the same reason.
	arguments map[string]*pieces
	// pending counts the bytes of deltas since the last item.
	pending int
	final   *finalResponse
	stop    Stop
}

type outputItem struct {
	Type, ID, Name, Phase string
	CallID                string `json:"call_id"`
	Arguments             arguments
	Encrypted             string `json:"encrypted_content"`
	Summary               []json.RawMessage
	Content               []struct {
		Type    string `json:"type"`
		Text    string `json:"text"`
		Refusal string `json:"refusal,omitempty"`
	}
}

type finalResponse struct {
	Error      any
	Output     []outputItem
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      struct {
		Input  int64       `json:"input_tokens"`
		Output int64       `json:"output_tokens"`
		Cache  cacheCounts `json:"input_tokens_details"`
	}
}

func (*responsesExchange) open(ctx context.Context, to target, request func() Request) (*http.Response, error) {
	return to.post(ctx, "responses", nil, func() ([]byte, error) {
		return text.JSON(newResponsesRequest(to, request()))
	})
}

func (r *responsesExchange) accept(data []byte) (bool, error) {
	if isDone(data) {
		return true, nil
	}
	var event struct {
		Type         string
		ItemID       string `json:"item_id"`
		Error, Delta any
		Item         outputItem
		Response     finalResponse
	}
	// The shape of an event matters only if it is one of those read here.
	err := json.Unmarshal(data, &event)
	if u := event.Response.Usage; u.Input+u.Output > 0 {
		r.reported = openAIUsage(u.Input, u.Output, u.Cache)
	}
	if event.Type == "error" || event.Type == "response.failed" || event.Error != nil || event.Response.Error != nil {
		return false, classify(0, nil, data)
	}
	// An item comes whole after its deltas, and takes their place in the count.
	delta, _ := event.Delta.(string)
	r.kept += len(delta)
	r.pending += len(delta)
	switch event.Type {
	case "response.output_text.delta":
		r.streamed.WriteString(delta)
	case "response.function_call_arguments.delta":
		if r.arguments[event.ItemID] == nil {
			r.arguments[event.ItemID] = &pieces{}
			r.kept += partSize + len(event.ItemID)
		}
		r.arguments[event.ItemID].add(delta)
	case "response.output_item.added":
		r.announced = true
		if event.Item.Type == "function_call" {
			r.stop = StopCalls // Also if the call never comes whole.
		}
		return false, nil
	case "response.output_item.done":
		r.items = append(r.items, event.Item)
		r.kept += partSize + max(len(data)-r.pending, 0)
		r.pending = 0
	case "response.completed", "response.incomplete":
		r.final = &event.Response
		if err == nil && (event.Type == "response.incomplete" || r.final.Incomplete.Reason != "") {
			r.stop, err = stopFor("incomplete " + r.final.Incomplete.Reason)
		}
	case "":
	default:
		return false, nil
	}
	return r.final != nil, err
}

func (r *responsesExchange) reply() (Reply, bool) {
	if r.final == nil {
		return Reply{}, false
	}
	var reply Reply
	// Only the events of single items are sure to have all of the encrypted reasoning.
	items := r.final.Output
	if len(r.items) >= len(items) {
		items = r.items
	}
	var parts []part
	hasText := false
	seen := seenCalls{}
	for _, item := range items {
		switch item.Type {
		case "message":
			said := part{Phase: item.Phase}
			for _, content := range item.Content {
				said.text += content.Text + content.Refusal
				if content.Refusal != "" {
					reply.Stop = StopRefusal
				}
			}
			parts = append(parts, said)
			hasText = hasText || said.text != ""
		case "function_call":
			call := Call{ID: cmp.Or(item.CallID, item.ID), Name: item.Name}
			call.Arguments = wholeArguments(string(item.Arguments))
			if streamed := r.arguments[item.ID]; streamed != nil && call.Arguments == "{}" {
				call.Arguments = streamed.arguments()
			}
			if !seen.repeats(call) {
				parts = append(parts, part{IsCall: true, call: call})
			}
		case "reasoning":
			parts = append(parts, part{Reasoning: item.reasoning()})
		}
	}
	if !hasText {
		parts = append(parts, part{text: r.streamed.String()})
	}
	reply.Message = assemble(parts)
	reply.Stop = cmp.Or(reply.Stop, r.stop)
	return reply, true
}

// reasoning returns the item as input, or nil if it is only a reference to what the server did not store.
func (item outputItem) reasoning() json.RawMessage {
	if item.Encrypted == "" && len(item.Content) == 0 {
		return nil
	}
	input := map[string]any{"type": item.Type, "id": item.ID, "summary": append([]json.RawMessage{}, item.Summary...)}
	if item.Encrypted != "" {
		input["encrypted_content"] = item.Encrypted
	}
	if len(item.Content) > 0 {
		input["content"] = item.Content
	}
	return mustJSON(input)
}
