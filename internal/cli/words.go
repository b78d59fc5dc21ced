package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/internal/text"
	"github.com/errand/errand/task"
)

// lineLimit bounds a task's words where they stand on one line.
const lineLimit = 200

var stateStyles = map[task.State]style{
	task.Queued: faint, task.Running: cyan, task.AwaitingInput: yellow,
	task.Succeeded: green, task.Failed: red, task.Canceled: faint,
}

// stateWords is a task's state, with the kind of its failure.
func stateWords(t task.Task) string {
	if t.State == task.Failed && t.Error != nil {
		return fmt.Sprintf("%s (%s)", t.State, t.Error.Kind)
	}
	return string(t.State)
}

// doing says what an unfinished task does or waits for.
func doing(t task.Task) string {
	if t.State.Ended() {
		return ""
	}
	var progress string
	if p := t.Progress; p != nil {
		progress = fmt.Sprint(p.Current)
		if p.Total > 0 {
			progress += fmt.Sprintf("/%d", p.Total)
		}
		progress = "[" + joined(" ", progress, p.Label) + "]"
	}
	return text.Line(joined(" ", progress, cmp.Or(t.StateDetail, t.Activity)), lineLimit)
}

// elapsed is how long a task's turn has run, or ran.
func elapsed(t task.Task, now time.Time) string {
	if t.StartedAt.IsZero() {
		return ""
	}
	if !t.FinishedAt.IsZero() {
		now = t.FinishedAt
	}
	return duration(now.Sub(t.StartedAt))
}

func duration(d time.Duration) string {
	d = max(d, 0)
	switch {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
}

func tokens(u task.Usage) string {
	switch n := u.Tokens(); {
	case n == 0:
		return ""
	case n < 1000:
		return fmt.Sprint(n)
	case n < 999_950:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(n)/1e6)
	}
}

func cost(u task.Usage) string {
	switch {
	case u.CostUSD == nil || u.Tokens() == 0:
		return ""
	case *u.CostUSD > 0 && *u.CostUSD < 0.01:
		return fmt.Sprintf("$%.4f", *u.CostUSD)
	}
	return fmt.Sprintf("$%.2f", *u.CostUSD)
}

// spending is a task's steps, tokens and cost, as far as it has any.
func spending(u task.Usage) string {
	var steps, counted string
	if u.Steps > 0 {
		steps = count(u.Steps, "step")
	}
	if u.Tokens() > 0 {
		counted = tokens(u) + " tokens"
	}
	return joined(", ", steps, counted, cost(u))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

var bareWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// shellWords writes words so that a POSIX shell reads them back as they are.
func shellWords(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !bareWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// branch is a task at its depth in a tree.
type branch struct {
	task.Task
	depth int
}

func (b branch) label() string {
	if b.depth == 0 {
		return b.Name
	}
	return strings.Repeat("  ", b.depth-1) + "└ " + b.Name
}

// tree puts each task's children below it, oldest first. The other tasks keep their order.
func tree(tasks []task.Task) []branch {
	present, children := map[string]bool{}, map[string][]task.Task{}
	for _, t := range tasks {
		present[t.ID] = true
		children[t.ParentID] = append(children[t.ParentID], t)
	}
	var branches []branch
	var grow func(task.Task, int)
	grow = func(t task.Task, depth int) {
		branches = append(branches, branch{t, depth})
		slices.SortStableFunc(children[t.ID], oldestFirst)
		for _, child := range children[t.ID] {
			grow(child, depth+1)
		}
	}
	for _, t := range tasks {
		if !present[t.ParentID] {
			grow(t, 0)
		}
	}
	return branches
}

func oldestFirst(a, b task.Task) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}
