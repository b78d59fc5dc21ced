package workspace

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/errand/errand/internal/support/fspath"
)

// noPush is where a worker's pushes go, since its HEAD holds uncommitted work. git's refusal shows it.
const noPush = "/dev/null/a-worktree-cannot-push"

// remoteSettings gives a worker's repository the user's remotes, to read and to fetch from.
func (r *Repo) remoteSettings() (own []setting) {
	var seen []string
	for _, s := range r.config {
		section, isURL := strings.CutSuffix(s.key, ".url")
		name, isRemote := strings.CutPrefix(section, "remote.")
		if !isURL || !isRemote || slices.Contains(seen, name) {
			continue // Of several addresses, git fetches from the first.
		}
		seen = append(seen, name)
		address := s.value
		if !strings.Contains(address, ":") && !strings.HasPrefix(address, "~") {
			address = filepath.Clean(fspath.From(r.Top, address))
		}
		isPartial := slices.ContainsFunc(r.config, func(s setting) bool {
			return isPromisor(s) && s.key == section+".promisor"
		})
		if isPartial {
			own = append(own, setting{section + ".promisor", "true"}) // It cannot do without its login.
		} else {
			address = withoutLogin(address)
		}
		own = append(own, setting{s.key, address}, setting{section + ".pushurl", noPush},
			setting{section + ".fetch", "+refs/heads/*:refs/remotes/" + name + "/*"},
			// A tag that a fetch brought would pass for the worker's own.
			setting{section + ".tagopt", "--no-tags"})
	}
	return own
}

// Remotes returns, by name and without logins, the addresses that mean the same on another machine.
func (r *Repo) Remotes() map[string]string {
	remotes := map[string]string{}
	for _, s := range r.remoteSettings() {
		section, isURL := strings.CutSuffix(s.key, ".url")
		if isURL && !filepath.IsAbs(s.value) && strings.Contains(s.value, ":") && !strings.HasPrefix(s.value, "file:") {
			remotes[strings.TrimPrefix(section, "remote.")] = withoutLogin(s.value)
		}
	}
	return remotes
}

// AdoptRemotes gives a replica the remotes of its original, and no others.
func (r *Repo) AdoptRemotes(ctx context.Context, theirs map[string]string) (err error) {
	own := r.Remotes()
	if maps.Equal(own, theirs) {
		return nil
	}
	for name := range own {
		// One that the node's user has set for all repositories is not found, and stays.
		_, _ = r.git.run(ctx, "config", "--local", "--remove-section", "remote."+name)
	}
	for name, address := range theirs {
		if _, err := r.git.run(ctx, "config", "--local", "--", "remote."+name+".url", address); err != nil {
			return err
		}
	}
	r.config, err = readSettings(ctx, r.user)
	return err
}

// webLogin matches the start of a web address that has a login. net/url would refuse a password
// with such as ^ or %, which git accepts.
var webLogin = regexp.MustCompile(`(?i)^(https?://)[^/]*@`)

// withoutLogin takes the password or token out of a web address.
func withoutLogin(address string) string { return webLogin.ReplaceAllString(address, "$1") }

// splitSymbolic splits lines of "ID NAME TARGET" into packed refs, and the files of those that have a target.
func splitSymbolic(listed string) (packed string, files map[string]string) {
	files = map[string]string{}
	var lines []string
	for line := range strings.Lines(listed) {
		if fields := strings.Split(strings.TrimRight(line, " \n"), " "); len(fields) == 3 {
			files[fields[1]] = "ref: " + fields[2] + "\n"
		} else {
			lines = append(lines, strings.Join(fields, " "))
		}
	}
	return strings.Join(lines, "\n"), files
}
