package view

import (
	"fmt"
	"strings"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// shownItems bounds the runs, findings and files that are shown of a gate.
const shownItems = 5

// Fact is one line about a task, under a label.
type Fact struct{ Label, Text string }

// GateFacts says what was checked of a task's edits: the gate's latest runs, the checks
// that the task changed, and the reviewer's last verdict.
func GateFacts(t task.Task) (facts []Fact) {
	c := t.Changes
	if c == nil {
		return nil
	}
	if len(c.Gate) > 0 {
		facts = append(facts, Fact{"gate", latestRuns(c)})
	}
	if len(c.ChecksChanged) > 0 {
		facts = append(facts, Fact{"checks changed", strings.Join(firstItems(c.ChecksChanged), ", ")})
	}
	if c.Review == nil {
		return facts
	}
	verdict := "not approved"
	if c.Review.Approved {
		verdict = "approved"
	}
	facts = append(facts, Fact{"review", verdict})
	for _, finding := range firstItems(findingLines(c.Review)) {
		facts = append(facts, Fact{"finding", finding})
	}
	return facts
}

func latestRuns(c *task.Changes) string {
	var runs []string
	earlier := max(0, len(c.Gate)-shownItems)
	if earlier > 0 {
		runs = append(runs, text.Count(earlier, "earlier run"))
	}
	round := 0
	for _, run := range c.Gate[earlier:] {
		verdict := "failed"
		if run.Passed {
			verdict = "passed"
		}
		words := strings.ReplaceAll(string(run.Kind), "_", " ") + " " + verdict
		if run.Round != round {
			words = fmt.Sprintf("round %d: %s", run.Round, words)
			round = run.Round
		}
		runs = append(runs, words)
	}
	return strings.Join(runs, ", ")
}

func findingLines(verdict *task.Verdict) (lines []string) {
	for _, finding := range verdict.Findings {
		lines = append(lines, text.Line(text.Joined(": ", placeOf(finding), finding.Text), lineLimit))
	}
	return lines
}

func firstItems(items []string) []string {
	if len(items) <= shownItems {
		return items
	}
	return append(items[:shownItems:shownItems], fmt.Sprintf("and %d more", len(items)-shownItems))
}
