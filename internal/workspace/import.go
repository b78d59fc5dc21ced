package workspace

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var objectID = regexp.MustCompile(`\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b`)

// importCommits copies the worker's commits into the user's repository, and
// returns them and the one at the worker's HEAD. It reads the worker's repository
// as text, and passes over whatever the worker destroyed.
func (t *Tree) importCommits(ctx context.Context, r *Repo) (head string, commits []string, err error) {
	head, ids := t.readRefs()
	known := newPathSet(append(slices.Clone(t.state.Known), r.filled("0")))
	if ids = slices.DeleteFunc(ids, func(id string) bool { return known[id] }); len(ids) == 0 {
		return head, nil, nil
	}
	both := r.git.with("GIT_ALTERNATE_OBJECT_DIRECTORIES="+quoted(filepath.Join(t.gitDir(), "objects")), "GIT_NO_LAZY_FETCH=1")
	// A corrupt object makes this fail after it has listed the others.
	found, _ := both.feed(ctx, strings.Join(ids, "\n")+"\n", "cat-file", "--batch-check=%(objecttype) %(objectname)")
	for line := range strings.Lines(found) {
		if id, ok := strings.CutPrefix(strings.TrimSpace(line), "commit "); ok {
			commits = append(commits, id)
		}
	}
	objects := func(ids ...string) (string, error) {
		return both.feed(ctx, strings.Join(ids, "\n")+"\n", "rev-list", "--objects", "--no-object-names", "--stdin", "--not", "--all")
	}
	wanted, err := objects(commits...)
	if err != nil {
		commits = slices.DeleteFunc(commits, func(id string) bool { _, err := objects(id); return err != nil })
		if wanted, err = objects(commits...); err != nil {
			return "", nil, err
		}
	}
	if !known[head] && !slices.Contains(commits, head) {
		head = ""
	}
	if wanted == "" {
		return head, commits, nil
	}
	pack, err := os.CreateTemp(r.scratch, "")
	if err != nil {
		return "", nil, err
	}
	defer os.Remove(pack.Name())
	defer pack.Close()
	if _, err := both.stream(ctx, strings.NewReader(wanted+"\n"), pack, "pack-objects", "--quiet", "--window=0", "--stdout"); err != nil {
		return "", nil, err
	}
	if _, err := pack.Seek(0, 0); err != nil {
		return "", nil, err
	}
	if _, err := r.git.stream(ctx, pack, nil, "unpack-objects", "-q", "--strict"); err != nil {
		return "", nil, err
	}
	return head, commits, copyMissing(filepath.Join(t.gitDir(), "lfs", "objects"), filepath.Join(r.Common, "lfs", "objects"))
}

// readRefs returns the id at the worker's HEAD, and every id in its refs and their logs.
func (t *Tree) readRefs() (head string, ids []string) {
	texts := map[string]string{}
	for _, root := range []string{"HEAD", "packed-refs", "refs", "logs"} {
		_ = filepath.WalkDir(filepath.Join(t.gitDir(), root), func(file string, d fs.DirEntry, err error) error {
			if err == nil && d.Type().IsRegular() {
				content, _ := os.ReadFile(file)
				texts[file[len(t.gitDir())+1:]] = string(content)
				ids = append(ids, objectID.FindAllString(string(content), -1)...)
			}
			return nil
		})
	}
	head = texts["HEAD"]
	if branch, symbolic := strings.CutPrefix(strings.TrimSpace(head), "ref: "); symbolic {
		head = texts[branch]
		for line := range strings.Lines(texts["packed-refs"]) {
			if head == "" && strings.HasSuffix(line, " "+branch+"\n") {
				head = line
			}
		}
	}
	slices.Sort(ids)
	return objectID.FindString(head), slices.Compact(ids)
}
