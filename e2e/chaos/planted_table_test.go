package chaos

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
)

// plantedFault is a change to Errand's source that breaks one rule.
type plantedFault struct {
	rule, what string
	// recipe and kill are the job and the fault, if any, that bring it out.
	recipe, kill string
	// faulty replaces sound in file. In it, PLANTED is true only in a run that is meant to have this fault.
	file, sound, faulty string
}

var plantedFaults = []plantedFault{
	{
		rule: ruleStored, what: "recovery forgets a command that was cut off",
		recipe: "command", kill: killedDaemon, file: "internal/engine/engine_recover.go",
		sound: "case r.CannotResume():",
		faulty: `case PLANTED && r.CannotResume():
			t.flush()
			t.DeleteTree(r.Task.ID)
		case r.CannotResume():`,
	},
	{
		rule: ruleStatus, what: "a command that died with the daemon succeeds",
		recipe: "command", kill: killedDaemon, file: "internal/worker/command/command.go",
		sound:  "if a.Processes().Lost() {",
		faulty: "if PLANTED && a.Processes().Lost() { return outcome, nil } else if a.Processes().Lost() {",
	},
	{
		rule: ruleEndings, what: "recovery drops a session's unread notices",
		recipe: "command", kill: killedDaemon, file: "internal/engine/engine_recover.go",
		sound: "t.slotFreed = true",
		faulty: `t.slotFreed = true
			if PLANTED { t.DeleteNotices(record.NoticeFilter{Recipient: record.SessionPrefix + "away"}) }`,
	},
	{
		rule: ruleWork, what: "the edits of a worker that was stopped are not pinned",
		recipe: "canceled writer", file: "internal/git/isolate/run.go",
		sound:  "\terr := r.collect(ctx)\n",
		faulty: "var err error\nif !PLANTED || r.Latest.Failure == nil { err = r.collect(ctx) }\n",
	},
	{
		rule: ruleCancel, what: "the orphans of a killed supervisor are not looked for",
		recipe: "command", kill: killedSupervisor, file: "internal/support/proc/sweep.go",
		sound:  "s.snapshot.marked[p.pid] {",
		faulty: "(inside || !PLANTED) && s.snapshot.marked[p.pid] {",
	},
	{
		rule: ruleLimits, what: "a child's tokens do not count for the tasks above it",
		recipe: "budget", file: "internal/engine/budget.go",
		sound:  "for _, payer := range payers {",
		faulty: "if PLANTED { payers = payers[:1] }\nfor _, payer := range payers {",
	},
	{
		rule: ruleContext, what: "a reply may be ten times too long",
		recipe: "flood", file: "internal/agents/tools/fit.go",
		sound:  "if len(encoded) <= MaxReplyBytes {",
		faulty: "if len(encoded) <= MaxReplyBytes || PLANTED && len(encoded) <= 10*MaxReplyBytes {",
	},
	{
		rule: ruleVerified, what: "a check still counts after the user has edited",
		recipe: "outdated check", file: "internal/git/isolate/batch.go",
		sound:  "b.last().job.VerifiedTree != b.tree() {",
		faulty: `b.last().job.VerifiedTree != b.tree() && (!PLANTED || b.last().job.VerifiedTree == "") {`,
	},
	{
		rule: ruleBatches, what: "a batch that fails is sent back whole",
		recipe: "batch", file: "internal/git/isolate/queue.go",
		sound:  "if err == nil || stuck || len(b.members) == 1 {",
		faulty: "if PLANTED || err == nil || stuck || len(b.members) == 1 {",
	},
	{
		rule: ruleReviews, what: "the first verdict stands for later edits",
		recipe: "review", file: "internal/git/isolate/review.go",
		sound:  "moved.Tree == work.Result.Tree, err",
		faulty: "(PLANTED || moved.Tree == work.Result.Tree), err",
	},
	{
		rule: ruleCalls, what: "after a crash a workflow starts its running calls again",
		recipe: "workflow", kill: killedDaemon, file: "internal/worker/workflow/driver.go",
		sound:  `if c.Task != "" {`,
		faulty: `if c.Task != "" && !PLANTED {`,
	},
	{
		rule: ruleCheckpoints, what: "after a crash a new checkpoint replaces the first",
		recipe: "checkpoint", kill: killedDaemon, file: "internal/git/isolate/inplace.go",
		sound:  "turn := j.attempt.Task().Turn",
		faulty: "turn := j.attempt.Task().Turn\nif PLANTED { j.Checkpoint = nil }",
	},
	{
		rule: ruleSandbox, what: "a task that resumes after a crash has no hidden or protected paths",
		recipe: "sandbox", kill: killedDaemon, file: "internal/engine/attempt_processes.go",
		sound:  "confinementAt(place Place) confine.Rules {",
		faulty: "confinementAt(place Place) confine.Rules {\nif PLANTED && p.Lost() { return confine.Rules{} }",
	},
	{
		rule: ruleUser, what: "a landing writes the worker's files over the user's edits",
		recipe: "shared file", file: "internal/git/isolate/batch.go",
		sound:  "e.merged = merged",
		faulty: "e.merged = merged\nif PLANTED { e.merged = workspace.Merged{Tree: e.work.Result.Tree} }",
	},
	{
		rule: ruleUser, what: "a snapshot is made in the user's index",
		recipe: "held", file: "internal/git/workspace/snapshot.go",
		sound:  "scan := r.checkoutScanner(index)",
		faulty: "scan := r.checkoutScanner(index)\n" + `if PLANTED { scan = r.checkoutScanner(r.GitDir + "/index") }`,
	},
}

// plantedSources returns each file that has a fault, by its path, with all of its faults.
func plantedSources(t *testing.T) map[string]string {
	sources := map[string]string{}
	for _, f := range plantedFaults {
		path := InRepository(f.file)
		if sources[path] == "" {
			sound, err := os.ReadFile(path)
			Check(t, err)
			sources[path] = string(sound)
		}
		if count := strings.Count(sources[path], f.sound); count != 1 {
			t.Fatalf("%s has %q %d times; plant the fault in another way: %s", f.file, f.sound, count, f.what)
		}
		faulty := strings.ReplaceAll(f.faulty, "PLANTED", fmt.Sprintf("(plantedFault == %q)", f.what))
		sources[path] = strings.Replace(sources[path], f.sound, faulty, 1)
	}
	return sources
}

func TestPlantedFaultsStillApply(t *testing.T) { plantedSources(t) }
