package cli

import (
	"context"
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

// foreground starts one turn of a task and stays with it.
type foreground struct {
	*app
	client *client.Client
	// wantsResult prints the structured result alone.
	wantsResult bool

	task     task.Task
	progress *progress
	// mail is what ended the wait for a team.
	mail []task.Mail
}

// foregroundReply is what run, exec and retry print with --json.
type foregroundReply struct {
	Task task.Task `json:"task"`
	// Asking holds the tasks below Task that wait for an answer.
	Asking []task.Task `json:"asking,omitempty"`
	Mail   []task.Mail `json:"mail,omitempty"`
}

// start begins a turn and, unless background is set, stays until it ends or asks
// what nobody here can answer. The end of ctx cancels the task.
func (f *foreground) start(
	ctx context.Context, background bool, begin func(context.Context, *client.Client) (task.Reply, error),
) error {
	// An interrupted request could leave a task that runs with nobody knowing its id.
	steady := context.WithoutCancel(ctx)
	reply, err := begin(steady, f.client)
	if err != nil {
		return err
	}
	f.task = reply.Task
	f.warnOf(f.task, nil)
	if background {
		if f.json {
			f.stdout.json(reply)
		} else {
			f.stdout.printf("%s\n", f.task.ID)
		}
		if f.stdout.terminal && !f.json {
			called := mentionOf(steady, f.client, f.task.ID, f.task.Name)
			f.stderr.hint("Started %s. Collect it with: errand wait %s", called.title, called.ref)
		}
		return nil
	}

	tasks, err := f.followTurn(ctx)
	if err != nil {
		if !f.private {
			// The daemon cannot be asked now, but a new task is the latest of its name.
			called := byName(f.task.Name)
			if f.task.Turn > 1 {
				called = byID(f.task.ID, f.task.Name)
			}
			f.stderr.hint("%s is left as it is. See it with: errand get %s", called.title, called.ref)
		}
		return err
	}
	f.report(steady, tasks)
	f.confirmWait(steady, f.client, f.stdout.failure() == nil, task.WaitReply{Tasks: tasks, Mail: f.mail})
	if ctx.Err() != nil && !tasks[0].State.Ended() {
		return exitCanceled // The request is stored, and the task is on its way out.
	}
	return statusOf(tasks)
}

// streams reports whether the task's output is printed as it comes.
func (f *foreground) streams() bool { return f.task.Kind.RunsCommand() && !f.json }

// followTurn shows progress and output until the wait is over. It returns the task,
// and then any task below it that asks.
func (f *foreground) followTurn(interrupt context.Context) (tasks []task.Task, err error) {
	// Whoever reads a command's output from a pipe may be writing to this terminal too.
	f.progress = newProgress(f.stderr, f.stderr.redraws && (!f.streams() || f.stdout.terminal))
	group, ctx := errgroup.WithContext(context.WithoutCancel(interrupt))
	if f.task.Turn <= 1 {
		f.progress.replay(ctx, f.client, f.task.ID)
	} else {
		f.progress.watch(ctx, f.client, f.task.ID)
	}
	defer f.progress.close()

	logging, stopLog := context.WithCancel(ctx)
	defer stopLog()
	if f.streams() {
		group.Go(func() error {
			if err := f.streamLog(logging); !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		})
	}
	group.Go(func() (err error) {
		waiting, stopWaiting := context.WithCancel(ctx)
		defer stopWaiting()
		defer context.AfterFunc(interrupt, stopWaiting)()
		tasks, err = f.waitAndAnswer(waiting)
		if interrupt.Err() != nil && (err != nil || !tasks[0].State.Ended()) {
			tasks, err = f.cancel(ctx)
		}
		if err == nil && !tasks[0].State.Ended() {
			stopLog()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		f.confirm(context.WithoutCancel(ctx), f.client, false, tasks...)
		return nil, err
	}
	return tasks, nil
}

func (f *foreground) streamLog(ctx context.Context) error {
	request := task.ReadRequest{Task: f.task.ID, Part: task.PartLog, Current: f.task.Turn > 1, Follow: true}
	if !f.stdout.terminal {
		return f.client.Read(ctx, request, f.stdout)
	}
	return copyLog(ctx, f.client, request, readableLog(f.progress.above(f.stdout)))
}

// waitAndAnswer waits for the task, and puts its questions to the person if there is one.
func (f *foreground) waitAndAnswer(ctx context.Context) ([]task.Task, error) {
	person := &person{app: f.app, client: f.client}
	for {
		reply, err := f.client.Wait(ctx,
			task.WaitRequest{Tasks: []string{f.task.ID}, Foreground: f.task.Kind != task.KindTeam})
		if err != nil {
			return nil, err
		}
		asker := slices.IndexFunc(reply.Tasks, asks)
		if f.mail = reply.Mail; len(f.mail) > 0 || asker < 0 || reply.Tasks[0].State.Ended() || !person.present() {
			return reply.Tasks, nil
		}
		resume := f.progress.pause()
		err = person.answer(ctx, reply.Tasks[asker])
		resume()
		if errors.Is(err, io.EOF) {
			return reply.Tasks, nil
		}
		f.confirm(context.WithoutCancel(ctx), f.client, true, reply.Tasks[asker])
		f.confirm(context.WithoutCancel(ctx), f.client, false, slices.Delete(reply.Tasks, asker, asker+1)...)
		if err != nil {
			return nil, err
		}
	}
}

func (f *foreground) cancel(ctx context.Context) ([]task.Task, error) {
	f.progress.say("Canceling " + f.task.Name + ".")
	if _, err := f.client.Cancel(ctx, f.task.ID); err != nil {
		return nil, err
	}
	reply, err := f.client.Get(ctx, task.GetRequest{Task: f.task.ID})
	return []task.Task{reply.Task}, err
}

func (f *foreground) report(ctx context.Context, tasks []task.Task) {
	t := tasks[0]
	f.warnOf(t, f.task.Warnings)
	switch {
	case f.json:
		f.stdout.json(foregroundReply{Task: t, Asking: tasks[1:], Mail: f.mail})
	case f.streams():
	case f.wantsResult && t.Result != nil:
		f.stdout.json(t.Result)
	default:
		f.printMail(f.mail)
		f.printOutput(t)
	}
	for _, t := range tasks {
		f.printVerdict(ctx, f.client, t)
	}
}
