package world

import (
	"bufio"
	"context"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/internal/support/socket"
	"github.com/errand/errand/task"
)

// Site is a running `errand ui`, and a visitor who has opened its link.
type Site struct {
	W            *World
	Link, Origin string
	Visitor      *http.Client
}

func (w *World) UI() *Site {
	w.T.Helper()
	cmd := w.Program(Binary(), "ui", "--no-open")
	stdout, err := cmd.StdoutPipe()
	Check(w.T, err)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	Check(w.T, cmd.Start())
	w.T.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // The test's end may have killed it.
		_ = cmd.Wait()
		if crash.MatchString(stderr.String()) {
			w.T.Errorf("errand ui crashed:\n%s", &stderr)
		}
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	Check(w.T, err)
	return w.Visit(line)
}

// Visit opens the link that `errand ui` printed.
func (w *World) Visit(link string) *Site {
	w.T.Helper()
	jar, err := cookiejar.New(nil)
	Check(w.T, err)
	s := &Site{W: w, Link: strings.TrimSpace(link), Visitor: &http.Client{Jar: jar}}
	s.Origin, _, _ = strings.Cut(s.Link, "/?")
	s.Get(strings.TrimPrefix(s.Link, s.Origin))
	return s
}

// Request prepares a GET, or with a form a POST.
func (s *Site) Request(path string, form url.Values) *http.Request {
	s.W.T.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.W.Ctx, method, s.Origin+path, strings.NewReader(form.Encode()))
	Check(s.W.T, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

// Send returns the header and the body of a response, which must have that status.
func (s *Site) Send(by *http.Client, request *http.Request, status int) (http.Header, string) {
	s.W.T.Helper()
	response, err := by.Do(request)
	Check(s.W.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	Check(s.W.T, err)
	if response.StatusCode != status {
		s.W.T.Fatalf("%s %s (%v) answered %s, want %d: %.2000s",
			request.Method, request.URL, request.Header, response.Status, status, body)
	}
	return response.Header, string(body)
}

func (s *Site) Get(path string) string {
	s.W.T.Helper()
	_, body := s.Send(s.Visitor, s.Request(path, nil), http.StatusOK)
	return body
}

// LinkIn returns where the link of a page leads whose text starts with label.
func LinkIn(t testing.TB, page, label string) string {
	t.Helper()
	link := regexp.MustCompile(`href="([^"]*)">` + regexp.QuoteMeta(label)).FindStringSubmatch(page)
	if link == nil {
		t.Fatalf("the page has no link %q", label)
	}
	return html.UnescapeString(link[1])
}

// Asker is an agent that asks a question, and repeats the answer.
func Asker(name, question string) task.Spec {
	spec := Agent(name, scripted.Call("ask_parent", Args{"question": question}),
		scripted.Say("You said **{{result}}**"))
	spec.Description = "Title of " + name
	return spec
}

// HeldWriter is an agent whose one new file waits to be landed.
func HeldWriter(name string) task.Spec {
	spec := Agent(name, scripted.Call("write", Args{"path": "greeting.txt", "content": "hello there\n"}),
		scripted.Say("Wrote it."))
	spec.Land = task.LandManual
	spec.Description = "Title of " + name
	return spec
}

// Flood is a command that prints a 50 MB line, binary data and escape sequences, and adds that many files.
func Flood(files int) task.Spec {
	return task.Spec{Name: "flood", Description: "A flood", Land: task.LandManual, Command: fmt.Sprintf(`
		head -c 50000000 /dev/zero | tr '\0' x; head -c 2000 /bin/sh; printf '\033[2J\033]2;taken\007\nthe end\n'
		head -c 1000000 /dev/zero | tr '\0' y > a-long-line
		printf '\033[2J\n' > an-escape; head -c 2000 /bin/sh > binary
		i=3; while [ $i -lt %d ]; do i=$((i+1)); echo same > file-$i; done`, files)}
}

// OpenAPI is the daemon's document, less the version of this build.
func (w *World) OpenAPI() string {
	w.T.Helper()
	Check(w.T, w.StartDaemon(w.Ctx))
	_, document := w.HTTP(http.MethodGet, "/v1/openapi.json", nil)
	return strings.Replace(document, `"version":`+ToJSON(w.Daemon().Version), `"version":"VERSION"`, 1)
}

// HTTP calls the API as a client in another language would.
func (w *World) HTTP(method, path string, body io.Reader) (status int, reply string) {
	w.T.Helper()
	address := w.Daemon().Socket
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx, address) },
	}
	defer transport.CloseIdleConnections()
	request, err := http.NewRequestWithContext(w.Ctx, method, "http://errand"+path, body)
	Check(w.T, err)
	request.Header.Set("Expect", "100-continue")
	transport.ExpectContinueTimeout = 1 << 62 // A refusal then comes before a long body is sent.
	response, err := transport.RoundTrip(request)
	Check(w.T, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Check(w.T, err)
	if response.Header.Get("Content-Type") == "application/json" {
		// Otherwise a crash could cut short a reply whose notices count as delivered.
		Equal(w.T, "the stated length", response.ContentLength, int64(len(content)))
	}
	return response.StatusCode, string(content)
}
