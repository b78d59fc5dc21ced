package view

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/errand/errand/task"
)

// These bound a first screen, so that it costs the same however many tasks are stored.
const (
	largestPage = 1000
	recentTasks = 50
	wholeTrees  = 20
)

// Board is the first screen.
type Board struct {
	// Inbox holds what waits for a person, with the details of a list. NeedOf says why each does.
	Inbox []task.Task
	// Working holds each tree that has an unfinished task, and Recent the latest other top-level tasks.
	Working, Recent []Branch
	Running, Queued int
	// Cut is true if there were too many unfinished or held tasks to show.
	Cut      bool
	Today    task.Spending
	Quotas   []task.Quota
	Projects ProjectNames
}

// Board reads the first screen.
func (s Source) Board(ctx context.Context) (board Board, err error) {
	if board.Inbox, board.Cut, err = s.inbox(ctx); err != nil {
		return board, err
	}
	rows := map[string]task.Task{}
	waiting := map[string]bool{}
	for _, t := range board.Inbox {
		rows[t.ID] = t
		waiting[t.ID] = true
	}
	for _, request := range []task.ListRequest{
		{State: task.Queued, Limit: largestPage}, {State: task.Running, Limit: largestPage},
		{TopLevel: true, Limit: recentTasks}, {Limit: recentTasks},
	} {
		more, err := s.list(ctx, request, rows)
		if err != nil {
			return board, err
		}
		board.Cut = board.Cut || more && request.Limit == largestPage
	}
	if err := s.fillTrees(ctx, rows); err != nil {
		return board, err
	}
	all := newestFirst(rows)
	board.arrange(all, func(t task.Task) bool { return waiting[t.ID] })
	board.Projects = NameProjectsOf(all)
	today, err := s.Reader.Usage(ctx, task.UsageRequest{By: string(task.ByDay), Since: "today"})
	board.Today = today.Total
	board.Quotas = today.Quotas
	return board, err
}

func (s Source) list(ctx context.Context, request task.ListRequest, into map[string]task.Task) (more bool, err error) {
	request.All = true
	page, err := s.Reader.List(ctx, request)
	for _, row := range page.Tasks {
		into[row.ID] = row
	}
	return page.Cursor != "", err
}

// fillTrees adds the finished parts of the newest trees that are still at work.
func (s Source) fillTrees(ctx context.Context, rows map[string]task.Task) error {
	filled := map[string]bool{}
	for _, row := range newestFirst(rows) {
		top := row
		busy := !row.State.Ended()
		for rows[top.ParentID].ID != "" {
			top = rows[top.ParentID]
			busy = busy || !top.State.Ended()
		}
		under := cmp.Or(top.ParentID, top.ID)
		if !busy || row.ParentID == "" && !row.Kind.Composite() || filled[under] || len(filled) == wholeTrees {
			continue
		}
		filled[under] = true
		if _, err := s.list(ctx, task.ListRequest{Under: under, Limit: largestPage}, rows); err != nil {
			return err
		}
	}
	return nil
}

func (b *Board) arrange(rows []task.Task, needsPerson func(task.Task) bool) {
	for _, row := range rows {
		switch row.State {
		case task.Running:
			b.Running++
		case task.Queued:
			b.Queued++
		}
	}

	var trees [][]Branch
	for _, branch := range Tree(rows) {
		if branch.Depth == 0 {
			trees = append(trees, nil)
		}
		trees[len(trees)-1] = append(trees[len(trees)-1], branch)
	}
	slices.SortStableFunc(trees, func(x, y []Branch) int {
		return firstIf(x[0].State != task.Queued, y[0].State != task.Queued)
	})
	for _, tree := range trees {
		switch top := tree[0]; {
		case len(tree) == 1 && needsPerson(top.Task):
		case slices.ContainsFunc(tree, func(b Branch) bool { return !b.State.Ended() }):
			b.Working = append(b.Working, tree...)
		case top.ParentID == "" && !needsPerson(top.Task):
			b.Recent = append(b.Recent, top)
		}
	}
	slices.SortStableFunc(b.Recent, func(x, y Branch) int { return y.FinishedAt.Compare(x.FinishedAt) })
}

func firstIf(x, y bool) int {
	switch {
	case x == y:
		return 0
	case x:
		return -1
	}
	return 1
}

func newestFirst(rows map[string]task.Task) []task.Task {
	return slices.SortedFunc(maps.Values(rows), func(a, b task.Task) int { return OldestFirst(b, a) })
}

// Subtree reads a task's row and those below it, as far as the largest plan goes.
func (s Source) Subtree(ctx context.Context, id string) (tree []Branch, cut bool, err error) {
	rows := map[string]task.Task{}
	request := task.ListRequest{All: true, Under: id, Limit: largestPage}
	for range 2 {
		page, err := s.Reader.List(ctx, request)
		if err != nil {
			return nil, false, err
		}
		for _, row := range page.Tasks {
			rows[row.ID] = row
		}
		request.Cursor = page.Cursor
		if page.Cursor == "" {
			break
		}
	}
	return Tree(newestFirst(rows)), request.Cursor != "", nil
}
