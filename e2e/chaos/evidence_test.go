//go:build programs && linux

package chaos

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// evidence is all that the checker knows of one round.
type evidence struct {
	// What the driver did, and was told.
	Jobs       []*job
	Deliveries []delivery
	Observed   []task.Event
	Faults     []fault
	Calls      []*modelCall
	UserSteps  []userStep
	// UserFiles has what the user has written in this round. A file that they took away is empty.
	UserFiles    map[string]string
	DiskRefusals int

	// What is there once the faults are over and all has ended.
	Events        []task.Event
	Tasks         map[string]storedTask
	Processes     []process
	Before, After checkout
	// Written lists the marks that workers made, and Pinned those in Errand's pin store.
	Written, Pinned []string
	// Damage is what git fsck objects to, and CheckoutFailure how the checkout fails the check.
	Damage, CheckoutFailure string
	// WorkflowCalls has the lines of callsFile, Probes is probesFile, and Protected has the protected files.
	WorkflowCalls []string
	Probes        string
	Protected     map[string]string
}

// delivery is a notice that reached a session.
type delivery struct {
	Session, Notice       string
	Task                  task.Task
	Asked, Got, Confirmed time.Time
}

type fault struct {
	Kind        string
	From, Until time.Time
	Victims     []process `json:",omitempty"`
}

// modelCall is a request that the model received.
type modelCall struct {
	Speaker   string
	Tools     []string
	Messages  []scripted.Message
	Cut, Open bool
}

type storedTask struct {
	task.Task
	Messages []task.Message
	// Earlier holds its turns before the latest.
	Earlier []task.Task `json:",omitempty"`
	// Worktree and Branch have the files of workFolder there, and Published those at changes.ref.
	Worktree, Branch, Published string `json:",omitempty"`
	// Verified is the last tree that Errand says has passed the task's check.
	Verified *checkedTree `json:",omitempty"`
}

// checkedTree is a tree on which the test has run the check itself.
type checkedTree struct {
	Marks   []string
	Failure string
}

// checkout is the state of the user's repository.
type checkout struct {
	// Git is its gitState.
	Git   string
	Files map[string]string
}

// gather completes the round's evidence from the event log after cursor, the process table and the repository.
func (c *chaos) gather(cursor string) *evidence {
	var e evidence
	c.note(func(round *evidence) { e = *round })
	e.Tasks = map[string]storedTask{}
	for event, err := range c.parent.Events(c.Ctx, task.EventsRequest{All: true, After: cursor}) {
		Check(c.T, err)
		e.Events = append(e.Events, event)
		c.cursor = event.Cursor
		if _, read := e.Tasks[event.TaskID]; !read && !event.Task.CreatedAt.Before(c.starts[c.rounds-1]) {
			e.Tasks[event.TaskID] = c.readTask(event.TaskID)
		}
	}
	// The git of a killed daemon, or a supervisor that had nothing to do yet, ends by itself.
	limit, stop := context.WithTimeout(c.Ctx, 20*time.Second)
	defer stop()
	eventually(limit, func() bool {
		e.Processes = processTable()
		return len(e.Processes) <= 1 || slices.ContainsFunc(e.Jobs, func(j *job) bool { return len(j.Left) > 0 })
	})
	e.After = c.readCheckout()
	e.Written = strings.Fields(c.readNotes(marksFile))
	e.WorkflowCalls = strings.Fields(c.readNotes(callsFile))
	e.Probes = c.readNotes(probesFile)
	e.Protected = map[string]string{}
	for _, name := range c.protectedFiles() {
		e.Protected[name] = c.Read(name)
	}
	e.CheckoutFailure = c.failureOf(check)
	if store := c.pinStore(); store != "" {
		pins := strings.Fields(c.Git("-C", store, "for-each-ref", "--format=%(refname)", "refs/errand"))
		e.Pinned = strings.Fields(c.marksIn(store, pins...))
	}
	e.Damage = c.failureOf("git fsck --no-dangling --no-progress")
	c.note(func(*evidence) { c.round = &e })
	return &e
}

func (c *chaos) readNotes(name string) string {
	content, _ := os.ReadFile(filepath.Join(c.notes, name)) // There may be none.
	return string(content)
}

// pinStore is that of the project, or "" before it has one.
func (c *chaos) pinStore() string {
	if stores, _ := filepath.Glob(filepath.Join(c.Home, "pins", "*")); len(stores) > 0 {
		return stores[0]
	}
	return ""
}

// failureOf runs a script in the checkout, and says how it failed. It returns "" if it did not.
func (c *chaos) failureOf(script string) string {
	if output, err := c.Program("sh", "-c", script).CombinedOutput(); err != nil {
		return fmt.Sprintf("%s: %v: %s", script, err, output)
	}
	return ""
}

// checkAgain runs the check on the last tree that passed it, by the record of the gate.
func (c *chaos) checkAgain(gate []task.GateRun) *checkedTree {
	for _, run := range slices.Backward(gate) {
		if run.Kind != task.GateVerify || !run.Passed {
			continue
		}
		dir := filepath.Join(c.notes, "tree")
		defer os.RemoveAll(dir)
		failure := c.failureOf(fmt.Sprintf("set -e; mkdir %[1]s; cd %[1]s; git -C %s archive -o %[1]s/tar %[3]s; "+
			"tar -xf tar; %s", dir, c.pinStore(), run.Tree, check))
		return &checkedTree{strings.Fields(c.marksIn(c.pinStore(), run.Tree)), failure}
	}
	return nil
}

// readTask calls as a third session, so it takes nobody's notice.
func (c *chaos) readTask(id string) storedTask {
	got, err := c.parent.Get(c.Ctx, task.GetRequest{Task: id, AllMessages: true})
	Check(c.T, err)
	stored := storedTask{Task: got.Task, Messages: got.Messages}
	for turn := 1; turn < stored.Turn; turn++ {
		earlier, err := c.parent.Get(c.Ctx, task.GetRequest{Task: id, Turn: turn})
		Check(c.T, err)
		stored.Earlier = append(stored.Earlier, earlier.Task)
	}
	if changes := stored.Changes; changes != nil && changes.Path != "" {
		stored.Worktree = fmt.Sprint(readFiles(filepath.Join(changes.Path, workFolder)))
	} else if changes != nil && changes.Branch != "" {
		stored.Branch = c.marksIn(".", "refs/heads/"+changes.Branch)
	}
	if changes := stored.Changes; changes != nil && changes.Ref != "" {
		stored.Published = c.marksIn(".", changes.Ref)
	}
	if changes := stored.Changes; changes != nil && changes.Verified {
		stored.Verified = c.checkAgain(changes.Gate)
	}
	return stored
}

func (c *chaos) marksIn(repository string, refs ...string) string {
	if len(refs) == 0 {
		return ""
	}
	return c.Finish(c.Program("git",
		slices.Concat([]string{"-C", repository, "grep", "-h", "^mark:"}, refs, []string{"--", workFolder})...)).Stdout
}

func (c *chaos) readCheckout() checkout { return checkout{c.gitState(), readFiles(c.Project)} }

// gitState has the index, HEAD, the stash and the user's branches.
func (c *chaos) gitState() string {
	state, _ := c.Program("sh", "-c", "cksum .git/index; cat .git/HEAD .git/logs/refs/stash; "+
		"git for-each-ref 'refs/heads/*' refs/stash refs/tags").CombinedOutput() // A failure shows in it.
	return string(state)
}

// readFiles gives the content of each file below dir, outside .git.
func readFiles(dir string) map[string]string {
	files := map[string]string{}
	// A missing folder has no files.
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return nil
	})
	return files
}

// faulted reports whether a fault of one of these kinds overlapped a time.
func (e *evidence) faulted(from, until time.Time, kinds ...string) bool {
	return slices.ContainsFunc(e.Faults, func(f fault) bool {
		return slices.Contains(kinds, f.Kind) && !f.Until.Before(from) && !f.From.After(until)
	})
}

// lineage gives a task and then those above it.
func (e *evidence) lineage(id string) (line []storedTask) {
	for t, ok := e.Tasks[id]; ok; t, ok = e.Tasks[t.ParentID] {
		line = append(line, t)
	}
	return line
}

// childrenOf gives the tasks right below one, oldest first.
func (e *evidence) childrenOf(id string) (children []storedTask) {
	for _, t := range e.Tasks {
		if t.ParentID == id && id != "" {
			children = append(children, t)
		}
	}
	slices.SortFunc(children, func(a, b storedTask) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return children
}

func (e *evidence) jobsOf(recipes ...string) []*job {
	return slices.DeleteFunc(slices.Clone(e.Jobs), func(j *job) bool { return !slices.Contains(recipes, j.Recipe) })
}

// jobAbove gives the job that a task belongs to, or nil.
func (e *evidence) jobAbove(id string) *job {
	line := e.lineage(id)
	if i := slices.IndexFunc(e.Jobs, func(j *job) bool {
		return len(line) > 0 && j.TaskID == line[len(line)-1].ID
	}); i >= 0 {
		return e.Jobs[i]
	}
	return nil
}

// agentName is the name by which the model knows a built-in agent.
func (t storedTask) agentName() string {
	if match := agentNameLine.FindStringSubmatch(t.DisplayName); match != nil && t.Kind == task.KindAgent {
		return match[1]
	}
	return ""
}

// longestCall gives the request that holds the most of an agent's conversation.
func (e *evidence) longestCall(t storedTask) (longest modelCall) {
	for _, call := range e.Calls {
		if call.Speaker == t.agentName() && len(call.Messages) >= len(longest.Messages) {
			longest = *call
		}
	}
	return longest
}

func (t storedTask) turns() []task.Task { return append(slices.Clip(t.Earlier), t.Task) }

const noticesHeading = "News of the tasks that you started:\n"

// verbReplies gives what the model was told by Errand's verbs, asked or unasked.
func (call modelCall) verbReplies() (replies []string) {
	tools := map[string]string{}
	for _, message := range call.Messages {
		for _, made := range message.Calls {
			tools[made.ID] = made.Name
		}
		for _, result := range message.Results {
			if !slices.Contains([]string{"read", "write", "edit", "bash", "grep", "glob"}, tools[result.CallID]) {
				// OpenAI's APIs have no flag for that.
				replies = append(replies, strings.TrimPrefix(result.Text, "Error: "))
			}
		}
		for _, notices := range strings.Split(message.Text, noticesHeading)[1:] {
			line, _, _ := strings.Cut(notices, "\n")
			replies = append(replies, line)
		}
	}
	return replies
}
