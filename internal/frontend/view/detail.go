package view

import (
	"context"

	"github.com/errand/errand/task"
)

// Command reads the whole text of a task's command. It is empty if the task runs none.
func (s Source) Command(ctx context.Context, t task.Task) (string, error) {
	if !t.Kind.RunsCommand() {
		return "", nil
	}
	talk, err := s.Reader.Conversation(ctx, task.ConversationRequest{Task: t.ID})
	if err != nil || len(talk.Passages) == 0 {
		return "", err
	}
	return talk.Passages[0].Text, nil
}

// Item reads an item of a team's board, with its description.
func (s Source) Item(ctx context.Context, team, id string) (task.Item, error) {
	reply, err := s.Reader.Board(ctx, task.BoardRequest{Team: team, Action: task.BoardList, ID: id})
	if err != nil || len(reply.Items) == 0 {
		return task.Item{}, err
	}
	return reply.Items[0], nil
}
