package fspath_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/errand/errand/internal/support/fspath"
)

func TestResolveFollowsTheLinksInThePartThatExists(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	err = errors.Join(err, os.MkdirAll(top+"/real/inner", 0o700), os.WriteFile(top+"/real/file", nil, 0o600))
	for link, target := range map[string]string{
		"link": "real", "chain": top + "/link/inner", "real/inner/up": "../file", "dangling": "none", "loop": "loop",
	} {
		err = errors.Join(err, os.Symlink(target, filepath.Join(top, link)))
	}
	if err != nil {
		t.Fatal(err)
	}
	shared := fspath.Resolver{}
	for name, want := range map[string]string{
		"link": "real", "link/none/below": "real/none/below", "chain/up": "real/file", "chain/up/x": "real/file/x",
		"dangling/x": "dangling/x", "loop/x": "loop/x", "none/../link/": "real",
	} {
		path := top + "/" + name
		if got := fspath.Resolve(path); got != top+"/"+want || shared.Resolve(path) != got {
			t.Errorf("%s leads to %s and %s, want %s", name, got, shared.Resolve(path), want)
		}
	}
}
