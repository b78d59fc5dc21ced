package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/errand/errand/client"
	"github.com/errand/errand/task"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// person answers a foreground task's questions at the terminal.
type person struct {
	*app
	client *client.Client
	lines  chan string
}

func (p *person) present() bool { return !p.json && p.stderr.terminal && isTerminal(p.stdin) }

// answer shows a question and sends what the person types. It returns early if
// the question is answered elsewhere, and with io.EOF if the person leaves it open.
func (p *person) answer(ctx context.Context, asker task.Task) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	open, closeQuestion := context.WithCancel(ctx)
	defer closeQuestion()
	watcher.Go(func() {
		if p.awaitAnswered(open, asker) {
			closeQuestion()
		}
	})

	question := asker.InputRequest
	lines := p.readLines()
	p.printQuestion(p.stderr, asker, asker.Name)
	for {
		prompt := "Your answer:"
		if question.Approval {
			prompt = "Allow it? (yes, no, or why not)"
		}
		p.stderr.printf("%s ", p.stderr.paint(bold, prompt))
		select {
		case <-open.Done():
			p.stderr.printf("\n")
			if ctx.Err() == nil {
				p.stderr.hint("The question is no longer open.")
			}
			return ctx.Err()
		case line, more := <-lines:
			if !more {
				p.stderr.printf("\n")
				return io.EOF
			}
			if line = strings.TrimSpace(line); line != "" {
				return p.send(ctx, asker, line)
			}
		}
	}
}

func (p *person) send(ctx context.Context, asker task.Task, answer string) error {
	_, err := p.client.Message(ctx,
		task.MessageRequest{Task: asker.ID, Message: answer, InReplyTo: asker.InputRequest.ID})
	if task.IsKind(err, task.ErrConflict) || task.IsKind(err, task.ErrNotFound) {
		p.stderr.warn(err.Error()) // Someone else was quicker.
		return nil
	}
	return err
}

// readLines returns the lines typed from now on: a late "yes" to one question must
// not answer the next. Its reader cannot be interrupted, and ends with the process.
func (p *person) readLines() <-chan string {
	if p.lines == nil {
		p.lines = make(chan string, 1)
		go func() {
			defer close(p.lines)
			for typed := bufio.NewScanner(p.stdin); typed.Scan(); {
				select {
				case p.lines <- typed.Text():
				default:
				}
			}
		}()
		return p.lines
	}
	select {
	case <-p.lines:
	default:
	}
	return p.lines
}

// awaitAnswered blocks until asker no longer waits for input. It reports false if it cannot tell.
func (p *person) awaitAnswered(ctx context.Context, asker task.Task) bool {
	moved := func(t task.Task) bool { return t.ID == asker.ID && t.State != task.AwaitingInput }
	page, err := p.client.List(ctx, task.ListRequest{Under: asker.ID, Limit: largestPage})
	if err != nil {
		return false
	}
	if slices.ContainsFunc(page.Tasks, moved) {
		return true
	}
	for event, err := range p.client.Events(ctx,
		task.EventsRequest{Under: asker.ID, After: page.EventCursor, Follow: true}) {
		if err == nil && moved(event.Task) {
			return true
		}
	}
	return false
}
