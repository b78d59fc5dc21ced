package tui

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// The width of the labels, and the least of a try's column.
const (
	tryLabels = 9
	tryWidth  = 22
)

// tries shows the tries of a best of N side by side.
type tries struct {
	group task.Task
	all   []view.Try
	// first is the index of the try in the first column.
	chosen, first int
}

func (t *tries) reader() (string, reading) {
	id := t.group.ID
	return id, func(ctx context.Context, source view.Source) (func(), error) {
		got, err := source.Reader.Get(ctx, task.GetRequest{Task: id})
		if err != nil {
			return nil, err
		}
		all, err := source.Tries(ctx, got.Task)
		return func() {
			t.group = got.Task
			t.all = all
		}, err
	}
}

func (t *tries) subject() task.Task {
	if t.chosen >= len(t.all) {
		return task.Task{}
	}
	return t.all[t.chosen].Task
}

func (t *tries) key(m *model, name string) tea.Cmd {
	if name == "enter" && t.subject().ID != "" {
		m.push(screenOf(t.subject()))
	}
	far := stride(name, 1) + map[string]int{"left": -1, "right": 1}[name]
	t.chosen = max(0, min(t.chosen+far, len(t.all)-1))
	return nil
}

func (t *tries) hints() []hint {
	hints := []hint{{"← →", "choose"}}
	if t.subject().Changes != nil {
		hints = append(hints, hint{"d", "diff"})
	}
	return append(hints, hint{"enter", "open"})
}

func (t *tries) draw(f frame) []string {
	count := max(1, min(len(t.all), (f.width-tryLabels)/tryWidth))
	t.first = max(0, min(t.first, t.chosen, len(t.all)-count), t.chosen-count+1)
	shown := t.all[t.first:min(len(t.all), t.first+count)]
	var place string
	if len(shown) < len(t.all) {
		place = paint(faint, fmt.Sprintf(" tries %d–%d of %d ", t.first+1, t.first+count, len(t.all)))
	}
	lines := []string{headline(t.group, f)}
	picked := "No try has been picked."
	if i := slices.IndexFunc(t.all, func(try view.Try) bool { return try.Won }); i >= 0 {
		picked = text.Joined(": ", t.all[i].Name+" won", oneLine(t.group.Tries.Reason))
	}
	lines = append(lines, wrapped(" ", faint, picked, f.width-1)...)
	lines = append(lines, rule(f.width-width(place))+place)

	each := (f.width - tryLabels) / count
	add := func(title string, cell func(view.Try) (style, words string)) {
		var cells [][]string
		for _, try := range shown {
			style, words := cell(try)
			margin := "  "
			if try.ID == t.subject().ID {
				margin = paint(cyan, "▌ ")
			}
			cells = append(cells, wrapped(margin, style, words, each-1))
		}
		titled := pad(" "+paint(faint, title), tryLabels)
		lines = append(lines, indent(beside(each, cells...), titled, pad("", tryLabels))...)
	}
	for _, fact := range tryFacts(f.now) {
		add(fact.title, fact.cell)
	}
	return lines
}

type tryFact struct {
	title string
	cell  func(view.Try) (style, words string)
}

func tryFacts(now time.Time) []tryFact {
	toned := func(s view.Status) (string, string) { return tones[s.Tone].colour, s.Word }
	return []tryFact{
		{"", func(t view.Try) (string, string) {
			if t.Won {
				return bold + ";" + green, t.Name + " ★ won"
			}
			return bold, t.Name
		}},
		{"state", func(t view.Try) (string, string) { return toned(view.StatusOf(t.Task)) }},
		{"model", func(t view.Try) (string, string) { return plain, t.Model }},
		{"size", func(t view.Try) (string, string) { return plain, trySize(t) }},
		{"gate", func(t view.Try) (string, string) { return toned(view.GateStatus(t.Task)) }},
		{"cost", func(t view.Try) (string, string) { return plain, view.CostOrUnknown(t.Usage) }},
		{"tokens", func(t view.Try) (string, string) { return plain, view.Tokens(t.Usage) }},
		{"time", func(t view.Try) (string, string) { return plain, view.Elapsed(t.Task, now) }},
		{"answer", func(t view.Try) (string, string) { return plain, oneLine(t.Summary) }},
	}
}

func trySize(t view.Try) string {
	switch {
	case t.Size.Total > 0:
		return fmt.Sprintf("%s +%d −%d", t.Size.Count(), t.Size.Added, t.Size.Removed)
	case t.State.Ended() && t.Changes != nil:
		return text.Count(len(t.Changes.Files), "file")
	}
	return ""
}
