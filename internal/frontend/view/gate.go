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
func GateFacts(t task.Task) []Fact { return gateFacts(t.Changes, firstItems) }

// AllGateFacts is GateFacts with every changed check, and every finding whole.
func AllGateFacts(t task.Task) []Fact {
	return gateFacts(t.Changes, func(items []string) []string { return items })
}

func gateFacts(c *task.Changes, shown func(items []string) []string) (facts []Fact) {
	if c == nil {
		return nil
	}
	if len(c.Gate) > 0 {
		facts = append(facts, Fact{"gate", latestRuns(c)})
	}
	if len(c.ChecksChanged) > 0 {
		facts = append(facts, Fact{"checks changed", strings.Join(shown(c.ChecksChanged), ", ")})
	}
	if c.Review == nil {
		return facts
	}
	verdict := "not approved"
	if c.Review.Approved {
		verdict = "approved"
	}
	facts = append(facts, Fact{"review", verdict})
	for _, finding := range shown(findingLines(c.Review)) {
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
		lines = append(lines, text.Joined(": ", PlaceOf(finding), finding.Text))
	}
	return lines
}

// firstItems keeps a few items, each on one line.
func firstItems(items []string) (first []string) {
	for _, item := range items[:min(len(items), shownItems)] {
		first = append(first, text.Line(item, lineLimit))
	}
	if len(items) > shownItems {
		first = append(first, fmt.Sprintf("and %d more", len(items)-shownItems))
	}
	return first
}
