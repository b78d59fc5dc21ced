package tools

import (
	"context"
	"fmt"
	"time"

	"github.com/errand/errand/task"
)

const (
	// pageRows is about as many rows as fit in a reply.
	pageRows = 40
	// extrasAllowance bounds the categories and the problems, however many agents there are.
	extrasAllowance = 1500
)

type listArgs struct {
	State   task.State `json:"state"`
	Kind    task.Kind  `json:"kind"`
	All     bool       `json:"all" doc:"Other sessions' tasks too."`
	Search  string     `json:"search" doc:"Words in a name, title, prompt or answer."`
	Project string     `json:"project" doc:"A folder. Implies all."`
	Since   string     `json:"since" doc:"A date, or ago: 12h, 7d."`
	Until   string     `json:"until"`
	Cursor  string     `json:"cursor" doc:"From the last reply."`
	Origin
}

func listTasks(ctx context.Context, call Call, args listArgs) (Reply, error) {
	type listReply struct {
		Tasks  []task.Task `json:"tasks"`
		Count  int         `json:"count"`
		Cursor string      `json:"cursor,omitempty"`
		notes
	}
	req := task.ListRequest{
		All: args.All, State: args.State, Kind: args.Kind, Search: args.Search, Project: args.Project,
		Since: args.Since, Until: args.Until, Cursor: args.Cursor, Limit: pageRows,
	}
	for {
		page, err := call.Backend.List(ctx, req)
		if err != nil {
			return Reply{}, err
		}
		reply, kept, err := fitItems(len(page.Tasks), rowAllowance, func(c *cutter, kept int) any {
			c.allowance = min(c.allowance, rowAllowance)
			rows := make([]task.Task, kept)
			for i := range rows {
				rows[i] = trim(c, "", row(page.Tasks[i]))
				rows[i].CreatedAt = page.Tasks[i].CreatedAt.Truncate(time.Second)
			}
			if kept == 0 && args.Search != "" && !args.All && args.Project == "" {
				return listReply{rows, kept, "", c.notes("Pass all to search earlier conversations' tasks too.")}
			}
			if page.Cursor == "" {
				return listReply{rows, kept, "", c.notes()}
			}
			c.mark("tasks")
			return listReply{rows, kept, page.Cursor, c.notes("Pass cursor for older tasks.")}
		})
		if err != nil || kept == len(page.Tasks) {
			return reply, err
		}
		// The cursor would skip the rows that did not fit, so ask for fewer.
		req.Limit = kept
	}
}

type agentsArgs struct {
	Query  string `json:"query" doc:"Words to look for."`
	Offset int    `json:"offset"`
	Origin
}

func listAgents(ctx context.Context, call Call, args agentsArgs) (Reply, error) {
	found, err := call.Backend.Agents(ctx, task.AgentsRequest{Query: args.Query})
	if err != nil {
		return Reply{}, err
	}
	if err := checkOffset(args.Offset, len(found.Agents)); err != nil {
		return Reply{}, err
	}
	type agentsReply struct {
		task.AgentsReply
		NextOffset int `json:"next_offset,omitempty"`
		notes
	}
	rest := found.Agents[args.Offset:]
	reply, _, err := fitItems(len(rest), 2*rowAllowance, func(c *cutter, kept int) any {
		var reply agentsReply
		reply.AgentsReply = within(c, min(c.allowance*itemsPerList, max(c.allowance, extrasAllowance)),
			func(c *cutter) task.AgentsReply {
				return trim(c, "", task.AgentsReply{
					Agents: []task.Agent{}, Categories: orEmpty(found.Categories), Problems: orEmpty(found.Problems),
					Harnesses: found.Harnesses, Workflows: found.Workflows,
				})
			})
		for _, agent := range rest[:kept] {
			reply.Agents = append(reply.Agents, trim(c, "", agent))
		}
		var next string
		if kept < len(rest) {
			c.mark("agents")
			reply.NextOffset = args.Offset + kept
			next = fmt.Sprintf("%d more: pass a query, or next_offset as offset.", len(rest)-kept)
		}
		reply.notes = c.notes(next)
		return reply
	})
	return reply, err
}

// orEmpty makes a nil list encode as [].
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
