// Package scratch makes databases that last for one test.
package scratch

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
)

// SQLite returns a connector to a new file. Options are those of a URL, such as "?_txlock=immediate".
func SQLite(t testing.TB, options string) driver.Connector {
	t.Helper()
	connector, err := sqlite.NewConnector(filepath.Join(t.TempDir(), "scratch.db") + options)
	must(t, err)
	return connector
}

// Postgres returns a pgx connector to a URL.
func Postgres(t testing.TB, url string) driver.Connector {
	t.Helper()
	config, err := pgx.ParseConfig(url)
	must(t, err)
	return stdlib.GetConnector(*config)
}

// StartPostgres starts a server on loopback, and returns its URL.
// Without PostgreSQL the test is skipped, or fails if LOCKSIM_NO_SKIP=1.
func StartPostgres(t testing.TB) (url string) {
	t.Helper()
	programs := findPrograms(t)
	folder, err := os.MkdirTemp("", "postgres") //nolint:usetesting // its owner may be another user, who cannot enter t.TempDir
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	owner := ownerFor(t, folder)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(programs, program), append(args, "-D", folder)...)
		cmd.Dir, cmd.SysProcAttr = folder, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	if output, err := command("initdb", "--auth=trust", "--username=postgres", "--no-sync", "--no-locale", "--encoding=UTF8").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	port := freePort(t)
	server := command("postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "-F")
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT)
		_ = server.Wait()
	})
	url = fmt.Sprintf("postgres://postgres@127.0.0.1:%s/postgres?sslmode=disable", port)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		conn, err := pgx.Connect(context.Background(), url)
		if err == nil {
			must(t, conn.Close(context.Background()))
			return url
		}
		if time.Now().After(deadline) {
			t.Fatalf("PostgreSQL did not start: %v", err)
		}
	}
}

func findPrograms(t testing.TB) (folder string) {
	t.Helper()
	initdb, _ := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		initdb = cmp.Or(initdb, debian[0])
	}
	if initdb == "" && os.Getenv("LOCKSIM_NO_SKIP") == "1" {
		t.Fatal("PostgreSQL is not installed")
	} else if initdb == "" {
		t.Skip("PostgreSQL is not installed")
	}
	return filepath.Dir(initdb)
}

// ownerFor hands the folder to nobody if we are root, as whom PostgreSQL will not run.
func ownerFor(t testing.TB, folder string) *syscall.Credential {
	t.Helper()
	if os.Getuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	must(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	must(t, err)
	must(t, os.Chown(folder, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
