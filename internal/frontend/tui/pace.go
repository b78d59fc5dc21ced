package tui

import (
	"strings"
	"time"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// glance is how long it takes to see what has appeared. A key that comes again sooner is a repeat.
const glance = time.Second

// pace tells a key that answers what is on the screen from one that was already on its way.
type pace struct {
	// presses counts every key. The other fields leave out what is typed into a form.
	presses int
	runs    map[string]run
	// word is the latest keys, if they came in quick succession, and wordAt is when it grew.
	word   string
	wordAt time.Time
	// shown is what an action would be about, and appeared is when it became that.
	shown    matter
	appeared time.Time
}

// run is the presses of one key, with less than a glance between them.
type run struct{ first, last time.Time }

// matter is as much of a task as an action depends on.
type matter struct {
	id, question string
	turn         int
	ended        bool
	edits        task.ChangeState
}

func (p *pace) show(t task.Task, now time.Time) {
	shown := matter{id: t.ID, turn: t.Turn, ended: t.State.Ended()}
	if t.InputRequest != nil {
		shown.question = t.InputRequest.ID
	}
	if t.Changes != nil {
		shown.edits = t.Changes.State
	}
	if shown != p.shown {
		p.shown = shown
		p.appeared = now
	}
}

func (p *pace) press(key string, now time.Time) {
	if p.runs == nil || stride(key, 1) != 0 { // Whoever moves about is looking.
		p.runs = map[string]run{}
	}
	r := p.runs[key]
	if now.Sub(r.last) >= glance {
		r.first = now
	}
	r.last = now
	p.runs[key] = r

	if now.Sub(p.wordAt) >= glance {
		p.word = ""
	}
	p.word = text.Tail(p.word+" "+key, len(" y e s"))
	p.wordAt = now
}

// hasty reports whether a key is a repeat that began before the person could have seen what it would act on.
// It stays so for as long as the key keeps coming.
func (p *pace) hasty(key string) bool {
	r := p.runs[key]
	return r.last.After(r.first) && r.first.Sub(p.appeared) < glance
}

// spellsYes reports whether the last key only goes on with a "yes", and so is no shortcut.
func (p *pace) spellsYes() bool {
	return strings.HasSuffix(p.word, " y e") || p.word == " y e s"
}
