package view

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/errand/errand/internal/support/text"
)

// The bounds of a page of a diff. Whatever they leave out is marked.
const (
	pageFiles = 100
	pageLines = 3000
	lineBytes = 1000
)

// linkMode is git's mode of a symbolic link.
const linkMode = "120000"

// patchParser reads git's patch as a stream, and keeps only one page of it.
type patchParser struct {
	Diff
	// header is the first line of the file being read. file is that file, or nil if it is not on the page.
	header   string
	file     *fileState
	inHunk   bool
	old, new int
	shown    int
}

// fileState is what is known so far of a file on the page.
type fileState struct {
	File
	// skip counts the lines that are still to be passed over.
	skip int
	// crlf lists the indexes in Lines that end in CRLF. hasLF is true if some line has another end.
	crlf           []int
	hasLF, hasCRLF bool
}

// patchLine is as much of a line as the reader's buffer holds. over is the length of the rest.
type patchLine struct {
	text string
	over int
	crlf bool
}

func parseDiff(patch io.Reader, page DiffPage) (Diff, error) {
	p := patchParser{Diff: Diff{DiffPage: page}}
	lines := bufio.NewReader(patch)
	for {
		line, err := nextLine(lines)
		if errors.Is(err, io.EOF) {
			p.endFile()
			return p.Diff, nil
		}
		if err != nil {
			return Diff{}, err
		}
		p.inHunk = p.inHunk || strings.HasPrefix(line.text, "@@")
		switch {
		case strings.HasPrefix(line.text, "diff --git "):
			p.startFile(line.text)
		case p.inHunk && line.text != "":
			p.addLine(line)
		default:
			p.readHeader(line.text)
		}
	}
}

func nextLine(lines *bufio.Reader) (line patchLine, err error) {
	piece, err := lines.ReadSlice('\n')
	if errors.Is(err, io.EOF) && len(piece) > 0 {
		err = nil
	}
	line.text = strings.TrimSuffix(strings.TrimSuffix(string(piece), "\n"), "\r")
	for errors.Is(err, bufio.ErrBufferFull) {
		piece, err = lines.ReadSlice('\n')
		line.over += len(bytes.TrimRight(piece, "\r\n"))
	}
	line.crlf = bytes.HasSuffix(piece, []byte("\r\n"))
	return line, err
}

func (p *patchParser) startFile(header string) {
	p.inHunk = false
	if header == p.header {
		return // Git shows a file that changes its type as deleted, and then as new.
	}
	p.endFile()
	p.header = header
	index := p.Total
	p.Total++
	switch {
	case index < p.From || p.Next != nil:
	case len(p.Files) == pageFiles || p.shown >= pageLines:
		p.Next = &DiffPage{Turn: p.Turn, From: index}
	default:
		// The two names are the same, unless a later line tells of a rename.
		names := strings.TrimPrefix(header, "diff --git ")
		p.file = &fileState{}
		p.file.Path = strings.TrimPrefix(unquote(strings.TrimPrefix(names[len(names)/2:], " ")), "b/")
		if index == p.From {
			p.file.skip = p.Skip
		}
	}
}

func (p *patchParser) endFile() {
	f := p.file
	if f == nil {
		return
	}
	p.file = nil
	if f.hasLF && f.hasCRLF {
		f.note("line ends differ, and ␍ marks CRLF")
		for _, i := range f.crlf {
			f.Lines[i].Text += "␍"
		}
	}
	if f.LeftOut > 0 {
		p.Next = &DiffPage{Turn: p.Turn, From: p.Total - 1, Skip: len(f.Lines)}
		if len(p.Files) == 0 {
			p.Next.Skip += p.Skip
		}
	}
	p.Files = append(p.Files, f.File)
}

func (p *patchParser) readHeader(line string) {
	if strings.HasPrefix(line, "rename from ") {
		p.Renamed++
	}
	f := p.file
	if f == nil {
		return
	}
	word, rest, _ := strings.Cut(line, " ")
	isLink := strings.HasSuffix(line, " "+linkMode)
	switch {
	case strings.HasPrefix(line, "rename to "):
		f.Path = unquote(strings.TrimPrefix(rest, "to "))
	case word == "rename":
		f.note("renamed from " + unquote(strings.TrimPrefix(rest, "from ")))
	case strings.HasPrefix(line, "new file") && strings.HasPrefix(f.Note, "deleted"):
		f.Note = either(isLink, "was a file, now a symbolic link", "was a symbolic link, now a file")
	case strings.HasPrefix(line, "new file"):
		f.note(either(isLink, "new symbolic link", "new"))
	case word == "deleted":
		f.note(either(isLink, "deleted symbolic link", "deleted"))
	case word == "index" && isLink:
		f.note("symbolic link")
	case word == "new":
		f.note(line)
	case word == "Binary":
		f.note("binary")
	}
}

func either(first bool, one, other string) string {
	if first {
		return one
	}
	return other
}

func (f *fileState) note(words string) { f.Note = text.Joined(", ", f.Note, words) }

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

func (p *patchParser) addLine(raw patchLine) {
	line := p.number(raw.text)
	f := p.file
	if f == nil {
		return
	}
	switch line.Mark {
	case "+":
		f.Added++
	case "-":
		f.Removed++
	}
	if line.Mark != "@" {
		f.hasCRLF = f.hasCRLF || raw.crlf
		f.hasLF = f.hasLF || !raw.crlf
	}
	switch {
	case f.skip > 0:
		f.skip--
	case p.shown >= pageLines:
		f.LeftOut++
	default:
		if head := text.Head(line.Text, lineBytes); head != line.Text {
			line.Text = fmt.Sprintf("%s [… %d more bytes]", head, len(line.Text)-len(head)+raw.over)
		}
		if raw.crlf {
			f.crlf = append(f.crlf, len(f.Lines))
		}
		f.Lines = append(f.Lines, line)
		p.shown++
	}
}

// number gives a line of a hunk its numbers, and counts it.
func (p *patchParser) number(raw string) Line {
	line := Line{Mark: raw[:1], Text: raw[1:]}
	switch line.Mark {
	case "+":
		line.New = p.new
		p.new++
		p.Added++
	case "-":
		line.Old = p.old
		p.old++
		p.Removed++
	case " ":
		line.Old = p.old
		line.New = p.new
		p.old++
		p.new++
	case "@":
		line.Text = raw
		p.old = numberAfter(raw, " -")
		p.new = numberAfter(raw, " +")
	default:
		line = Line{Mark: "@", Text: raw}
	}
	return line
}

func numberAfter(header, mark string) (n int) {
	_, after, _ := strings.Cut(header, mark)
	_, _ = fmt.Sscanf(after, "%d", &n) // Git wrote it.
	return n
}
