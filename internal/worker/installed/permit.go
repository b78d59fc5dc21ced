package installed

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/errand/errand/internal/agents/tools/toolname"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// previewBytes is how much of an edit a request for approval shows. Any other call is shown whole,
// since what is left out of it could do anything.
const previewBytes = 4 << 10

// kindTools gives the tools of Errand's that can do each kind of thing.
var kindTools = map[sdk.ToolKind][]string{
	sdk.ToolKindRead:    {toolname.Read},
	sdk.ToolKindSearch:  {toolname.Grep, toolname.Glob},
	sdk.ToolKindFetch:   {toolname.WebFetch, toolname.WebSearch},
	sdk.ToolKindExecute: {toolname.Bash},
	sdk.ToolKindEdit:    {toolname.Edit, toolname.Write},
	sdk.ToolKindDelete:  {toolname.Edit, toolname.Write},
	sdk.ToolKindMove:    {toolname.Edit, toolname.Write},
}

// errTurnOver answers a request that the turn's end or cancel has overtaken.
var errTurnOver = errors.New("the turn has ended")

// errUnlocked ends a turn whose process must start again, to make a change that has been approved.
var errUnlocked = errors.New("a protected path has been opened")

// permit answers the agent's request to make a call. An error says why not.
func (t *turn) permit(ctx context.Context, request callUpdate) error {
	t.mu.Lock()
	if t.finished {
		t.mu.Unlock()
		return errTurnOver
	}
	request.status = ""
	c := t.merge(request)
	c.asking, c.asked = true, true
	if err := t.advance(); err != nil {
		t.fail(err)
	}
	asked := c.callUpdate
	needs, err := t.judge(asked)
	needsApproval := needs.from != ""
	question := asked.question()
	if needs.why != "" {
		question += "\n\n(" + needs.why + ")"
	}
	if needsApproval && t.granted == question {
		needsApproval = false
		t.granted = ""
	}
	t.mu.Unlock()

	var answer task.Answer
	if err == nil && needsApproval && t.permitting.Err() == nil {
		// A cancel, or the end of the turn, withdraws the question.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.permitting, cancel)()
		answer, err = t.questions.RequestApproval(ctx, "", question, needs.from)
	}
	if err == nil && needs.unlocks != nil && t.permitting.Err() == nil {
		t.unlock(needs.unlocks, question)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	c.asking = false
	if t.finished || t.permitting.Err() != nil {
		return errTurnOver
	}
	if err != nil {
		t.refusal = fmt.Sprintf("Your call %q was refused: %v.", c.describe(), err)
		t.explained = t.explained ||
			len(strings.Fields(answer.Answer)) > 1 && !strings.HasPrefix(answer.Answer, "denied:")
		// Not every harness reports the end of a call that it did not make.
		t.merge(callUpdate{id: c.id, status: sdk.ToolCallStatusFailed, output: "Refused: " + err.Error()})
	}
	if err := t.advance(); err != nil {
		t.fail(err)
	}
	return err
}

// unlock ends the process, since its sandbox cannot be widened, and lets the next one make the call.
// It returns only then: any answer would have the agent go on as if it had been refused.
func (t *turn) unlock(paths []string, question string) {
	t.mu.Lock()
	if !t.finished {
		t.unlocked = append(t.unlocked, paths...)
		t.granted = question
	}
	t.mu.Unlock()
	t.fail(errUnlocked)
	<-t.live.exited
}

// skippedApproval reports whether a known harness has changed a file that it had to ask about.
// Of any other agent the task's warnings say that it decides this by itself.
func (t *turn) skippedApproval(c *call) bool {
	return t.attempt.Plan.Spec.Access == task.AccessAsk && t.live.harness.Base != "" && c.changesFiles() && !c.asked
}

// question words a request for approval, the same way each time.
func (c callUpdate) question() string {
	detail := string(c.input)
	var input struct{ Command any }
	if json.Unmarshal(c.input, &input) == nil && c.kind == sdk.ToolKindExecute {
		if command, isLine := input.Command.(string); isLine {
			return "Run:\n" + command
		} else if words, err := json.Marshal(input.Command); input.Command != nil && err == nil {
			return "Run:\n" + string(words)
		}
	}
	if strings.HasPrefix(c.name, "mcp__") {
		detail = cmp.Or(detail, c.title) // The title may be nothing but the arguments, and their only copy.
		c.title = c.name
	}
	if c.paths != nil || detail == "" {
		detail = cmp.Or(c.output, detail)
	}
	if c.changesFiles() {
		detail = text.Clip(detail, previewBytes)
	}
	return text.Paragraphs(cmp.Or(c.title, c.name, "Use a tool"), detail)
}
