package crdmigration

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/kinds"
)

func newCRD(kind string, versions ...string) *crd {
	plural := strings.ToLower(kind) + "s"
	definition := &crd{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kubeflowGroup}}
	definition.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural}
	for _, version := range versions {
		definition.Spec.Versions = append(definition.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: version, Served: true})
	}
	return definition
}

func kubeflow(definitions ...*crd) Group {
	return Group{Group: genericregistry.Groups([]genericregistry.Names{kinds.MPIJob.Names})[0], CRDs: definitions}
}

func TestDroppingAVersionNeedsConsent(t *testing.T) {
	var job unstructured.Unstructured
	job.SetNamespace("vision")
	job.SetManagedFields([]metav1.ManagedFieldsEntry{
		{Manager: "argocd", APIVersion: "kubeflow.org/v1"},
		{Manager: "operator", APIVersion: "kubeflow.org/v1", Subresource: "status"},
	})
	for name, c := range map[string]struct {
		crds   []*crd
		agreed []string
		want   string
	}{
		"alone":                       {crds: []*crd{newCRD("MPIJob", "v1")}},
		"neighbour in unused version": {crds: []*crd{newCRD("MPIJob", "v2beta1"), newCRD("TFJob", "v1")}},
		"neighbour in the same version": {
			crds: []*crd{newCRD("MPIJob", "v1"), newCRD("TFJob", "v1")},
			want: `Python SDK; existing objects were written by "argocd" in vision: convert`,
		},
		"consent":                    {crds: []*crd{newCRD("MPIJob", "v1"), newCRD("TFJob", "v1")}, agreed: []string{"kubeflow.org/v1"}},
		"consent to another version": {crds: []*crd{newCRD("MPIJob", "v1"), newCRD("TFJob", "v1")}, agreed: []string{"kubeflow.org/v1alpha2"}, want: "--drop-versions kubeflow.org/v1"},
		"version that mlplane lacks": {crds: []*crd{newCRD("MPIJob", "v1alpha1", "v1")}, want: "--drop-versions kubeflow.org/v1alpha1"},
	} {
		var result Preflight
		result.checkVersions(kubeflow(c.crds...), c.crds[0], []unstructured.Unstructured{job}, c.agreed)
		if got := strings.Join(result.Obstacles, "\n"); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: obstacles are %q, want %q", name, got, c.want)
		}
	}
}

func TestAdviceKeepsOtherKindsRunning(t *testing.T) {
	const training = "registry.example/kubeflow/training-operator:v1.9.3"
	shared := kubeflow(newCRD("MPIJob", "v1"), newCRD("Notebook", "v1"), newCRD("PyTorchJob", "v1"), newCRD("TFJob", "v1"))
	for name, c := range map[string]struct {
		group      Group
		image      string
		args       []string
		status     appsv1.DeploymentStatus
		replicas   int32
		wantSuffix string
	}{
		"all kinds":         {group: shared, image: training, replicas: 1, wantSuffix: ": --enable-scheme=pytorchjob --enable-scheme=tfjob"},
		"MPIJob and TFJob":  {group: shared, image: training, replicas: 1, args: []string{"--enable-scheme", "MPIJob", "-enable-scheme=tfjob"}, wantSuffix: ": --enable-scheme=tfjob"},
		"MPIJob only":       {group: shared, image: training, replicas: 1, args: []string{"--enable-scheme=mpijob"}, wantSuffix: "--replicas 0)"},
		"no other CRD":      {group: kubeflow(newCRD("MPIJob", "v1")), image: training, replicas: 1, wantSuffix: "--replicas 0)"},
		"MPIJob left out":   {group: shared, image: training, replicas: 1, args: []string{"--enable-scheme=tfjob"}},
		"old pod remains":   {group: shared, image: training, replicas: 1, args: []string{"--enable-scheme=tfjob"}, status: appsv1.DeploymentStatus{Replicas: 2, UpdatedReplicas: 1}, wantSuffix: "may reconcile MPIJobs"},
		"mpi-operator":      {group: shared, image: "mpioperator/mpi-operator:0.8.2", replicas: 1, wantSuffix: "--replicas 0)"},
		"still scaling":     {group: shared, image: "mpioperator/mpi-operator:0.8.2", status: appsv1.DeploymentStatus{Replicas: 1}, wantSuffix: "--replicas 0)"},
		"scaled to zero":    {group: shared, image: training},
		"unrelated program": {group: shared, image: "nginx", replicas: 1},
	} {
		deployment := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: &c.replicas}, Status: c.status}
		deployment.Spec.Template.Spec.Containers = []corev1.Container{{Image: c.image, Args: c.args}}
		if got := c.group.checkDeployment(deployment); !strings.HasSuffix(got, c.wantSuffix) || (got == "") != (c.wantSuffix == "") {
			t.Errorf("%s: got %q, want the suffix %q", name, got, c.wantSuffix)
		}
	}
}

// The phases are those of an adoption: the migration of a CRD's objects into mlplane's store.
func TestPhasesDecideWhetherACRDConflicts(t *testing.T) {
	for _, c := range []struct {
		phase                       string
		served, conflicts, adopting bool
	}{
		{phase: notStarted, served: true, conflicts: true},
		{phase: notStarted, conflicts: true},
		{phase: copying, served: true, conflicts: true, adopting: true},
		{phase: unserved, conflicts: true, adopting: true},
		{phase: done},
		{phase: done, served: true, conflicts: true},
	} {
		definition := newCRD("MPIJob", "v1")
		definition.Spec.Versions[0].Served = c.served
		setPhase(definition, c.phase)
		if group := kubeflow(definition); (len(group.ConflictingCRDs()) > 0) != c.conflicts || group.IsBeingAdopted() != c.adopting {
			t.Errorf("%+v: conflicting CRDs: %d, being adopted: %t", c, len(group.ConflictingCRDs()), group.IsBeingAdopted())
		}
	}
}

// The cascade finalizer marks the objects whose children mlplane deletes itself, in place of the garbage collector.
func TestOnlyAChangeOfVersionAddsTheCascadeFinalizer(t *testing.T) {
	for version, want := range map[string]bool{"v2beta1": false, "v1": true} {
		objects := make([]unstructured.Unstructured, 1)
		markForCascade(newCRD("MPIJob", version, migrationVersion), kinds.MPIJob.Names, objects)
		if got := slices.Contains(objects[0].GetFinalizers(), CascadeKey); got != want {
			t.Errorf("CRD in %s: has the finalizer: %t, want %t", version, got, want)
		}
	}
}
