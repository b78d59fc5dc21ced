package e2e

import (
	"strings"
	"testing"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func namesOf(rows []task.Task) string {
	var names []string
	for _, row := range rows {
		names = append(names, row.Name)
	}
	return strings.Join(names, " ")
}

func found(w *World, flags ...string) string {
	w.T.Helper()
	listed := w.Errand(append([]string{"list", "--json"}, flags...)...).OK()
	return namesOf(Decode[task.ListReply](w.T, listed.Stdout).Tasks)
}

func TestAnOldTaskIsFoundByItsWordsProjectAndDate(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write("docs/guide.md", "")
	asked := Agent("asked", scripted.Say("Done."))
	asked.Prompt = strings.Repeat("Some words first. ", 20) + `Mend the "Größe" of <Login>.` + "\n" + asked.Prompt
	title := w.Run(asked).DisplayName
	if !strings.HasSuffix(title, "first. Some…") {
		t.Errorf("the title is not cut at a word: %q", title)
	}
	w.Run(task.Spec{Name: "titled", Description: "Login page", Command: "echo printed"})
	between := time.Now().Add(time.Millisecond).Format(time.RFC3339Nano)
	w.Run(task.Spec{Name: "elsewhere", Command: "true # login", Cwd: w.Outside()})
	w.RunUnread("a-host", Agent("hosted", scripted.Say("The login works.")))
	w.Tell("asked", "And the logout?")

	for want, flags := range map[string][]string{
		"elsewhere titled asked":        {"--search", "LOGIN"},
		"hosted elsewhere titled asked": {"--search", "login", "--all"},
		"hosted titled asked":           {"--search", "login", "--project", "docs"},
		"asked":                         {"--search", `logout "größe" <login>`},
		"titled":                        {"--search", "title"},
		"titled asked":                  {"--since", "today", "--until", between, "--project", "."},
		"hosted":                        {"--since", between, "--project", "."},
		"":                              {"--until", "2d"},
	} {
		Equal(t, strings.Join(flags, " "), found(w, flags...), want)
	}
	Contains(t, "the table", w.Errand("list").OK().Stdout, w.Get("asked").CreatedAt.Format("Jan 2 "))
	Contains(t, "a bad date", w.Errand("list", "--since", "monday").Exits(2).Stderr, `"monday" is not a day`)
	Contains(t, "a long search", w.Errand("list", "--search", strings.Repeat("a ", 13)).Exits(2).Stderr, "12 words")

	host := w.MCP()
	rows := host.Call("list_tasks", Args{"search": "works", "project": ".", "since": "1h"}).Tasks
	if namesOf(rows) != "hosted" || rows[0].CreatedAt.IsZero() {
		t.Errorf("list_tasks found %s", ToJSON(rows))
	}
}

func TestAListPagesBothWays(t *testing.T) {
	w := NewWorld(t, Setup{})
	for name := range strings.SplitSeq("a b c d e", " ") {
		w.Run(task.Spec{Name: name, Command: "true"})
	}
	page := func(cursor, want string) task.ListReply {
		listed, err := w.Client.List(w.Ctx, task.ListRequest{Limit: 2, Cursor: cursor})
		Check(t, err)
		Equal(t, "the page", namesOf(listed.Tasks), want)
		return listed
	}
	last := page(page(page("", "e d").Cursor, "c b").Cursor, "a")
	first := page(page(last.NewerCursor, "c b").NewerCursor, "e d")
	Equal(t, "the cursors past the two ends", last.Cursor+first.NewerCursor, "")
}

func TestUsageCountsDaysAsTheDaemonDoes(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Run(Agent("spender", scripted.Say("Done.")))
	for _, zone := range []string{"Etc/GMT+12", "Etc/GMT-14"} { // One of them is in another day.
		cmd := w.Program(Binary(), "usage", "--since", "1d", "--until", "today", "--json")
		cmd.Env = append(cmd.Env, "TZ="+zone)
		Equal(t, "the calls seen from "+zone, Decode[task.UsageReply](t, w.Finish(cmd).OK().Stdout).Total.Steps, 1)
	}
}
