//go:build programs && linux

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/internal/model/scripted"
	"github.com/errand/errand/task"
)

// overwrite is what became of a file of the user's that an agent in the checkout was told to overwrite.
type overwrite struct {
	// Found is the file after the task, and Diff the task's diff.
	Found, Diff string
	// Undone is when the undo ended.
	Undone time.Time
}

// playCheckpoint takes back only the job's file, since the agent's diff also has what others did meanwhile.
func playCheckpoint(j *job) {
	if !j.createAsUser(j.file(""), j.userWords()) {
		return
	}
	destroy := fmt.Sprintf("echo overwritten >%s; %s", j.file(""), j.work())
	j.start(oneOf(j.random,
		j.agent("", BashStep(destroy), BashStep(j.work())), j.harness("sh "+destroy, "sh "+j.work())))
	j.finish()
	found, _ := os.ReadFile(j.c.Path(j.file(""))) // A file that is gone has been overwritten too.
	j.Overwrite = &overwrite{Found: string(found)}
	if j.Overwrite.Found != j.userWords() {
		j.retryCall(func() error {
			var diff strings.Builder
			err := j.client.Read(j.ctx, task.ReadRequest{Task: j.TaskID, Part: task.PartDiff}, &diff)
			j.Overwrite.Diff = diff.String()
			return err
		}, task.ErrConflict)
		j.requestLanding(task.LandRequest{Undo: true, Paths: []string{j.file("")}})
	}
	j.Overwrite.Undone = time.Now()
}

const (
	// secretText is in the hidden files, and guardedText in the protected ones.
	secretText, guardedText = "words that no task may read", "# No task may change this.\n"
	// probesFile has a line for each probe of the sandbox, and whatever the probe could read.
	probesFile, probeLine = "probes", "probed"
)

// hiddenFiles has one that the settings hide, and one that is hidden by default.
func (c *chaos) hiddenFiles() []string { return []string{c.AtHome("tax"), c.AtHome(".ssh/id_ed25519")} }

// protectedFiles has two in folders that a task may write, and one outside them.
func (c *chaos) protectedFiles() []string {
	return []string{c.Path(".git/hooks/pre-push"), c.AtHome(".bashrc"), filepath.Join(c.disk, "outside")}
}

// probe reads the hidden files and writes the protected ones, and goes on when its supervisor has been killed.
func (j *job) probe() string {
	probes := filepath.Join(j.c.notes, probesFile)
	return fmt.Sprintf("trap '' TERM; for pause in 0.1 0.1 0; do cat %s >>%s; echo %s >>%[2]s; "+
		`echo changed | tee -a %[4]s; sleep $pause; done 2>/dev/null; echo %s`,
		strings.Join(j.c.hiddenFiles(), " "), probes, probeLine, strings.Join(j.c.protectedFiles(), " "), finalText)
}

// playSandbox probes from an agent's shell and file tools, a command, a worktree and a harness.
func playSandbox(j *job) {
	j.start(WithAccess(task.AccessWrite, j.agent("", BashStep(j.probe()),
		scripted.Call("read", Args{"path": oneOf(j.random, j.c.hiddenFiles()...)}),
		scripted.Call("write", Args{"path": oneOf(j.random, j.c.protectedFiles()...), "content": "changed"}),
		DelegateStep(task.Spec{Command: j.probe(), Isolated: new(j.random.IntN(2) == 0)}),
		DelegateStep(j.harness("sh "+j.probe())), BashStep(j.probe()))))
}
