//go:build slow

package storage_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mlplane/mlplane/test/harness"
)

// fixture is a store and a backup that the first release wrote, with every field of every kind set.
func fixture(extension string) string {
	return harness.Path("test", "lifecycle", "testdata", "format-1"+extension)
}

func extractStore(t *testing.T, archive, dataDir string) {
	harness.Check(t, os.MkdirAll(dataDir, 0o700))
	harness.Check(t, exec.Command("tar", "-xzf", archive, "-C", dataDir).Run())
}

func expectFixtureObjects(t *testing.T, access *harness.Access) {
	t.Helper()
	var want struct{ Objects []unstructured.Unstructured }
	harness.Check(t, json.Unmarshal([]byte(harness.Read(t, fixture(".backup"))), &want))
	served := allObjects(t, access)
	for _, object := range want.Objects {
		got := served[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()]
		// A later release may add defaults.
		if object.SetResourceVersion(""); !equality.Semantic.DeepDerivative(object.Object, got.Object) {
			t.Errorf("%s %s reads as %v", object.GetKind(), object.GetName(), got.Object)
		}
	}
}

// A released store is one that the first release of mlplane wrote. book.follow runs the commands under a heading of docs/operations.md.
func TestRunbookGrowsShrinksAndRecoversAReleasedStore(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t, setOptions{args: harness.WithoutControllers()})
	book := s.runbook()
	extractStore(t, fixture(".tar.gz"), s.replicas[0].DataDir)
	s.size = 1
	s.scale(1)
	s.awaitHealthy()
	// Each step is followed by a write, which every later step must keep.
	want, writes := allObjects(t, s.host.Access), 0
	expectIntact := func() {
		t.Helper()
		s.awaitHealthy()
		for _, r := range s.replicas[:s.size] {
			expectObjects(t, r.Access, want)
		}
		writes++
		createKfDef(t, s.host.Access, fmt.Sprint("step", writes))
		want = allObjects(t, s.host.Access)
	}

	book.follow("Grow to three replicas")
	expectIntact()
	for _, r := range s.replicas {
		expectFixtureObjects(t, r.Access)
	}
	s.awaitOutput("members list", true, "leader")
	harness.Contains(t, book.follow("Check the members"), s.replicas[0].peerURL, s.replicas[1].peerURL, s.replicas[2].peerURL, "leader, lag")
	s.awaitOutput("members reset --from "+s.replicas[1].peerURL, false, "needs no reset")
	s.awaitOutput("members remove https://127.0.0.9:1", false, "is not a member")
	s.awaitOutput(fmt.Sprintf("members remove %s %s %s", s.replicas[0].peerURL, s.replicas[1].peerURL, s.replicas[2].peerURL), false, "no quorum")

	book.follow("Replace a volume")
	expectIntact()
	book.follow("Shrink to one replica")
	expectIntact()
	book.follow("Grow again after shrinking")
	expectIntact()
	caBefore := harness.Read(t, filepath.Join(s.replicas[0].DataDir, "peer-ca.crt"))
	book.follow("Replace the peer CA")
	expectIntact()
	if harness.Read(t, filepath.Join(s.replicas[0].DataDir, "peer-ca.crt")) == caBefore {
		t.Error("the peer CA is unchanged")
	}

	// One replica loses its volume, and one is only down, with data that the reset makes obsolete.
	lost := s.replicas[0]
	lost.wipe(t)
	s.replicas[1].Kill()
	s.launch(lost)
	lost.awaitLog(t, "no other replica has a quorum")
	s.awaitOutput("members list", false, s.replicas[2].peerURL+": running without a leader")
	s.awaitOutput("members reset --from "+lost.peerURL, false, "has no usable data")
	book.follow("Recover from lost quorum")
	s.launch(s.replicas[1])
	expectIntact()
	harness.Eventually(t, func() error {
		listed, _ := harness.TryMlplane(t, "recovery", "--kubeconfig", s.host.Kubeconfig) // Only the list is checked.
		return harness.Missing(listed, "step1", "Observing")
	})
	s.expectNoForbiddenRequests()
	s.stopAndCompareHashes()
}

func TestTheReleasedBackupRestoresAndGrowsToThreeMembers(t *testing.T) {
	t.Parallel()
	s := newReplicaSet(t, setOptions{args: harness.WithoutControllers()})
	harness.Mlplane(t, "restore", "--data-dir", s.replicas[0].DataDir, fixture(".backup"))
	s.scale(3)
	s.awaitHealthy()
	for _, r := range s.replicas {
		expectFixtureObjects(t, r.Access)
	}
	s.stopAndCompareHashes()
}

// request sends an unsigned request to moto.
func request(method, url string) (string, error) {
	outgoing, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(outgoing)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestRunbookRestoresFromS3WithVolumesAndSecretsLost(t *testing.T) {
	t.Parallel()
	port := strconv.Itoa(harness.FreePort(t))
	harness.NewProcess(t, harness.Tool(t, "moto_server"), "--host", "127.0.0.1", "--port", port).Launch(t)
	bucket, endpoint := "http://127.0.0.1:"+port+"/example-bucket", "AWS_ENDPOINT_URL_S3=http://127.0.0.1:"+port
	harness.Eventually(t, func() error { _, err := request(http.MethodPut, bucket); return err })
	s := startReplicaSet(t, setOptions{args: harness.WithoutControllers("--backup-interval", "5s", "--backup-retention", "2"), env: []string{endpoint}})
	book := s.runbook(endpoint)
	for _, kind := range harness.AllKinds {
		harness.Create(t, s.host.Access, kind.Example(t, "default", "kept"))
	}
	want := allObjects(t, s.host.Access)

	book.follow("Send backups to S3")
	harness.Eventually(t, func() error {
		var uploads int
		for _, r := range s.replicas {
			uploads += strings.Count(r.Log(), `"Saved a backup" destination="s3"`)
		}
		listing, err := request(http.MethodGet, bucket)
		if kept := strings.Count(listing, ".json.gz.age</Key>"); err == nil && (uploads < 4 || kept != 2) {
			return fmt.Errorf("%d of %d uploads are kept", kept, uploads)
		}
		return err
	})
	for _, r := range s.replicas {
		r.wipe(t)
	}
	listing, err := request(http.MethodGet, bucket)
	harness.Check(t, err)
	keys := regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(listing, -1)
	key := "s3://example-bucket/" + keys[len(keys)-1][1]
	s.host.Kubectl(t, "", "-n", harness.SystemNamespace, "delete", "secrets", "--all")
	book.follow("Restore a Helm installation")
	s.awaitHealthy()
	for _, r := range s.replicas {
		expectObjects(t, r.Access, want)
	}

	t.Log("over volumes that still hold a cluster")
	s.replicas[0].awaitLog(t, `"Saved a backup" destination="s3"`)
	createKfDef(t, s.host.Access, "newer")
	s.scale(0)
	harness.Contains(t, harness.MlplaneFails(t, "restore", "--data-dir", s.replicas[0].DataDir, fixture(".backup")), "is replicated", "--replace")
	harness.Contains(t, book.shell("! mlplane restore --data-dir unused --backup-s3-region us-west-2 s3://example-bucket/mlplane 2>&1"), "backups of 2 stores", key)
	simulate := book.simulate
	book.simulate = func(command string) bool {
		return simulate(strings.Replace(command, "s3://example-bucket/mlplane", key, 1))
	}
	book.follow("Restore a Helm installation")
	s.awaitHealthy()
	expectObjects(t, s.replicas[2].Access, want)
}

func TestRunbookRestoresTheSingleKustomization(t *testing.T) {
	t.Parallel()
	host := harness.StartCluster(t)
	server := harness.StartServer(t, harness.ServerOptions{Host: host, Args: harness.WithoutControllers()})
	createKfDef(t, host.Access, "kept")
	want := allObjects(t, host.Access)
	book := newRunbook(t, host.Access)
	book.simulate = func(command string) bool {
		switch scale := scaleCommand.FindStringSubmatch(command); {
		case scale == nil:
			return book.runRestorePod(command, "mlplane", server.DataDir)
		case scale[1] == "0":
			server.Stop(t)
			harness.Check(t, os.RemoveAll(server.DataDir))
		default:
			server.Start(t)
		}
		return true
	}
	book.follow("Take a backup")
	book.follow("Restore the single kustomization")
	expectObjects(t, host.Access, want)
}
