package e2e

import (
	"crypto/sha256"
	"database/sql"
	"encoding/gob"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/client"
	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/task"
)

// storedDir has a folder for each released format of the store. See docs/releasing.md.
const storedDir = "testdata/stored"

// storedPicture is a GIF of one pixel, in base64.
const storedPicture = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAICRAEAOw=="

// storedWorld is a world in which stored data is recorded or opened. Nothing in it runs out for 30 years.
type storedWorld struct {
	*World
	// local holds pairs: something of this machine, and what stands for it in a fixture.
	local [][2]string
}

func newStoredWorld(w *World) storedWorld {
	far := w.Remote(Dialect{}, "")
	w.Write(w.Home+"/config.toml", fmt.Sprintf(`default_model = "acme/large"
providers.acme = { api = "anthropic", base_url = %q }
models."acme/large" = { input_usd_per_mtok = 3, output_usd_per_mtok = 15 }
remote_agents.far.url = %q
limits = { concurrency = 2, retention_days = 11000 }
team.timeout_seconds = 950_000_000
%s`, w.ModelURL, far.URL, ToyHarness("toy")))
	self, err := os.Executable()
	Check(w.T, err)
	stored := storedWorld{World: w}
	stored.local = [][2]string{
		{w.Env[0], "PATH=/stored/path"}, {self, "/stored/toy"}, {stored.pinStore(), "/stored/pins"},
		{filepath.Dir(w.Home), "/stored/world"}, {w.ModelURL, "http://model.invalid"}, {far.URL, "http://far.invalid"},
	}
	return stored
}

// toStored is what rewrite needs to make a fixture, and toLocal what it needs to open one.
func (w storedWorld) toStored() [][2]string {
	return slices.Concat(w.local, [][2]string{{"ACME_KEY=dummy-key\x00", ""}})
}

func (w storedWorld) toLocal() (pairs [][2]string) {
	for _, pair := range w.local {
		pairs = append(pairs, [2]string{pair[1], pair[0]})
	}
	return pairs
}

// movePins renames a pin store in a home, if it has one.
func (w storedWorld) movePins(from, to, home string) {
	if err := os.Rename(home+"/pins/"+from, home+"/pins/"+to); !os.IsNotExist(err) {
		Check(w.T, err)
	}
}

// pinStore is where the home keeps the project's pins, under a name made from the repository's path.
func (w storedWorld) pinStore() string {
	return fmt.Sprintf("%s/pins/%.8x", w.Home, sha256.Sum256([]byte(w.Path(".git"))))
}

// rewrite replaces texts in every file below dir, and in every row of a database there.
func (w storedWorld) rewrite(dir string, pairs [][2]string) {
	w.T.Helper()
	Check(w.T, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch name := filepath.Base(path); {
		case err != nil || entry.IsDir() || name == "project.bundle" || strings.HasPrefix(name, "errand.db-"):
		case name == "errand.db":
			w.rewriteRows(path, pairs)
		case name == "lease":
			w.rewriteLease(path, pairs)
		default:
			content := w.Read(path)
			if replaced := replaceAll(content, pairs); replaced != content { // git's objects are read-only.
				w.Write(path, replaced)
			}
		}
		return err
	}))
}

func replaceAll(text string, pairs [][2]string) string {
	for _, pair := range pairs {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// rewriteLease is for the file that says whose a worktree is. It is a gob, which stores each text's length.
func (w storedWorld) rewriteLease(path string, pairs [][2]string) {
	var lease struct {
		Checkout, Owner string
		Since           time.Time
	}
	Check(w.T, gob.NewDecoder(strings.NewReader(w.Read(path))).Decode(&lease))
	lease.Checkout = replaceAll(lease.Checkout, pairs)
	var encoded strings.Builder
	Check(w.T, gob.NewEncoder(&encoded).Encode(lease))
	w.Write(path, encoded.String())
}

func (w storedWorld) rewriteRows(path string, pairs [][2]string) {
	w.T.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=synchronous(OFF)")
	Check(w.T, err)
	var update string
	Check(w.T, db.QueryRow(`
		SELECT group_concat(format('UPDATE "%w" SET "%w" = replace("%w", ?1, ?2) WHERE instr("%w", ?1)',
			t.name, c.name, c.name, c.name), ';')
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type = 'TEXT'`).Scan(&update))
	for _, pair := range pairs {
		for statement := range strings.SplitSeq(update, ";") {
			_, err = db.Exec(statement, pair[0], pair[1])
			Check(w.T, err)
		}
	}
	_, err = db.Exec("VACUUM") // Or the old texts stay in free space.
	Check(w.T, err)
	Check(w.T, db.Close())
}

// readAll asks the daemon for all that it has stored, and delivers no notice.
// A key starts with a task's id if it is about one.
func (w storedWorld) readAll() map[string]any {
	w.T.Helper()
	c := client.New(w.Daemon().Socket, client.Options{Dir: w.Project, ManualReceipt: true, Start: w.StartDaemon})
	defer c.Close()
	all := map[string]any{}
	keep := func(key string, value any, err error) {
		w.T.Helper()
		Check(w.T, err)
		all[key] = Decode[any](w.T, ToJSON(value))
	}

	pending, err := c.Wait(w.Ctx, task.WaitRequest{TimeoutSeconds: new(0.0)})
	keep("mail", pending.Mail, err)
	unread := task.Receipt{Returned: pending.MailIDs()}
	for _, t := range pending.Tasks {
		keep(t.NoticeID, Args{"task_id": t.ID, "turn": t.Turn, "state": t.State}, nil)
		unread.Returned = append(unread.Returned, t.NoticeID)
	}
	for event, err := range c.Events(w.Ctx, task.EventsRequest{All: true}) {
		keep("event "+event.Cursor, event, err)
	}
	usage, err := c.Usage(w.Ctx,
		task.UsageRequest{By: "day,model,agent,project", Since: "2000-01-01", Until: "2100-01-01"})
	keep("usage", usage, err)
	tokens, err := c.Tokens(w.Ctx)
	keep("tokens", tokens, err)

	listed, err := c.List(w.Ctx, task.ListRequest{All: true, Limit: 1000})
	Check(w.T, err)
	for _, row := range listed.Tasks {
		for turn := 1; turn <= row.Turn; turn++ {
			got, err := c.Get(w.Ctx, task.GetRequest{Task: row.ID, Turn: turn, AllMessages: true})
			got.Task.NoticeID = "" // Whether a reply has it depends on when it was last claimed.
			keep(fmt.Sprint(row.ID, " turn ", turn), got, err)
			for _, artifact := range got.Task.Artifacts {
				if artifact.Path != "" {
					file, err := c.Artifact(w.Ctx, task.ArtifactRequest{Task: row.ID, Turn: turn, Name: artifact.Name})
					Check(w.T, err)
					content, err := io.ReadAll(file)
					keep(fmt.Sprint(row.ID, " artifact ", turn, " ", artifact.Name), string(content), err)
					Check(w.T, file.Close())
				}
			}
		}
		for part, has := range map[task.Part]bool{
			task.PartLog: true, task.PartTranscript: row.Kind == task.KindAgent, task.PartPatch: row.Changes != nil,
		} {
			if has {
				var content strings.Builder
				err := c.Read(w.Ctx, task.ReadRequest{Task: row.ID, Part: part}, &content)
				keep(row.ID+" "+string(part), content.String(), err)
			}
		}
	}
	Check(w.T, c.Confirm(w.Ctx, unread))
	return all
}
