package task

// Land says what becomes of an isolated task's edits when it succeeds.
type Land string

// The values of Spec.Land.
const (
	LandAuto   Land = "auto"   // they are merged into the target
	LandManual Land = "manual" // they are verified and held
	LandBranch Land = "branch" // they are committed to errand/<name>
)

// Lands lists the values of Spec.Land.
func Lands() []Land { return []Land{LandAuto, LandManual, LandBranch} }

// ChangeState says where a task's edits are.
type ChangeState string

// The states of a task's edits.
const (
	ChangesNone     ChangeState = "none"
	ChangesHeld     ChangeState = "held"
	ChangesLanded   ChangeState = "landed"
	ChangesConflict ChangeState = "conflict"
	ChangesRejected ChangeState = "rejected" // they did not pass the gate
	ChangesUndone   ChangeState = "undone"
)

// Waits reports whether edits in this state wait for somebody to land them.
func (s ChangeState) Waits() bool {
	return s == ChangesHeld || s == ChangesConflict || s == ChangesRejected
}

// Whereabouts says where the edits of the task with that name are. It is empty if they
// are in their target, or there are none.
func (c *Changes) Whereabouts(name string) string {
	switch {
	case c == nil:
		return ""
	case c.State == ChangesHeld:
		return "The edits of " + name + " are held, and have not landed."
	case c.State.Waits():
		return "The edits of " + name + " could not land (" + string(c.State) + "), and are held."
	case c.Branch != "":
		return "Its edits are " + c.Standing() + "."
	}
	return ""
}

// Changes describes a task's edits and their latest landing.
type Changes struct {
	State ChangeState `json:"state"`
	// Reason says why the latest landing or undo did not happen.
	Reason string `json:"reason,omitempty"`
	// Ref names the result in git, and Base is the commit that it started from.
	Ref       string   `json:"ref,omitempty"`
	Base      string   `json:"base,omitempty"`
	Files     []string `json:"files,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
	// Protected lists the files that the task changed and may not. Nothing lands until they are put back.
	Protected []string `json:"protected,omitempty"`
	// InPlace is true for a task that was not isolated. Its edits are then all that changed in the
	// checkout while it worked, which can include those of the user or of other tasks.
	InPlace bool `json:"in_place,omitempty"`
	// Undone lists the files that have been taken back, while the others are still landed.
	Undone []string `json:"undone,omitempty"`
	// Verified is true if there is a verify command, and the edits passed it.
	Verified bool `json:"verified,omitempty"`
	// ChecksChanged lists the existing check files, such as tests, that the task changed.
	ChecksChanged []string `json:"checks_changed,omitempty"`
	// Review is the last verdict of a reviewer.
	Review *Verdict `json:"review,omitempty"`
	// Gate lists each run of the gate, oldest first.
	Gate []GateRun `json:"gate,omitempty"`
	// Branch is set if they landed on one.
	Branch string `json:"branch,omitempty"`
	// Replaces lists the tasks whose landing this one took out: another try of a best of N, and its group.
	Replaces []string `json:"replaces,omitempty"`
	// GatheredIn is set if they landed in the worktree of an isolated task above, and is that task's name.
	// They reach the user's checkout when it lands.
	GatheredIn string `json:"gathered_in,omitempty"`
	// Path is the worktree, while the task has one.
	Path string `json:"path,omitempty"`
	// Aside is a ref whose parents include commits or stashes that the worker left out of its files.
	Aside string `json:"aside,omitempty"`
	// Landing is true while a landing or an undo that was asked for is under way.
	Landing bool `json:"landing,omitempty"`
}

// LandRequest lands a finished task's held edits, or takes its landing back.
type LandRequest struct {
	Task string `json:"task_id,omitempty"`
	// Branch commits them to a branch of that name, and leaves the checkout alone.
	Branch   string `json:"branch,omitempty"`
	NoVerify bool   `json:"no_verify,omitempty"`
	Undo     bool   `json:"undo,omitempty"`
	// Paths limits an undo to some files or folders. Each is absolute, or starts at the top of the repository.
	Paths []string `json:"paths,omitempty"`
	// Message is that of the commit on a branch. For work that is on its branch already, it rewords the commit.
	Message string `json:"message,omitempty"`
	// Verify replaces the task's verify command.
	Verify string `json:"verify,omitempty"`
	// TimeoutSeconds is the longest wait. The landing then goes on, and ends with a notice.
	TimeoutSeconds *float64 `json:"timeout_seconds,omitempty"`
}

// PathRequest asks for the worktree of a task that is running or has unlanded work.
type PathRequest struct {
	Task string `json:"task_id,omitempty"`
}

// PathReply is the top of that worktree.
type PathReply struct {
	Path string `json:"path"`
}

// DiscardRequest gives up the unlanded work of a task and of all below it, and takes them off what needs a person.
type DiscardRequest struct {
	Task string `json:"task_id,omitempty"`
	// KeepWork gives nothing up, and only clears Task.Unsettled of this one task.
	KeepWork bool `json:"keep_work,omitempty"`
}

// DiscardReply is the task afterwards.
type DiscardReply struct {
	Task Task `json:"task"`
	// Discarded has a row for each task whose work was discarded.
	Discarded []Task `json:"discarded"`
}

// GCRequest removes old tasks, their logs and idle worktrees, or else discards unlanded work.
type GCRequest struct {
	// OlderThanSeconds is by default limits.retention_days.
	OlderThanSeconds *float64 `json:"older_than_seconds,omitempty"`
	DryRun           bool     `json:"dry_run,omitempty"`
	// Discard names tasks whose unlanded work, and that of all below them, is to go for good.
	Discard []string `json:"discard,omitempty"`
	// Unread also removes the tasks whose endings their parents have not read.
	Unread bool `json:"unread,omitempty"`
}

// GCReply says what was removed, or in a dry run would be.
type GCReply struct {
	DryRun    bool  `json:"dry_run"`
	Tasks     int   `json:"tasks"`
	Worktrees int   `json:"worktrees"`
	Bytes     int64 `json:"bytes"`
	// Discarded has a row for each task whose work was discarded, and Kept for each
	// old one that stays because its work has not landed.
	Discarded []Task `json:"discarded"`
	Kept      []Task `json:"kept"`
	// Unread has a row for each old task that stays because its parent has not read its ending.
	Unread []Task `json:"unread"`
}

// EditsFiles reports whether a task of this kind edits files by itself, turn by turn.
func (k Kind) EditsFiles() bool { return k == KindAgent || k == KindCommand }
