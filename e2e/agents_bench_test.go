package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/scripted"
	"github.com/errand/errand/task"
)

// BenchmarkAgentFiles times a whole delegation, on daemons that take turns and
// differ only in their number of agent files. Its time is that with none, and
// it reports ratios of medians:
//
//	1000/none      1,000 files against none; near 1 if they add little
//	4000/none      the same for 4,000
//	changed-growth the extra cost, for each file, of the first delegation after
//	               a file has changed, at 4,000 against 1,000; near 1 if linear
func BenchmarkAgentFiles(b *testing.B) {
	model := httptest.NewServer(scripted.New(scripted.Options{}))
	b.Cleanup(model.Close)
	none, some, many := newCollection(b, model.URL, 0), newCollection(b, model.URL, 1000), newCollection(b, model.URL, 4000)
	for b.Loop() {
		for _, c := range []*collection{none, some, many} {
			c.writeAgent(0)
			c.changed = append(c.changed, c.delegate())
		}
		for range 20 {
			for _, c := range []*collection{none, some, many} {
				c.steady = append(c.steady, c.delegate())
			}
		}
	}
	median := func(times []time.Duration) float64 { return float64(slices.Sorted(slices.Values(times))[len(times)/2]) }
	extra := func(c *collection) float64 { return (median(c.changed) - median(none.steady)) / float64(c.files) }
	b.ReportMetric(median(none.steady), "ns/op")
	b.ReportMetric(median(some.steady)/median(none.steady), "1000/none")
	b.ReportMetric(median(many.steady)/median(none.steady), "4000/none")
	b.ReportMetric(extra(many)/extra(some), "changed-growth")
	b.ReportMetric(extra(some)/1e3, "changed-µs/file")
}

// A collection is a daemon whose user has that many agent files.
type collection struct {
	b               *testing.B
	home            string
	files           int
	client          *client.Client
	steady, changed []time.Duration
}

func newCollection(b *testing.B, modelURL string, files int) *collection {
	c := &collection{b: b, home: b.TempDir(), files: files}
	settings := fmt.Sprintf("default_model = \"acme/large\"\nproviders.acme.base_url = %q\n", modelURL+"/v1")
	c.must(errors.Join(os.WriteFile(filepath.Join(c.home, "config.toml"), []byte(settings), 0o600), os.Mkdir(filepath.Join(c.home, "agents"), 0o700)))
	for i := range files {
		c.writeAgent(i)
	}
	env := []string{"HOME=" + c.home, "ERRAND_HOME=" + c.home}
	daemon := func(verb string) {
		cmd := exec.CommandContext(context.WithoutCancel(b.Context()), binary, "daemon", verb)
		cmd.Env = env
		c.must(cmd.Run())
	}
	dir := b.TempDir()
	daemon("start")
	c.client = client.New(config.Home{Run: c.home}.Socket(), client.Options{Dir: dir, Env: env})
	b.Cleanup(func() {
		c.client.Close()
		daemon("stop")
	})
	listed, err := c.client.Agents(b.Context(), task.AgentsRequest{Query: "specimen"})
	if err != nil || len(listed.Agents) != files {
		b.Fatalf("%d of %d agents loaded: %v", len(listed.Agents), files, err)
	}
	return c
}

// writeAgent gives a file new content of the usual size.
func (c *collection) writeAgent(i int) {
	if i < c.files {
		content := agentFile(fmt.Sprint("specimen-", i), "description: Use it when: the job fits.", "tools: Read, Grep, Bash", "model: sonnet")
		content += strings.Repeat("Work with care, and say what you did.\n", 100) + fmt.Sprint(len(c.changed))
		c.must(os.WriteFile(filepath.Join(c.home, "agents", fmt.Sprint(i, ".md")), []byte(content), 0o600))
	}
}

func (c *collection) delegate() time.Duration {
	began := time.Now()
	started, err := c.client.Delegate(c.b.Context(), task.Spec{Prompt: "Go."})
	c.must(err)
	waited, err := c.client.Wait(c.b.Context(), task.WaitRequest{Tasks: []string{started.Task.ID}})
	if err != nil || waited.Tasks[0].State != task.Succeeded {
		c.b.Fatalf("%v: %s", err, toJSON(waited))
	}
	return time.Since(began)
}

func (c *collection) must(err error) {
	c.b.Helper()
	if err != nil {
		c.b.Fatal(err)
	}
}
