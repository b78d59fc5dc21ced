package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// wantNoWorktree fails the test if a member still has one.
func wantNoWorktree(w *World, names ...string) {
	w.T.Helper()
	for _, name := range names {
		if changes := w.Get(name).Changes; changes != nil && changes.Path != "" {
			w.T.Fatalf("%s still has a worktree: %s", name, ToJSON(changes))
		}
	}
}

func TestMembersBuildOnEachOthersWork(t *testing.T) {
	w := NewWorld(t, Setup{Git: true, Settings: "[workspace]\nverify = '! grep -rq broken --include=*.txt .'"})
	before := w.Git("rev-parse", "HEAD") + w.Git("ls-files", "--stage")
	w.IdleTeam("ann", "bob")
	w.AddItem("first")
	w.AddItem("second")

	w.MailScript("ann", ClaimStep("1"), BashStep("echo broken >a.txt"), CompleteStep("1"), scripted.Say("Stuck."))
	w.AwaitTeamIdle()
	Contains(t, "ann's transcript", w.TranscriptOf("ann"), "The item is still open (verify_failed)")
	Equal(t, "the board", w.Board(), "1 in_progress ann, 2 pending")
	w.WantNoFile("a.txt")

	// Bob is in mid-turn, with edits of his own, when Ann's work lands.
	w.MailScript("bob", BashStep("echo early >b.txt"), scripted.Hold("bob"), ClaimStep("2"),
		BashStep("cat a.txt >>b.txt"),
		CompleteStep("2"),
		BashStep("echo late >c.txt"), scripted.Say("Done."))
	w.AwaitHeld("bob", 1)
	w.MailScript("ann", BashStep("echo sound >a.txt"), CompleteStep("1"), scripted.Hold("ann"),
		BashStep("cat b.txt >d.txt || echo alone >d.txt"), scripted.Say("Done."))
	w.AwaitHeld("ann", 1)
	Equal(t, "a completed item's work, in mid-turn", w.Read("a.txt"), "sound\n")
	w.KillDaemon()
	w.Model.Release("ann")
	w.Model.Release("bob")
	w.AwaitTeamIdle()
	Equal(t, "the work that builds on it", w.Read("b.txt"), "early\nsound\n")
	w.WantNoFile("c.txt")
	WantChanges(t, w.Get("bob"), task.ChangesHeld)

	w.Errand("team", "stop", "crew").OK()
	Equal(t, "what lands at the end", w.Read("c.txt")+w.Read("d.txt"), "late\nalone\n")
	Equal(t, "HEAD and the index", w.Git("rev-parse", "HEAD")+w.Git("ls-files", "--stage"), before)
	wantNoWorktree(w, "ann", "bob")
}

func TestAMemberResolvesAConflictAndNoWorkIsLostAtTheEnd(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.IdleTeam("ann", "bob", "cy")
	w.AddItem("first")
	w.AddItem("second")
	w.MailScript("bob", ClaimStep("2"), BashStep("echo bob >README.md"), scripted.Hold("bob"), CompleteStep("2"),
		BashStep("grep -c '^<<<<<<<' README.md >markers"), CompleteStep("2"), BashStep("echo both >README.md"),
		CompleteStep("2"), scripted.Say("Resolved."))
	w.AwaitHeld("bob", 1)
	w.MailScript("ann", BashStep("echo ann >README.md"), CompleteStep("1"), BashStep("echo ann >notes"),
		scripted.Say("Done."))
	w.Await("ann", func(row task.Task) bool { return row.Turn == 2 && row.State.Ended() })
	w.Model.Release("bob")
	w.AwaitTeamIdle()
	Equal(t, "the resolved file, and the conflicts that bob saw", w.Read("README.md")+w.Read("markers"), "both\n1\n")
	Contains(t, "bob's transcript", w.TranscriptOf("bob"), "conflict markers are left in README.md")

	w.Write("notes", "the user's\n")
	busy := w.Gate()
	w.MailScript("cy", BashStep("echo half >half; "+busy.Pass), scripted.Say("Never."))
	shell := busy.Await(1)[0]
	Contains(t, "a refused stop", w.Errand("team", "stop", "crew").Exits(2).Stderr, "working: cy")
	ended := w.Errand("team", "stop", "--force", "--json", "crew").Exits(1).JSON().Task
	WantFailure(t, ended, task.ErrMergeConflict)
	Contains(t, "the error", ended.Error.Message, "the work of ann has not landed")
	Equal(t, "whether cy's shell is alive", Alive(shell), false)
	w.WantNoFile("half")
	wantNoWorktree(w, "ann", "bob", "cy")
	Equal(t, "ann's work", w.Git("show", w.Get("ann").Changes.Ref+":notes"), "ann")
	w.Errand("land", "cy").OK()
	Equal(t, "cy's work", w.Read("half"), "half\n")
}

func TestAFailedStartRollsBackThroughACrash(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	setups, count := w.Gate(), t.TempDir()
	// The third worktree's set-up waits, and then fails.
	script := fmt.Sprintf(`touch %s/$ERRAND_TASK; [ $(ls %[1]s | wc -l) -lt 3 ] || { %s; echo no space; exit 3; }`,
		count, setups.Pass)
	w.Configure(Setup{Settings: fmt.Sprintf("[team]\nmax_parallel_members = 1\n[workspace]\nsetup = %q", script)})
	busy := func(name string) task.Spec {
		return Agent(name, BashStep("echo work >"+name), scripted.Hold("never"), scripted.Say("Never."))
	}
	w.Team(busy("ann"), busy("bob"), busy("cy"), busy("dee"))
	setups.Await(1)
	w.AwaitHeld("never", 2)
	WantState(t, w.Get("dee"), task.Queued)
	Equal(t, "the team's detail", w.Get("crew").StateDetail, "starting its members")
	w.KillDaemon()
	w.Get("crew")
	setups.Await(1)
	setups.Open()

	failed := w.Wait("crew")[0]
	WantFailure(t, failed, task.ErrSetupFailed)
	Contains(t, "the error", failed.Error.Message, "its member cy failed")
	Contains(t, "the error", failed.Error.Message, "no space")
	var states []string
	for _, child := range failed.Children {
		states = append(states, string(child.State))
	}
	Equal(t, "the members", strings.Join(states, " "), "canceled canceled failed canceled")
	wantNoWorktree(w, "ann", "bob", "cy", "dee")
	w.WantNoFile("ann")
	Equal(t, "ann's work", w.Git("show", w.Get("ann").Changes.Ref+":ann"), "work")
}

func TestAFailedStartStopsTheLastMemberFirst(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	setups, working, count := w.Gate(), w.Gate(), t.TempDir()
	script := fmt.Sprintf(`touch %s/$ERRAND_TASK; [ $(ls %[1]s | wc -l) -lt 4 ] || { %s; exit 3; }`, count, setups.Pass)
	w.Configure(Setup{Settings: fmt.Sprintf("[team]\nmax_parallel_members = 1\n[workspace]\nsetup = %q", script)})
	// The later a member, the longer it takes to stop.
	member := func(name string, seconds float64) task.Spec {
		return Agent(name, BashStep(fmt.Sprintf("trap 'sleep %g; exit' TERM; %s", seconds, working.Pass)))
	}
	w.Team(member("ann", 0), member("bob", 0.2), member("cy", 0.4), IdleMember("dee"), IdleMember("eve"))
	working.Await(3)
	setups.Open()
	WantFailure(t, w.Wait("crew")[0], task.ErrSetupFailed)

	var ended []string
	for event, err := range w.Client.Events(w.Ctx, task.EventsRequest{Under: "crew"}) {
		Check(t, err)
		if event.Task.State.Ended() && !slices.Contains(ended, event.Task.Name) {
			ended = append(ended, event.Task.Name)
		}
	}
	Equal(t, "the order of the endings", strings.Join(ended, " "), "dee eve cy bob ann crew")
}

func TestCancelingAnIdleMemberHoldsItsEdits(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.IdleTeam("ann", "bob")
	w.MailScript("ann", BashStep("echo ann >a.txt"), scripted.Say("Done."))
	w.MailScript("bob", BashStep("echo bob >b.txt"), scripted.Say("Done."))
	w.AwaitTeamIdle()

	Contains(t, "the cancel", w.Errand("cancel", "ann").OK().Stdout, "ann has left its team")
	mail, err := w.Client.Wait(w.Ctx, task.WaitRequest{})
	Check(t, err)
	Contains(t, "the lead's mail", Bodies(mail.Mail), "ann was canceled")
	w.Errand("team", "stop", "crew").OK()
	Equal(t, "the other member's edits", w.Read("b.txt"), "bob\n")
	w.WantNoFile("a.txt")
	WantChanges(t, w.Get("ann"), task.ChangesHeld)
	w.Errand("land", "ann").OK()
	Equal(t, "the held edits", w.Read("a.txt"), "ann\n")
}
