// Package tui is `errand top`: a stack of screens, of which the top one follows the daemon, and a dialog below it.
package tui

import (
	"context"
	"errors"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/errand/errand/internal/frontend/view"
	"github.com/errand/errand/task"
)

// A reading asks the daemon something. It runs beside the screen, so it returns the change to make.
type reading func(context.Context, view.Source) (apply func(), err error)

// A screen shows something that it reads from the daemon.
type screen interface {
	// reader returns the id of the task to follow, or "" for all, and how to read the screen's data.
	reader() (id string, read reading)
	// subject is the task that an action would be for. It is empty if there is none.
	subject() task.Task
	// key acts on a key that means nothing else.
	key(m *model, name string) tea.Cmd
	// draw returns at most height lines.
	draw(f frame) []string
	hints() []hint
}

// frame is what a screen is drawn in.
type frame struct {
	width, height int
	now           time.Time
	// shade is the background of a chosen row, once the terminal has told its own.
	shade string
}

type model struct {
	ctx    context.Context
	source view.Source
	send   func(tea.Msg)
	frame

	screens []screen
	// following counts the followers, so that a late message from an earlier one is dropped.
	following int
	unfollow  context.CancelFunc
	readErr   error
	// drawn is what the terminal shows.
	drawn string

	dialog *dialog
	drafts drafts
	// recipients has, for each team, who got the last mail.
	recipients map[string]string
	pace       pace
	note       note
	failures   []failure
}

type (
	// read is the result of one read from the daemon.
	read struct {
		follower int
		apply    func()
		err      error
	}
	// reply is what to do now that the daemon has answered.
	reply  func()
	second time.Time
)

// Run shows every task, or first the given one, until the person quits. It returns what they typed and did not send.
func Run(ctx context.Context, source view.Source, opened task.Task) (unsent string, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	m := &model{
		ctx: ctx, source: source, screens: []screen{&board{}}, unfollow: func() {}, frame: frame{now: time.Now()},
		recipients: map[string]string{},
	}
	if opened.ID != "" {
		m.screens = append(m.screens, screenOf(opened))
	}
	program := tea.NewProgram(m, tea.WithContext(ctx))
	m.send = program.Send
	if _, err = program.Run(); errors.Is(err, tea.ErrInterrupted) {
		err = nil
	}
	m.closeDialog()
	return m.drafts.String(), err
}

// screenOf returns the screen that says most about a task.
func screenOf(t task.Task) screen {
	if t.Kind.Composite() {
		return newTree(t)
	}
	return newTranscript(t)
}

func (m *model) top() screen { return m.screens[len(m.screens)-1] }

func (m *model) push(next screen) {
	m.screens = append(m.screens, next)
	m.follow()
}

func (m *model) pop() {
	if len(m.screens) > 1 {
		m.screens = m.screens[:len(m.screens)-1]
		m.follow()
	}
}

func (m *model) Init() tea.Cmd {
	m.follow()
	return tea.Batch(tea.RequestBackgroundColor, nextSecond())
}

// nextSecond moves the clocks on the screen. It asks the daemon nothing.
func nextSecond() tea.Cmd {
	return tea.Every(time.Second, func(now time.Time) tea.Msg { return second(now) })
}

// follow keeps the top screen current.
func (m *model) follow() {
	m.unfollow()
	ctx, stop := context.WithCancel(m.ctx)
	m.following++
	m.unfollow = stop
	m.readErr = nil
	follower := m.following
	id, look := m.top().reader()
	go func() {
		for err := range m.source.Changes(ctx, id) {
			result := read{follower: follower, err: err}
			if err == nil {
				result.apply, result.err = look(ctx, m.source)
			}
			m.send(result)
		}
	}()
}

// load reads something once, for a dialog.
func (m *model) load(d *dialog, look reading) tea.Cmd {
	return func() tea.Msg {
		apply, err := look(m.ctx, m.source)
		if err != nil {
			return reply(func() { d.problem = view.ErrorText(err) })
		}
		return reply(apply)
	}
}

func (m *model) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	m.now = time.Now()
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width = msg.Width
		m.height = msg.Height
	case tea.BackgroundColorMsg:
		m.shade = shadeOn(msg.IsDark())
	case second:
		cmd = nextSecond()
	case read:
		if msg.follower == m.following {
			m.readErr = msg.err
			if msg.err == nil {
				msg.apply()
			}
		}
	case reply:
		msg()
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		if m.dialog != nil {
			m.dialog.paste(msg.Content)
		}
	}
	m.pace.show(m.top().subject(), m.now)
	return m, cmd
}

func (m *model) View() tea.View {
	if paged, isPaged := m.top().(interface{ layOut(columns int) }); isPaged {
		paged.layOut(m.width) // Its keys depend on what its lines hold.
	}
	foot := m.footer()
	foot = foot[max(0, len(foot)-m.height):]
	room := m.frame
	room.height = m.height - len(foot)
	lines := m.top().draw(room)
	lines = append(lines, make([]string, max(0, room.height-len(lines)))...)[:room.height]
	m.drawn = fitAll(append(lines, foot...), m.width)
	shown := tea.NewView(m.drawn)
	shown.AltScreen = true
	return shown
}

// shows reports whether all of a text is on the screen, however it is wrapped there.
func (m *model) shows(words string) bool {
	bare := strings.NewReplacer(" ", "", "\t", "", "\n", "", "▌", "", "▍", "").Replace
	return strings.Contains(bare(ansi.Strip(m.drawn)), bare(words))
}
