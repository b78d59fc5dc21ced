package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/filecache"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// toolchain says what a file at the top of a project calls for.
type toolchain struct{ family, file, setup, verify string }

// locked has the lock files. Of each family, the first that is there counts.
var locked = []toolchain{
	{"node", "pnpm-lock.yaml", "pnpm install --frozen-lockfile", "pnpm test"},
	{"node", "yarn.lock", "yarn install --frozen-lockfile", "yarn test"},
	{"node", "bun.lock", "bun install --frozen-lockfile", "bun run test"},
	{"node", "bun.lockb", "bun install --frozen-lockfile", "bun run test"},
	{"node", "package-lock.json", "npm ci", "npm test"},
	{"python", "uv.lock", "uv sync --locked", ""},
	{"python", "poetry.lock", "poetry install", ""},
	{"go", "go.mod", "", "go test ./..."},
	{"rust", "Cargo.lock", "", "cargo test"},
	{"ruby", "Gemfile.lock", "bundle install", ""},
	{"php", "composer.lock", "composer install", ""},
}

const inVenv = "python3 -m venv .venv && .venv/bin/pip install "

// unlocked has the manifests that count if their family has no lock file, and they list dependencies.
// Their setup writes no lock file where it can, since that would land with each task.
var unlocked = []toolchain{
	{"node", "package.json", "npm install --no-package-lock", "npm test"},
	{"python", "requirements.txt", inVenv + "-r requirements.txt", ""},
	{"python", "pyproject.toml", inVenv + "-e .", ""},
	{"ruby", "Gemfile", "bundle install", ""},
	{"php", "composer.json", "composer install", ""},
}

var dependencyList = regexp.MustCompile(
	`(?m)"(\w*[dD]ependencies|require(-dev)?)"\s*:\s*\{\s*"|^dependencies\s*=\s*\[\s*[^\]\s]|dependencies\]|^\s*gem\s`)

func listsDependencies(manifest string) bool {
	content, _ := filecache.ReadText(manifest) // One that cannot be read lists none.
	return dependencyList.MatchString(content) || filepath.Ext(manifest) == ".txt" && strings.TrimSpace(content) != ""
}

// suggest returns the settings that the files at the top of a project call for, and the manifests with no lock file.
func suggest(top string) (suggested config.Workspace, withoutLock []string) {
	var families, setups, verifies []string
	for _, t := range slices.Concat(locked, unlocked) {
		file := filepath.Join(top, t.file)
		if !fspath.Exists(file) || slices.Contains(families, t.family) {
			continue
		}
		if slices.Contains(unlocked, t) {
			if !listsDependencies(file) {
				continue
			}
			withoutLock = append(withoutLock, t.file)
		}
		families = append(families, t.family)
		if t.setup != "" {
			setups = append(setups, t.setup)
		}
		if t.verify != "" && (t.family != "node" || hasTestScript(top)) {
			verifies = append(verifies, t.verify)
		}
	}
	suggested.Setup, suggested.Verify = strings.Join(setups, " && "), strings.Join(verifies, " && ")
	for _, name := range []string{".env", ".env.local"} {
		if fspath.Exists(filepath.Join(top, name)) {
			suggested.Copy = append(suggested.Copy, "**/"+name)
		}
	}
	return suggested, withoutLock
}

func hasTestScript(top string) bool {
	var manifest struct{ Scripts struct{ Test string } }
	content, err := filecache.ReadText(filepath.Join(top, "package.json"))
	return err == nil && json.Unmarshal([]byte(content), &manifest) == nil && manifest.Scripts.Test != ""
}

// Workspace suggests the [workspace] settings that a project lacks, and rehearses
// isolated work there: as a sandboxed task, whose edits are discarded.
func Workspace(ctx context.Context, home config.Home, env config.Env, dir string, c *client.Client) []Finding {
	e := &exam{check: "workspace"}
	settings, err := config.NewLoader(home).Load(env, dir)
	if err != nil {
		return nil // The check of the settings has the fault.
	}
	top, own := home.ProjectRoot(dir), settings.Workspace
	suggested, withoutLock := suggest(top)
	for _, manifest := range withoutLock {
		e.report(Warning, manifest+" lists dependencies, and the project has no lock file",
			"commit one, so that each worktree installs the versions that you have")
	}
	var lines []string
	spec := task.Spec{
		Description: "Rehearse the workspace settings", Command: "true", Cwd: top,
		Access: task.AccessWrite, Land: task.LandManual, Wake: task.WakeSilent,
	}
	if own.Setup == "" && suggested.Setup != "" {
		lines, spec.Command = append(lines, fmt.Sprintf("setup = %q", suggested.Setup)), suggested.Setup
	}
	if own.Verify == "" && suggested.Verify != "" {
		lines, spec.Verify = append(lines, fmt.Sprintf("verify = %q", suggested.Verify)), suggested.Verify
	}
	if len(own.Copy) == 0 && len(suggested.Copy) > 0 && !fspath.Exists(filepath.Join(top, ".worktreeinclude")) {
		lines = append(lines, `copy = ["`+strings.Join(suggested.Copy, `", "`)+`"]`)
	}
	for _, line := range lines {
		name, _, _ := strings.Cut(line, " ")
		e.report(Warning, "the project's files call for workspace."+name,
			"under [workspace] in .errand/config.toml, add "+line+", and run errand trust")
	}
	e.check = "rehearsal"
	e.rehearse(ctx, c, spec, cmp.Or(own.Setup, suggested.Setup), cmp.Or(own.Verify, suggested.Verify))
	return e.findings
}

func (e *exam) rehearse(ctx context.Context, c *client.Client, spec task.Spec, commands ...string) {
	started, err := c.Delegate(ctx, spec)
	if err != nil {
		e.report(Fault, err.Error(), "mend that, and run errand doctor --workspace again")
		return
	}
	id := started.Task.ID
	defer func() {
		// What cannot be discarded now is listed by errand gc.
		_, _ = c.Cancel(context.WithoutCancel(ctx), id)
		_, _ = c.Discard(context.WithoutCancel(ctx), task.DiscardRequest{Task: id})
	}()
	waited, err := c.Wait(ctx, task.WaitRequest{Tasks: []string{id}})
	if err != nil {
		e.report(Fault, err.Error(), "run errand doctor --workspace again")
		return
	}
	t := waited.Tasks[0]
	if t.State != task.Succeeded {
		why := cmp.Or(t.Error, &task.Error{Message: "it was canceled"}).Message
		e.report(Fault, text.Line(why+" "+text.Tail(t.Output, 300), 700),
			"If it passes in your checkout, workspace.copy brings the ignored files that it needs, "+
				"and workspace.writable opens more of the sandbox; errand get "+id+" has the whole output")
		return
	}
	ran := text.Joined("`, then `", commands...)
	if took := t.FinishedAt.Sub(t.StartedAt).Round(100 * time.Millisecond); ran == "" {
		e.ok("a worktree was ready in %s; there is no setup or verify command", took)
	} else {
		e.ok("`%s` passed in a sandboxed worktree, in %s", ran, took)
	}
	if files := t.Changes.Files; len(files) > 0 {
		e.report(Warning, "setup changes files that would land with each task: "+
			text.Line(strings.Join(files, ", "), 200), "add them to .gitignore, or keep setup from changing them")
	}
}
