//go:build corpus

package kfdef

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestKubeflow2026(t *testing.T) {
	f := newFixture(t, nil)
	jobs := f.namespace
	f.namespace = "kubeflow"
	f.load(harness.Shared(t, "corpus", "kfdef-repos", "kubeflow-2026-no-webhooks.kfdef.yaml"), "kubeflow-manifests-2026-04-subset.tar.gz")
	bystander := configMap("bystander", "")
	f.add(namespace("kubeflow"))
	f.add(bystander)
	start := time.Now()
	f.create(f.Access)
	// Each step has a deadline of its own, for a slow machine. The inventory lists the objects that the KfDef manages.
	f.until(func(k *kfdefv1.KfDef) bool { return len(k.Status.Inventory) > 0 })
	f.until(func(k *kfdefv1.KfDef) bool { return k.Status.ObservedGeneration > 0 })
	f.await(kfdefv1.ConditionApplied, "Applied")
	inventory := f.kfdef.Status.Inventory
	rendered := 0
	for _, application := range f.kfdef.Status.Applications {
		rendered += int(application.Objects)
	}
	t.Logf("%d objects rendered and %d applied in %s", rendered, len(inventory), time.Since(start))
	if rendered != 187 {
		t.Errorf("%d objects were rendered", rendered)
	}

	// The manifests have CRDs in kubeflow.org/v1, which our APIService for MPIJobs must not shadow.
	notebook := `{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: mine}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}}`
	f.add(notebook)
	job := harness.Path("artifacts", "examples", "mpijob", "basic.yaml")
	f.Kubectl(t, "", "create", "-n", jobs, "-f", job)
	f.awaitText("{apiVersion: v1, kind: Pod, metadata: {name: allreduce-worker-0, namespace: "+jobs+"}}", "kind: MPIJob")

	before := f.writes(inventory)
	f.refetchSameRevision()
	fetches := f.requests.Load()
	f.restartAndAwaitReconcile()
	if diff := cmp.Diff(before, f.writes(inventory)); diff != "" || f.requests.Load() != fetches {
		t.Errorf("a second reconcile and a restart fetched %d times, and wrote:\n%s", f.requests.Load()-fetches, diff)
	}

	f.uninstall()
	var left []string
	for _, entry := range inventory {
		if object, err := f.metadataOf(entry); err == nil {
			left = append(left, object.Name)
		}
	}
	if diff := cmp.Diff([]string{"kubeflow", "notebooks.kubeflow.org", "profiles.kubeflow.org"}, left); diff != "" {
		t.Errorf("what is left: %s", diff)
	}
	f.expect(true, bystander, notebook)
	f.Kubectl(t, "", "delete", "-n", jobs, "-f", job)
}

func (f *fixture) metadataOf(entry kfdefv1.InventoryEntry) (*metav1.PartialObjectMetadata, error) {
	object := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: entry.APIVersion, Kind: entry.Kind}}
	err := f.Client.Get(f.ctx, client.ObjectKey{Namespace: entry.Namespace, Name: entry.Name}, object)
	if err != nil && !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
		f.t.Fatal(err)
	}
	return object, err
}

// writes gives the version of each object, and counts the real applies that kube-apiserver has served. The controller manager applies ClusterRoles too.
func (f *fixture) writes(inventory []kfdefv1.InventoryEntry) map[string]string {
	counts := map[string]string{}
	for line := range strings.Lines(f.Kubectl(f.t, "", "get", "--raw", "/metrics")) {
		series, count, _ := strings.Cut(line, " ")
		if strings.HasPrefix(series, "apiserver_request_total{") && strings.Contains(series, `verb="APPLY"`) && strings.Contains(series, `dry_run=""`) &&
			strings.Contains(series, `subresource=""`) && !strings.Contains(series, `resource="clusterroles"`) {
			counts[series] = count
		}
	}
	if len(counts) == 0 {
		f.t.Fatal("kube-apiserver's metrics count no applies")
	}
	for _, entry := range inventory {
		object, err := f.metadataOf(entry)
		harness.Check(f.t, err)
		version := object.ResourceVersion
		if entry.Kind == "Deployment" || entry.Kind == "PersistentVolumeClaim" || entry.Kind == "HorizontalPodAutoscaler" {
			// The controller manager is still writing their status.
			version = fmt.Sprint(object.UID, object.Generation)
		}
		counts[fmt.Sprint(entry.ObjectReference)] = version
	}
	return counts
}

// refetchSameRevision makes the controller download the unchanged source again, and waits until it has.
func (f *fixture) refetchSameRevision() {
	f.requestRefetch()
	f.until(func(k *kfdefv1.KfDef) bool {
		return k.Status.LastHandledRefetch == k.Annotations[kfdefv1.RefetchAnnotation]
	})
}

// restartAndAwaitReconcile clears a field that only the end of a reconcile sets, and waits until a new server has set it.
func (f *fixture) restartAndAwaitReconcile() {
	harness.Check(f.t, f.Client.Status().Patch(f.ctx, f.kfdef, client.RawPatch(types.MergePatchType, []byte(`{"status":{"observedGeneration":0}}`))))
	f.server.Kill()
	f.server.Start(f.t)
	f.until(func(k *kfdefv1.KfDef) bool { return k.Status.ObservedGeneration == k.Generation })
}
