// Package a2a is the worker that hands a task to a remote agent over the
// Agent2Agent protocol, and follows it there.
//
// A stream only says when to fetch the remote task: what GetTask gives is the
// truth. So streaming, polling and attaching after a crash are one loop.
package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"golang.org/x/time/rate"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	bindingAttachment = "remote"
	// stopGrace is how long a stopping worker waits for the agent to take a request.
	stopGrace = 3 * time.Second
)

// Worker implements engine.Worker.
type Worker struct{}

// binding ties one try of a turn to its remote task. It is stored before each request
// that must not be made twice.
type binding struct {
	Turn int `json:"turn"`
	Try  int `json:"try"`
	// Request is what starts a turn that a message started.
	Request string `json:"request,omitempty"`
	// Sent is true once the request may have reached the agent.
	Sent      bool       `json:"sent,omitempty"`
	ContextID string     `json:"context_id,omitempty"`
	TaskID    a2a.TaskID `json:"task_id,omitempty"`
	// Follows is the remote task of the turn before.
	Follows a2a.TaskID `json:"follows,omitempty"`
	// Answers counts the questions answered. Answered is the questionKey of the last, for as
	// long as the remote task may still show it.
	Answers  int    `json:"answers,omitempty"`
	Answered string `json:"answered,omitempty"`
}

// delegation is one attempt's state while it hands work to the agent and follows it.
type delegation struct {
	attempt *engine.Attempt
	binding binding
	client  *a2aclient.Client
	streams bool
	// final is the remote task once it is known to have ended.
	final *a2a.Task
	// streamed is the remote task as events have shown it, or nil if some may have been missed.
	streamed *a2a.Task
	// lastText is the agent's latest text, and logged the number of bytes written to the log.
	lastText string
	logged   int
	updates  *rate.Limiter
	steering sync.WaitGroup
}

// Run carries the remote task to its end. If the task here stops first, the remote
// one is canceled, unless it is only the daemon that stops.
func (Worker) Run(ctx context.Context, a *engine.Attempt) (outcome engine.Outcome, err error) {
	d := &delegation{attempt: a, updates: rate.NewLimiter(1, 20)}
	if err := d.resume(ctx); err != nil {
		return outcome, err
	}
	err = catchPanic(func() (err error) {
		outcome, err = d.run(ctx)
		return err
	})
	if err == nil {
		return outcome, nil
	}
	outcome.Output = cmp.Or(outcome.Output, d.lastText)
	if d.binding.TaskID != "" && d.final == nil && !a.ShuttingDown() {
		if err := catchPanic(func() error { return d.cancel(ctx) }); err != nil {
			warning := fmt.Sprintf("The remote task %s could not be canceled, and may still be running: %s",
				d.binding.TaskID, errorText(err))
			a.Notef("%s", warning)
			outcome.Output = text.Paragraphs(warning, outcome.Output)
		}
	}
	if _, classified := errors.AsType[*task.Error](err); !classified {
		err = task.Errorf(task.ErrRemoteFailed, "remote agent %s: %s", a.Plan.Remote.Name, errorText(err))
	}
	return outcome, err
}

// resume loads the binding. A later turn keeps only the remote conversation, and one
// that starts from the prompt keeps nothing.
func (d *delegation) resume(ctx context.Context) error {
	a := d.attempt
	if _, err := a.Load(ctx, bindingAttachment, &d.binding); err != nil {
		return err
	}
	old := d.binding
	turn := a.Task().Turn
	if old.Turn == turn && old.Try == a.Try() {
		return nil
	}
	d.binding = binding{Turn: turn, Try: a.Try()}
	if !a.FromPrompt() {
		d.binding.ContextID = old.ContextID
		d.binding.Follows = old.TaskID
	}
	if old.Turn == turn {
		d.binding.Request = old.Request
		d.binding.Follows = old.Follows
	}
	return nil
}

func (d *delegation) save(ctx context.Context) error {
	return d.attempt.Save(ctx, bindingAttachment, d.binding)
}

func (d *delegation) run(ctx context.Context) (engine.Outcome, error) {
	defer d.steering.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if d.binding.Sent && d.binding.TaskID == "" {
		return engine.Outcome{}, task.Errorf(task.ErrInterrupted,
			"the daemon stopped before the remote agent had named its task, so it may or may not be working; "+
				"running it again sends the prompt a second time")
	}
	if d.binding.Sent {
		if err := d.retry(ctx, func() error { return d.connect(ctx) }); err != nil {
			return engine.Outcome{}, err
		}
		to := d.info()
		d.steering.Go(func() { d.steer(ctx, to) })
	} else {
		if err := d.connect(ctx); err != nil {
			return engine.Outcome{Transient: isTransient(err)}, err
		}
		if err := d.begin(ctx); err != nil {
			return engine.Outcome{}, err
		}
	}
	if err := d.follow(ctx); err != nil {
		return engine.Outcome{}, err
	}
	return d.conclude(ctx)
}

func (d *delegation) info() a2a.TaskInfo {
	return a2a.TaskInfo{TaskID: d.binding.TaskID, ContextID: d.binding.ContextID}
}

// cancel asks the agent to stop the remote task.
func (d *delegation) cancel(ctx context.Context) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer stop()
	if d.client == nil {
		if err := d.connect(ctx); err != nil {
			return err
		}
	}
	_, err := d.client.CancelTask(ctx, &a2a.CancelTaskRequest{ID: d.binding.TaskID})
	if errors.Is(err, a2a.ErrTaskNotFound) {
		return nil
	}
	if err != nil {
		// A task that has ended by itself cannot be canceled either.
		if remote, _ := d.getTask(ctx); remote != nil && remote.Status.State.Terminal() {
			return nil
		}
	}
	return err
}
