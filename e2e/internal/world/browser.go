package world

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Pictures names a folder in which the browser saves the states that its scenes pass through.
var Pictures = os.Getenv("PICTURES")

// Browser is Chromium on a running `errand ui`. It plays the scenes in testdata/page.
type Browser struct {
	*Site
	orders  io.Writer
	replies *bufio.Scanner
}

// Cues are what a scene can ask its test to do, by name.
type Cues map[string]func()

func (w *World) Browser() *Browser {
	w.T.Helper()
	chromium, err := exec.LookPath("chromium")
	Check(w.T, err)
	driver, err := filepath.Abs("testdata/page.cjs")
	Check(w.T, err)
	b := &Browser{Site: w.UI()}
	cmd := w.Program("node", driver, chromium, b.Link, Pictures)
	cmd.Env = append(cmd.Env, "NODE_PATH="+filepath.Join(os.Getenv("PROGRAMS"), "node_modules"))
	cmd.Stderr = os.Stderr
	cmd.Cancel = nil // The end of its input stops it, and it then closes the browser.
	orders, err := cmd.StdinPipe()
	Check(w.T, err)
	replies, err := cmd.StdoutPipe()
	Check(w.T, err)
	Check(w.T, cmd.Start())
	w.T.Cleanup(func() {
		Check(w.T, orders.Close())
		Check(w.T, cmd.Wait())
	})
	b.orders = orders
	b.replies = bufio.NewScanner(replies)
	return b
}

// Play plays a scene in a browser profile of its own, and fails the test if the scene fails.
func (b *Browser) Play(scene string, cues Cues) {
	t := b.W.T
	t.Helper()
	_, err := fmt.Fprintln(b.orders, scene)
	Check(t, err)
	for b.replies.Scan() {
		switch kind, rest, _ := strings.Cut(b.replies.Text(), " "); kind {
		case "passed":
			return
		case "failed":
			t.Fatalf("%s: %s", scene, Decode[string](t, rest))
		case "cue":
			cues[rest]()
			_, err := fmt.Fprintln(b.orders, "done")
			Check(t, err)
		}
	}
	t.Fatalf("the browser stopped in %s: %v", scene, b.replies.Err())
}
