package storage_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func TestThreeReplicasBootstrapAndAWipedFirstReplicaRejoins(t *testing.T) {
	t.Parallel()
	s := startReplicaSet(t, setOptions{args: []string{"--controllers", "mpijob"}})
	s.awaitOne("mlplane_controllers_running")
	leader := s.awaitOne("mlplane_etcd_is_leader")
	s.awaitOutput("check", true, leader.peerURL+": leader, lag 0", "follower, lag 0")

	// Each write is read at once from another replica.
	for i := range 30 {
		written := createKfDef(t, s.replicas[i%3].Access, fmt.Sprint("n", i))
		if err := s.replicas[(i+1)%3].Client.Get(t.Context(), client.ObjectKeyFromObject(written), written); err != nil {
			t.Errorf("%s is not visible on another replica: %v", written.GetName(), err)
		}
	}
	want := allObjects(t, s.host.Access)

	first := s.replicas[0]
	first.wipe(t)
	s.awaitOutput("check", false, first.peerURL+": member, unreachable")
	s.launch(first)
	s.awaitHealthy()
	expectObjects(t, first.Access, want)
	s.expectNoForbiddenRequests()
}

func TestWrongStorageFlagsAreRejected(t *testing.T) {
	t.Parallel()
	const peers = "--kubeconfig x --etcd-peers https://127.0.0.1:1,https://127.0.0.1:2 "
	for args, want := range map[string]string{
		"--etcd-peers https://127.0.0.1:1 --etcd-peer-url https://127.0.0.1:1": "--etcd-peers needs --in-cluster or --kubeconfig",
		peers: "must be set together",
		peers + "--etcd-peer-url https://127.0.0.1:3":                                   "is not one of --etcd-peers",
		peers + "--etcd-peer-url http://127.0.0.1:1":                                    "https://HOST:PORT",
		peers + "--etcd-peer-url https://127.0.0.1:1 --etcd-servers http://127.0.0.1:1": "either --etcd-peers or --etcd-servers",
		"--backup-s3-url s3://bucket":                                                   "backups leave the volume only encrypted",
		"--backup-recipient AGE-SECRET-KEY-1X":                                          "value 1 is not a public key",
		"--backup-retention 0":                                                          "--backup-retention must be at least 1",
	} {
		harness.Contains(t, harness.MlplaneFails(t, append([]string{"serve", "--data-dir", t.TempDir(), "--secure-port", "0"}, strings.Fields(args)...)...), want)
	}
}
