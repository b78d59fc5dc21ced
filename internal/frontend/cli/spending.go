package cli

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

func (a *app) usageCommand() *cobra.Command {
	var request task.UsageRequest
	var asCSV bool
	cmd := &cobra.Command{
		Use:   "usage [flags]",
		Short: "Show tokens and cost by day, model, agent and project",
		Long: `Show what every session's tasks have spent. Each model call counts once, on its
own day and under its own model, and stays counted when its task is removed.
The cost of a model that has no price is shown as unknown.

Below that is how much of each subscription is used, where its harness reports it.`,
		Example: `  errand usage --since 7d
  errand usage --by project,model
  errand usage --csv > usage.csv`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			if asCSV && a.json {
				return invalid("choose one of --csv and --json")
			}
			reply, err := c.Usage(ctx, request)
			switch {
			case err != nil:
				return err
			case a.json:
				a.stdout.json(reply)
				return nil
			case asCSV:
				return csv.NewWriter(a.stdout).WriteAll(usageRecords(request.Split(), reply.Rows))
			case len(reply.Rows) == 0:
				a.stderr.hint("No model calls in that time.")
			default:
				a.printUsage(request.Split(), reply)
				if len(reply.Quotas) > 0 {
					a.stdout.printf("\n")
				}
			}
			a.printQuotas(reply.Quotas)
			return nil
		}),
	}
	flags := cmd.Flags()
	flags.Var(flagFunc{"LIST", func(value string) error {
		request.By = text.Joined(",", request.By, value)
		return nil
	}}, "by", "split by some of day, model, agent and project (default: all four)")
	flags.Var(into(&request.Since, "DAY", anyText), "since",
		"the first day: 2030-01-31, today, or 7d for the last seven days")
	flags.Var(into(&request.Until, "DAY", anyText), "until", "the last day")
	flags.BoolVar(&asCSV, "csv", false, "print CSV")
	completeFlag(cmd, "by", completeChoices(task.Dimensions()))
	return cmd
}

func (a *app) printUsage(by []task.Dimension, reply task.UsageReply) {
	out := a.stdout
	var titles []string
	for _, dimension := range by {
		titles = append(titles, strings.ToUpper(string(dimension)))
	}
	rows := [][]styled{out.heading(append(titles, "CALLS", "INPUT", "OUTPUT", "CACHED", "FROM CACHE", "COST")...)}
	add := func(how style, s task.Spending) {
		var cells []styled
		for _, dimension := range by {
			cells = append(cells, out.paint(how, text.Line(*s.Field(dimension), lineLimit)))
		}
		for _, figure := range []string{
			strconv.Itoa(s.Steps), view.Amount(s.InputTokens), view.Amount(s.OutputTokens),
			view.Amount(s.CacheReadTokens + s.CacheWriteTokens), view.CachedShare(s), view.Spent(s),
		} {
			cells = append(cells, out.paint(how, figure))
		}
		rows = append(rows, cells)
	}
	for _, row := range reply.Rows {
		add(plain, row)
	}
	*reply.Total.Field(by[0]) = "total"
	add(bold, reply.Total)
	// The cost comes last, so a line is never cut to the terminal's width.
	for _, line := range columns(rows) {
		out.printf("%s\n", line)
	}
}

func (a *app) printQuotas(quotas []task.Quota) {
	if len(quotas) == 0 {
		return
	}
	out := a.stdout
	now := time.Now()
	rows := [][]styled{out.heading("HARNESS", "WINDOW", "USED", "RESETS", "REPORTED")}
	for _, q := range quotas {
		var cells []styled
		for _, cell := range []string{
			q.Harness, q.Window, view.QuotaUsed(q), view.Clock(q.ResetsAt, now), view.Clock(q.SeenAt, now),
		} {
			cells = append(cells, out.paint(plain, cell))
		}
		rows = append(rows, cells)
	}
	for _, line := range columns(rows) {
		out.printf("%s\n", line)
	}
}

func usageRecords(by []task.Dimension, rows []task.Spending) [][]string {
	var header []string
	for _, dimension := range by {
		header = append(header, string(dimension))
	}
	records := [][]string{
		append(header, "steps", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd",
			"known_cost_usd"),
	}
	for _, row := range rows {
		var record []string
		for _, dimension := range by {
			record = append(record, textCell(*row.Field(dimension)))
		}
		for _, n := range []int64{
			int64(row.Steps), row.InputTokens, row.OutputTokens, row.CacheReadTokens, row.CacheWriteTokens,
		} {
			record = append(record, strconv.FormatInt(n, 10))
		}
		known := fmt.Sprintf("%.6f", row.KnownCostUSD)
		cost := "unknown"
		if row.CostUSD != nil {
			cost = known
		}
		records = append(records, append(record, cost, known))
	}
	return records
}

// textCell keeps a spreadsheet from taking a name for a formula.
func textCell(name string) string {
	name = text.Safe(name)
	if strings.IndexAny(strings.TrimSpace(name), "=+-@") == 0 {
		return "'" + name
	}
	return name
}

func (a *app) metricsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "metrics",
		Short:             "Print the daemon's metrics for Prometheus",
		Long:              "Print what GET /v1/metrics serves, in Prometheus's text format.",
		Example:           "  errand metrics | grep errand_tasks",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			if a.json {
				return invalid("the metrics have no JSON form; see `errand usage --json`")
			}
			out := readableLog(a.stdout)
			readErr := c.Metrics(ctx, out)
			closeErr := out.Close()
			return cmp.Or(readErr, closeErr)
		}),
	}
}
