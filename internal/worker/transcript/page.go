package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/model"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	pagePassages   = 100
	messageBytes   = 32 << 10
	toolBytes      = 8 << 10
	describedBytes = 200
)

// Page implements engine.Transcripts. It reads backwards, so a page never parts a call from its result.
func (Transcripts) Page(newestFirst iter.Seq[record.Entry]) (task.ConversationReply, error) {
	page := task.ConversationReply{Passages: []task.Passage{}}
	results := map[string]model.Result{}
	for encoded := range newestFirst {
		entry, err := Decode(encoded)
		if err != nil {
			return page, err
		}
		for n, passage := range slices.Backward(entry.passages(results)) {
			passage.ID = fmt.Sprintf("%d-%d", encoded.Seq, n)
			passage.Turn = entry.Turn
			page.Passages = append(page.Passages, passage)
		}
		if entry.Message.Role == model.Assistant {
			clear(results)
			if len(page.Passages) >= pagePassages {
				page.Earlier = encoded.Seq
				break
			}
		}
		for _, result := range entry.Message.Results {
			results[result.CallID] = result
		}
	}
	slices.Reverse(page.Passages)
	return page, nil
}

func (e Entry) passages(results map[string]model.Result) (passages []task.Passage) {
	if said := e.Message.Text; said != "" {
		kind := task.PassageKind(e.Message.Role)
		if e.Summary {
			kind = task.PassageSummary
		}
		passages = append(passages, task.Passage{Kind: kind, Text: text.Abridge(said, messageBytes)})
	}
	for _, call := range e.Message.Calls {
		passage := task.Passage{
			Kind: task.PassageTool, Text: Describe(call), Arguments: text.Abridge(call.Arguments, toolBytes),
		}
		if result, answered := results[call.ID]; answered {
			passage.Result = new(text.Abridge(result.Text, toolBytes))
			passage.Failed = result.IsError
		}
		passages = append(passages, passage)
	}
	return passages
}

// Describe names a call and what it is about, in a line.
func Describe(call model.Call) string {
	var about struct {
		Path, Command, Pattern, Question, Label, Name, Description, Prompt string
		Task                                                               string `json:"task_id"`
	}
	_ = json.Unmarshal([]byte(call.Arguments), &about) // The tool itself reports bad arguments.
	subject := cmp.Or(about.Pattern, about.Path, about.Question, about.Label, about.Task, about.Name, about.Description,
		about.Command, about.Prompt)
	return text.Line(call.Name+" "+subject, describedBytes)
}
