package store_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/errand/errand/internal/daemon/store"
	"github.com/errand/errand/internal/engine/record"
)

// A daemon that starts on the copy would end them, while the source's still runs.
func TestASnapshotNamesNoProcessOfItsSource(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path, target := filepath.Join(t.TempDir(), "errand.db"), filepath.Join(t.TempDir(), "copy.db")
	isKept := map[string]bool{"plan": true, record.ProcessesAttachment: false, record.LandingProcessesAttachment: false}
	source, err := store.Open(t.Context(), path)
	check(err)
	check(source.Update(t.Context(), func(tx record.Tx) error {
		for name := range isKept {
			tx.Attach("task_1", name, json.RawMessage("[]"))
		}
		return nil
	}))
	check(source.Close())

	_, err = store.Snapshot(t.Context(), path, target)
	check(err)

	copied, err := store.Open(t.Context(), target)
	check(err)
	defer copied.Close()
	check(copied.View(t.Context(), func(reader record.Reader) error {
		for name, want := range isKept {
			value, err := reader.Attachment("task_1", name)
			check(err)
			if kept := value != nil; kept != want {
				t.Errorf("the copy has %s: %t, want %t", name, kept, want)
			}
		}
		return nil
	}))
}
