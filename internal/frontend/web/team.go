package web

import (
	"net/http"
	"slices"

	"github.com/errand/errand/task"
)

// mailPage is also how much mail a task comes with, so the latest page needs no more.
const mailPage = 20

type teamBody struct {
	Columns []column
	// Opened is the item whose description was asked for.
	Opened task.Item
	// Mail is newest first. Newer and Older lead to the pages on either side, if there are any.
	Mail         []task.Message
	Newer, Older string
}

type column struct {
	Title string
	Items []task.Item
}

func (s *Server) team(r *http.Request, t task.Task) (any, error) {
	skip := number(r, "skip")
	got, err := s.source.Reader.Get(r.Context(), task.GetRequest{Task: t.ID, AllMessages: skip > 0})
	if err != nil {
		return nil, err
	}
	slices.Reverse(got.Messages)
	body := teamBody{Columns: columnsOf(t.Team.Board), Mail: got.Messages[min(skip, len(got.Messages)):]}
	if len(body.Mail) >= mailPage {
		body.Mail = body.Mail[:mailPage]
		body.Older = linkOnward(r, map[string]int{"skip": skip + mailPage})
	}
	body.Newer = linkBack(r, "skip")
	if id := r.FormValue("item"); id != "" {
		body.Opened, err = s.source.Item(r.Context(), t.ID, id)
	}
	return body, err
}

// columnsOf sorts a board by status. An item keeps only the blockers that still hold it up.
func columnsOf(board []task.Item) []column {
	open := map[string]bool{}
	for _, item := range board {
		open[item.ID] = !item.Status.Closed()
	}
	columns := []column{{Title: "To do"}, {Title: "In progress"}, {Title: "Done"}}
	places := map[task.ItemStatus]int{
		task.ItemPending: 0, task.ItemClaimed: 1, task.ItemInProgress: 1, task.ItemCompleted: 2,
	}
	for _, item := range board {
		if i, shown := places[item.Status]; shown {
			item.BlockedBy = slices.DeleteFunc(item.BlockedBy, func(id string) bool { return !open[id] })
			columns[i].Items = append(columns[i].Items, item)
		}
	}
	return columns
}
