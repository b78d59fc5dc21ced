package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDaemonInstall(t *testing.T) {
	w := newWorld(t, setup{})
	// The machine's own service manager is out of bounds, so this one only takes notes.
	w.write("bin/systemctl", "#!/bin/sh\necho \"$*\" >>calls\n")
	check(t, os.Chmod(w.path("bin/systemctl"), 0o700))
	w.env = append(w.env, "PATH="+w.path("bin"))

	printed := w.errand("daemon", "install", "--print").ok().stdout
	contains(t, "the unit", printed, `ExecStart="`+binary+`" daemon run`)
	contains(t, "the unit", printed, `Environment="ERRAND_HOME=`+w.home+`"`)
	equal(t, "whether the unit holds a key", strings.Contains(printed, "dummy-key"), false)

	path := decode[struct{ Path string }](t, w.errand("daemon", "install", "--json").ok().stdout).Path
	equal(t, "the folder", filepath.Dir(path), filepath.Join(w.userHome, ".config/systemd/user"))
	equal(t, "the file", w.read(path), printed)
	check(t, w.startDaemon(w.ctx))
	contains(t, "the hint", w.errand("daemon", "install").ok().stderr, "left as it is")
	w.errand("daemon", "uninstall").ok()
	contains(t, "a second uninstall", w.errand("daemon", "uninstall").ok().stdout, "Nothing is installed")
	calls := strings.NewReplacer("--user ", "", filepath.Base(path), "UNIT", "\n", "; ").Replace(w.read("calls"))
	equal(t, "the calls", calls, "daemon-reload; enable UNIT; start UNIT; daemon-reload; enable UNIT; disable UNIT; ")

	w.write(path, "the user's own")
	contains(t, "the refusal", w.errand("daemon", "install").exits(2).stderr, "leaves it alone")
	w.errand("daemon", "uninstall").exits(2)
	equal(t, "the user's file", w.read(path), "the user's own")
}
