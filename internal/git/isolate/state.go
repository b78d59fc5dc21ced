package isolate

import (
	"slices"
	"strconv"

	"github.com/errand/errand/internal/engine"
	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/task"
)

// state is all that is stored of a task's isolation. The fields whose names start with Stored
// are read through status, and written through advance.
type state struct {
	// Serial counts the saves.
	Serial      int    `json:"serial"`
	StoredPhase string `json:"phase,omitempty"`
	// Latest is the try that is under way, or was the last.
	Latest tryRecord `json:"latest,omitzero"`
	Remote remoteRun `json:"trip,omitzero"`

	Settings plan.Isolation `json:"settings"`
	// InheritedChecks must pass after Settings.Verify. They are the verify commands of tasks above,
	// whose own gates this task's work bypasses.
	InheritedChecks []check `json:"gates,omitempty"`
	// ReplacedCheck, if set, stands in for Settings.Verify.
	ReplacedCheck check `json:"replaced_check,omitzero"`
	// OwnerNode is the node that has the repository, in a cluster.
	OwnerNode string `json:"origin,omitempty"`
	// WorktreeNumber is that of the worktree that the task last had.
	WorktreeNumber int `json:"slot,omitempty"`

	// Target is the task in whose worktree the base was taken, or "" for the checkout.
	Target string `json:"target,omitempty"`
	// Head is the checkout's HEAD at that time.
	Head workspace.Head `json:"head,omitzero"`
	// Submodules lists those whose files are in the base.
	Submodules []string `json:"submodules,omitempty"`
	// From is the commit that the base was made from, if it was not made from the target.
	From workspace.Commit `json:"from,omitzero"`
	// Needs lists the tasks whose unlanded work is part of the base.
	Needs []string `json:"needs,omitempty"`

	// Work is the base, and the result as it was last pinned.
	Work workspace.Work `json:"work,omitzero"`
	// Published is what the user's repository has of it.
	Published publication `json:"published,omitzero"`
	// Shelved is true if the worktree of held work was given up only because nobody had asked for it.
	Shelved bool `json:"shelved,omitempty"`
	// LandedUpTo is the result at the time of the last landing from this base. Only what came after is pending.
	LandedUpTo workspace.Commit `json:"done,omitzero"`
	// Carried is the unlanded work that the turn began with. A new try goes back to it.
	Carried workspace.Work `json:"carried,omitzero"`
	// ConflictTree is the tree with conflict markers that the agent was given to resolve.
	ConflictTree string `json:"marked,omitempty"`
	// BeforeConflict is the work as it was before that.
	BeforeConflict workspace.Work `json:"unmarked,omitzero"`
	// HandMerge is set while the worktree shows the user a conflict.
	HandMerge *handMerge `json:"hand_merge,omitempty"`
	// HoldReason says what the worker did that keeps its work from landing unless somebody asks.
	HoldReason string `json:"doubt,omitempty"`
	// BaseHoldReason says what is wrong with the base, with the same effect.
	BaseHoldReason string `json:"unsound,omitempty"`
	// Aside lists the commits and stashes that the worker made and that are not in its files.
	Aside []string `json:"aside,omitempty"`
	// Nested lists the repositories that the worker made, whose .git is still in the worktree.
	Nested []string `json:"nested,omitempty"`
	// IgnoredOutput names the ignored files that the worker last made, or is empty.
	IgnoredOutput string `json:"ignored_output,omitempty"`
	// VerifiedTree is the last tree that passed the gate.
	VerifiedTree string `json:"passed,omitempty"`
	// GateTurn is the turn whose runs of the gate the changes list.
	GateTurn int `json:"gate_turn,omitempty"`
	// Originals is the last run with the check files that the user had.
	Originals checkRun `json:"originals,omitzero"`
	// FailsOriginals is true if the work, when it last faced the gate, passed only with its own check files.
	FailsOriginals bool `json:"fails_originals,omitempty"`
	// CheckEdits is what the task did to check files with no review.
	CheckEdits checkEdits `json:"check_edits,omitzero"`
	// Reviewed is the last verdict.
	Reviewed *review `json:"reviewed,omitempty"`
	// EarlierEdits has, for each step that a group's work was sent back to, what it had changed until then.
	EarlierEdits map[string][]workspace.Work `json:"earlier_edits,omitempty"`

	// Landed is the work that landed last.
	Landed workspace.Work `json:"landed,omitzero"`
	// Undo is the work that takes it out of the target again.
	Undo workspace.Work `json:"undo,omitzero"`
	// LastUndo is what Undo was, once it has been carried out.
	LastUndo workspace.Work `json:"last_undo,omitzero"`
	// Turns has what each turn changed, by its number.
	Turns map[int]turnWork `json:"turns,omitempty"`
	// Checkpoint is set while a task that works in place may be changing the checkout.
	Checkpoint *openCheckpoint `json:"checkpoint,omitempty"`
	// GatheredIn is the name of the task whose worktree was the target, or "" for the checkout.
	GatheredIn string `json:"gathered_in,omitempty"`
	// Branch is the one that the task made or took over.
	Branch string `json:"branch,omitempty"`
	// BranchWork is all that the task has committed there.
	BranchWork workspace.Work `json:"branched,omitzero"`
	// OwnCommits are those at the end of the branch that nobody else has committed between.
	OwnCommits workspace.Work `json:"own_commits,omitzero"`
	// Choice is set for a try that has landed as the work of its best of N.
	Choice choice `json:"choice,omitzero"`
}

// tryRecord is what the attempt that continues a try needs to know of it.
type tryRecord struct {
	Turn int `json:"turn"`
	Try  int `json:"try,omitempty"`
	// Repairs counts how often the agent has been asked to fix work that could not land.
	Repairs int `json:"repairs,omitempty"`
	// Rejections counts the rounds of the gate that the work has failed and been sent back from.
	Rejections int `json:"rejections,omitempty"`
	// SentBack is the tree that the agent was given after the last of them.
	SentBack string `json:"sent_back,omitempty"`
	// BaseRun is the last run of the gate without the task's edits, and BaseRunKey says what it ran on.
	BaseRun    checkRun `json:"base_run,omitzero"`
	BaseRunKey string   `json:"base_run_key,omitempty"`
	// Outcome and Failure are what the attempt will report.
	Outcome engine.Outcome `json:"outcome,omitzero"`
	Failure *task.Error    `json:"failure,omitempty"`

	StoredWorked   bool `json:"worked,omitempty"`
	StoredFinished bool `json:"settled,omitempty"`
}

// remoteRun describes work that has been sent to a pool.
type remoteRun struct {
	StoredSent bool `json:"gone,omitempty"`
	// BasePack names the pack that was sent, and BaseCommits lists the commits that the pool got by it.
	BasePack    string   `json:"out,omitempty"`
	BaseCommits []string `json:"sent,omitempty"`
	// ResultPack names the pack that a node sent back, and ResultCommits lists the work's commits at that time.
	ResultPack    string   `json:"back,omitempty"`
	ResultCommits []string `json:"packed,omitempty"`
	// SideFiles and Remotes are as in workspace.Repo.
	SideFiles map[string]string `json:"side_files,omitempty"`
	Remotes   map[string]string `json:"remotes,omitempty"`
}

// pinName is the name under which the result of the latest turn is pinned.
func (s *state) pinName() string { return strconv.Itoa(s.Latest.Turn) }

// pending is the work that has not landed.
func (s *state) pending() workspace.Work {
	work := s.Work
	if s.LandedUpTo.ID != "" {
		work.Base = s.LandedUpTo
		work.Tip = "" // The worker's commits may hold what has landed.
	}
	return work
}

// commits lists all that the task's work is made of, its result first.
func (s *state) commits() []string {
	all := append([]string{s.Work.Result.ID, s.Work.Base.ID, s.Work.Exact, s.Work.Tip}, s.Aside...)
	return slices.DeleteFunc(all, func(id string) bool { return id == "" })
}
