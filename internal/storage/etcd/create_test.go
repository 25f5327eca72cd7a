package etcd

import (
	"path/filepath"
	"testing"

	"github.com/mlplane/mlplane/internal/storage/memberdir"
)

// Identity.Restored makes the controllers only observe the objects at the next start, as after a restore from a backup.
func TestForcedNewClusterIsMarkedRestoredAndSkipsRevisions(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "etcd")
	identity := func() (Identity, int64) {
		member, err := StartEmbedded(t.Context(), dir, 1<<30)
		must(t, err)
		defer member.Close()
		records, err := member.connect("/prefix")
		must(t, err)
		defer records.Close()
		identity, revision, err := records.Identity(t.Context())
		must(t, err)
		return identity, revision
	}
	before, revisionBefore := identity()
	must(t, ForceNewCluster(t.Context(), memberdir.Dir(dir), "", "/prefix"))
	after, revisionAfter := identity()
	if before.Restored || !after.Restored || after.ID != before.ID || revisionAfter < revisionBefore+resetRevisionGap {
		t.Errorf("%+v at revision %d became %+v at %d", before, revisionBefore, after, revisionAfter)
	}
}
