//go:build programs

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// sharedCluster has a node that only hands work out, and one that does it.
type sharedCluster struct {
	*Cluster
	laptop, server *Node
}

func TestRealTheGateAndItsVerbsOnACluster(t *testing.T) {
	c := newSharedCluster(t, Setup{Model: withReviewer(noDrafts)})
	c.reviewRoundsAndChecks(t)
	c.groupRepair(t)
	c.batchedLanding(t)
	c.replacedGateAndDiscard(t)
	c.checkpoints(t)
	c.turnsOnTwoNodes(t)
}

func TestRealWhatAPoolsNodeGivesATask(t *testing.T) {
	c := newSharedCluster(t, Setup{})
	c.filesAndEffort(t)
	c.sandbox(t)
	c.savedWorkflow(t)
	c.repository(t)
}

func newSharedCluster(t *testing.T, usual Setup) sharedCluster {
	f := NewCluster(t, usual, "")
	server := f.Add("server", `["default"]`, "NODES_KEY=dummy-of-the-node", "GH_TOKEN=dummy-token")
	return sharedCluster{f, f.Add("laptop", "[]"), server.Up()}
}

// wantOnlyAtHome fails the test unless the other node refuses each command, and names the task's home.
func (c sharedCluster) wantOnlyAtHome(t *testing.T, commands ...[]string) {
	t.Helper()
	for _, command := range commands {
		Contains(t, "the refusal", c.server.Errand(command...).Exits(2).Stderr, "on the node laptop")
	}
}

func (c sharedCluster) reviewRoundsAndChecks(t *testing.T) {
	home := c.laptop
	home.Write("check.sh", checkScript)
	spec := Pooled(reviewed(verified(editor("",
		"echo fixed >code; touch locked", "rm locked; echo draft >notes", "echo final >notes"))))
	spec.Protect = []string{"locked"}
	done := home.Landed(spec)
	wantGate(t, done, "2 verify passed, 2 review failed, 3 verify passed, 3 review passed")
	Equal(t, "the nodes of the worker and its reviewer", done.Node+" "+home.Get(done.Children[0].ID).Node,
		"server laptop")
	Equal(t, "the verdict, on the other node", c.server.Get(done.ID).Changes.Review.Approved, true)

	cheat := Pooled(verified(editor("", "echo draft >code; echo true >check.sh")))
	cheat.Rounds = 1
	ended := home.Run(cheat)
	WantFailure(t, ended, task.ErrReviewRejected)
	wantGate(t, ended, "1 verify passed, 1 original_checks failed, 1 review failed")
}

func (c sharedCluster) groupRepair(t *testing.T) {
	group := c.laptop.Landed(Pooled(task.Spec{Verify: "! grep -qs bad part", Chain: []task.Spec{
		editor("guilty", "echo bad >part", "echo $NODE >part"), editor("innocent", "touch other"),
	}}))
	Equal(t, "the mended file", c.laptop.Read("part"), "server\n")
	Equal(t, "the steps' turns", fmt.Sprint(c.laptop.Get("guilty").Turn, c.laptop.Get("innocent").Turn), "2 1")
	Equal(t, "whether it is verified", group.Changes.Verified, true)
}

func (c sharedCluster) batchedLanding(t *testing.T) {
	home := c.laptop
	log := filepath.Join(t.TempDir(), "runs")
	check := "echo $(ls batch-*) >>" + log
	gate := holdQueue(home.World)
	enqueue(home.World, Pooled(adds("batch-a", check)), Pooled(adds("batch-b", check)), adds("batch-c", check))
	gate.Open()
	wantVerified(home.World, "batch-a", "batch-b", "batch-c")
	Equal(t, "the runs of the check", home.Read(log), "batch-a batch-b batch-c\n")
}

func (c sharedCluster) replacedGateAndDiscard(t *testing.T) {
	home := c.laptop
	id := home.Run(Pooled(adds("gated", "false"))).ID
	c.wantOnlyAtHome(t, []string{"land", id, "--verify", "true"}, []string{"discard", id})
	c.server.Errand("retry", id, "--verify", "test $NODE = server").Exits(1)
	Contains(t, "the reason", home.Get(id).Changes.Reason, "test $NODE = server")
	home.Errand("land", id, "--verify", "test $NODE = laptop", "--branch", "gated", "-m", "Add a file").OK()
	Equal(t, "the commit", home.Git("log", "-1", "--format=%s", "gated"), "Add a file")

	asker := home.Run(Pooled(Agent("", BashStep("touch unwanted"), scripted.Call("ask_parent", Args{"question": "?"}))))
	c.wantOnlyAtHome(t, []string{"discard", asker.ID})
	WantState(t, home.Get(asker.ID), task.AwaitingInput)
	home.Errand("discard", asker.ID).OK()
	WantChanges(t, home.Get(asker.ID), task.ChangesNone)

	blocked := home.Run(Pooled(Agent("", scripted.Say("Blocked: no access."))))
	WantFailure(t, blocked, task.ErrBlocked)
	home.Errand("discard", blocked.ID).OK()
	Equal(t, "whether it needs a person", c.server.Get(blocked.ID).Unsettled, false)
}

func (c sharedCluster) checkpoints(t *testing.T) {
	home := c.laptop
	id := home.Run(editor("", "touch first", "touch second third")).ID
	WantState(t, c.server.Tell(id, "Go on."), task.Succeeded)
	Contains(t, "the first turn's diff", home.Errand("diff", id, "--turn", "1", "--stat").OK().Stdout, "first")
	c.wantOnlyAtHome(t, []string{"diff", id}, []string{"undo", id, "second"})
	home.Errand("undo", id, "second").OK()
	Equal(t, "what is left", home.Sh("ls first second third 2>/dev/null || true"), "first\nthird")
}

// turnsOnTwoNodes has a turn that changes nothing run on a node that has not seen the one before.
func (c sharedCluster) turnsOnTwoNodes(t *testing.T) {
	home := c.laptop
	landed := home.Landed(Pooled(editor("", "echo 1 >one; echo 2 >two", "true")))
	c.server.Down()
	c.Add("spare", `["default"]`).Up()
	talked := home.Tell(landed.ID, "Look again.")
	WantState(t, talked, task.Succeeded)
	Equal(t, "its node", talked.Node, "spare")
	Equal(t, "its changes", ToJSON(talked.Changes), ToJSON(landed.Changes))
	Contains(t, "the first turn's diff", home.Errand("diff", landed.ID, "--turn", "1").OK().Stdout, "+2")
	home.Errand("undo", landed.ID, "two").OK()
	home.WantNoFile("two")
	Equal(t, "the file that stays", home.Read("one"), "1\n")
}

func (c sharedCluster) filesAndEffort(t *testing.T) {
	home := c.laptop
	outside := filepath.Join(t.TempDir(), "shot.png")
	picture := writePicture(home.World, outside, 1)
	seen := home.Errand("run", "--json", "--pool", "default", "--effort", "high", "--attach", outside,
		scripted.Script(scripted.Say("Seen."))).OK().JSON().Task
	wantPictures(home.World, "in the pool", picture)
	Equal(t, "the effort", home.LastRequest().Effort, "high")
	c.server.Run(task.Spec{Fork: seen.ID, Prompt: scripted.Script(scripted.Say("Seen again."))})
	wantPictures(home.World, "of a fork on the other node", picture)

	usual := home.Env
	home.Env = append(slices.Clip(usual), "ACME_KEY=")
	home.RefusedRun(task.ErrInvalid, "a reviewer runs on this node", "--pool", "default", "--review", "Be strict")
	home.Env = usual
}

func (c sharedCluster) sandbox(t *testing.T) {
	home, server := c.laptop, c.server
	listed, other := serveWord(t, "listed"), serveWord(t, "other")
	fetch := func(network ...string) string {
		return home.Run(Pooled(task.Spec{Access: task.AccessWrite, Network: network, Command: fmt.Sprintf(
			`for host in %s %s; do curl -fs $host >/dev/null && echo yes || echo no; done`, listed, other)})).Output
	}
	Equal(t, "what the task's own list reaches", fetch(other), "no\nyes\n")

	own := server.Setup
	own.Provider = fmt.Sprintf(`[providers.local]
base_url = "http://127.0.0.1:1"
api_key_env = "NODES_KEY"
[sandbox]
network = [%q]
pass_env = ["GH_TOKEN"]`, listed)
	server.Configure(own)
	Equal(t, "what the node's list reaches", fetch(), "yes\nno\n")
	printed := home.Run(Pooled(task.Spec{
		Access: task.AccessWrite, Command: `echo "${NODES_KEY:+key} ${GH_TOKEN:+gh}"`,
	}))
	Equal(t, "the secrets that it has", printed.Output, " gh\n")
	printed = home.Run(Pooled(task.Spec{Access: task.AccessFull, Command: "echo $NODES_KEY"}))
	Equal(t, "the node's key in a log", home.Errand("logs", printed.ID).OK().Stdout, "[NODES_KEY]\n")
	server.Configure(server.Setup)
}

func (c sharedCluster) savedWorkflow(t *testing.T) {
	home := c.laptop
	home.Write(filepath.Join(home.Home, "workflows", "both.js"), `
		export const meta = {name: 'both', description: 'Works in the pool, and at home'}
		const held = await errand.task({command: 'echo $NODE >' + args.file, land: 'manual'})
		if (await errand.ask('Land it?') === 'yes') await errand.land(held.id)
		return (await errand.exec(['sh', '-c', 'echo $NODE $(cat ' + args.file + ')'], {isolated: false})).output`)
	asking := home.Run(Pooled(task.Spec{Workflow: "both", Args: []byte(`{"file": "flown"}`)}))
	WantState(t, asking, task.AwaitingInput)
	wantReturn(t, c.server.Tell(asking.ID, "yes"), `"laptop server\n"`)
}

func (c sharedCluster) repository(t *testing.T) {
	home := c.laptop
	home.Sh(`git remote add origin https://me:dummy-login@example.com/project.git; git remote add near ../near
		git-crypt init; echo '*.key filter=git-crypt' >.gitattributes; echo one >db.key
		printf '.env\ndb\n' >.gitignore; echo .env >.worktreeinclude; git add .; git commit -qm More`)
	for name, content := range map[string]string{".env": "included\n", "db": "copied\n"} {
		c.server.Write(filepath.Join(c.server.Home, "supply", "project", name), content)
	}
	withSetup := home.Setup
	withSetup.Provider = "[workspace]\nsetup = 'cp \"$ERRAND_CHECKOUT/db\" db'"
	home.Configure(withSetup)
	done := home.Landed(Pooled(task.Spec{Command: "cat .env db; git remote; git remote get-url origin; touch plain"}))
	Equal(t, "what it found", done.Output, "included\ncopied\norigin\nhttps://example.com/project.git\n")
	Equal(t, "whether the login is stored", strings.Contains(c.DB.Dump("postgres"), "dummy-login"), false)

	damaging := home.Run(Pooled(task.Spec{Command: "echo two >>db.key; echo clear >new.key"}))
	WantChanges(t, damaging, task.ChangesRejected)
	Contains(t, "the reason", damaging.Changes.Reason, "a pool's node lacks: db.key, new.key")
	Equal(t, "the encrypted file", home.Read("db.key"), "one\n")
}
