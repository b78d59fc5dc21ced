//go:build programs

package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/internal/support/golden"
	"github.com/errand/errand/task"
)

// It uses only what every release has, so ERRAND_TEST_BINARY may name an earlier one.
func TestRealRecordStoredDataMidway(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		w := newRecordingWorld(NewWorld(t, Setup{Git: true}))
		w.recordMidway()
		w.KillDaemon()
		w.archive(fmt.Sprintf("format-%d-sqlite", w.closeStore()), "")
	})
	t.Run("postgres", func(t *testing.T) {
		f := NewCluster(t, Setup{}, "")
		node := f.Add("laptop", `["default"]`)
		w := asStoredNode(newRecordingWorld(node.World), node)
		w.recordMidway()
		w.recordPools()
		w.KillDaemon()
		// psql's guard against a hostile server has a random key, and older versions do not know it.
		dump := regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAllString(f.DB.Dump("postgres"), "")
		// River names a client after its host and the time.
		dump = regexp.MustCompile(`[\w-]+(_\d{4}_\d\d_\d\dT)`).ReplaceAllString(dump, "host$1")
		w.archive(fmt.Sprintf("format-%d-postgres", formatOf(f)), dump)
	})
}

func TestSmokeANodeOfEveryReleasedFormatCarriesOn(t *testing.T) {
	forEachMidway(t, "postgres", func(t *testing.T, archive string) {
		f := NewCluster(t, Setup{}, "")
		node := f.Add("laptop", `["default"]`)
		w := asStoredNode(newStoredWorld(node.World), node)
		w.Sh("rm -rf .git README.md")
		f.DB.Restore("postgres", w.Read(w.unpack(archive)+"/database.sql"))
		if formatOf(f) < store.NewestFormat() {
			f.DB.Query("postgres", `INSERT INTO nodes (name, home, lease, lease_until)
				VALUES ('behind', 'its home', 'its lease', now() + '1 hour')`)
			Contains(t, "the refusal", w.Errand("list").Exits(2).Stderr, "an older one still runs on behind;")
			f.DB.Query("postgres", "UPDATE nodes SET lease = NULL WHERE name = 'behind'")
		}
		w.carryOn()

		f.Add("server", `["later"]`).Up()
		for _, done := range w.Wait("in-pool", "in-line") {
			WantChanges(t, done, task.ChangesLanded)
		}
		Equal(t, "the pools' work", w.Read("pooled.txt")+w.Read("waited.txt"), "before\nafter\nserver\n")
	})
}

func formatOf(f *Cluster) (format int64) {
	f.DB.Query("postgres", "SELECT max(version_id) FROM errand_store_version", &format)
	return format
}

// asStoredNode puts a stored world into its cluster.
func asStoredNode(w storedWorld, node *Node) storedWorld {
	w.Write(w.Home+"/config.toml", w.Read(w.Home+"/config.toml")+node.Setup.Settings)
	// The database keeps a repository's history under a name made from its node and its path.
	history := fmt.Sprintf("%.12x", sha256.Sum256([]byte(node.Name+"\x00"+w.Path(".git"))))
	w.local = append(w.local, [2]string{history, "stored-history"})
	return w
}

func (w storedWorld) recordMidway() {
	w.Landed(task.Spec{Name: "landed", Command: "echo More. >>README.md", Verify: "true"})
	WantChanges(w.T, w.Run(HeldWriter("held")), task.ChangesHeld)
	w.Write(w.Worktree("held")+"/by-hand.txt", "added by hand\n")
	WantState(w.T, w.Run(Asker("asker", "Which colour?")), task.AwaitingInput)

	w.Write("signal", "quiet\n")
	w.Start(task.Spec{Name: "monitor", Command: "cat signal", Schedule: "@every 1s"})
	w.Poll("a firing", func() bool { return w.Get("monitor").Output == "quiet\n" })

	w.Start(task.Spec{Name: "half-done", Verify: "grep last steps.txt", Chain: []task.Spec{
		{Name: "first", Command: "echo first >>steps.txt"},
		Agent("", BashStep("echo second >>steps.txt"), scripted.Hold("midway"), BashStep("echo third >>steps.txt"),
			scripted.Say("Done.")),
		{Command: "echo last >>steps.txt"},
	}})
	w.AwaitHeld("midway", 1)
}

// recordPools leaves an agent at work in a pool, and a command in the line of one that no node serves.
func (w storedWorld) recordPools() {
	w.Start(task.Spec{Name: "in-line", Pool: "later", Command: "echo $NODE >waited.txt"})
	awaitDetail(w.World, "in-line", "no node serves the pool later")
	w.Start(Pooled(Agent("in-pool", BashStep("echo before >>pooled.txt"), scripted.Hold("midway"),
		BashStep("echo after >>pooled.txt"), scripted.Say("Done."))))
	w.AwaitHeld("midway", 2)
}

// archive packs the home, the project and a database's dump. With -update it keeps them as a new fixture.
func (w storedWorld) archive(name, dump string) {
	t, dir := w.T, w.T.TempDir()
	w.Finish(w.Program("cp", "-R", w.Home, w.Project, dir)).OK()
	w.Sh("cd " + dir + "/errand; rm -f config.toml reserve daemon.* crash.log *.sock *.lock")
	w.Sh("find " + dir + " -name '*.sample' -delete")
	w.movePins(filepath.Base(w.pinStore()), "stored", dir+"/errand")
	if dump != "" {
		w.Write(dir+"/database.sql", dump)
	}
	w.rewrite(dir, w.toStored())
	w.wantNothingLocal(dir)
	if !*golden.Update || t.Failed() {
		return
	}
	Check(t, os.MkdirAll(midwayDir, 0o755))
	file, err := os.OpenFile(filepath.Join(midwayDir, name+".tar.gz"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	Check(t, err)
	tar := w.Program("tar", "-czf", "-", "--owner=0", "--group=0", "--numeric-owner", "-C", dir, ".")
	tar.Stdout = file
	Check(t, tar.Run())
	Check(t, file.Close())
}
