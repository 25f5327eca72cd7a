package fence

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/storage/etcd"
)

// The record is the ConfigMap in which the host cluster keeps its store's ID, revision and checkpoint.
func TestCompareWithTheRecord(t *testing.T) {
	recorded := map[string]string{storeKey: "a", revisionKey: "100", checkpointKey: "5"}
	at := func(revision, checkpoint int64) etcd.Position {
		return etcd.Position{Revision: revision, Checkpoint: checkpoint}
	}
	a, b := etcd.Identity{ID: "a"}, etcd.Identity{ID: "b"}
	for name, c := range map[string]struct {
		data     map[string]string
		accepted string
		identity etcd.Identity
		at       etcd.Position
		want     storeAge
	}{
		"the recorded position":                {recorded, "", a, at(100, 5), current},
		"a later position":                     {recorded, "", a, at(101, 6), current},
		"a record without a checkpoint":        {map[string]string{storeKey: "a", revisionKey: "100"}, "", a, at(100, 0), current},
		"an older copy":                        {recorded, "", a, at(99, 5), stale},
		"an older copy with a bumped revision": {recorded, "", a, at(1e9, 4), stale},
		"a restore over the same store":        {recorded, "", etcd.Identity{ID: "a", Restored: true}, at(200, 5), stale},
		"a restore into a new store":           {recorded, "", etcd.Identity{ID: "b", Restored: true}, at(200, 0), stale},
		"another store":                        {recorded, "", b, at(200, 9), foreign},
		"another store, accepted":              {recorded, "b", b, at(200, 9), stale},
		"another store than the accepted one":  {recorded, "c", b, at(200, 9), foreign},
		"a first installation":                 {nil, "", a, at(1, 0), unknownAge},
		"a record made from the APIServices":   {map[string]string{storeKey: "a"}, "", a, at(1, 0), unknownAge},
	} {
		record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{acceptAnnotation: c.accepted}}, Data: c.data}
		if got := compare(record, c.identity, c.at); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
