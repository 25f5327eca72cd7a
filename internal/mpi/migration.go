package mpi

import (
	"cmp"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/mlplane/mlplane/pkg/apis/kubeflow/v1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// PrepareForMigration sets the defaults of a job that is migrated from a CRD, so that it behaves as it did under its previous operator.
// That operator's API version is the one in which the status was written.
func PrepareForMigration(job *v2beta1.MPIJob, storedVersion string) {
	version, manager := storedVersion, ""
	for _, entry := range job.ManagedFields {
		if entry.Subresource == "status" {
			version, manager = path.Base(entry.APIVersion), entry.Manager
		}
	}
	// training-operator, which serves only v1, deletes the whole job after the TTL. mpi-operator does not.
	if policy := &job.Spec.RunPolicy; version == v1.SchemeGroupVersion.Version && !strings.Contains(manager, operatorName) {
		policy.DeleteAfterFinishedSeconds = cmp.Or(policy.DeleteAfterFinishedSeconds, policy.TTLSecondsAfterFinished)
	}
	PrepareForCreate(job, version)
}

// MigratedChildLabels returns the labels by which the controller finds a child that an earlier operator made.
func MigratedChildLabels(jobName string, child metav1.Object) map[string]string {
	j := Job{MPIJob: &v2beta1.MPIJob{ObjectMeta: metav1.ObjectMeta{Name: jobName}}}
	if _, isWorker := j.workerIndex(child.GetName()); isWorker {
		return j.roleLabels(roleWorker)
	}
	if child.GetName() == j.LauncherName() {
		return j.roleLabels(roleLauncher)
	}
	return j.PodLabels()
}
