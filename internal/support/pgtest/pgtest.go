//go:build programs

// Package pgtest runs a real PostgreSQL for tests, on a Unix socket in a scratch folder.
package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Server is a PostgreSQL that ends with its test.
type Server struct {
	t testing.TB
	// Dir holds the data and the socket.
	Dir       string
	programs  string
	owner     *syscall.Credential
	databases atomic.Int64
	fsync     bool
}

// Start starts a server. It fails the test if PostgreSQL is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		s.programs = filepath.Dir(found[len(found)-1]) // Debian keeps them off the PATH.
	} else if initdb, err := exec.LookPath("initdb"); err == nil {
		s.programs = filepath.Dir(initdb)
	} else {
		t.Fatal("PostgreSQL is not installed; install the package postgresql")
	}
	var err error
	//nolint:usetesting // A socket needs a short path, which the server's user can enter.
	s.Dir, err = os.MkdirTemp("/tmp", "errand-pg")
	s.check(err)
	t.Cleanup(func() { s.check(os.RemoveAll(s.Dir)) })
	if os.Getuid() == 0 { // The server refuses to run as root.
		nobody, err := user.Lookup("nobody")
		s.check(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.check(os.Chown(s.Dir, uid, gid))
	}
	s.check(s.run("initdb", "--no-sync", "--auth=trust", "--username=errand", "--encoding=UTF8", "--no-locale"))
	t.Cleanup(func() { _ = s.run("pg_ctl", "stop", "--mode=immediate") }) // The test may have stopped it.
	s.Resume()
	return s
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) run(program string, args ...string) error {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir = s.Dir
	cmd.Env = []string{"PGDATA=" + filepath.Join(s.Dir, "data"), "PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Stop shuts the server down cleanly, after it has told its clients to leave.
func (s *Server) Stop() {
	s.t.Helper()
	s.check(s.run("pg_ctl", "stop", "--mode=fast"))
}

// Crash stops the server with no checkpoint and no warning to its clients.
func (s *Server) Crash() {
	s.t.Helper()
	s.check(s.run("pg_ctl", "stop", "--mode=immediate"))
}

// Resume starts the server again.
func (s *Server) Resume() {
	s.t.Helper()
	s.check(s.run("pg_ctl", "start", "--log=log",
		"--options=-c listen_addresses= -c unix_socket_directories="+s.Dir+" -c max_connections=300"+
			" -c fsync="+strconv.FormatBool(s.fsync)))
}

// Durable restarts the server so that each commit waits for the disk, as in real use.
func (s *Server) Durable() {
	s.t.Helper()
	s.check(s.run("pg_ctl", "stop"))
	s.fsync = true
	s.Resume()
}

// Dump returns a database as SQL, for Restore.
func (s *Server) Dump(database string) string {
	s.t.Helper()
	s.check(s.run("pg_dump", "--no-owner", "--file=dump.sql", s.URL(database)))
	dump, err := os.ReadFile(filepath.Join(s.Dir, "dump.sql"))
	s.check(err)
	return string(dump)
}

// Restore fills an empty database.
func (s *Server) Restore(database, dump string) {
	s.t.Helper()
	s.check(os.WriteFile(filepath.Join(s.Dir, "dump.sql"), []byte(dump), 0o644)) // The server's user reads it.
	s.check(s.run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=dump.sql", s.URL(database)))
}

// Socket is the path at which the server listens.
func (s *Server) Socket() string { return filepath.Join(s.Dir, ".s.PGSQL.5432") }

// URL is the address of a database.
func (s *Server) URL(database string) string {
	return "postgres://errand@/" + database + "?host=" + s.Dir
}

// NewDatabase creates an empty database, and returns its name.
func (s *Server) NewDatabase() string {
	s.t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	s.Query("postgres", "CREATE DATABASE "+name)
	return name
}

// Query runs a statement, and scans its one row into targets if there are any.
func (s *Server) Query(database, statement string, targets ...any) {
	s.t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL(database))
	s.check(err)
	defer conn.Close(ctx)
	if len(targets) > 0 {
		err = conn.QueryRow(ctx, statement).Scan(targets...)
	} else {
		_, err = conn.Exec(ctx, statement)
	}
	s.check(err)
}
