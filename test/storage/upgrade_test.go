//go:build slow

package storage_test

import (
	"os"
	"testing"

	"github.com/mlplane/mlplane/test/harness"
)

// startRelease runs the first release with a server's arguments, and returns a function that stops it.
func startRelease(t *testing.T, server *harness.Server) (stop func()) {
	release := harness.NewProcess(t, harness.Tool(t, "mlplane-c774b7c"), server.Args...)
	release.Env = server.Env
	release.Launch(t)
	harness.Eventually(t, func() error { return harness.Missing(release.Log(), "mlplane is serving") })
	server.Connect(t)
	return func() { release.Stop(t) }
}

// A released store is one that the first release of mlplane wrote.
func TestRunbookUpgradesAReleasedStoreWhichThenRejectsAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	server := harness.NewServer(t, harness.ServerOptions{Args: harness.WithoutControllers()})
	stop := startRelease(t, server)
	createUpdateAndDelete(t, server.Access)
	want := allObjects(t, server.Access)
	stop()
	server.Start(t)
	expectObjects(t, server.Access, want)
	server.Stop(t)
	harness.Check(t, os.Truncate(databaseFile(server.DataDir), 0))
	harness.Contains(t, harness.MlplaneFails(t, server.Args...), "the store is corrupt")
}

func TestRunbookRestoresIntoAnExternalEtcdOnlyWhenNoServerUsesIt(t *testing.T) {
	t.Parallel()
	_, endpoint := harness.StartEtcd(t, 1)
	server := harness.StartServer(t, harness.ServerOptions{Args: harness.WithoutControllers("--etcd-servers", endpoint)})
	book := newRunbook(t, server.Access, "ETCD_SERVERS="+endpoint, "HOME="+t.TempDir())
	createKfDef(t, server.Access, "older")
	backedUp := allObjects(t, server.Access)
	book.follow("Take a backup")
	createKfDef(t, server.Access, "newer")
	expectRejection := func() {
		t.Helper()
		// Each server is compared with itself, because the released one does not return newer fields.
		live := allObjects(t, server.Access)
		if len(live) != 2 {
			t.Fatalf("the server has %d objects, want 2", len(live))
		}
		harness.Contains(t, harness.MlplaneFails(t, "restore", "--data-dir", t.TempDir(), "--etcd-servers", endpoint, "--replace", book.dir+"/objects.backup"),
			"an mlplane server is using this store")
		expectObjects(t, server.Access, live)
	}
	expectRejection()
	server.Stop(t)
	stop := startRelease(t, server)
	expectRejection()
	stop()

	// A server that was killed still holds its lease.
	server.Start(t)
	server.Kill()
	book.follow("Restore into an external etcd")
	server.Start(t)
	expectObjects(t, server.Access, backedUp)
}
