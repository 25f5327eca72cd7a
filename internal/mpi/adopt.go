package mpi

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// Adopt gives a job from a CRD the defaults of a new one. It is launched as its old operator
// launched it, and that operator's version is the one in which the status was written.
func Adopt(job *v2beta1.MPIJob, storedVersion string) {
	version := storedVersion
	for _, entry := range job.ManagedFields {
		if entry.Subresource == "status" {
			version = path.Base(entry.APIVersion)
		}
	}
	PrepareForCreate(job, version)
}

// AdoptedChildLabels returns the labels by which the controller finds a child that an earlier operator made.
func AdoptedChildLabels(jobName string, child metav1.Object) map[string]string {
	j := Job{MPIJob: &v2beta1.MPIJob{ObjectMeta: metav1.ObjectMeta{Name: jobName}}}
	if _, isWorker := j.workerIndex(child.GetName()); isWorker {
		return j.roleLabels(roleWorker)
	}
	if child.GetName() == j.LauncherName() {
		return j.roleLabels(roleLauncher)
	}
	return j.PodLabels()
}
