package cli

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// catchUpTime bounds the last read of the events, which only completes the picture.
const catchUpTime = 2 * time.Second

// progress shows what tasks are doing, from their events: as a live tree on a
// terminal, or else as a line for each change. It is only a view, so it keeps
// quiet about its errors; the wait beside it meets the same ones.
type progress struct {
	to   *stream
	live bool

	closed   context.Context
	stop     context.CancelFunc
	watchers sync.WaitGroup

	mu    sync.Mutex
	tasks map[string]task.Task
	// named holds the tasks whose ending the caller reports itself.
	named map[string]bool
	// said is the last plain line about each task.
	said map[string]string
	// drawn counts the lines of the live tree that are on the screen.
	drawn int
	// midLine is set while other output has left the cursor inside a line.
	midLine bool
	paused  bool
}

func newProgress(to *stream, live bool) *progress {
	p := &progress{
		to: to, live: live, tasks: map[string]task.Task{}, named: map[string]bool{}, said: map[string]string{},
	}
	p.closed, p.stop = context.WithCancel(context.Background())
	if live {
		p.watchers.Go(p.animate)
	}
	return p
}

// replay shows a new task and all below it, from their first event.
func (p *progress) replay(ctx context.Context, c *client.Client, id string) {
	p.name(id)
	p.watchers.Go(func() { p.follow(ctx, c, task.EventsRequest{Under: id}) })
}

// watch shows a task and all below it, or with no ref the session, from now on.
func (p *progress) watch(ctx context.Context, c *client.Client, ref string) {
	p.name(ref)
	p.watchers.Go(func() {
		listing, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(p.closed, stop)()
		page, err := c.List(listing, task.ListRequest{Under: ref, Limit: largestPage})
		if err != nil {
			return
		}
		for _, b := range view.Tree(page.Tasks) {
			if !b.State.Ended() {
				p.update(b.Task)
			}
		}
		p.follow(ctx, c, task.EventsRequest{Under: ref, After: page.EventCursor})
	})
}

func (p *progress) name(ref string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.named[ref] = true
}

func (p *progress) follow(ctx context.Context, c *client.Client, request task.EventsRequest) {
	read := func(ctx context.Context, follow bool) {
		request.Follow = follow
		for event, err := range c.Events(ctx, request) {
			if err == nil {
				request.After = event.Cursor
				p.update(event.Task)
			}
		}
	}
	following, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(p.closed, stop)()
	read(following, true)

	// Plain lines are a record, so they get the events that the wait overtook.
	if !p.live {
		catchingUp, stop := context.WithTimeout(context.WithoutCancel(ctx), catchUpTime)
		defer stop()
		read(catchingUp, false)
	}
}

func (p *progress) update(t task.Task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.tasks[t.ID]
	p.tasks[t.ID] = t
	reportedByCaller := p.named[t.ID] || p.named[t.Name] || p.named[""] && t.ParentID == ""
	if p.live || p.paused || reportedByCaller && (t.State.Ended() || t.State == task.AwaitingInput) {
		return
	}
	if line := plainLine(before, t, p.said[t.ID] != ""); line != "" && line != p.said[t.ID] {
		p.said[t.ID] = line
		p.to.printf("%s: %s\n", t.Name, line)
	}
}

// plainLine says where a task stands, or is empty for a moment that is not worth a line.
func plainLine(before, t task.Task, mentioned bool) string {
	switch line := cmp.Or(view.Doing(t), view.StateText(t)); {
	case view.Idle(t) && t.State == task.Succeeded:
		return string(task.MemberIdle)
	case line == string(task.Queued) && t.Kind.Composite() && !mentioned:
		return t.DisplayName // Its children may have events before it starts.
	case line == string(task.Queued), view.Idle(before) && t.State == task.Queued:
		return ""
	case line == before.Activity:
		return "" // After a wait, this is still what it did before.
	case line != string(task.Running) && line != task.Thinking:
		return line
	case !mentioned || before.State == task.Queued && !t.Kind.Composite():
		return line
	}
	return ""
}

// say prints a line that stays.
func (p *progress) say(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	p.to.hint("%s", line)
}

// pause leaves the screen to the caller until resume is called.
func (p *progress) pause() (resume func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clear()
	p.paused = true
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.paused = false
	}
}

// close ends the view, and leaves the cursor at the start of an empty line.
func (p *progress) close() {
	p.stop()
	p.watchers.Wait()
	p.pause()
}
