package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

// maxWatched bounds the event streams of one wait. Past it, the view is of the session.
const maxWatched = 16

func (a *app) waitCommand() *cobra.Command {
	var request task.WaitRequest
	cmd := &cobra.Command{
		Use:   "wait [flags] [TASK...]",
		Short: "Wait for tasks to end or to ask, and print their results",
		Long: `Wait until the tasks have ended, or until one of them or one below them asks a
question. With no task, print the endings and questions that this session has
not seen yet, or wait for the next.

Ctrl-C ends the wait and cancels nothing.
` + exitStatusHelp + "\nA wait that times out exits 124.",
		Example: `  errand wait
  errand wait build docs
  errand wait --any --timeout 5m build docs`,
		ValidArgsFunction: a.completeTasks(anyTask),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			request.Tasks = args
			return a.wait(ctx, c, request)
		}),
	}
	cmd.Flags().BoolVar(&request.Any, "any", false, "return when the first task ends")
	cmd.Flags().Var(into(&request.TimeoutSeconds, "DURATION", optional(seconds)), "timeout",
		"give up after this long; 0 only looks")
	return cmd
}

func (a *app) wait(ctx context.Context, c *client.Client, request task.WaitRequest) error {
	waiting, stop := interruptible(ctx)
	defer stop()
	shown := newProgress(a.stderr, a.stderr.redraws)
	watched := request.Tasks
	if len(watched) == 0 || len(watched) > maxWatched {
		watched = []string{""}
	}
	for _, ref := range watched {
		shown.watch(waiting, c, ref)
	}
	reply, err := c.Wait(waiting, request)
	if errors.Is(err, client.ErrNoAnswer) {
		stop() // The view would wait for its last events.
		shown.close()
		a.stderr.hint("The wait timed out: %v.", err)
		if a.json {
			a.stdout.json(task.WaitReply{Tasks: []task.Task{}, TimedOut: true})
		}
		return exitTimedOut
	}
	shown.close()
	if err != nil && waiting.Err() != nil {
		a.stderr.hint("Stopped waiting. Nothing was canceled.")
		return exitInterrupted
	}
	if err != nil {
		return err
	}

	if a.json {
		a.stdout.json(reply)
	} else {
		a.printWaited(ctx, c, reply)
	}
	a.confirmWait(ctx, c, a.stdout.failure() == nil, reply)
	if reply.TimedOut {
		return exitTimedOut
	}
	return statusOf(reply.Tasks)
}

func (a *app) printWaited(ctx context.Context, c *client.Client, reply task.WaitReply) {
	a.printMail(reply.Mail)
	for _, t := range reply.Tasks {
		a.warnOf(t, nil)
		if len(reply.Tasks) > 1 && (t.Output != "" || t.Result != nil) {
			a.stdout.printf("%s\n", a.stdout.paint(bold, "==> "+t.Name+" <=="))
		}
		a.printOutput(t)
		a.printVerdict(ctx, c, t)
	}
	switch {
	case reply.TimedOut:
		a.stderr.hint("The wait timed out. Nothing was canceled.")
	case len(reply.Tasks)+len(reply.Mail) == 0:
		a.stderr.hint("Nothing to wait for in this session.")
	}
}
