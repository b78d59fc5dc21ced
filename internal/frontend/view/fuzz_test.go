package view

import (
	"strings"
	"testing"
)

// FuzzDiff checks that no content of a file passes for the patch's own structure.
func FuzzDiff(f *testing.F) {
	for _, seed := range []string{
		"a", "diff --git a/x b/x\n@@ -1 +1 @@", "++ b/x\nrename to y\r", strings.Repeat("界", 2000),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		patch := "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -0,0 +1 @@\n+" +
			strings.ReplaceAll(content, "\n", "\n+") + "\n"
		got, err := parseDiff(strings.NewReader(patch), DiffPage{})
		if err != nil || got.Total != 1 || got.Files[0].Path != "f" || got.Added != strings.Count(content, "\n")+1 ||
			got.Removed != 0 {
			t.Fatalf("adding %q is read as %+v: %v", content, got, err)
		}
		raw, _ := parseDiff(strings.NewReader(content), DiffPage{})
		for _, file := range append(got.Files, raw.Files...) {
			for _, line := range file.Lines {
				if len(line.Text) > lineBytes+50 || len(file.Lines) > pageLines {
					t.Errorf("%q is shown past the bounds", content)
				}
			}
		}
	})
}
