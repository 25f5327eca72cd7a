package validation

import (
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// ValidateMPIJobUpdate rejects the edits that could not take effect. It does not repeat ValidateMPIJob.
func ValidateMPIJobUpdate(job, old *v2beta1.MPIJob) field.ErrorList {
	// Throughout this file, next is the new value and last the stored one.
	next, last := &job.Spec, &old.Spec
	errs := apivalidation.ValidateImmutableField(next.LaunchMode, last.LaunchMode, specPath.Child("launchMode"))
	errs = append(errs, apivalidation.ValidateImmutableField(next.LauncherKind, last.LauncherKind, specPath.Child("launcherKind"))...)
	errs = append(errs, apivalidation.ValidateImmutableField(
		ptr.Deref(next.RunPolicy.ManagedBy, v2beta1.ManagedByMPIOperator),
		ptr.Deref(last.RunPolicy.ManagedBy, v2beta1.ManagedByMPIOperator), policyPath.Child("managedBy"))...)

	suspended, wasSuspended := ptr.Deref(next.RunPolicy.Suspend, false), ptr.Deref(last.RunPolicy.Suspend, false)
	switch {
	case old.Status.Finished():
		const why = "cannot change once the job has finished: delete the job and create it again"
		errs = append(errs, forbid(runEdits(next, last), why)...)
		if wasSuspended && !suspended {
			errs = append(errs, field.Forbidden(policyPath.Child("suspend"), why))
		}
		// Kueue removes a deleted Workload's finalizer only after it has suspended the job and restored its templates, even if the job has finished.
		if stoppedNow := suspended && !wasSuspended; !stoppedNow {
			errs = append(errs, forbid(podEdits(next, last), why)...)
		}
	case suspended != wasSuspended:
		// Kueue admits and evicts with one patch of suspend and the templates.
	case !suspended:
		errs = append(errs, forbid(podEdits(next, last),
			"cannot change while pods exist: set spec.runPolicy.suspend to true in the same edit, then resume the job")...)
	}
	return errs
}

type edit struct {
	at         *field.Path
	next, last any
}

func forbid(edits []edit, why string) field.ErrorList {
	var errs field.ErrorList
	for _, e := range edits {
		if !equality.Semantic.DeepEqual(e.next, e.last) {
			errs = append(errs, field.Forbidden(e.at, why))
		}
	}
	return errs
}

// podEdits lists the fields that are built into pods.
func podEdits(next, last *v2beta1.MPIJobSpec) []edit {
	edits := []edit{
		{specPath.Child("slotsPerWorker"), next.SlotsPerWorker, last.SlotsPerWorker},
		{specPath.Child("runLauncherAsWorker"), next.RunLauncherAsWorker, last.RunLauncherAsWorker},
		{specPath.Child("mpiImplementation"), next.MPIImplementation, last.MPIImplementation},
		{specPath.Child("mpiDistribution"), next.MPIDistribution, last.MPIDistribution}, //nolint:staticcheck // Still served.
		{specPath.Child("sshAuthMountPath"), next.SSHAuthMountPath, last.SSHAuthMountPath},
		{specPath.Child("launcherCreationPolicy"), next.LauncherCreationPolicy, last.LauncherCreationPolicy},
		{specPath.Child("mainContainer"), next.MainContainer, last.MainContainer},
		{policyPath.Child("failurePolicy"), next.RunPolicy.FailurePolicy, last.RunPolicy.FailurePolicy},
	}
	edits = append(edits, roleEdits(launcherPath, next.MPIReplicaSpecs.Launcher, last.MPIReplicaSpecs.Launcher)...)
	return append(edits, roleEdits(workerPath, next.MPIReplicaSpecs.Worker, last.MPIReplicaSpecs.Worker)...)
}

func roleEdits(at *field.Path, next, last *v2beta1.ReplicaSpec) []edit {
	if next == nil || last == nil {
		return []edit{{at, next, last}}
	}
	return []edit{
		{at.Child("template"), &next.Template, &last.Template},
		{at.Child("restartPolicy"), next.RestartPolicy, last.RestartPolicy},
	}
}

// runEdits lists the fields that can change until the job finishes.
//
//nolint:staticcheck // The deprecated fields are still served.
func runEdits(next, last *v2beta1.MPIJobSpec) []edit {
	return []edit{
		{workerPath.Child("replicas"), workerCount(next), workerCount(last)},
		{specPath.Child("backoffLimit"), next.BackoffLimit, last.BackoffLimit},
		{specPath.Child("activeDeadlineSeconds"), next.ActiveDeadlineSeconds, last.ActiveDeadlineSeconds},
		{policyPath.Child("backoffLimit"), next.RunPolicy.BackoffLimit, last.RunPolicy.BackoffLimit},
		{policyPath.Child("activeDeadlineSeconds"), next.RunPolicy.ActiveDeadlineSeconds, last.RunPolicy.ActiveDeadlineSeconds},
		{policyPath.Child("schedulingPolicy"), next.RunPolicy.SchedulingPolicy, last.RunPolicy.SchedulingPolicy},
		{policyPath.Child("progressPolicy"), next.RunPolicy.ProgressPolicy, last.RunPolicy.ProgressPolicy},
		{policyPath.Child("partialPlacementTimeoutSeconds"), next.RunPolicy.PartialPlacementTimeoutSeconds, last.RunPolicy.PartialPlacementTimeoutSeconds},
	}
}
