package coding

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/errand/errand/internal/support/text"
)

const (
	byteOrderMark = "\uFEFF"
	// sniffSize is how far into a file a NUL byte makes it binary, as in git.
	sniffSize = 8000
)

func checkRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a folder; list it with glob", path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a device, pipe or socket, not a regular file", path)
	}
	return nil
}

// openRegular opens nothing else, because opening a pipe or a device can block.
func openRegular(path string) (*os.File, error) {
	info, err := stat(path)
	if err != nil {
		return nil, err
	}
	if err := checkRegular(path, info); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func checkText(path string, content []byte) error {
	switch {
	case bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")):
		return fmt.Errorf("%s is UTF-16; convert it with iconv in bash", path)
	case bytes.IndexByte(content[:min(len(content), sniffSize)], 0) >= 0:
		return fmt.Errorf("%s is a binary file; inspect it with bash", path)
	}
	return nil
}

// line is one line of a file, without its ending. Its text is valid only until the next.
type line struct {
	number int
	text   []byte
	cut    int // how many bytes were left off the end of text
	crlf   bool
}

// eachLine visits the lines of a text file until visit returns false. It holds
// at most keep bytes of each.
func eachLine(ctx context.Context, path string, keep int, visit func(line) bool) error {
	file, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Closing ends a read that waits, and a scan of a huge file.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	reader := bufio.NewReaderSize(file, 2*sniffSize)
	head, _ := reader.Peek(sniffSize) // a lasting error comes again below
	if err := checkText(path, head); err != nil {
		return err
	}
	if bytes.HasPrefix(head, []byte(byteOrderMark)) {
		_, _ = reader.Discard(len(byteOrderMark))
	}
	for current := (line{number: 1}); ; {
		piece, err := reader.ReadSlice('\n')
		piece = bytes.TrimSuffix(piece, []byte("\n"))
		room := min(len(piece), keep-len(current.text))
		current.text = append(current.text, piece[:room]...)
		current.cut += len(piece) - room
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			if len(current.text) > 0 {
				visit(current)
			}
			return nil
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			return err
		}
		current.text, current.crlf = bytes.CutSuffix(current.text, []byte("\r"))
		if !visit(current) {
			return nil
		}
		current = line{number: current.number + 1, text: current.text[:0]}
	}
}

// numbered formats a line as read shows it.
func numbered(number int, content string, cut int) string {
	shown := text.Head(content, maxLineLength)
	cut += len(content) - len(shown)
	if cut > 0 {
		shown += fmt.Sprintf("… [%d more bytes; see them with bash: sed -n %dp FILE | cut -b %d-]",
			cut, number, len(shown)+1)
	}
	return strconv.Itoa(number) + "\t" + shown + "\n"
}
