package lifecycle_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

// awaitUnavailable waits until an object returns 503 with every part in the reason, and fails on a 404.
func awaitUnavailable(t *testing.T, access *harness.Access, object *unstructured.Unstructured, parts ...string) (reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, err := read(access, object)
		if !apierrors.IsServiceUnavailable(err) {
			t.Fatalf("got %v, want a 503", err)
		}
		reason = err.Error()
		return harness.Missing(reason, parts...)
	})
	return reason
}

// listAll returns all objects without their resource versions, which a restore changes.
func listAll(t *testing.T, access *harness.Access) []unstructured.Unstructured {
	t.Helper()
	var all []unstructured.Unstructured
	for _, kind := range harness.AllKinds {
		list := kind.List()
		harness.Eventually(t, func() error { return access.Client.List(ctx, list) })
		all = append(all, list.Items...)
	}
	for i := range all {
		all[i].SetResourceVersion("")
	}
	return all
}

// A cluster is paired with one store: a ConfigMap records its ID. A server with another store responds with 503, never with 404.
func TestALostStoreDeletesNoPod(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: harness.WithoutControllers()})
	older, newer := filepath.Join(t.TempDir(), "older"), filepath.Join(t.TempDir(), "newer")
	for _, kind := range harness.AllKinds {
		harness.Create(t, cluster.Access, kind.Example(t, "default", "first"))
	}
	harness.Mlplane(t, "backup", "--kubeconfig", cluster.Kubeconfig, older)
	job := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "second"))
	pod := createPod(t, cluster, job)
	harness.Mlplane(t, "backup", "--kubeconfig", cluster.Kubeconfig, newer)
	before := listAll(t, cluster.Access)
	wipe := func() {
		server.Kill()
		harness.Check(t, os.RemoveAll(server.DataDir))
	}

	t.Log("with no restore")
	wipe()
	server.Args = server.Args[:len(server.Args)-2]
	server.StartDirect(t)
	awaitUnavailable(t, cluster.Access, job, "is paired with the mlplane store", "mlplane restore")
	harness.Contains(t, server.Kubectl(t, "", "get", "--raw", "/metrics"), "\nmlplane_store_withheld 1", "mlplane_controllers_running 0")
	harness.Contains(t, harness.MlplaneFails(t, "check", "--kubeconfig", cluster.Kubeconfig), "is paired with")
	harness.Contains(t, harness.MlplaneFails(t, "backup", "--kubeconfig", cluster.Kubeconfig, newer), "is paired with")
	server.Args = harness.WithoutControllers(server.Args...)

	t.Log("with no restore, and the ConfigMap that records the store's ID deleted as well")
	server.Kill()
	cluster.Kubectl(t, "", "-n", harness.SystemNamespace, "delete", "configmap", "mlplane-store")
	server.StartDirect(t)
	awaitUnavailable(t, cluster.Access, job, "is paired with the mlplane store")
	collectGarbage(t, cluster)
	harness.ExpectKept(t, cluster, pod)

	t.Log("with an older backup")
	wipe()
	harness.Mlplane(t, "restore", "--data-dir", server.DataDir, older)
	server.Start(t)
	awaitUnavailable(t, cluster.Access, job, "lacks MPIJob default/second")
	collectGarbage(t, cluster)
	harness.ExpectKept(t, cluster, pod)

	t.Log("with the right backup")
	harness.Contains(t, harness.MlplaneFails(t, "restore", "--data-dir", server.DataDir, newer), "already in use")
	server.Kill()
	harness.Contains(t, harness.MlplaneFails(t, "restore", "--data-dir", server.DataDir, newer), "--replace")
	harness.Contains(t, harness.Mlplane(t, "restore", "--data-dir", server.DataDir, "--replace", newer), "Restored 5 object(s)")
	server.Start(t)
	if difference := cmp.Diff(before, listAll(t, cluster.Access)); difference != "" {
		t.Errorf("the restored objects differ:\n%s", difference)
	}
	stale, _ := cluster.TryKubectl(t, "", "get", "--raw", harness.MPIJob.Path("default")+"?watch=true&timeoutSeconds=20&resourceVersion="+job.GetResourceVersion())
	harness.Contains(t, stale, `"code":410`)
	harness.ExpectKept(t, cluster, pod)
	expectNoForbiddenRequests(t, server)
}

// `mlplane recovery release` is the administrator's confirmation that a job which the old copy lacks is to be given up.
func TestAnOldCopyOfTheDataDirectoryDeletesNoPodUntilReleased(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: harness.WithoutControllers()})
	server.Stop(t)
	snapshot := t.TempDir()
	harness.Check(t, os.CopyFS(snapshot, os.DirFS(server.DataDir)))
	server.Start(t)
	job := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "job"))
	pod := createPod(t, cluster, job)
	harness.Eventually(t, func() error {
		var record corev1.ConfigMap
		harness.Check(t, cluster.Client.Get(ctx, client.ObjectKey{Namespace: harness.SystemNamespace, Name: "mlplane-store"}, &record))
		if record.Data["revision"] < job.GetResourceVersion() {
			return fmt.Errorf("the ConfigMap does not cover the job yet: %v", record.Data)
		}
		return nil
	})

	server.Kill()
	server.Args = append(server.Args, "--data-dir", snapshot)
	server.Start(t)
	reason := awaitUnavailable(t, cluster.Access, job, "MPIJob default/job")
	harness.ExpectKept(t, cluster, pod)

	advice := regexp.MustCompile(`run: mlplane (.*)`).FindStringSubmatch(reason)[1]
	harness.Mlplane(t, append(strings.Fields(advice), "--kubeconfig", cluster.Kubeconfig)...)
	harness.Eventually(t, func() error { return cluster.Gone(job) })
	collectGarbage(t, cluster)
	harness.Eventually(t, func() error { return cluster.Gone(pod) })
}
