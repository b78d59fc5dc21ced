//go:build programs && linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

const (
	// userFolder has the files that only the user writes. sideBranches matches the branches that they make.
	userFolder, sideBranches = "mine", "refs/heads/side-*"
	mostEventsBetweenSteps   = 40
	// A task is held if it starts on one branch and ends on another, so the user is soon back.
	mostEventsOnSideBranch = 15
)

// userStep is one thing that the user did.
type userStep struct {
	Action      string
	From, Until time.Time
	// Found is the gitState before it, and Left the one after.
	Found, Left string
	// Failure is what git printed, if it failed.
	Failure string `json:",omitempty"`
}

// user works in the checkout while the tasks do.
type user struct {
	c      *chaos
	random *rand.Rand
	edits  int
}

const (
	actionEdit   = "edit"
	actionStage  = "stage"
	actionCommit = "commit"
	actionSwitch = "switch branch"
	actionGC     = "git gc"
)

var userActions = []struct {
	name string
	do   func(*user) error
}{
	{actionEdit, func(u *user) error { return u.edit("notes") }},
	{actionStage, func(u *user) error { return u.editAndRun("notes", "git add "+userFolder) }},
	{actionCommit, (*user).commit},
	{actionSwitch, (*user).visitSideBranch},
	{actionGC, func(u *user) error { return u.run("git gc --quiet --prune=now") }},
}

// workMeanwhile takes the user's actions in shuffled passes, and at least one whole pass.
func (c *chaos) workMeanwhile(jobsOver <-chan struct{}) {
	u := &user{c: c, random: c.random(uint64(c.rounds)<<32 + 3)}
	for pass := 0; pass == 0 || !isClosed(jobsOver); pass++ {
		for _, i := range u.random.Perm(len(userActions)) {
			if !isClosed(jobsOver) {
				c.awaitEvents(u.random.IntN(mostEventsBetweenSteps), func() {})
			} else if pass > 0 {
				return
			}
			u.step(userActions[i].name, userActions[i].do)
		}
	}
}

func (u *user) step(action string, do func(*user) error) {
	u.c.roomOnDisk.Lock()
	defer u.c.roomOnDisk.Unlock()
	step := userStep{Action: action, From: time.Now(), Found: u.c.gitState()}
	if err := do(u); err != nil {
		step.Failure = err.Error()
	}
	step.Until, step.Left = time.Now(), u.c.gitState()
	u.c.note(func(e *evidence) { e.UserSteps = append(e.UserSteps, step) })
}

func (u *user) run(script string) error {
	if output, err := u.c.Program("sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, output)
	}
	return nil
}

// edit adds a line to one of the user's files, so what the file has lost stays lost.
func (u *user) edit(file string) error {
	u.edits++
	name, line := filepath.Join(userFolder, file), fmt.Sprintf("edit %d of round %d", u.edits, u.c.rounds)
	u.c.note(func(e *evidence) { e.UserFiles[name] += line + "\n" })
	return u.run(fmt.Sprintf("mkdir -p %s; echo %s >>%s", userFolder, line, name))
}

func (u *user) editAndRun(file, script string) error {
	if err := u.edit(file); err != nil {
		return err
	}
	return u.run(script)
}

// commit commits the user's files, and then what has landed. git may refuse that, since tasks are changing it.
func (u *user) commit() error {
	return u.editAndRun("notes", fmt.Sprintf(`git add %[1]s; git commit --quiet --message=Mine %[1]s
		git add %[2]s && git commit --quiet --message=Landed %[2]s || true`, userFolder, workFolder))
}

// visitSideBranch commits a file on a new branch, and goes back to main, which takes the file away.
func (u *user) visitSideBranch() error {
	branch := fmt.Sprint("side-", u.edits)
	name := filepath.Join(userFolder, branch)
	err := u.editAndRun(branch, fmt.Sprintf(
		"git switch --quiet --create %s; git add %[2]s; git commit --quiet --message=Aside %[2]s", branch, name))
	if err != nil {
		return err
	}
	u.c.awaitEvents(u.random.IntN(mostEventsOnSideBranch), func() {})
	u.c.note(func(e *evidence) { e.UserFiles[name] = "" })
	return u.run("git switch --quiet main")
}

// createAsUser gives the checkout a file of the user's, whole, and reports whether the name was free.
func (j *job) createAsUser(name, content string) bool {
	draft := filepath.Join(j.c.disk, j.Name)
	defer os.Remove(draft)
	err := context.Canceled
	eventually(j.ctx, func() bool {
		if os.MkdirAll(j.c.Path(workFolder), 0o700) == nil && os.WriteFile(draft, []byte(content), 0o600) == nil {
			err = os.Link(draft, j.c.Path(name))
		}
		return err == nil || os.IsExist(err)
	})
	return err == nil
}

// overtake starts a task whose command pauses, and has the user create a file during the pause.
func (j *job) overtake(spec func(pause string) task.Spec, name, content string) {
	paused, proceed := filepath.Join(j.c.notes, j.part("paused")), filepath.Join(j.c.notes, j.part("proceed"))
	j.start(spec(fmt.Sprintf("touch '%s' && until test -e '%s'; do sleep 0.1; done", paused, proceed)))
	hasPaused := func() bool { _, err := os.Stat(paused); return err == nil }
	j.await(hasPaused)
	// If a kill has let the worker land already, the name may be taken.
	if hasPaused() && j.createAsUser(name, content) {
		j.c.note(func(e *evidence) { e.UserFiles[name] = content })
	}
	j.retryCall(func() error { return os.WriteFile(proceed, nil, 0o600) })
}

// playConflict has the user write the file that a worker has written, before the worker ends.
func playConflict(j *job) {
	j.overtake(func(pause string) task.Spec { return j.isolated("", j.edit("")+" && "+pause) },
		j.file(""), j.userWords())
}

func (j *job) userWords() string { return "the user's own words for " + j.Name + "\n" }

// sharedFile is one whose first line the user keeps changing, while a worker adds to its end.
type sharedFile struct {
	// Saved has the first line as the user last saved it. It has more than one if a landing met that save.
	Saved []string
	// Looks has what the user found there before each save.
	Looks []look
}

type look struct {
	Saved []string
	Found string
}

func heading(version int) string { return fmt.Sprintf("version %06d\n", version) }

func playSharedFile(j *job) {
	if !j.createAsUser(j.file(""), heading(0)+"the\nlines\nbetween\n") {
		return
	}
	j.Shared = &sharedFile{Saved: []string{heading(0)}}
	j.start(j.writer(""))
	j.await(func() bool {
		if j.random.IntN(15) == 0 {
			j.Shared.saveNext(j.c.Path(j.file("")))
		}
		return false
	})
}

func (s *sharedFile) saveNext(path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return // A landing is between its two renames.
	}
	defer file.Close()
	next := heading(len(s.Looks) + 1)
	found := make([]byte, len(next))
	_, _ = file.Read(found) // What is missing shows.
	s.Looks = append(s.Looks, look{s.Saved, string(found)})
	_, err = file.WriteAt([]byte(next), 0)
	opened, _ := file.Stat()
	if now, _ := os.Stat(path); err == nil && os.SameFile(opened, now) {
		s.Saved = nil
	}
	s.Saved = append(s.Saved, next)
}

const (
	replacedBinary = "faults: replaced binary"
	// handedOver is a replaced binary that the daemon took on with no kill in between.
	handedOver = "faults: hand-over"
)

// upgrade replaces the binary while one agent waits for an answer, and another for the model.
var upgrade = recipe{"upgrade", "succeeded", func(j *job) {
	j.start(j.agent("", DelegateStep(j.agent("asker", askStep)), scripted.Hold(j.Name), scripted.Say(finalText)))
	defer j.c.Model.Release(j.Name)
	// A fault may keep the asker from starting.
	limit, stop := context.WithTimeout(j.ctx, 3*time.Second)
	defer stop()
	eventually(limit, func() bool {
		return slices.ContainsFunc(j.subtree(), func(row task.Task) bool { return row.State == task.AwaitingInput })
	})
	j.retryCall(func() error { return j.c.replaceBinary(j.ctx) })
}}

// replaceBinary installs a copy of the binary in its place, and waits for a daemon that runs the copy.
func (c *chaos) replaceBinary(ctx context.Context) error {
	before, err := c.parent.Status(ctx)
	if err != nil {
		return err
	}
	f := fault{Kind: replacedBinary, From: time.Now()}
	if err := c.Program("sh", "-ec", `cp "$0" "$0.new"; mv "$0.new" "$0"`, Binary()).Run(); err != nil {
		return err
	}
	eventually(ctx, func() bool {
		now, err := c.parent.Status(ctx)
		running, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", now.PID))
		upgraded := err == nil && running != "" && !strings.HasSuffix(running, " (deleted)")
		if upgraded && now.PID == before.PID {
			f.Kind = handedOver
		}
		return upgraded
	})
	f.Until = time.Now()
	c.note(func(e *evidence) { e.Faults = append(e.Faults, f) })
	return nil
}
