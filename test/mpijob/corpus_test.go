//go:build corpus

package mpijob

import (
	"cmp"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// With no node, the images and hosts that these manifests name are never contacted.
func TestOtherPeoplesManifestsYieldPodsThatTheHostAccepts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(filepath.Join(harness.Shared(t, "corpus", "mpijob"), "*.yaml"))
	harness.Check(t, err)
	if len(files) == 0 {
		t.Fatal("no manifests")
	}
	rejected := map[string][]string{
		"v1-upstream-mxnet-invalid.yaml": {"spec.mpiReplicaSpecs.Launcher"},
		"v1alpha2-kfp-job.yaml":          {"metadata.name", "spec.runPolicy.cleanPodPolicy"},
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			d, manifest := newDemo(t), &unstructured.Unstructured{}
			harness.Check(t, yaml.Unmarshal([]byte(harness.Read(t, file)), manifest))
			manifest.SetNamespace(d.namespace)
			if fields := rejected[filepath.Base(file)]; fields != nil {
				d.expectRejection(d.client.Create(t.Context(), manifest), fields...)
				return
			}
			harness.Check(t, d.client.Create(t.Context(), manifest))
			roles := await[v2beta1.MPIJob](d, manifest.GetName()).Spec.MPIReplicaSpecs
			pod := roles.Worker.Template.Spec
			if account := cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount); account != "" {
				harness.Check(t, d.client.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: d.meta(account)}))
			}
			d.eventually("all workers exist", func() bool { return len(d.pods("worker")) == int(*roles.Worker.Replicas) })
			for _, worker := range d.pods("worker") {
				d.write(&worker, running)
			}
			d.write(d.launcher(), assignPodIP)
			// This waits until the controller has told the launcher's init container to stop waiting for the workers.
			d.launcher(allowedToStart)
		})
	}
}
