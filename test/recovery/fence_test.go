package recovery_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

// neverNotFound polls an object until the test ends or stop is called, and fails the test on a 404.
func neverNotFound(t *testing.T, access *harness.Access, object *unstructured.Unstructured) (stop func()) {
	polling, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		wait.UntilWithContext(polling, func(ctx context.Context) {
			if err := access.Client.Get(ctx, client.ObjectKeyFromObject(object), object.DeepCopy()); apierrors.IsNotFound(err) {
				t.Errorf("the owner of a pod got a 404: %v", err)
				cancel()
			}
		}, 20*time.Millisecond)
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func awaitServed(t *testing.T, access *harness.Access, object *unstructured.Unstructured) {
	t.Helper()
	harness.Eventually(t, func() error { _, err := get(access, object); return err })
}

// A cluster is paired with one store: a ConfigMap records its ID. A server with another store responds with 503, never with 404.
func TestAnExternalEtcdChangesUnderTheRunningServer(t *testing.T) {
	t.Parallel()
	cluster, right, older := harness.StartCluster(t), t.TempDir(), t.TempDir()
	etcd := startEtcd(t, right)
	harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: append([]string{"--etcd-servers", etcd.url}, noControllers...)})
	first := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "first"))
	reused := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "reused"))
	etcd.Kill()
	harness.Check(t, os.CopyFS(older, os.DirFS(right)))
	etcd.restartOn(t, right)
	harness.Eventually(t, func() error { return cluster.Client.Delete(ctx, reused) })
	reused = harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "reused"))
	second := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "second"))
	pods := []client.Object{createPod(t, cluster, first), createPod(t, cluster, second), createPod(t, cluster, reused)}
	stop := neverNotFound(t, cluster.Access, second)

	t.Log("it comes back empty")
	etcd.restartOn(t, t.TempDir())
	awaitUnavailable(t, cluster.Access, second, "is paired with the mlplane store")
	if printed, err := harness.TryMlplane(t, "check", "--kubeconfig", cluster.Kubeconfig); err == nil || !strings.Contains(printed, "is paired with") {
		t.Errorf("check: %v\n%s", err, printed)
	}
	cluster.AwaitGarbageCollector(t)
	harness.ExpectKept(t, cluster, pods...)

	t.Log("it gets its data back")
	etcd.restartOn(t, right)
	awaitServed(t, cluster.Access, second)
	awaitHolds(t, cluster.Access, nil) // No object is observe-only, as it would be after a restore.

	t.Log("it comes back with an older copy")
	etcd.restartOn(t, older)
	awaitUnavailable(t, cluster.Access, second, "lacks MPIJob default/second")
	awaitUnavailable(t, cluster.Access, reused, "lacks MPIJob default/reused")
	awaitServed(t, cluster.Access, first)
	cluster.Restart(t, "kube-controller-manager")
	cluster.AwaitGarbageCollector(t)
	harness.ExpectKept(t, cluster, pods...)

	if printed, _ := harness.TryMlplane(t, "recovery", "release", "--all", "--kubeconfig", cluster.As(t, "someone").Kubeconfig); !strings.Contains(printed, "forbidden") {
		t.Errorf("a user without a role got: %s", printed)
	}
	stop()
	runDocumented(t, cluster.Access, "mlplane recovery release mpijob/default/train", "train", "second")
	harness.Eventually(t, func() error { return cluster.Gone(pods[1]) })
	harness.ExpectKept(t, cluster, pods[0], pods[2])
}

func TestAStandaloneServerNoticesAnEmptiedEtcd(t *testing.T) {
	t.Parallel()
	right := t.TempDir()
	etcd := startEtcd(t, right)
	server := harness.StartServer(t, harness.ServerOptions{Args: append([]string{"--etcd-servers", etcd.url}, noControllers...)})
	job := harness.Create(t, server.Access, harness.MPIJob.Example(t, "default", "job"))
	neverNotFound(t, server.Access, job)
	etcd.restartOn(t, t.TempDir())
	awaitUnavailable(t, server.Access, job, "etcd has changed under the running mlplane server")
	etcd.restartOn(t, right)
	awaitServed(t, server.Access, job)
}

// awaitDiscoveryFailure waits until the host cluster's discovery fails for exactly the API groups in want.
func awaitDiscoveryFailure(t *testing.T, cluster *harness.Cluster, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, _, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerGroupsAndResources()
		versions, _ := discovery.GroupDiscoveryFailedErrorGroups(err)
		failed := sets.New[string]()
		for version := range versions {
			failed.Insert(version.Group)
		}
		if !failed.Equal(sets.New(want...)) {
			return fmt.Errorf("discovery fails for %v, want %v", sets.List(failed), want)
		}
		return nil
	})
}

// expectWorkingQuota restarts the controller manager, and waits until it has calculated the usage of a new quota.
func expectWorkingQuota(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	cluster.Restart(t, "kube-controller-manager")
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace(t), Name: "pods"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}},
	}
	harness.Check(t, cluster.Client.Create(ctx, quota))
	harness.Eventually(t, func() error {
		if err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota); err != nil || len(quota.Status.Used) == 0 {
			return errors.Join(err, errors.New("the quota controller has not calculated the usage"))
		}
		return nil
	})
}

func TestAWrongStoreLeavesQuotasWorkingAndCanBeAccepted(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster, Args: noControllers})
	job := harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "job"))
	pod := createPod(t, cluster, job)
	server.Kill()
	harness.Check(t, os.RemoveAll(server.DataDir))
	server.StartDirect(t)
	message := awaitUnavailable(t, cluster.Access, job, "is paired with the mlplane store")
	awaitDiscoveryFailure(t, cluster, harness.MPIJob.Group, harness.TuningJob.Group, harness.KfDef.Group)
	expectWorkingQuota(t, cluster)
	cluster.AwaitGarbageCollector(t)

	const showReason = "kubectl -n mlplane-system get configmap mlplane-registration -o yaml"
	harness.Contains(t, harness.Read(t, harness.Path("docs", "recovery.md")), showReason)
	harness.Contains(t, cluster.Kubectl(t, "", strings.Fields(showReason)[1:]...), "is paired with")

	cluster.Kubectl(t, "", strings.Fields(regexp.MustCompile(`run: kubectl (.*)`).FindStringSubmatch(message)[1])...)
	awaitUnavailable(t, cluster.Access, job, "lacks MPIJob default/job")
	awaitDiscoveryFailure(t, cluster)
	cluster.AwaitGarbageCollector(t)
	harness.ExpectKept(t, cluster, pod)
}
