package workspace

import (
	"strings"
	"testing"
)

func TestNoLoginLeavesWithARemote(t *testing.T) {
	const plain = "https://example.com/app.git"
	for address, want := range map[string]string{
		"https://token@example.com/app.git":        plain,
		"https://ada:p@ss@example.com/app.git":     plain,
		"https://ada:a^b|100%@example.com/app.git": plain,
		"https://example.com/@ada/app.git":         "https://example.com/@ada/app.git",
		"ssh://git@example.com/app.git":            "ssh://git@example.com/app.git",
	} {
		r := &Repo{config: []setting{{"remote.origin.url", address}}}
		if got := r.remoteSettings()[0].value; got != want {
			t.Errorf("a worker gets %s as %s", address, got)
		}
		withLFS := &Repo{config: []setting{{"lfs.url", address}}}
		if got := new(Worktree).workerSettings(withLFS); !strings.Contains(got, want) {
			t.Errorf("a worker gets the LFS server %s in %s", address, got)
		}
		if got := r.Remotes()["origin"]; got != want {
			t.Errorf("a pool gets %s as %s", address, got)
		}
	}
}
