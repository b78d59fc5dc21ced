package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/jackc/pgx/v5"

	"github.com/errand/errand/task"
)

// homeFile holds the id of a home that has been in a cluster.
const homeFile = "node-id"

// HasJoined reports whether the home with that data has ever been in a cluster.
func HasJoined(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, homeFile))
	return err == nil
}

// register gives the home its name. That never changes, since tasks are bound to it.
func (n *Node) register(ctx context.Context) error {
	file := filepath.Join(n.options.Dir, homeFile)
	id, err := os.ReadFile(file)
	n.homeID = strings.TrimSpace(string(id))
	if errors.Is(err, os.ErrNotExist) || err == nil && n.homeID == "" {
		n.homeID = strings.ToLower(rand.Text())
		// It must outlast a power cut, as the name does.
		err = renameio.WriteFile(file, []byte(n.homeID+"\n"), 0o600, renameio.WithTempDir(n.options.Dir))
	}
	host, hostErr := os.Hostname()
	if err := errors.Join(err, hostErr); err != nil {
		return err
	}
	wanted := n.options.Node
	host, _, _ = strings.Cut(host, ".")
	if wanted == "" {
		wanted = fmt.Sprintf("%s-%.4s", host, n.homeID)
	}
	if _, err := n.pool.Exec(ctx, "INSERT INTO nodes (name, home) VALUES ($1, $2) ON CONFLICT DO NOTHING", wanted,
		n.homeID); err != nil {
		return err
	}
	switch err := n.pool.QueryRow(ctx, "SELECT name FROM nodes WHERE home = $1", n.homeID).Scan(&n.name); {
	case errors.Is(err, pgx.ErrNoRows):
		return task.Errorf(task.ErrConflict,
			"another node is named %s; choose another cluster.node, or if that one is gone, "+
				"run `errand nodes forget %[1]s` on a third", wanted)
	case err == nil && n.options.Node != "" && n.name != wanted:
		return task.Errorf(task.ErrConflict,
			"this machine joined as %s, and its tasks are bound to that name; set cluster.node to it", n.name)
	default:
		return err
	}
}
