package coding

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"sync"
)

// missing is the version of a file that does not exist.
const missing = ""

var errChanged = errors.New("it has changed since you last read it, and a write would drop that change; " +
	"read all of it again, or use edit")

// versionOf identifies a file's content.
func versionOf(content string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(content))) }

// currentVersion is versionOf the file at path, of which it reads no more than write and edit would.
func currentVersion(path string) (string, error) {
	file, err := openRegular(path)
	if errors.Is(err, fs.ErrNotExist) {
		return missing, nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.CopyBuffer(sum, io.LimitReader(file, maxEditSize+1), make([]byte, sniffSize))
	return fmt.Sprintf("%.12x", sum.Sum(nil)), err
}

// unseenChange reports whether the agent knows the file, but in another version.
func (w *Workspace) unseenChange(path, version string) bool {
	if w.Seen == nil {
		return false
	}
	seen := w.Seen(path)
	return seen != "" && seen != version
}

var (
	// fileLocks make the agents of a daemon take turns at a file.
	fileLocks [64]sync.Mutex
	lockSeed  = maphash.MakeSeed()
)

// lock keeps other agents from changing the file between a look at it and its replacement.
func (d destination) lock() (unlock func()) {
	lock := &fileLocks[maphash.String(lockSeed, d.path)%uint64(len(fileLocks))]
	lock.Lock()
	return lock.Unlock
}
