package kinds

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/internal/status/statustree"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/kubeflow/v1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v1alpha2"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/validation"
)

// MPIJob describes the kind MPIJob.
var MPIJob = &Descriptor[v2beta1.MPIJob]{
	Names: Names{
		Group: v2beta1.GroupName, Kind: mpi.Kind.Kind, Plural: "mpijobs",
		Versions:    []string{v2beta1.SchemeGroupVersion.Version, v1.SchemeGroupVersion.Version, v1alpha2.SchemeGroupVersion.Version},
		ShortNames:  []string{"mj", "mpij"},
		Categories:  []string{"all", "ml"},
		Protobuf:    true,
		ChildLabels: mpi.MigratedChildLabels,
	},
	AddToScheme:      new(runtime.NewSchemeBuilder(v2beta1.AddToScheme, v1.AddToScheme, v1alpha2.AddToScheme)).AddToScheme,
	Conditions:       func(job *v2beta1.MPIJob) *[]condition.Condition { return &job.Status.Conditions },
	PrepareForCreate: mpi.PrepareForCreate,
	PrepareForUpdate: mpi.PrepareForUpdate,
	Validate:         validation.ValidateMPIJob,
	ValidateChange:   validation.ValidateMPIJobUpdate,
	State:            state.OfMPIJob,
	Tree:             statustree.MPIJob,
	Plugin: Plugin{
		Commands: []Command{Logs, History, Suspend, Resume, Retry},
		LogFlags: []string{"worker", "all-workers", "container", "previous", "attempt"},
		ChildSelector: func(name string) labels.Set {
			return mpi.Job{MPIJob: &v2beta1.MPIJob{ObjectMeta: metav1.ObjectMeta{Name: name}}}.PodLabels()
		},
		ChildResources: []schema.GroupVersionResource{
			{Version: "v1", Resource: "pods"},
			{Group: "batch", Version: "v1", Resource: "jobs"},
			{Version: "v1", Resource: "services"},
			{Version: "v1", Resource: "configmaps"},
			{Version: "v1", Resource: "secrets"},
		},
	},
	Patches: map[Command]PatchFunc[v2beta1.MPIJob]{Suspend: suspendMPIJob(true), Resume: suspendMPIJob(false), Retry: retryMPIJob},
}

func suspendMPIJob(suspend bool) PatchFunc[v2beta1.MPIJob] {
	return func(job *v2beta1.MPIJob) (Patch, error) {
		if job.Status.Finished() {
			return Patch{}, errors.New("it has finished")
		}
		patch := suspendPatch(ptr.Deref(job.Spec.RunPolicy.Suspend, false), suspend, "spec", "runPolicy", "suspend")
		if queue := job.Labels[mpi.KueueQueueLabel]; queue != "" && patch.Path != nil {
			patch.Warning = "Kueue decides when jobs of the queue " + queue + " run, and will undo this; set spec.active of the job's Workload instead"
		}
		return patch, nil
	}
}

func retryMPIJob(job *v2beta1.MPIJob) (Patch, error) {
	if !job.Status.Finished() {
		return Patch{}, errors.New("it has not finished, and retries automatically up to runPolicy.backoffLimit; suspend and resume it to restart its pods")
	}
	if !condition.IsTrue(job.Status.Conditions, v2beta1.JobFailed) {
		return Patch{}, errors.New("it has succeeded; to delete it with its logs and run it again: kubectl replace --force -f FILE")
	}
	retry := mpi.Job{MPIJob: job}.NewRetry()
	return Patch{Create: retry, Result: "retried as mpijob/" + retry.Name}, nil
}
