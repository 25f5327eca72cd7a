// Package lifecycle_test tests installation, crashes, lost stores, migration from CRDs and uninstallation.
package lifecycle_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var ctx = context.Background()

func read(access *harness.Access, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	current := object.DeepCopy()
	return current, access.Client.Get(ctx, client.ObjectKeyFromObject(object), current)
}

// awaitReport waits until the server's report on an APIService has every part.
func awaitReport(t *testing.T, cluster *harness.Cluster, apiService string, parts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var report corev1.ConfigMap
		err := cluster.Client.Get(ctx, client.ObjectKey{Namespace: harness.SystemNamespace, Name: "mlplane-registration"}, &report)
		return errors.Join(err, harness.Missing("<"+report.Data[apiService]+">", parts...))
	})
}

func ownedBy(owner *unstructured.Unstructured, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), Name: name,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())},
	}
}

var podSpec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "mpi", Image: "test.local/mpi:1"}}}

func createPod(t *testing.T, cluster *harness.Cluster, owner *unstructured.Unstructured) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: ownedBy(owner, owner.GetName()+"-worker-0"), Spec: podSpec}
	harness.Check(t, cluster.Client.Create(ctx, pod))
	return pod
}

// collectGarbage restarts the garbage collector, which then looks up every owner, and waits until it has deleted a test object.
func collectGarbage(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	cluster.Restart(t, "kube-controller-manager")
	cluster.AwaitGarbageCollector(t)
}

func expectNoForbiddenRequests(t *testing.T, server *harness.Server) {
	t.Helper()
	if forbidden := server.ForbiddenRequests(); len(forbidden) > 0 {
		t.Errorf("mlplane lacks permissions:\n%s", strings.Join(forbidden, "\n"))
	}
}
