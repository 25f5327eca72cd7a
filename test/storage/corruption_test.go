package storage_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"github.com/mlplane/mlplane/test/harness"
)

func databaseFile(dataDir string) string {
	return datadir.ToBackendFileName(filepath.Join(dataDir, "etcd"))
}

func truncateLog(t *testing.T, dataDir string, size int64) {
	segments, err := filepath.Glob(filepath.Join(dataDir, "etcd", "member", "wal", "*.wal"))
	harness.Check(t, err)
	harness.Check(t, os.Truncate(segments[len(segments)-1], size))
}

// createUpdateAndDelete makes writes whose replay depends on the store's initial revision.
func createUpdateAndDelete(t *testing.T, access *harness.Access) {
	for i := range 20 {
		object := createKfDef(t, access, fmt.Sprint("n", i))
		if i < 10 {
			harness.Check(t, access.Client.Update(ctx, harness.KfDef.Edit(t, object, 1)))
		} else if i < 15 {
			harness.Check(t, access.Client.Delete(ctx, object))
		}
	}
}

func TestACorruptStoreIsRejectedWithARemedyThatWorks(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers("--backup-interval", "1s")})
	// runbook.follow runs the commands under a heading of docs/operations.md.
	runbook := newRunbook(t, server.Access, "DATA_DIR="+server.DataDir)
	createUpdateAndDelete(t, server.Access)
	want := allObjects(t, server.Access)
	awaitNewBackup(t, server)
	server.Stop(t)

	truncateLog(t, server.DataDir, 4096)
	harness.Contains(t, harness.MlplaneFails(t, server.Args...), "the store is corrupt", "write-ahead log is truncated", "mlplane members reset --data-dir")
	runbook.follow("Repair a corrupt store")
	server.Start(t)
	expectObjects(t, server.Access, want)
	server.Stop(t)

	harness.Check(t, os.Truncate(databaseFile(server.DataDir), 0))
	// The second start must not find something that the first one has left behind.
	for range 2 {
		harness.Contains(t, harness.MlplaneFails(t, server.Args...), "the store is corrupt", databaseFile(server.DataDir), "the file is empty", "mlplane restore --replace")
	}
	harness.Contains(t, harness.MlplaneFails(t, "members", "reset", "--data-dir", server.DataDir), "the file is empty")
	harness.Contains(t, harness.MlplaneFails(t, "restore", "--data-dir", server.DataDir, filepath.Join(server.DataDir, "backups")), "the store is corrupt")
	harness.Contains(t, runbook.follow("Restore a data directory"), "Restored 15 object(s)", "etcd.old")
	server.Start(t)
	expectObjects(t, server.Access, want)
}
