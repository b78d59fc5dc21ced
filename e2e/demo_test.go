package e2e

import (
	"os"
	"testing"
)

func TestTheDemoNeedsNothingAndLeavesNothing(t *testing.T) {
	w := newWorld(t, setup{})
	scratch := t.TempDir()
	demo := w.program(binary, "demo")
	demo.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + scratch}
	shown := w.finish(demo).ok().stdout
	for _, moment := range []string{"model is scripted", "editor asks", "kill -9", "Hello, world!", "ship it", "critic (succeeded): NEWS reads well.", "Greetings are friendlier.", "2 files landed, verified", "Goodbye, world!\n  (my own"} {
		contains(t, "the demo", shown, moment)
	}
	left, err := os.ReadDir(scratch)
	check(t, err)
	equal(t, "the number of files left", len(left), 0)
}
