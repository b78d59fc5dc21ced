package coding

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/errand/errand/internal/support/picture"
	"github.com/errand/errand/internal/support/text"
)

const (
	defaultLines  = 2000
	maxLineLength = 2000
)

var readTool = Tool{
	Name:     "read",
	ReadOnly: true,
	Description: "Read a text file, or look at a picture (PNG, JPEG, GIF or WebP). " +
		"Each line comes after its number and a tab, which are not part of the file. " +
		"A long file comes in parts, and the result says how to get the next.",
	Schema: json.RawMessage(`{"type":"object","properties":{
"path":{"type":"string","description":"Absolute, or relative to the working directory"},
"offset":{"type":"integer","description":"The first line to show, from 1"},
"limit":{"type":"integer","description":"The most lines to show (default 2000)"}
},"required":["path"],"additionalProperties":false}`),
}

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func (w *Workspace) read(ctx context.Context, _ string, args readArguments) (Result, error) {
	if args.Path == "" {
		return Result{}, errNoPath
	}
	if args.Offset < 0 || args.Limit < 0 {
		return Result{}, errors.New("offset and limit cannot be negative")
	}
	path, err := w.readable(args.Path)
	if err != nil {
		return Result{}, err
	}
	if shown, err := w.readPicture(path); shown.Pictures != nil || err != nil {
		return shown, err
	}
	// Taken first, so that a change during the read counts as not seen.
	version, err := currentVersion(path)
	if err != nil {
		return Result{}, err
	}
	var (
		result              bytes.Buffer // Its String has no spare room, which the conversation would keep.
		last                int
		more, crlf, notUTF8 bool
	)
	first := max(args.Offset, 1)
	limit := cmp.Or(args.Limit, defaultLines)
	err = eachLine(ctx, path, maxLineLength+utf8.UTFMax, func(l line) bool {
		if l.number >= first {
			shown := numbered(l.number, string(l.text), l.cut)
			more = l.number-first >= limit || result.Len()+len(shown) > maxOutput
			if more {
				return false
			}
			result.WriteString(shown)
			notUTF8 = notUTF8 || !utf8.ValidString(shown)
		}
		last = l.number
		crlf = crlf || l.crlf
		return true
	})
	switch {
	case err != nil:
		return Result{}, err
	case last == 0:
		return Result{Text: "[The file is empty.]", Path: path, Version: version}, nil
	case last < first:
		return Result{}, fmt.Errorf("offset %d is past the end: %s has %s",
			first, w.show(path), text.Count(last, "line"))
	}
	if crlf {
		result.WriteString("[Lines end in CRLF, which edit and write keep.]\n")
	}
	if notUTF8 {
		result.WriteString(notUTF8Note)
	}
	if more {
		fmt.Fprintf(&result, "[Lines %d-%d shown. Continue with offset %d.]\n", first, last, last+1)
	}
	if (more || first > 1) && w.unseenChange(path, version) {
		version = "" // The change may be in the part that was left out.
	}
	return Result{Text: result.String(), Path: path, Version: version}, nil
}

// readPicture returns the zero Result for a file that is no picture.
func (w *Workspace) readPicture(path string) (Result, error) {
	file, err := openRegular(path)
	if err != nil {
		return Result{}, err
	}
	defer file.Close()
	reader := bufio.NewReader(io.LimitReader(file, picture.MaxBytes+1))
	head, _ := reader.Peek(reader.Size()) // A lasting error comes again when the file is read.
	if !picture.Is(head) {
		return Result{}, nil
	}
	content, err := io.ReadAll(reader)
	if err != nil {
		return Result{}, err
	}
	shown, err := picture.New(w.show(path), content)
	if err != nil {
		return Result{}, err
	}
	return Result{Text: "[The picture " + shown.Name + ".]", Pictures: []picture.Picture{shown}, Path: path}, nil
}
