package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

func TestPageLetsInOnlyItsOwnBrowser(t *testing.T) {
	w := NewWorld(t, Setup{})
	id := w.Run(Asker("asker", "Which?")).ID
	s := w.UI()
	Contains(t, "the link", s.Link, "http://127.0.0.1:")
	stranger := &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	cancel := func() *http.Request { return s.Request("/tasks/"+id+"/cancel", url.Values{}) }

	for _, path := range []string{"/", "/?token=", "/?token=wrong", "/live", "/tasks/" + id, "/usage"} {
		s.Send(stranger, s.Request(path, nil), http.StatusUnauthorized)
	}
	s.Send(stranger, cancel(), http.StatusUnauthorized)
	header, _ := s.Send(stranger, s.Request(strings.TrimPrefix(s.Link, s.Origin), nil), http.StatusSeeOther)
	Equal(t, "where the link leads", header.Get("Location"), "/")
	Contains(t, "the cookie", header.Get("Set-Cookie"), "HttpOnly; SameSite=Lax")
	Contains(t, "the policy", header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	forged := cancel()
	forged.Header.Set("Cookie", strings.Replace(header.Get("Set-Cookie"), "=", "=x", 1))
	s.Send(stranger, forged, http.StatusUnauthorized)

	for _, other := range [][2]string{
		{"Origin", "http://site.example"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		for _, request := range []*http.Request{cancel(), s.Request("/", nil)} {
			request.Header.Set(other[0], other[1])
			s.Send(s.Visitor, request, http.StatusForbidden)
		}
	}
	renamed := s.Request(strings.TrimPrefix(s.Link, s.Origin), nil)
	renamed.Host = "site.example:" + renamed.URL.Port()
	s.Send(s.Visitor, renamed, http.StatusForbidden)
	s.Send(s.Visitor, s.Request("/tasks/"+id+"/cancel", nil), http.StatusNotFound)
	WantState(t, w.Get(id), task.AwaitingInput)

	own := cancel()
	own.Header.Set("Origin", s.Origin)
	s.Send(s.Visitor, own, http.StatusOK)
	WantState(t, w.Wait(id)[0], task.Canceled)
}

func TestTheBrowserIsOpenedWithALinkThatWorksOnce(t *testing.T) {
	w := NewWorld(t, Setup{})
	bin, opened := t.TempDir(), w.Gate()
	for _, opener := range []string{"xdg-open", "open"} {
		Check(t,
			os.WriteFile(filepath.Join(bin, opener), []byte("#!/bin/sh\necho \"$1\" > opened; "+opened.Pass), 0o700))
	}
	cmd := w.Program(Binary(), "ui")
	cmd.Env = append(cmd.Env, "PATH="+bin)
	opened.Open()
	w.Errand("daemon", "start").OK()
	Check(t, cmd.Start())
	opened.Await(1)
	origin, token, _ := strings.Cut(strings.TrimSpace(w.Read("opened")), "/?")
	s := &Site{W: w, Origin: origin}
	once := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	s.Send(once, s.Request("/?"+token, nil), http.StatusSeeOther)
	s.Send(once, s.Request("/?"+token, nil), http.StatusUnauthorized)
	Check(t, cmd.Process.Signal(os.Interrupt))
	Check(t, cmd.Wait())
}

func TestTextStaysTextInEveryPage(t *testing.T) {
	const hostile = "<marquee>\"'><script>x</script> [a](javascript:x) ![b](http://site.example/b.png) \x1b[2J \u202e"
	w := NewWorld(t, Setup{Git: true})
	step := Agent("step",
		scripted.Call("write", Args{"path": "<marquee>.html", "content": hostile}),
		scripted.Call("report_result", Args{"result": hostile, "artifacts": []Args{
			{"name": "<marquee>", "path": "<marquee>.html"},
			{"name": "link", "url": "https://site.example/\"><marquee>"},
		}}),
		scripted.Together(scripted.Say(hostile), scripted.Call("ask_parent", Args{"question": hostile})),
		scripted.Say(hostile))
	step.Description = hostile
	step.Land = task.LandManual
	step.Model = "acme/<marquee>"
	w.Start(task.Spec{Name: "plan", Description: hostile, Tasks: []task.Spec{step}})
	w.AwaitState("step", task.AwaitingInput)
	s := w.UI()
	look := func(paths ...string) {
		t.Helper()
		for _, path := range paths {
			page := s.Get(path)
			Contains(t, path, page, "&lt;marquee&gt;")
			for _, live := range []string{"<marquee", "<script>", `href="javascript`, `src="http`, "\x1b", "\u202e"} {
				if at := strings.Index(page, live); at >= 0 {
					t.Fatalf("%s has %q", path, page[max(0, at-100):at+len(live)])
				}
			}
		}
	}
	look("/", "/tasks/step", "/tasks/step/transcript")
	s.Send(s.Visitor, s.Request("/tasks/step/answer",
		url.Values{"question": {w.Get("step").InputRequest.ID}, "text": {hostile}}), http.StatusOK)
	w.AwaitState("plan", task.Succeeded)
	look("/", "/tasks", "/usage", "/tasks/plan", "/tasks/plan/graph", "/tasks/plan/timeline", "/tasks/step",
		"/tasks/step/transcript", "/tasks/step/diff")

	header, file := s.Send(s.Visitor, s.Request("/tasks/step/artifacts/%3Cmarquee%3E", nil), http.StatusOK)
	Equal(t, "the artifact", file, hostile)
	Equal(t, "its type", header.Get("Content-Type"), "application/octet-stream")
	Contains(t, "its disposition", header.Get("Content-Disposition"), "attachment")
}

func TestPageActsOnlyOnTheQuestionThatWasSeenAndTakesNoNotice(t *testing.T) {
	w := NewWorld(t, Setup{})
	spec := Agent("careful", scripted.Call("bash", Args{"command": "touch first"}),
		scripted.Call("bash", Args{"command": "touch second"}), scripted.Say("{{result}}"))
	spec.Access = task.AccessAsk
	first := url.Values{"question": {w.Run(spec).InputRequest.ID}}
	s := w.UI()
	s.Send(s.Visitor, s.Request("/tasks/careful/approve", first), http.StatusOK)
	second := w.Wait("careful")[0].InputRequest
	s.Send(s.Visitor, s.Request("/tasks/careful/approve", first), http.StatusBadRequest)
	s.Send(s.Visitor, s.Request("/tasks/careful/approve", url.Values{}), http.StatusBadRequest)
	s.Send(s.Visitor, s.Request("/tasks/careful/deny", url.Values{"question": {second.ID}, "text": {"later"}}),
		http.StatusOK)
	w.AwaitState("careful", task.Succeeded)
	Contains(t, "the page", s.Get("/tasks/careful"), "no: later")
	w.Read("first")
	if _, err := os.Stat(w.Path("second")); err == nil {
		t.Fatal("the denied command ran")
	}
	Equal(t, "the parent's notices", len(w.Wait()), 1)
}

func TestPagesStaySmallUnderAFlood(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	WantState(t, w.Run(Flood(5000)), task.Succeeded)
	var steps []scripted.Step
	for range 120 {
		steps = append(steps, scripted.Call("read", Args{"path": "README.md", "offset": len(steps) + 1}))
	}
	w.Run(Agent("talker", scripted.Together(steps...), scripted.Say(strings.Repeat(">", 200_000))))
	s := w.UI()
	for path, want := range map[string]string{
		"/": "5000 files held", "/tasks/flood": `\x1b]2;taken`, "/tasks/flood/diff": "[… 999000 more bytes]",
		"/tasks/flood/diff?from=4950": "showing 4951 to 5000", "/tasks/talker": "bytes left out",
		"/tasks/talker/transcript": "Earlier steps", "/tasks/talker/transcript?before=1": "#script",
	} {
		page := s.Get(path)
		Equal(t, "whether "+path+" has "+want, strings.Contains(page, want), true)
		Equal(t, "whether "+path+" is small", len(page) < 300_000, true)
	}
}

func TestAnOpenPageFollowsOutputAndDoesNotRestartTheDaemon(t *testing.T) {
	w := NewWorld(t, Setup{})
	first, last := w.Gate(), w.Gate()
	id := w.Start(task.Spec{Command: first.Pass + "; echo printed-$((6*7)); " + last.Pass})
	s := w.UI()
	live, err := s.Visitor.Do(s.Request("/live?task="+id, nil))
	Check(t, err)
	defer live.Body.Close()
	lines := bufio.NewScanner(live.Body)
	await := func(line string, holds func() bool) {
		t.Helper()
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), line) && holds() {
				return
			}
		}
		t.Fatalf("the stream ended before %q: %v", line, lines.Err())
	}
	await("data: changed", func() bool { return len(first.Await(1)) == 1 })
	first.Open()
	await("data: changed", func() bool { return strings.Contains(s.Get("/tasks/"+id), "printed-42") })

	w.Errand("daemon", "stop").OK()
	await("data: The daemon is not running", func() bool { return true })
	Equal(t, "whether the daemon runs", w.Daemon().Running, false)
	w.Errand("daemon", "start").OK()
	await("data: changed", func() bool { return strings.Contains(s.Get("/tasks/"+id), "Failed: interrupted") })
}

func TestTheInboxLeavesOutTheTriesThatLost(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	WantState(t, w.Run(task.Spec{Name: "contest", BestOf: 3, Land: task.LandManual, Command: "echo $$ > entry"}),
		task.Succeeded)
	s := w.UI()
	Contains(t, "the page", s.Get("/"), "<title>(1) Needs you")
	s.Send(s.Visitor, s.Request("/tasks/contest/land", url.Values{}), http.StatusOK)
	Contains(t, "the page", s.Get("/"), "<title>Overview")
}

func TestPageShowsATeamsBoardAndCarriesMail(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.IdleTeam("ann")
	w.AddItem("<i>first</i>")
	w.AddItem("second", "1")
	s := w.UI()
	for i := range 25 {
		s.Send(s.Visitor, s.Request("/tasks/crew/mail",
			url.Values{"to": {"ann"}, "text": {fmt.Sprintf("<i>mail %d.", i)}}), http.StatusOK)
	}
	w.AwaitTeamIdle()
	Contains(t, "the member's transcript", s.Get("/tasks/ann/transcript"), "&lt;i&gt;mail 24.")
	page := s.Get("/tasks/crew/team")
	for _, want := range []string{"&lt;i&gt;first", "waits for #1", "&lt;i&gt;mail 24.", "?skip=20"} {
		Contains(t, "the page", page, want)
	}
	Equal(t, "whether the first page has the oldest mail", strings.Contains(page, "mail 0."), false)
	Contains(t, "the way back", s.Get("/tasks/crew/team?skip=20&skip=40"), `href="?skip=20#mail">Newer mail`)
	Contains(t, "the older mail", page+s.Get("/tasks/crew/team?skip=20")+s.Get("/tasks/crew/team?skip=40"), "mail 0.")
	Contains(t, "the overview", s.Get("/"), `<span class="status quiet">idle</span>`)
}

func TestAnEventFollowsTheEndOfALanding(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	id := w.Run(HeldWriter("writer")).ID
	w.Write("greeting.txt", "mine\n")
	w.Errand("land", id).Exits(1)
	// The second conflict leaves the state of the changes as it was.
	listed, err := w.Client.List(w.Ctx, task.ListRequest{})
	Check(t, err)
	w.Errand("land", id).Exits(1)
	for event, err := range w.Client.Events(w.Ctx,
		task.EventsRequest{Under: id, After: listed.EventCursor, Follow: true}) {
		Check(t, err)
		if event.Type == task.EventChanges && !w.Get(id).Changes.Landing {
			return
		}
	}
}

func TestThePageSendsAMessageToARemoteAgent(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.Remote(Dialect{}, "")
	id, s := w.Run(far("this")).ID, w.UI()
	Contains(t, "the page", s.Get("/tasks/"+id), `action="/tasks/`+id+`/message"`)
	s.Send(s.Visitor, s.Request("/tasks/"+id+"/message", url.Values{"text": {"that"}}), http.StatusOK)
	Equal(t, "the output", w.Wait(id)[0].Output, "did that")
}

func TestThePageEndsATeamAndLeavesItsEndingForTheLead(t *testing.T) {
	w := NewWorld(t, Setup{})
	w.IdleTeam("ann")
	id, s := w.Get("crew").ID, w.UI()
	page := s.Get("/tasks/" + id + "/team")
	Contains(t, "the page", page, `action="/tasks/`+id+`/end"`)
	Contains(t, "Errand's mail", page, "<p>Send more work")
	s.Send(s.Visitor, s.Request("/tasks/"+id+"/end", url.Values{}), http.StatusOK)
	ended := w.Wait()
	Equal(t, "the number of endings", len(ended), 1)
	WantState(t, ended[0], task.Succeeded)
}

func TestThePageDecidesOnlyOnTheTurnThatWasSeen(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Run(HeldWriter("writer"))
	s := w.UI()
	Contains(t, "the page", s.Get("/tasks/writer"), `name="turn" value="1"`)
	w.Tell("writer", scripted.Script(BashStep("touch unseen"), scripted.Say("Done.")))
	_, refusal := s.Send(s.Visitor, s.Request("/tasks/writer/land", url.Values{"turn": {"1"}}), http.StatusBadRequest)
	Contains(t, "the refusal", refusal, "has worked again")
	w.WantNoFile("unseen")

	s.Send(s.Visitor, s.Request("/tasks/writer/land", url.Values{"turn": {"2"}}), http.StatusOK)
	w.Write("greeting.txt", "mine\n")
	_, refusal = s.Send(s.Visitor, s.Request("/tasks/writer/undo", url.Values{"turn": {"2"}}), http.StatusBadRequest)
	Equal(t, "whether a refused undo says so first", strings.HasPrefix(refusal, "not undone"), true)
}

func TestThePageShowsWhatKindOfChangeAFileHad(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Write("ends", "same\n")
	w.Write("linked", "text\n")
	w.Run(task.Spec{
		Name: "odd", Land: task.LandManual, Command: `printf 'same\r\n' >ends; rm linked; ln -s ends linked`,
	})
	page := w.UI().Get("/tasks/odd/diff")
	for _, want := range []string{"same␍", "was a file, now a symbolic link", "2 files held"} {
		Contains(t, "the diff", page, want)
	}
	Equal(t, "the files shown", strings.Count(page, "data-path="), 2)
}

func TestThePageOpensTheRestOfALongFile(t *testing.T) {
	w := NewWorld(t, Setup{Git: true})
	w.Run(task.Spec{Name: "long", Land: task.LandManual, Command: "seq -f line%g. 7000 >long"})
	s := w.UI()
	follow := func(page, label string) string { return s.Get("/tasks/long/diff" + LinkIn(t, page, label)) }
	last := follow(follow(s.Get("/tasks/long/diff"), "4001 more lines"), "Next page")
	Contains(t, "the last page", last, "line7000.")
	Contains(t, "the page before it", follow(last, "Previous page"), "line3000.")
}

func TestEveryCardIsWholeAndTasksPageBothWays(t *testing.T) {
	w := NewWorld(t, Setup{})
	for i := range 51 {
		w.Start(task.Spec{Name: fmt.Sprint("job", i), Command: "exit 7"})
	}
	w.AwaitAllEnded()
	s := w.UI()
	Equal(t, "the cards with their error", strings.Count(s.Get("/"), w.Get("job0").Error.Message+"</p>"), 51)

	older := s.Get(LinkIn(t, s.Get("/tasks?search=job"), "Older tasks"))
	Contains(t, "the older page", older, ">job0<")
	Equal(t, "the rows of the newer page", strings.Count(s.Get(LinkIn(t, older, "Newer tasks")), `id="row-`), 50)
	Contains(t, "a search with a bad date", s.Get("/tasks?since=soon"), `id="problem"`)
}
