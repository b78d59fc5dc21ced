//go:build programs && linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

// job is one use of a recipe: a top-level task, and what its parent does about it.
type job struct {
	// Name is the task's. TaskID is empty unless the task was acknowledged.
	Name, Recipe, Session, TaskID string
	Said                          []acknowledged
	// Cancel is the reply to a cancel, and Landings counts the requests to land.
	Cancel   *task.CancelReply
	Landings int
	// Calls counts those of a workflow.
	Calls int `json:",omitempty"`
	// Shared and Overwrite follow a file of the user's that the task works on.
	Shared    *sharedFile `json:",omitempty"`
	Overwrite *overwrite  `json:",omitempty"`
	// Left is what still ran once the job's tasks had all ended.
	Left     []process
	OpenCall bool
	// Refused holds the refusals that the parent did not expect.
	Refused []string
	// Over is false if the parent gave up waiting.
	Over bool

	c      *chaos
	ctx    context.Context
	recipe recipe
	random *rand.Rand
	client *client.Client
	number uint64
}

// acknowledged is a message, an answer or mail that Errand has accepted.
type acknowledged struct{ TaskID, ID, Text string }

func (c *chaos) newJob(ctx context.Context, r recipe, random *rand.Rand) *job {
	j := &job{
		c: c, ctx: ctx, recipe: r, Recipe: r.name, random: random, number: c.jobs.Add(1),
		Session: oneOf(random, busySession, busySession, awaySession),
	}
	j.Name = fmt.Sprint("j", j.number)
	j.client = c.parent.WithSession(j.Session)
	return j
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (j *job) play() {
	j.c.note(func(e *evidence) { e.Jobs = append(e.Jobs, j) })
	j.recipe.play(j)
	if j.Over = j.finish(); !j.Over {
		return
	}
	subtree := j.subtree()
	j.Left = slices.DeleteFunc(processTable(), func(p process) bool {
		return p.Args != j.sleeper() && !slices.ContainsFunc(subtree, func(t task.Task) bool { return t.ID == p.Task })
	})
	// The model learns of a closed connection a little later.
	limit, stop := context.WithTimeout(j.ctx, 20*time.Second)
	defer stop()
	j.OpenCall = !eventually(limit, func() bool { return !j.calling() })
}

// retryCall is chaos.retryCall for a call that may be refused only in the given ways. It reports success.
func (j *job) retryCall(call func() error, expected ...task.ErrorKind) bool {
	err := j.c.retryCall(j.ctx, call)
	if err != nil && !slices.Contains(expected, task.AsError(err).Kind) {
		j.Refused = append(j.Refused, err.Error())
	}
	return err == nil && j.ctx.Err() == nil
}

// start delegates the job's task. Its key makes that safe to repeat.
func (j *job) start(spec task.Spec) {
	spec.Name, spec.Key = j.Name, j.Name
	j.retryCall(func() error {
		reply, err := j.client.Delegate(j.ctx, spec)
		j.TaskID = reply.Task.ID
		return err
	})
}

// subtree gives the latest rows of the job's task, which is first, and all below it.
func (j *job) subtree() (rows []task.Task) {
	j.c.note(func(*evidence) {
		if root, seen := j.c.rows[j.TaskID]; seen {
			rows = append(rows, root)
		}
		for i := 0; i < len(rows); i++ {
			for _, row := range j.c.rows {
				if row.ParentID == rows[i].ID {
					rows = append(rows, row)
				}
			}
		}
	})
	return rows
}

// await answers questions until something has happened or all the job's tasks have ended.
func (j *job) await(happened func() bool) bool {
	return j.TaskID != "" && eventually(j.ctx, func() bool {
		subtree, gone := j.subtree(), false
		for _, row := range subtree {
			if row.State == task.AwaitingInput {
				j.answer(row.ID)
			}
		}
		ended := len(subtree) > 0 &&
			!slices.ContainsFunc(subtree, func(row task.Task) bool { return !row.State.Ended() })
		if ended || j.random.IntN(50) == 0 {
			// The events may lag behind a new turn, and a task that is lost sends none.
			listed, err := j.client.List(j.ctx, task.ListRequest{Under: j.TaskID})
			gone = task.IsKind(err, task.ErrNotFound)
			ended = ended && err == nil &&
				!slices.ContainsFunc(listed.Tasks, func(row task.Task) bool { return !row.State.Ended() })
		}
		return ended || gone || happened()
	})
}

func (j *job) finish() bool { return j.await(func() bool { return false }) }

// get reads a task, which may deliver a notice.
func (j *job) get(id string) (got task.Task) {
	j.take(func() (task.Reply, error) {
		reply, err := j.client.Get(j.ctx, task.GetRequest{Task: id})
		got = reply.Task
		return task.Reply{Task: got}, err
	})
	return got
}

// take makes a call whose reply may deliver a notice.
func (j *job) take(call func() (task.Reply, error), expected ...task.ErrorKind) {
	j.retryCall(func() error {
		asked := time.Now()
		reply, err := call()
		j.c.receive(j.ctx, j.Session, asked, task.WaitReply{Tasks: []task.Task{reply.Task}})
		return err
	}, expected...)
}

func (j *job) answer(id string) {
	if question := j.get(id).InputRequest; question != nil {
		j.say(id, question.ID)
	}
}

// say sends a message with words of its own. One whose reply is lost may have arrived, so the next differs.
func (j *job) say(id, inReplyTo string) {
	j.retryCall(func() error {
		words := fmt.Sprintf("yes %s, says %s with the number %d.", finalText, j.Name, j.random.Uint32())
		reply, err := j.client.Message(j.ctx, task.MessageRequest{Task: id, Message: words, InReplyTo: inReplyTo})
		if err == nil {
			j.Said = append(j.Said, acknowledged{reply.TaskID, reply.MessageID, words})
		}
		return err
	})
}

func (j *job) cancel() {
	j.retryCall(func() error {
		reply, err := j.client.Cancel(j.ctx, j.TaskID)
		if err == nil {
			j.Cancel = &reply
		}
		return err
	})
}

// land asks for held work to be landed.
func (j *job) land() {
	if changes := j.get(j.TaskID).Changes; changes != nil && changes.State == task.ChangesHeld {
		j.requestLanding(task.LandRequest{})
	}
}

// requestLanding asks for a landing or an undo.
func (j *job) requestLanding(request task.LandRequest) {
	request.Task = j.TaskID
	j.take(func() (task.Reply, error) {
		j.Landings++
		return j.client.Land(j.ctx, request)
	}, task.ErrConflict, task.ErrInvalid) // A request whose reply was lost may have done it.
}

// letWorkAdvance lets the work get a little further.
func (j *job) letWorkAdvance() { pause(j.ctx, time.Duration(j.random.IntN(200))*time.Millisecond) }

// sleeper is a command that never ends, and that only this job runs.
func (j *job) sleeper() string { return fmt.Sprint("sleep 86400.", j.number) }

func (j *job) sleeping() bool {
	return slices.ContainsFunc(processTable(), func(p process) bool { return p.Args == j.sleeper() })
}

// calling reports whether one of the job's agents has a request open at the model.
func (j *job) calling() (open bool) {
	j.c.note(func(e *evidence) {
		open = slices.ContainsFunc(e.Calls, func(call *modelCall) bool {
			return call.Open && jobOf(call.Speaker) == j.Name
		})
	})
	return open
}

// jobOf takes the name of a job from that of one of its parts, such as j7-child.
func jobOf(part string) string {
	name, _, _ := strings.Cut(part, "-")
	return name
}
