package kfdef

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestExampleInstallsAndDeletesWithKubectl(t *testing.T) {
	t.Parallel()
	dir, files := harness.Path("artifacts", "examples", "kfdef"), repo{}
	manifests := os.DirFS(dir + "/manifests")
	harness.Check(t, fs.WalkDir(manifests, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = harness.Read(t, dir+"/manifests/"+name)
		}
		return err
	}))
	f := newFixture(t, files)
	f.kfdef.Name = "greeter"
	f.Kubectl(t, strings.ReplaceAll(harness.Read(t, dir+"/basic.yaml"), "http://127.0.0.1:8879", f.source.URL), "apply", "-n", f.namespace, "-f", "-")
	f.await("Ready", "Progressing", "Deployment "+f.namespace+"/greeter")
	harness.Contains(t, f.Kubectl(t, "", "get", "configmap,service", "-n", f.namespace, "-o", "yaml"), "Hello from a KfDef", "kind: Service")

	f.markPodsReady()
	f.Kubectl(t, "", "wait", "-n", f.namespace, "--for=condition=Available", "--timeout=2m", "kfdef/greeter")
	harness.Contains(t, strings.Join(strings.Fields(f.Kubectl(t, "", "get", "kfdef", "-n", f.namespace)), " "), "greeter Running True Ready 1/1 3")
	harness.Contains(t, f.text(f.live(namespace(f.namespace))), "control-plane: kubeflow", "katib-metricscollector-injection: enabled")
	f.Kubectl(t, "", "delete", "-n", f.namespace, "kfdef/greeter")
	harness.Contains(t, f.Kubectl(t, "", "get", "deployment,service", "-n", f.namespace), "No resources found")
}

// markPodsReady does what a kubelet would.
func (f *fixture) markPodsReady() {
	var pods corev1.PodList
	harness.Eventually(f.t, func() error {
		if err := f.Client.List(f.ctx, &pods, client.InNamespace(f.namespace)); err != nil || len(pods.Items) == 0 {
			return fmt.Errorf("there are no pods: %w", err)
		}
		pod := &pods.Items[0]
		pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		return f.Client.Status().Update(f.ctx, pod)
	})
}

func TestKubeflow2026(t *testing.T) {
	dir := harness.Shared(t, "corpus", "kfdef-repos")
	f := newFixture(t, nil)
	f.answer(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, dir+"/kubeflow-manifests-2026-04-subset.tar.gz")
	})
	jobs := f.namespace
	f.namespace, f.kfdef = "kubeflow", &kfdefv1.KfDef{}
	harness.Check(t, yaml.Unmarshal([]byte(harness.Read(t, dir+"/kubeflow-2026-no-webhooks.kfdef.yaml")), f.kfdef))
	f.kfdef.Spec.Repos[0].URI = f.source.URL
	bystander := configMap("bystander", "")
	f.add(namespace("kubeflow"))
	f.add(bystander)
	start := time.Now()
	f.create(f.Access)
	// Each step has a deadline of its own, for a slow machine.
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

	// The tree brings CRDs in kubeflow.org/v1, which MPIJobs must leave to them.
	notebook := `{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: mine}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}}`
	f.add(notebook)
	job := harness.Path("artifacts", "examples", "mpijob", "basic.yaml")
	f.Kubectl(t, "", "create", "-n", jobs, "-f", job)
	f.awaitText("{apiVersion: v1, kind: Pod, metadata: {name: allreduce-worker-0, namespace: "+jobs+"}}", "kind: MPIJob")

	before := f.writes(inventory)
	f.upgradeInPlace()
	fetches := f.requests.Load()
	f.restartAndAwaitPass()
	if diff := cmp.Diff(before, f.writes(inventory)); diff != "" || f.requests.Load() != fetches {
		t.Errorf("a second pass and a restart fetched %d times, and wrote:\n%s", f.requests.Load()-fetches, diff)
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

// writes gives the version of each object, and counts the real applies that the host has served. The controller manager applies ClusterRoles too.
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
		f.t.Fatal("the host's metrics count no applies")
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

// upgradeInPlace has the same revision fetched again.
func (f *fixture) upgradeInPlace() {
	f.requestRefetch()
	f.until(func(k *kfdefv1.KfDef) bool {
		return k.Status.LastHandledRefetch == k.Annotations[kfdefv1.RefetchAnnotation]
	})
}

// restartAndAwaitPass spoils a field that only the end of a pass sets, and waits until a new server has mended it.
func (f *fixture) restartAndAwaitPass() {
	harness.Check(f.t, f.Client.Status().Patch(f.ctx, f.kfdef, client.RawPatch(types.MergePatchType, []byte(`{"status":{"observedGeneration":0}}`))))
	f.server.Kill()
	f.server.Start(f.t)
	f.until(func(k *kfdefv1.KfDef) bool { return k.Status.ObservedGeneration == k.Generation })
}
