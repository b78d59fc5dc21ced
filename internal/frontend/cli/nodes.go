package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

func (a *app) nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "Show the load and health of a cluster's nodes, or drain one",
		Example: `  errand nodes
  errand nodes drain build-1`,
		Args: knownCommand,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			return a.printNodes(c.Nodes(ctx))
		}),
	}
	var noWait bool
	add := func(action task.NodeAction, use, short string, least int) *cobra.Command {
		sub := &cobra.Command{
			Use: string(action) + " " + use, Short: short, Args: takes(least, 1),
			ValidArgsFunction: cobra.NoFileCompletions,
			RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
				return a.printNodes(c.ChangeNode(ctx,
					task.NodeRequest{Node: strings.Join(args, ""), Action: action, Wait: !noWait}))
			}),
		}
		cmd.AddCommand(sub)
		return sub
	}
	add(task.Drain, "[NODE]", "Have a node take no more from its pools, and wait for what it has", 0).
		Flags().BoolVar(&noWait, "no-wait", false, "return at once")
	add(task.Resume, "[NODE]", "Have a drained node take work again", 0)
	add(task.Forget, "NODE", "Remove a node that is gone for good, and fail the tasks that wait for it", 1)
	return cmd
}

func (a *app) printNodes(reply task.NodesReply, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		a.stdout.json(reply)
		return nil
	}
	out := a.stdout
	rows := [][]styled{out.heading("NODE", "STATE", "WORKING", "WAITING", "POOLS", "VERSION", "SEEN")}
	for _, node := range reply.Nodes {
		if node.Self {
			node.Name += " (this)"
		}
		rows = append(rows, []styled{
			out.paint(bold, node.Name), out.paint(plain, string(node.State)),
			out.paint(plain, fmt.Sprintf("%d/%d", node.Working, node.Slots)),
			out.paint(plain, fmt.Sprint(node.Waiting)), out.paint(plain, strings.Join(node.Pools, ",")),
			out.paint(plain, node.Version), out.paint(plain, humanize.Time(node.SeenAt)),
		})
	}
	out.table(rows)
	for _, pool := range slices.Sorted(maps.Keys(reply.Queued)) {
		a.stdout.printf("The pool %s has %s queued.\n", pool, text.Count(reply.Queued[pool], "task"))
	}
	return nil
}

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Copy this machine's tasks into the cluster's database",
		Long: `Copy the SQLite store, the logs and the artifacts into the database that
cluster.database_url names, which must have no tasks. The originals stay.`,
		Example: `  errand daemon stop && errand migrate`,
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			copied, err := a.program.Migrate(ctx, a.env)
			if err == nil && a.json {
				a.stdout.json(copied)
			} else if err == nil {
				a.stdout.printf("Copied %s and %s into the database %s. This machine is the node %s.\n",
					text.Count(int(copied.Rows["tasks"]), "task"), text.Count(copied.Files, "file"), copied.Database,
					copied.Node)
			}
			return err
		},
	}
}
