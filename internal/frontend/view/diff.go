package view

import (
	"context"
	"io"

	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// DiffPage says which part of a task's edits to read.
type DiffPage struct {
	// Turn keeps the edits of that turn alone.
	Turn int
	// From is the index of the page's first file, and Skip the number of its lines that earlier pages have.
	From, Skip int
}

// Diff is a page of a task's edits, with the totals of them all.
type Diff struct {
	DiffPage
	Files []File
	// Total counts the files, of which Renamed have a new name.
	Total, Renamed, Added, Removed int
	// Next is the page after this one, if there is one. It may go on with the last file.
	Next *DiffPage
}

// Count counts the files as a task's changes do, which list both names of one that was renamed.
func (d Diff) Count() string {
	files := text.Count(d.Total+d.Renamed, "file")
	if d.Renamed > 0 {
		return files + " (a rename counts as two)"
	}
	return files
}

// File is the edits to one file.
type File struct {
	Path string
	// Note says if it is new, deleted, renamed, binary or a link, or has a new mode or other line ends.
	Note           string
	Added, Removed int
	Lines          []Line
	// LeftOut counts the lines that are left for the next pages.
	LeftOut int
}

// Line is a line of a hunk.
type Line struct {
	// Mark is "+", "-", " ", or "@" for a line about the others.
	Mark string
	// Old and New are its numbers, where it has them.
	Old, New int
	// Text ends in ␍ if the line ends in CRLF, and others of the file do not.
	Text string
}

// Diff reads a page of a task's edits. Its memory does not grow with the diff.
func (s Source) Diff(ctx context.Context, id string, page DiffPage) (Diff, error) {
	patch, w := io.Pipe()
	defer patch.Close()
	go func() {
		w.CloseWithError(s.Reader.Read(ctx, task.ReadRequest{Task: id, Part: task.PartDiff, Turn: page.Turn}, w))
	}()
	return parseDiff(patch, page)
}
