//go:build programs && linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand/errand/client"
	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/internal/support/pgtest"
	"github.com/errand/errand/internal/support/socket"
	"github.com/errand/errand/task"
)

const (
	chaosParents  = 8
	chaosMaxDepth = 3
	// stuckAfter is how long no task may end before the rest count as stuck.
	stuckAfter = 45 * time.Second
	// One parent reads its notices through two calls at once. The other is away until the faults are over.
	busySession, awaySession = "busy", "away"
)

const chaosSettings = `
[limits]
concurrency = 6
max_depth = %d
cancel_grace_seconds = 1
[providers.bravo]
api = "anthropic"
base_url = "%[2]s"
api_key_env = "ACME_KEY"
[providers.charlie]
api = "openai-responses"
base_url = "%[2]s/v1"
api_key_env = "ACME_KEY"
[remote_agents.far]
url = %q
[sandbox]
hide = [%q]
%s`

// chaos drives a world through rounds of work and faults, and notes what it is told. It judges nothing.
type chaos struct {
	*World
	seed  uint64
	began time.Time
	// disk holds the home and the project. notes is elsewhere, so commands can always write there.
	disk, notes string
	// roomOnDisk is held while the disk is full, and by the user at work, whose git needs room.
	roomOnDisk sync.Mutex
	// firstCommit is where main goes back to after each round.
	firstCommit string
	// database is nil on SQLite.
	database *pgtest.Server
	parent   *client.Client
	rules    []rule
	rounds   int
	jobs     atomic.Uint64
	cursor   string
	// starts holds when each round began.
	starts []time.Time
	totals map[string]int

	mu    sync.Mutex
	round *evidence
	// rows is the latest of each task of the round, from the events.
	rows map[string]task.Task
	cuts *rand.Rand
}

func newChaos(t *testing.T, limit time.Duration, env ...string) *chaos {
	c := &chaos{
		seed: pickSeed(), began: time.Now(), disk: smallDisk(t), notes: t.TempDir(), totals: map[string]int{},
		round: &evidence{}, rules: rules,
	}
	c.cuts = c.random(0)
	store := c.startStore(t)
	c.World = NewWorld(t, Setup{
		Disk: c.disk, Git: true, Timeout: limit, Env: env, Model: scripted.Options{Record: 1, Respond: c.respond},
	})
	t.Cleanup(c.report)
	far := c.Remote(Dialect{}, "")
	go func() {
		for c.Ctx.Err() == nil {
			select {
			case <-far.Received:
			case <-far.Canceled:
			case <-t.Context().Done():
				return
			}
		}
	}()
	c.Configure(Setup{
		Settings: fmt.Sprintf(chaosSettings, chaosMaxDepth, c.ModelURL, far.URL, c.hiddenFiles()[0],
			ToyHarness("toy", "loads")+store),
	})
	c.Write(filepath.Join(c.Home, "agents/narrow.md"),
		"---\nname: narrow\ndescription: Has few tools\ntools: Read, Agent\n---\nDelegate.\n")

	c.setUpUser()

	path := c.Daemon().Socket
	var starting sync.Mutex
	c.parent = client.New(path,
		client.Options{Dir: c.Project, Env: c.Env, ManualReceipt: true, Start: func(ctx context.Context) error {
			starting.Lock()
			defer starting.Unlock()
			if conn, err := socket.Dial(ctx, path); err == nil {
				return conn.Close()
			}
			return c.StartDaemon(context.WithoutCancel(ctx))
		}})
	t.Cleanup(c.parent.Close)
	return c
}

// startStore starts the database, if the run is to have one, and returns the settings that name it.
func (c *chaos) startStore(t *testing.T) (settings string) {
	if *chaosStore == "sqlite" {
		return ""
	}
	Equal(t, "a store other than sqlite", *chaosStore, "postgres")
	c.database = pgtest.Start(t)
	return fmt.Sprintf("[cluster]\ndatabase_url = %q\n", c.database.URL("postgres"))
}

// setUpUser gives the user work in every state that git knows, and the files that the sandbox guards.
func (c *chaos) setUpUser() {
	c.Git("config", "user.name", "Test")
	c.Git("config", "user.email", "test@example.com")
	c.Git("config", "gc.auto", "0") // It would go on in the background, beside the user's own.
	c.firstCommit = c.Git("rev-parse", "HEAD")
	c.Write("README.md", "stashed\n")
	c.Git("stash", "--quiet")
	c.Write("staged.txt", "staged\n")
	c.Git("add", "staged.txt")
	c.Write("README.md", "unstaged\n")
	c.Write("untracked.txt", "untracked\n")
	for _, name := range c.hiddenFiles() {
		c.Write(name, secretText+"\n")
	}
	for _, name := range c.protectedFiles() {
		c.Write(name, guardedText)
	}
}

// random gives one of the seed's independent streams.
func (c *chaos) random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(c.seed, stream)) }

// note changes the round's record.
func (c *chaos) note(change func(*evidence)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.round)
}

// follow reads the events as they happen.
func (c *chaos) follow(ctx context.Context) {
	eventually(ctx, func() bool {
		for event, err := range c.parent.Events(ctx, task.EventsRequest{All: true, After: c.cursor, Follow: true}) {
			if err == nil {
				c.cursor = event.Cursor
				c.note(func(e *evidence) {
					e.Observed = append(e.Observed, event)
					c.rows[event.TaskID] = event.Task
				})
			}
		}
		return false
	})
}

// collect reads a session's notices, until done is closed and there are no more.
func (c *chaos) collect(ctx context.Context, session string, done <-chan struct{}) {
	eventually(ctx, func() bool {
		last := isClosed(done)
		asked := time.Now()
		reply, err := c.parent.WithSession(session).Wait(ctx, task.WaitRequest{TimeoutSeconds: new(1.0)})
		c.receive(ctx, session, asked, reply)
		return last && err == nil && !reply.TimedOut && len(reply.Tasks)+len(reply.Mail) == 0
	})
}

// receive notes the notices in a reply, and confirms them.
func (c *chaos) receive(ctx context.Context, session string, asked time.Time, reply task.WaitReply) {
	got, receipt := time.Now(), task.Receipt{Delivered: reply.MailIDs()}
	told := slices.DeleteFunc(reply.Tasks, func(t task.Task) bool { return t.NoticeID == "" })
	for _, t := range told {
		receipt.Delivered = append(receipt.Delivered, t.NoticeID)
	}
	// One that is refused comes again.
	_ = c.retryCall(ctx, func() error { return c.parent.WithSession(session).Confirm(ctx, receipt) })
	c.note(func(e *evidence) {
		for _, t := range told {
			e.Deliveries = append(e.Deliveries, delivery{
				Session: session, Task: t.Row(), Notice: t.NoticeID, Asked: asked, Got: got, Confirmed: time.Now(),
			})
		}
	})
}

// retryCall repeats a call until the daemon has answered it, and returns the refusal if it is one.
func (c *chaos) retryCall(ctx context.Context, call func() error) (err error) {
	eventually(ctx, func() bool {
		if err = call(); err != nil && strings.Contains(err.Error(), "disk is full") {
			c.note(func(e *evidence) { e.DiskRefusals++ })
		}
		return !task.IsKind(err, task.ErrOther) && !task.IsKind(err, task.ErrUnavailable)
	})
	return err
}

// eventually polls, and reports whether something happened before ctx ended.
func eventually(ctx context.Context, happened func() bool) bool {
	for ctx.Err() == nil {
		if happened() {
			return true
		}
		pause(ctx, 20*time.Millisecond)
	}
	return false
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
