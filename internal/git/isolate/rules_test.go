package isolate

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/task"
)

func commit(name string) workspace.Commit { return workspace.Commit{ID: name, Tree: "tree of " + name} }

func work(base, result string) workspace.Work {
	return workspace.Work{Base: commit(base), Result: commit(result)}
}

// format3Note is a note in the landing journal of format 3, with every key of the state.
const format3Note = `{"Changes": {"state": "landed"}, "State": {
	"serial": 7, "phase": "resting", "origin": "node", "slot": 3, "target": "task_above", "needs": ["task_needed"],
	"settings": {"repo": {"top": "/p", "git_dir": "/p/.git", "common": "/p/.git", "format": "sha1"}, "land": "auto"},
	"gates": [{"command": "make test", "dir": "/p"}],
	"trip": {"gone": true, "out": "o", "back": "b", "sent": ["s"], "packed": ["p"], "side_files": {"shallow": "x"}},
	"head": {"commit": {"id": "h", "tree": "t"}, "branch": "refs/heads/main"}, "submodules": ["lib"],
	"from": {"id": "f", "tree": "t"}, "done": {"id": "d", "tree": "t"},
	"marked": "m", "doubt": "why", "unsound": "base", "aside": ["a"], "nested": ["n"], "passed": "v", "branch": "b",
	"work": WORK, "carried": WORK, "unmarked": WORK, "landed": WORK, "undo": WORK, "branched": WORK,
	"latest": {"turn": 2, "try": 1, "repairs": 1, "worked": true, "settled": true,
		"failure": {"kind": "timeout", "message": "late"}}}}`

func TestTheStateOfFormat3ReadsAndWritesTheSame(t *testing.T) {
	stored := []byte(strings.ReplaceAll(format3Note, "WORK",
		`{"base": {"id": "1", "tree": "2"}, "result": {"id": "3", "tree": "4"}, "exact": "5", "tip": "6"}`))
	var note journalNote
	must(t, json.Unmarshal(stored, &note))
	equal(t, "the status", note.State.status(), status{editable, finished, remote})

	written, err := json.Marshal(note)
	must(t, err)
	var got, want struct{ State any }
	must(t, json.Unmarshal(written, &got))
	must(t, json.Unmarshal(stored, &want))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", written)
	}
	for text, want := range map[string]status{
		`{}`:                           {pinned, workDue, local},
		`{"phase": "working"}`:         {working, workDue, local},
		`{"latest": {"worked": true}}`: {pinned, landingDue, local},
	} {
		var s state
		must(t, json.Unmarshal([]byte(text), &s))
		equal(t, "the status of "+text, s.status(), want)
	}
}

func TestOnlyWhatCameAfterALandingIsPending(t *testing.T) {
	j := &job{state: state{Work: work("base", "first")}}
	j.Work.Tip = "the worker's commit"
	equal(t, "the pending work", j.pending(), j.Work)
	equal(t, "whether gc keeps it", j.hasUnlandedWork(), true)

	landed := j.pending()
	j.noteLanded(landed)
	j.mark(task.ChangesLanded)
	equal(t, "whether nothing is pending", j.pending().Empty(), true)
	equal(t, "what diff shows", j.shownWork(), landed)
	equal(t, "whether gc keeps it", j.hasUnlandedWork(), false)
	j.mark(task.ChangesUndone)
	equal(t, "whether gc keeps it once undone", j.hasUnlandedWork(), true)

	j.Work.Result = commit("second")
	equal(t, "the pending work", j.pending(), work("first", "second"))
	equal(t, "what diff shows", j.shownWork(), j.pending())
}

func TestAWorktreeThatIsNotPinnedCountsAsUnlandedWork(t *testing.T) {
	for _, at := range everyStatus() {
		j := &job{state: *stateAt(at)}
		equal(t, "whether gc keeps ("+at.String()+")", j.hasUnlandedWork(), at.phase != pinned)
	}
}

func TestATaskPassesTheGatesThatItBypasses(t *testing.T) {
	above := &job{state: state{Settings: plan.Isolation{Land: task.LandAuto, Verify: "theirs", VerifyDir: "/top"}}}
	own, theirs := check{Command: "own"}, check{"theirs", "/top"}
	for name, c := range map[string]struct {
		verify string
		access task.Access
		want   []check
	}{
		"with no gate":   {"", task.AccessWrite, []check{theirs}},
		"with its own":   {"own", task.AccessWrite, []check{own, theirs}},
		"that only read": {"", task.AccessRead, nil},
	} {
		j := &job{task: task.Task{Access: c.access}}
		j.Settings.Verify = c.verify
		j.VerifiedTree = "passed before"
		j.inherit(above, nil)
		j.inherit(above, nil)
		if !slices.Equal(j.checks(), c.want) {
			t.Errorf("a task %s has the checks %v, want %v", name, j.checks(), c.want)
		}
		equal(t, "whether an earlier pass counts for a task "+name, j.VerifiedTree != "", c.want == nil)
	}
}

func TestATaskLandsWhereTheOneThatItBypassesWouldHave(t *testing.T) {
	landing := func(land task.Land) plan.Isolation { return plan.Isolation{Land: land} }
	onBranch := state{Settings: landing(task.LandBranch), Branch: "theirs", BranchWork: work("start", "tip")}
	for name, c := range map[string]struct {
		above   state
		planned plan.Isolation
		land    task.Land
		branch  string
		needs   bool
	}{
		"landed":      {above: state{Settings: landing(task.LandAuto)}, land: task.LandAuto},
		"by hand":     {above: state{Settings: landing(task.LandManual)}, land: task.LandManual},
		"on a branch": {above: onBranch, land: task.LandBranch, branch: "theirs", needs: true},
		"on a branch, above a task with its own": {
			above: onBranch, planned: landing(task.LandBranch), land: task.LandBranch, needs: true,
		},
		"not landed": {
			above: state{Settings: landing(task.LandAuto), Work: work("base", "edits")},
			land:  task.LandManual, needs: true,
		},
	} {
		if c.planned.Land == "" {
			c.planned.Land = task.LandAuto
		}
		j := &job{state: state{Settings: c.planned}}
		j.inherit(&job{state: c.above, task: task.Task{ID: "above"}}, &c.planned)
		equal(t, name+": where it lands", j.Settings.Land, c.land)
		equal(t, name+": its branch", j.Branch, c.branch)
		equal(t, name+": whether its base has that work", slices.Contains(j.Needs, "above"), c.needs)
	}
}

func TestOnlyAnAgentRepairsAndOnlyWhatItCan(t *testing.T) {
	j := &job{task: task.Task{Kind: task.KindAgent}}
	conflicting := mergeConflict([]string{"a"})
	equal(t, "a conflict", j.mayRepair(conflicting), true)
	equal(t, "work that is held", j.mayRepair(held("a merge is in progress")), false)
	j.Latest.Repairs = maxConflicts
	equal(t, "after the last round", j.mayRepair(conflicting), false)
	equal(t, "a command", (&job{task: task.Task{Kind: task.KindCommand}}).mayRepair(conflicting), false)
}

func TestAnObstacleIsTheTasksFailure(t *testing.T) {
	for _, c := range []struct {
		obstacle *obstacle
		kind     task.ErrorKind
	}{
		{held("busy"), task.ErrMergeConflict},
		{mergeConflict([]string{"a"}), task.ErrMergeConflict},
		{checkRun{Failure: "red"}.obstacle(), task.ErrVerifyFailed},
	} {
		j := &job{state: state{Work: work("base", "edits")}, task: task.Task{ID: "task_1"}}
		j.changes.Verified = true
		failure := j.recordObstacle(c.obstacle)
		equal(t, "the kind", failure.Kind, c.kind)
		equal(t, "the state", j.changes.State, c.obstacle.state)
		equal(t, "whether it still counts as verified", j.changes.Verified, c.kind != task.ErrVerifyFailed)
		equal(t, "the message", failure.Message, c.obstacle.reason+"\n"+workIsKept)
	}
}

func TestARemoteRunEndsWithoutItsOwnerOnlyIfNothingIsLeft(t *testing.T) {
	gated := plan.Isolation{Verify: "make test"}
	for name, c := range map[string]struct {
		state state
		want  bool
	}{
		"no edits":             {state{}, false},
		"edits":                {state{Work: work("base", "edits")}, true},
		"only commits":         {state{Remote: remoteRun{ResultPack: "pack"}}, true},
		"a repair":             {state{Latest: tryRecord{Repairs: 1}}, true},
		"a gate":               {state{Settings: gated}, true},
		"a gate and a failure": {state{Settings: gated, Latest: tryRecord{Failure: &task.Error{}}}, false},
	} {
		equal(t, "whether the owner is needed with "+name, c.state.needsOwner(), c.want)
	}
}

func TestAWaitingWriterDoesNotBlockAReader(t *testing.T) {
	var l locks
	release := l.mustLock("a", shared)
	_, free := l.acquire("a", exclusive)
	again, ok := l.tryLock("a", shared)
	equal(t, "whether a second reader gets in", ok, true)

	ended, stop := context.WithCancel(t.Context())
	stop()
	_, err := l.lock(ended, "a", exclusive)
	equal(t, "the error of a writer that gave up", err, context.Canceled)
	release()
	release()
	_, ok = l.tryLock("a", exclusive)
	equal(t, "whether a repeated release let a writer in", ok, false)

	again()
	<-free
	_, err = l.lock(ended, "a", exclusive)
	must(t, err)
	_, ok = l.tryLock("a", shared)
	equal(t, "whether a reader gets past a writer", ok, false)
}
