package isolate

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/errand/errand/internal/git/workspace"
	"github.com/errand/errand/task"
)

// journalNote is what to store once a landing's files are in place. The journal has it beforehand,
// for the start after a crash.
type journalNote struct {
	// landedState is that of the landing's owner.
	landedState
	// Others has the rest of a batch, by task id.
	Others map[string]landedState `json:"others,omitempty"`
}

// landedState is a task as it is once its work has landed.
type landedState struct {
	State   state        `json:"State"`
	Changes task.Changes `json:"Changes"`
}

// apply writes the staged files into the target, and saves that each member's work has landed. The
// batch is one entry of the journal, so a crash leaves all of it or none.
func (b *batch) apply(staged *workspace.Landing) error {
	after := make([]job, len(b.members))
	note := journalNote{Others: map[string]landedState{}}
	var err error
	for i, e := range b.members {
		after[i] = *e.job
		after[i].GatheredIn = e.target.name()
		err = errors.Join(err, after[i].noteApplied(e.landing, staged.Parts[i], b.tree()))
		landed := landedState{State: after[i].state, Changes: after[i].changes}
		if i == 0 {
			note.landedState = landed
		} else {
			note.Others[e.job.task.ID] = landed
		}
	}
	if err == nil {
		err = b.writeFiles(staged, note)
	}
	if _, stuck := errors.AsType[*workspace.StuckError](err); stuck {
		return err // It stays in the journal, for the next start.
	} else if err != nil {
		closeErr := staged.Close()
		return errors.Join(err, closeErr)
	}
	for i, e := range b.members {
		*e.job = after[i]
		err = errors.Join(err, e.job.save(e.ctx))
	}
	// The work has landed. If a save failed, the journal stays, and the next start makes up for it.
	if err == nil {
		err = staged.Close()
	}
	b.first().job.service.logError(err)
	return nil
}

// noteApplied changes the job to what it is once its part of a landing has happened, and the target holds tree.
func (j *job) noteApplied(l landing, part workspace.Part, tree string) error {
	j.moved = true
	switch {
	case l.partlyUndone != nil:
		j.clearReason()
		j.changes.Undone = l.partlyUndone
		j.changes.Verified = false
		j.VerifiedTree = ""
		return nil
	case l.undo:
		j.noteUndone()
		return nil
	case l.again:
		// An undo is still of the whole work, though only a part may have been missing.
		l.work = j.Landed
		if !j.Undo.Empty() {
			part.Undo = j.Undo
		}
	}
	replaces := j.changes.Replaces
	j.mark(task.ChangesLanded)
	j.noteLanded(l.work)
	if l.again {
		j.changes.Replaces = replaces
	}
	j.Undo = part.Undo
	j.changes.Verified = l.verify
	j.VerifiedTree = ""
	if l.verify {
		j.VerifiedTree = tree
	}
	if len(part.Altered) > 0 {
		j.warnf("git's line ending or filter settings rewrote other bytes of %s; an undo restores them",
			listed(part.Altered))
	}
	if l.automatic && j.status().progress == landingDue {
		return j.advance(tryEnded) // So that the attempt after a crash does not run the gate again.
	}
	return nil
}

// writeFiles enters a staged landing in the journal with its note, and moves the files into place.
func (b *batch) writeFiles(staged *workspace.Landing, note journalNote) (err error) {
	first := b.first()
	release, err := first.job.service.fileLocks.lock(first.ctx, staged.Dir, exclusive)
	if err != nil {
		return err
	}
	defer release()
	if err := b.stopped(); err != nil {
		return err // This is the last moment at which a cancel stops a landing.
	}
	if staged.Note, err = json.Marshal(note); err != nil {
		return err
	}
	return staged.Apply()
}

// recoverLanding finishes or takes back a landing that was cut off, and stores its result.
func (s *Service) recoverLanding(ctx context.Context, landing *workspace.Landing) error {
	if landing.Note == nil {
		return landing.Close() // It was only staged.
	}
	note := journalNote{Others: map[string]landedState{}}
	if err := json.Unmarshal(landing.Note, &note); err != nil {
		return err
	}
	note.Others[landing.Owner] = note.landedState
	members := map[*job]landedState{}
	for id, landed := range note.Others {
		j, err := s.load(ctx, id, nil)
		if err == nil {
			members[j] = landed
		} else if !task.IsKind(err, task.ErrNotFound) {
			return err
		}
	}
	if len(members) == 0 {
		return landing.Close()
	}
	err := landing.Apply()
	if _, stuck := errors.AsType[*workspace.StuckError](err); stuck {
		return err
	} else if err != nil {
		return landing.Close()
	}
	for j, landed := range members {
		if err := j.saveRecovered(ctx, landed); err != nil {
			return err
		}
	}
	return landing.Close()
}

// saveRecovered stores that a task's work has landed, unless that was stored before the crash.
func (j *job) saveRecovered(ctx context.Context, landed landedState) error {
	if j.Serial != landed.State.Serial {
		return nil
	}
	j.state, j.changes = landed.State, landed.Changes
	if err := j.save(ctx); err != nil {
		return err
	}
	// No attempt will come to free the worktree of a task that has ended.
	if j.task.State.Ended() && j.openRepo(ctx) == nil {
		j.service.logError(j.leaveAfterLanding(ctx))
	}
	return nil
}
