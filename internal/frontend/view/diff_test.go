package view

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestParseDiff(t *testing.T) {
	diff, err := parseDiff(strings.NewReader(`diff --git a/a b/c.txt b/a b/c.txt
--- a/a b/c.txt
+++ b/a b/c.txt
@@ -7,2 +9,2 @@ func f() {
 diff --git a/kept b/kept
--- removed
+++ added
\ No newline at end of file
diff --git a/old b/much/newer
rename from old
rename to much/newer
diff --git "a/caf\303\251" "b/caf\303\251"
new file mode 100644
Binary files /dev/null and "b/caf\303\251" differ
diff --git a/key b/key
deleted file mode 100644
@@ -1 +0,0 @@
-secret
diff --git a/key b/key
new file mode 120000
@@ -0,0 +1 @@
+/etc/key
diff --git a/ends b/ends
@@ -1 +1 @@
-same
+same`+"\r"+`
`), DiffPage{})
	want := Diff{Total: 5, Renamed: 1, Added: 3, Removed: 3, Files: []File{
		{Path: "a b/c.txt", Added: 1, Removed: 1, Lines: []Line{
			{"@", 0, 0, "@@ -7,2 +9,2 @@ func f() {"}, {" ", 7, 9, "diff --git a/kept b/kept"},
			{"-", 8, 0, "-- removed"}, {"+", 0, 10, "++ added"}, {"@", 0, 0, `\ No newline at end of file`},
		}},
		{Path: "much/newer", Note: "renamed from old"},
		{Path: "café", Note: "new, binary"},
		{Path: "key", Note: "was a file, now a symbolic link", Added: 1, Removed: 1, Lines: []Line{
			{"@", 0, 0, "@@ -1 +0,0 @@"}, {"-", 1, 0, "secret"}, {"@", 0, 0, "@@ -0,0 +1 @@"}, {"+", 0, 1, "/etc/key"},
		}},
		{Path: "ends", Note: "line ends differ, and ␍ marks CRLF", Added: 1, Removed: 1, Lines: []Line{
			{"@", 0, 0, "@@ -1 +1 @@"}, {"-", 1, 0, "same"}, {"+", 0, 1, "same␍"},
		}},
	}}
	if err != nil || !reflect.DeepEqual(diff, want) {
		t.Fatalf("got %+v, %v\nwant %+v", diff, err, want)
	}
}

func TestPagesOfADiffHoldEveryLineOnce(t *testing.T) {
	var patch strings.Builder
	var want, got []string
	const files = 250
	for i := range files {
		fmt.Fprintf(&patch, "diff --git a/%d b/%[1]d\n@@ -0,0 +1 @@\n", i)
		for line := range 1 + i/245*7000 {
			patch.WriteString("+x\n")
			want = append(want, fmt.Sprint(i, ":", line+1))
		}
	}
	for next := (&DiffPage{}); next != nil; {
		page, err := parseDiff(strings.NewReader(patch.String()), *next)
		if err != nil || page.Total != files {
			t.Fatalf("the page at %v counts %d files: %v", next, page.Total, err)
		}
		before := len(got)
		for _, file := range page.Files {
			for _, line := range file.Lines {
				if line.Mark == "+" {
					got = append(got, fmt.Sprint(file.Path, ":", line.New))
				}
			}
		}
		if len(got)-before > pageLines || len(page.Files) > pageFiles {
			t.Fatalf("the page at %v is too long", next)
		}
		next = page.Next
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("the pages hold %d lines, want %d", len(got), len(want))
	}
}
