// Package builtin is Errand's own agent: a loop of model calls and tool calls that
// stores each reply before it acts on it, and so resumes anywhere.
package builtin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"unique"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/model"
	"github.com/errand/errand/internal/worker/transcript"
	"github.com/errand/errand/task"
)

// Worker implements engine.Worker.
type Worker struct {
	// Protected lists Errand's own folders, which only full access may change.
	Protected []string
	Version   string
	Warmups   *Warmups
}

// agent is one run of the loop.
type agent struct {
	attempt   *engine.Attempt
	models    *engine.Models
	processes engine.Processes
	watchdog  *engine.Watchdog
	warmups   *Warmups

	talk    *transcript.Conversation
	version string
	// system is interned, since siblings have the same.
	system     unique.Handle[string]
	tools      []tool
	shell      shell
	instructor instructor
	servers    servers
	// keys holds each model's key once it has been read.
	keys    map[string]string
	refused map[refusal]bool
	// window is the context size of the model last called, or 0.
	window  int
	repeats transcript.Repeats
	// unfinished is the start of an answer that ran into the output limit.
	unfinished string
	// transient is true if the last model call failed in a way that another try might not.
	transient bool
}

// Run carries the conversation on until the agent has nothing more to say or read.
func (w Worker) Run(ctx context.Context, attempt *engine.Attempt) (engine.Outcome, error) {
	talk, err := transcript.ResumeVerbatim(context.WithoutCancel(ctx), attempt, surroundings(attempt))
	if err != nil {
		return engine.Outcome{}, err
	}
	a := &agent{
		attempt: attempt, models: attempt.Models(), processes: attempt.Processes(), watchdog: attempt.Watchdog(),
		talk: talk, version: w.Version, shell: shell{attempt: attempt}, keys: map[string]string{},
		refused: map[refusal]bool{}, warmups: w.Warmups,
	}
	rules := sync.OnceValue(a.processes.Confinement)
	var instructions string
	a.instructor, instructions = a.newInstructor(rules)
	a.system = unique.Make(systemPrompt(attempt, instructions))
	a.tools = a.toolbox(w.Protected, rules)
	// For a panic; the usual close reports its error.
	defer func() { _ = errors.Join(a.shell.close(), a.servers.close()) }()

	if err := a.connectServers(ctx); err != nil {
		return engine.Outcome{}, err
	}
	defer a.watchdog.WatchForStall()()

	err = a.loop(ctx)
	if err != nil {
		// What was done before the failure belongs to the conversation that a message continues.
		commitErr := a.talk.Commit(ctx, "")
		err = cmp.Or(commitErr, err)
	}
	outcome := engine.Outcome{Output: a.unfinished + a.talk.OutputAfter(err), Transient: a.transient}
	closeErr := errors.Join(a.shell.close(), a.servers.close())
	return outcome, cmp.Or(err, closeErr)
}

func (a *agent) loop(ctx context.Context) (err error) {
	for done := false; !done && err == nil; {
		reply, since := a.talk.LastReply()
		switch calls := a.talk.OpenCalls(); {
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		case len(calls) > 0 && (reply.Stop == model.StopLength || reply.Stop == model.StopRefusal):
			err = a.refuseTruncated(reply, calls)
		case len(calls) > 0:
			err = a.runNext(ctx, reply, calls)
		case len(since) == 0 && a.talk.IsCurrent(reply):
			done, err = a.afterAnswer(ctx, reply)
		default:
			err = a.askModel(ctx)
		}
	}
	return err
}

// askModel gives the model what is new, and stores its reply.
func (a *agent) askModel(ctx context.Context) error {
	if err := a.talk.CheckCallLimit(0); err != nil {
		return err
	}
	if _, err := a.talk.ReadMessages(ctx); err != nil {
		return err
	}
	if err := a.talk.Commit(ctx, task.Thinking); err != nil {
		return err
	}
	if a.nearlyFull() {
		return a.summarise(ctx, nil)
	}
	if err := a.refreshServerTools(ctx); err != nil {
		return err
	}
	err := a.generate(ctx, a.request(a.talk.Messages()), func(reply model.Reply) error {
		a.talk.AddReply(transcript.Entry{
			Message: reply.Message, Stop: reply.Stop, Context: int(reply.Usage.Tokens()), Nonce: rand.Text(),
		})
		a.attempt.Notef("%s", reply.Message.Text)
		if len(reply.Message.Calls) == 0 {
			return a.talk.Commit(ctx, "")
		}
		a.unfinished = ""
		if reply.Stop != model.StopLength {
			a.talk.ResetReminders()
		}
		return a.talk.Commit(ctx, transcript.Describe(reply.Message.Calls[0]))
	})
	switch {
	case isTooLong(err):
		return a.summarise(ctx, err)
	case errors.Is(err, errToolsChanged):
		return nil
	}
	return err
}

// request puts the same tools and system prompt before any messages, so that a provider's cache serves them.
func (a *agent) request(messages []model.Message) model.Request {
	request := model.Request{
		System: a.system.Value(), Surroundings: a.talk.Surroundings(), Messages: messages,
		Tools: make([]model.Tool, 0, len(a.tools)),
	}
	for _, tool := range a.tools {
		if a.attempt.Caller().Offers(tool.Name) {
			request.Tools = append(request.Tools, tool.Tool)
		}
	}
	return request
}

// afterAnswer decides what follows a reply that calls no tool.
func (a *agent) afterAnswer(ctx context.Context, reply transcript.Entry) (done bool, err error) {
	switch reply.Stop {
	case model.StopRefusal:
		return false, transcript.ErrRefused
	case model.StopLength:
		if a.talk.MayRemind() {
			a.unfinished += reply.Message.Text
		}
		return false, a.talk.Remind("Your reply reached the output limit. Go on from where it stopped.",
			a.errOutputLimit())
	}
	if a.talk.LostCall(reply, a.toolNames()) {
		a.unfinished = ""
		return false, a.talk.RemindOfLostCall()
	}
	if input, err := a.talk.AwaitInput(ctx); input != "" || err != nil {
		a.talk.ResetReminders()
		a.unfinished = ""
		return false, err
	}
	if transcript.IsBlank(a.talk.Output()) {
		a.unfinished = "" // An answer that was cut off and never ended is none.
	}
	done, err = a.talk.Conclude(ctx, a.unfinished+a.talk.Output(), "")
	if !done && err == nil {
		a.unfinished = "" // It has been asked for a new answer.
	}
	return done, err
}

func (a *agent) errOutputLimit() error {
	return task.Errorf(task.ErrModel, "the model's answer kept running into its output limit; %s",
		engine.HowToGoOn(a.attempt.Task()))
}
