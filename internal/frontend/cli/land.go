package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

func changesAre(states ...task.ChangeState) func(task.Task) bool {
	return func(t task.Task) bool { return t.Changes != nil && slices.Contains(states, t.Changes.State) }
}

var (
	landable = changesAre(task.ChangesHeld, task.ChangesConflict, task.ChangesRejected, task.ChangesUndone)
	landed   = changesAre(task.ChangesLanded)
)

func (a *app) landCommand() *cobra.Command {
	var request task.LandRequest
	cmd := &cobra.Command{
		Use:   "land [flags] TASK",
		Short: "Merge an isolated task's held edits into the checkout, or onto a branch",
		Long: `Merge a finished task's edits, with any that you made in its worktree, into your
working tree: all or nothing, once they pass its verify command. Your index and
HEAD stay as they are. Landing another try of a best of N replaces the winner.
For edits that are on their branch already, -m rewords the commit.

After Ctrl-C the landing goes on, and errand cancel stops it.
Exit status: 0 landed, 1 not landed, 2 refused.`,
		Example: `  errand land brisk-otter
  errand land brisk-otter --branch fix-login -m "Fix the login form"`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeTask(landable),
	}
	cmd.Flags().StringVar(&request.Branch, "branch", "",
		"commit the edits to a new branch of this `NAME`, and leave the checkout alone")
	var paragraphs []string
	cmd.Flags().StringArrayVarP(&paragraphs, "message", "m", nil,
		"use this `TEXT` as the message of the branch's commit; each further one is a paragraph")
	cmd.Flags().BoolVar(&request.NoVerify, "no-verify", false, "skip the verify command and the review")
	addVerifyFlag(cmd, &request.Verify)
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		if cmd.Flags().Changed("branch") && request.Branch == "" {
			return invalid("--branch needs a name")
		}
		request.Message = text.Paragraphs(paragraphs...)
		if len(paragraphs) > 0 && request.Message == "" {
			return invalid("--message needs a text")
		}
		request.Task = args[0]
		return a.land(ctx, c, request)
	})
	return cmd
}

func (a *app) undoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "undo TASK [PATH...]",
		Short: "Take a task's edits back",
		Long: `Take a task's last landing out of your working tree, or only the named files and
folders. Edits made since then stay; if they overlap it, nothing changes.
errand land puts it back.

For an agent that was not isolated, it takes back all that changed in the checkout
during its turns. That includes what you changed at the same time.

Exit status: 0 undone, 1 not undone, 2 refused.`,
		Example: `  errand undo brisk-otter
  errand undo brisk-otter src/login.go docs`,
		Args: takes(1, many),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return a.completeTask(landed)(cmd, args, typed)
		},
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			request := task.LandRequest{Task: args[0], Undo: true}
			for _, path := range args[1:] {
				if path == "" {
					return invalid("one of the paths is empty")
				}
				absolute, err := filepath.Abs(path)
				if err != nil {
					return err
				}
				request.Paths = append(request.Paths, absolute)
			}
			return a.land(ctx, c, request)
		}),
	}
}

func (a *app) land(ctx context.Context, c *client.Client, request task.LandRequest) error {
	reply, err := c.Land(ctx, request)
	if err != nil {
		return err
	}
	t := reply.Task
	if a.json {
		a.stdout.json(reply)
	} else {
		a.warnOf(t, nil)
		title, steps := a.advise(ctx, c, t, afterLanding)
		a.stderr.printf("%s: %s\n", a.stderr.paint(bold, title), view.Landing(request, reply))
		a.stderr.paragraph(indented(t.Changes.Reason))
		if len(t.Changes.Replaces) > 0 {
			a.stderr.paragraph(indented("It replaces the try that had landed."))
		}
		printSteps(a.stderr, steps)
	}
	a.confirm(ctx, c, a.stdout.failure() == nil, t)
	if view.Refused(request, t) {
		return exitFailed
	}
	return nil
}

// afterLanding lists what can follow a land or an undo.
func afterLanding(t task.Task, name string) []view.NextStep {
	if len(t.Changes.Replaces) > 0 {
		return []view.NextStep{{Why: "Bring that back", Command: "errand undo " + name}}
	}
	return view.ChangeSteps(t, name)
}

func (a *app) diffCommand() *cobra.Command {
	var request task.ReadRequest
	cmd := &cobra.Command{
		Use:   "diff [flags] TASK",
		Short: "Print a task's edits",
		Long: `Print a task's edits as a patch: those so far, those that are held, or those that
last landed. Into a pipe or a file, it has binary files too, for git apply.

For an agent that was not isolated, it prints all that changed in the checkout
during its turns. That includes what you changed at the same time.`,
		Example: `  errand diff brisk-otter | less
  errand diff brisk-otter --stat --turn 2`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeTask(func(t task.Task) bool { return t.Changes != nil }),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			request.Task, request.Part = args[0], task.PartDiff
			if !a.json {
				a.noteInPlace(ctx, c, request.Task)
			}
			switch {
			case a.json:
				var diff wholeDiff
				err := c.Read(ctx, request, &diff)
				if err == nil {
					a.stdout.json(map[string]string{"diff": diff.String()})
				}
				return err
			case a.stdout.terminal:
				return copyLog(ctx, c, request, readableLog(a.stdout))
			}
			request.Part = task.PartPatch
			if err := c.Read(ctx, request, a.stdout); err != nil {
				return err
			}
			return a.stdout.failure()
		}),
	}
	cmd.Flags().BoolVar(&request.Stat, "stat", false, "count the changed lines of each file instead")
	cmd.Flags().Var(into(&request.Turn, "N", positive(wholeNumber[int])), "turn", "print only the edits of this turn")
	return cmd
}

// noteInPlace says if a task's diff may have others' edits. Any error is left for the read of the diff to report.
func (a *app) noteInPlace(ctx context.Context, c *client.Client, ref string) {
	t, err := a.resolve(ctx, c, ref)
	if err != nil {
		return
	}
	if note := view.InPlaceNote(t); note != "" {
		a.stderr.hint("%s", note)
	}
}

const maxWholeDiff = 64 << 20

// wholeDiff holds a diff that is to be one JSON string.
type wholeDiff struct{ strings.Builder }

func (d *wholeDiff) Write(p []byte) (int, error) {
	if d.Len()+len(p) > maxWholeDiff {
		return 0, task.Errorf(task.ErrTooLarge,
			"the diff is over the limit of %d MiB for --json; without that, it is printed whole", maxWholeDiff>>20)
	}
	return d.Builder.Write(p)
}

func (a *app) pathCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "path TASK",
		Short: "Print the worktree of a task that is running or has held edits",
		Long: `Print where a task's files are. What you change in the worktree of held work
becomes part of that work.`,
		Example:           `  cd "$(errand path brisk-otter)"`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeTask(func(t task.Task) bool { return t.Changes != nil && !landed(t) }),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			reply, err := c.Path(ctx, task.PathRequest{Task: args[0]})
			if err == nil && a.json {
				a.stdout.json(reply)
			} else if err == nil {
				a.stdout.printf("%s\n", reply.Path)
			}
			return err
		}),
	}
}
