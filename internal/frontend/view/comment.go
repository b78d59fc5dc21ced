package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Comment is a person's remark on a line of a diff.
type Comment struct {
	task.Finding
	// Code is the line as the person saw it, by which the agent finds it if it has moved.
	Code string `json:"code,omitempty"`
	// Removed is true if the edits removed the line. Line then counts in the file as it was.
	Removed bool `json:"removed,omitempty"`
}

// withComments makes one message of some words and of comments, in the order of their files and lines.
func withComments(words string, comments []Comment) string {
	if len(comments) == 0 {
		return words
	}
	paragraphs := []string{strings.TrimSpace(words), "Comments on your edits:"}
	for _, c := range slices.SortedStableFunc(slices.Values(comments), func(a, b Comment) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
	}) {
		place := PlaceOf(c.Finding)
		if c.Removed {
			place += " (a line that you removed)"
		}
		var quote string
		if code := text.Line(c.Code, lineLimit); code != "" {
			quote = "    " + code
		}
		paragraphs = append(paragraphs, place, quote, strings.TrimSpace(c.Text))
	}
	return text.Paragraphs(paragraphs...)
}

// PlaceOf names the file and the line of a finding, as far as it has them.
func PlaceOf(finding task.Finding) string {
	if finding.Path == "" || finding.Line <= 0 {
		return finding.Path
	}
	return fmt.Sprint(finding.Path, ":", finding.Line)
}
