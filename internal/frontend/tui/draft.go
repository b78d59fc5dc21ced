package tui

import (
	"maps"
	"slices"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/internal/support/text"
)

// draftName says what a form is for. Those that are for no task have an action of their own.
type draftName struct {
	task   string
	action view.Action
}

// drafts holds the forms that were typed in and not sent. One name can have several, if a send
// fails while the next text is being typed.
type drafts struct{ kept, sending []*dialog }

// keep reports whether a form had anything to keep.
func (ds *drafts) keep(d *dialog) bool {
	if maps.Equal(d.values(), d.blank) {
		return false
	}
	ds.kept = append(ds.kept, d)
	return true
}

func (ds *drafts) take(name draftName) (values, bool) {
	i := slices.IndexFunc(ds.kept, func(d *dialog) bool { return d.name == name })
	if i < 0 {
		return nil, false
	}
	typed := ds.kept[i].values()
	ds.kept = slices.Delete(ds.kept, i, i+1)
	return typed, true
}

func (ds *drafts) rename(from, to draftName) {
	for _, d := range ds.kept {
		if d.name == from {
			d.name = to
		}
	}
}

// String is the text of them all, fit for a terminal.
func (ds *drafts) String() (all string) {
	add := func(forms []*dialog, fate string) {
		for _, d := range forms {
			if typed := d.prose(); typed != "" {
				all += text.Safe(d.title + " (" + fate + "):\n" + typed + "\n")
			}
		}
	}
	add(ds.kept, "not sent")
	add(ds.sending, "may not have been sent")
	return all
}
