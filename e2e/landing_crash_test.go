package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// killInMidLanding calls begin, which starts a landing that writes a word into each of the files f*,
// and kills the daemon as soon as the first has changed. It reports whether others still had not.
func killInMidLanding(w *World, word string, begin func()) bool {
	w.T.Helper()
	before := w.Read("f1000")
	begin()
	pid := w.Daemon().PID
	// No event marks the middle of a landing, so this watches the file.
	for w.Ctx.Err() == nil {
		if now, _ := os.ReadFile(w.Path("f1000")); string(now) != before {
			break
		}
		time.Sleep(100 * time.Microsecond)
	}
	Check(w.T, syscall.Kill(pid, syscall.SIGKILL))
	w.AwaitExit(pid)
	w.Client.Close()
	contents := w.Sh("cat f*")
	return strings.Contains(contents, word) && strings.Contains(contents, strings.TrimSpace(before))
}

func TestALandingThatIsKilledMidwayIsFinishedAtTheNextStart(t *testing.T) {
	const files, rounds = 600, 10
	for _, land := range []task.Land{task.LandAuto, task.LandManual} {
		t.Run(string(land), func(t *testing.T) {
			w := NewWorld(t, Setup{Git: true, Timeout: 5 * time.Minute})
			w.Sh(fmt.Sprintf("for i in $(seq 1000 %d); do echo old >f$i; done", 999+files))
			// A kill can come too late. The test then checks the same, and goes again.
			for round := range rounds {
				name := fmt.Sprint("round", round)
				spec := task.Spec{Name: name, Land: land, Command: "for f in f*; do echo new >$f; done"}
				midway := killInMidLanding(w, "new", func() {
					w.Start(spec)
					if land == task.LandManual {
						w.Wait(name)
						Check(t, ErrOf(w.Client.Land(w.Ctx, task.LandRequest{Task: name, TimeoutSeconds: new(0.0)})))
					}
				})

				got := w.Wait(name)[0]
				WantState(t, got, task.Succeeded)
				WantChanges(t, got, task.ChangesLanded)
				Equal(t, "the files listed", len(got.Changes.Files), files)
				Equal(t, "the files", w.Sh("cat f*")+"\n", strings.Repeat("new\n", files))
				w.Errand("undo", name).OK()
				Equal(t, "the files after undo", w.Sh("cat f*")+"\n", strings.Repeat("old\n", files))
				if midway {
					return
				}
			}
			t.Fatalf("none of %d kills left both old and new files", rounds)
		})
	}
}

func TestTheNextStartEndsTheProcessesOfALanding(t *testing.T) {
	w := NewWorld(t, Setup{Git: true, Settings: "[limits]\ncancel_grace_seconds = 2"})
	g := w.Gate()
	// Its supervisor would end it only after the grace period.
	w.Run(task.Spec{Name: "a", Command: "touch new; exit 1", Verify: "trap '' TERM; " + g.Pass})
	Check(t, ErrOf(w.Client.Land(w.Ctx, task.LandRequest{Task: "a", TimeoutSeconds: new(0.0)})))
	verify := g.Await(1)[0]
	w.KillDaemon()

	got := w.Get("a")
	Equal(t, "whether verify still runs", Alive(verify), false)
	Equal(t, "whether it is landing", got.Changes.Landing, false)
	WantChanges(t, got, task.ChangesHeld)
}

// In format 3 a landing that was asked for left only a file with its recipient.
func TestALandingThatWasCutOffInFormat3SendsItsNotice(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	held := w.Run(task.Spec{Name: "a", Command: "touch new", Land: task.LandManual})
	Equal(t, "the notices before", len(w.Wait()), 0)
	w.KillDaemon()
	markers := filepath.Join(w.Home, "asked-landings")
	w.Write(filepath.Join(markers, held.ID), "session:"+held.SessionID)
	w.Write(filepath.Join(markers, "task_removed"), "session:"+held.SessionID)

	noticed := w.Wait()
	Equal(t, "the notices", len(noticed), 1)
	WantChanges(t, noticed[0], task.ChangesHeld)
	w.WantNoFile(markers)
}

// fillableDisk returns the path of a flag. While it is there, git's writes fail as they would on a full disk.
func fillableDisk(w *World) string { return gitDoes(w, "trap '' XFSZ; ulimit -f 8") }

// gitDoes returns the path of a flag. While it is there, each run of git begins with the script.
func gitDoes(w *World, script string) string {
	w.T.Helper()
	git, err := exec.LookPath("git")
	Check(w.T, err)
	flag, limited := filepath.Join(w.UserHome, "flag"), filepath.Join(filepath.Dir(w.UserHome), "limited")
	w.Write(filepath.Join(limited, "git"),
		fmt.Sprintf("#!/bin/sh\nif [ -e %s ]; then %s; fi\nexec %s \"$@\"\n", flag, script, git))
	Check(w.T, os.Chmod(filepath.Join(limited, "git"), 0o700))
	w.Env = append([]string{"PATH=" + limited + ":" + w.Env[0][len("PATH="):]}, w.Env[1:]...)
	return flag
}

func TestAFullDiskLosesNothing(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	full := fillableDisk(w)

	got := w.Errand("exec", "--json", "--name", "a", "--isolated", "--", "sh", "-c",
		"echo w >>README.md; seq 100000 >large; touch "+full).Exits(1).JSON().Task
	WantChanges(t, got, task.ChangesHeld)
	Contains(t, "the error", got.Error.Message, "They are safe in "+got.Changes.Path)
	w.Errand("gc", "--older-than", "0").OK()
	Check(t, os.Remove(full))
	w.Errand("exec", "--isolated", "--", "true").OK()

	// Now the work can be recorded, and the disk fills before it is written out.
	failed := w.Errand("exec", "--name", "b", "--verify", "touch "+full, "--", "sh", "-c",
		"echo b >b; seq 100000 >larger").Exits(1)
	Contains(t, "the error", failed.Stderr, "Nothing has landed, and the work is kept.")
	Equal(t, "the checkout", w.Git("status", "--porcelain"), "")
	Check(t, os.Remove(full))
	w.Errand("land", "a").OK()
	w.Errand("land", "--no-verify", "b").OK()
	Equal(t, "the files", w.Sh("tail -1 README.md; tail -1 large; tail -1 larger"), "w\n100000\n100000")
}

func TestAFullDiskDoesNotHideWhatAMemberHasLanded(t *testing.T) {
	for _, land := range []task.Land{task.LandAuto, task.LandBranch} {
		t.Run(string(land), func(t *testing.T) {
			w := NewWorld(t, Setup{Git: true})
			full, member := fillableDisk(w), IdleMember("ann")
			member.Land = land
			w.Write(".errand/teams/crew.json", ToJSON(Args{"members": []task.Spec{member}}))
			w.Errand("team", "start", "crew").OK()
			w.AwaitTeamIdle()
			w.AddItem("first")
			steps := scripted.Script(BashStep("touch early"), CompleteStep("1"),
				BashStep("seq 100000 >large; touch "+full), scripted.Say("Done."))
			w.Errand("message", "ann", steps).OK()
			w.AwaitTeamIdle()
			stranded := w.Get("ann")
			WantChanges(t, stranded, task.ChangesHeld)
			Equal(t, "the files shown as held", len(stranded.Changes.Files), 0)

			Check(t, os.Remove(full))
			Check(t, os.Remove(filepath.Join(stranded.Changes.Path, "large")))
			got := w.Errand("land", "--json", "ann").OK().JSON().Task
			WantChanges(t, got, task.ChangesLanded)
			Equal(t, "the files that landed", ToJSON(got.Changes.Files), `["early"]`)
			Equal(t, "whether they are on a branch", got.Changes.Branch != "", land == task.LandBranch)
		})
	}
}

func TestAMemberIsStoppedRatherThanLeftInAHalfMovedWorktree(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	// While the flag is there, no worktree can be filled.
	flag := gitDoes(w, `case "$*" in *"read-tree --reset -u"*) echo "No space left on device" >&2; exit 128;; esac`)
	w.Write(".errand/teams/crew.json", ToJSON(Args{"members": []task.Spec{IdleMember("ann")}}))
	w.Errand("team", "start", "crew").OK()
	w.AwaitTeamIdle()
	w.AddItem("first")
	late := filepath.Join(w.UserHome, "wrote-late")
	w.Errand("message", "ann", scripted.Script(BashStep("echo w >early; touch "+flag), ClaimStep("1"),
		BashStep("touch late "+late), scripted.Say("Done."))).OK()
	w.AwaitTeamIdle()

	got := w.Get("ann")
	Equal(t, "its state", got.State, task.Failed)
	if _, err := os.Stat(late); err == nil {
		t.Error("it went on working in a worktree whose edits cannot be recorded")
	}
	Contains(t, "its error", got.Error.Message, "No space left on device")
	WantChanges(t, got, task.ChangesHeld)
	Equal(t, "what its ref holds", w.Sh("git diff --name-status "+got.Changes.Base+" "+got.Changes.Ref), "A\tearly")

	Check(t, os.Remove(flag))
	WantChanges(t, w.Errand("land", "--json", "ann").OK().JSON().Task, task.ChangesLanded)
	Equal(t, "the checkout", w.Sh("git status --short -- . ':!.errand'"), "?? early")
}

func TestAMemberGoesOnIfAFailedMoveCanBeTakenBack(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	// A move is tried twice, the second time in an emptied worktree.
	tries := filepath.Join(w.UserHome, "tries")
	flag := gitDoes(w, `case "$*" in *"read-tree --reset -u"*) echo >>`+tries+`; [ "$(wc -l <`+tries+
		`)" -gt 2 ] || exit 128;; esac`)
	w.Write(".errand/teams/crew.json", ToJSON(Args{"members": []task.Spec{IdleMember("ann")}}))
	w.Errand("team", "start", "crew").OK()
	w.AwaitTeamIdle()
	w.AddItem("first")
	w.Errand("message", "ann", scripted.Script(BashStep("touch early "+flag), ClaimStep("1"), BashStep("touch late"),
		CompleteStep("1"), scripted.Say("Done."))).OK()
	w.AwaitTeamIdle()

	Equal(t, "its state", w.Get("ann").State, task.Succeeded)
	Equal(t, "whether a move failed and was taken back", len(w.Read(tries)) > 2, true)
	Equal(t, "the checkout", w.Sh("git status --short -- . ':!.errand'"), "?? early\n?? late")
}

// history plays random edits, tasks, landings, undos and crashes against one
// checkout. Each edit adds a line that no other has, so every line can be traced.
type history struct {
	*World
	random *rand.Rand
	// mine are the user's lines, and theirs each task's, by file.
	mine   map[string]string
	theirs map[string]map[string]string
	lines  int
}

// edit returns a script that adds lines at the start or end of some files, and those lines' files.
func (h *history) edit(author string) (script string, added map[string]string) {
	added = map[string]string{}
	for range 1 + h.random.IntN(2) {
		h.lines++
		file, line := fmt.Sprint("f", h.random.IntN(4)), fmt.Sprintf("%s wrote line %d.", author, h.lines)
		switch h.random.IntN(3) {
		case 0:
			script += fmt.Sprintf("echo '%s' >>%s; ", line, file)
		case 1:
			script += fmt.Sprintf("{ echo '%s'; cat %s; } >~/%s; cat ~/%[3]s >%[2]s; ", line, file, author)
		default:
			file = fmt.Sprint("new", h.lines)
			script += fmt.Sprintf("echo '%s' >%s; ", line, file)
		}
		added[line] = file
	}
	return script + []string{"", "git add -A; ", "git add -A; git commit -qm edit; "}[h.random.IntN(3)], added
}

func (h *history) userEdits() {
	script, added := h.edit("user")
	h.Sh(script)
	maps.Copy(h.mine, added)
}

// maybeCrash kills the daemon within about the time that a landing takes.
func (h *history) maybeCrash() {
	if crash, delay := h.random.IntN(3) == 0, h.random.IntN(120); crash {
		time.Sleep(time.Duration(delay) * time.Millisecond)
		h.KillDaemon()
	}
}

// runTasks has two tasks edit, and the user too, before either ends.
func (h *history) runTasks() {
	g := h.Gate()
	var names []string
	mustLand := map[string]bool{}
	for range 2 {
		name := fmt.Sprint("t", len(h.theirs))
		script, added := h.edit(name)
		h.theirs[name] = added
		names = append(names, name)
		land := []task.Land{task.LandAuto, task.LandAuto, task.LandManual}[h.random.IntN(3)]
		mustLand[name] = land == task.LandAuto
		h.Start(task.Spec{
			Name: name, Land: land, Command: script + g.Pass + []string{"", "", "", "; exit 1"}[h.random.IntN(4)],
		})
	}
	g.Await(2)
	h.userEdits()
	before := h.GitState()
	g.Open()
	h.maybeCrash()
	for _, ended := range h.Wait(names...) {
		if ended.State == task.Succeeded && mustLand[ended.Name] {
			WantChanges(h.T, ended, task.ChangesLanded)
		}
	}
	Equal(h.T, "index, HEAD and branches", h.GitState(), before)
}

func (h *history) landOrUndo() {
	names := slices.Sorted(maps.Keys(h.theirs))
	name, before := names[h.random.IntN(len(names))], h.GitState()
	undo := h.Get(name).Changes.State == task.ChangesLanded
	_, err := h.Client.Land(h.Ctx, task.LandRequest{Task: name, Undo: undo, TimeoutSeconds: new(0.0)})
	Check(h.T, err)
	h.maybeCrash()
	h.Wait(name)
	Equal(h.T, "index, HEAD and branches", h.GitState(), before)
}

// audit finds each of the user's lines in the checkout, once. A task's lines are
// all there if it has landed, and else none is, and all are under its ref.
func (h *history) audit() {
	count := func(line, file string) int {
		content, _ := os.ReadFile(h.Path(file)) // a missing file has no line
		if strings.Contains(string(content), "<<<<<<<") {
			h.T.Fatalf("%s has conflict markers:\n%s", file, content)
		}
		return strings.Count(string(content), line+"\n")
	}
	for line, file := range h.mine {
		Equal(h.T, "the count of "+line, count(line, file), 1)
	}
	for name, added := range h.theirs {
		changes := h.Get(name).Changes
		for line, file := range added {
			if changes.State == task.ChangesLanded {
				Equal(h.T, "the count of landed "+line, count(line, file), 1)
			} else {
				Equal(h.T, "the count of "+string(changes.State)+" "+line, count(line, file), 0)
				Contains(h.T, "the pinned "+file, h.Git("show", changes.Ref+":"+file), line)
			}
		}
	}
}

func TestNoEditIsLostWhateverHappens(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{
				World: NewWorld(t, Setup{Git: true, Timeout: 5 * time.Minute}), random: rand.New(rand.NewPCG(seed, 4)),
				mine: map[string]string{}, theirs: map[string]map[string]string{},
			}
			h.Sh("for i in 0 1 2 3; do seq 9 >f$i; done; git add f0 f1")
			for range 3 {
				h.runTasks()
				h.audit()
				for range 3 {
					h.userEdits()
					h.landOrUndo()
				}
				h.audit()
			}
			h.Git("gc", "--quiet", "--prune=now")
			h.audit()
		})
	}
}
