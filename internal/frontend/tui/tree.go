package tui

import (
	"context"

	tea "charm.land/bubbletea/v2"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// tree is one task, and all below it.
type tree struct {
	outline
	root     task.Task
	branches []view.Branch
	cut      bool
}

func newTree(root task.Task) *tree { return &tree{root: root} }

func (t *tree) reader() (string, reading) {
	id := t.root.ID
	return id, func(ctx context.Context, source view.Source) (func(), error) {
		branches, cut, err := source.Subtree(ctx, id)
		if err != nil {
			return nil, err
		}
		whole, err := readDetails(ctx, source, id)
		for i, branch := range branches {
			if detailed, found := whole[branch.ID]; found {
				branches[i].Task = detailed
			}
		}
		return func() {
			t.root = whole[id]
			t.branches = branches
			t.cut = cut
			t.arrange()
		}, err
	}
}

// readDetails reads the root of a tree whole, and the questions and errors below it, which rows leave out.
func readDetails(ctx context.Context, source view.Source, root string) (map[string]task.Task, error) {
	const most = 1000
	whole := map[string]task.Task{}
	for _, state := range []task.State{task.AwaitingInput, task.Failed} {
		page, err := source.Reader.List(ctx,
			task.ListRequest{All: true, Under: root, State: state, Details: true, Limit: most})
		if err != nil {
			return nil, err
		}
		for _, t := range page.Tasks {
			whole[t.ID] = t
		}
	}
	got, err := source.Reader.Get(ctx, task.GetRequest{Task: root})
	whole[root] = got.Task
	return whole, err
}

func (t *tree) arrange() {
	t.columns = columns{nameColumn(t.branches), stateColumn, activityColumn, timeColumn, tokensColumn, costColumn}
	t.folds = 0
	rows := t.rowsOf(t.branches)
	for i, r := range rows {
		if r.id == t.root.ID {
			rows[i].enter = t.openRoot
		}
	}
	if t.cut {
		rows = append(rows, label(paint(faint, "There are more; errand list pages through them all.")))
	}
	t.replace(rows)
}

func (t *tree) openRoot(m *model) tea.Cmd {
	m.push(newTranscript(t.root))
	return nil
}

func (t *tree) key(m *model, name string) tea.Cmd {
	switch {
	case t.toggles(name):
		t.arrange()
	case name == "v" && t.root.Tries != nil:
		m.push(&tries{group: t.root})
	case name == "v" && t.root.Team != nil:
		m.push(&team{task: t.root})
	default:
		return t.table.key(m, name)
	}
	return nil
}

func (t *tree) hints() (hints []hint) {
	switch {
	case t.root.Tries != nil:
		hints = []hint{{"v", "compare tries"}}
	case t.root.Team != nil:
		hints = []hint{{"v", "board and mail"}}
	}
	return append(hints, t.outline.hints()...)
}

func (t *tree) draw(f frame) []string {
	heading := " " + paint(bold, "errand") + "  " + paint(plain, t.root.Name)
	if len(t.branches) > 0 {
		heading += " · " + text.Count(len(t.branches)-1, "task") + " below it"
	}
	return t.show(f, heading, t.columns.titles(f))
}
