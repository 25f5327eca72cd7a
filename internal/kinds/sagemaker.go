package kinds

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/internal/status/statustree"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/pkg/apis/sagemaker/validation"
)

var (
	errPauseTuningJob = errors.New("a tuning job cannot be paused in SageMaker; `kubectl mlplane stop` ends it and keeps its trials, and a warm start can build on them")
	errRetryTuningJob = errors.New("a tuning job runs only once, and failed calls to AWS are retried automatically; to run it again, create another object")
	errPauseEndpoint  = errors.New("an endpoint cannot be paused in SageMaker; deleting the object deletes the endpoint, and stops its charges")
)

// TuningJob describes the kind HyperparameterTuningJob.
var TuningJob = &Descriptor[v1.HyperparameterTuningJob]{
	Names: Names{
		Group: v1.GroupName, Kind: "HyperparameterTuningJob", Plural: "hyperparametertuningjobs",
		Versions: []string{v1.SchemeGroupVersion.Version}, Categories: []string{"ml"},
	},
	AddToScheme: v1.AddToScheme,
	Conditions:  func(job *v1.HyperparameterTuningJob) *[]condition.Condition { return &job.Status.Conditions },
	PrepareExported: func(job *v1.HyperparameterTuningJob) []string {
		return adoptExported(&job.ObjectMeta, &job.Spec.CommonSpec, &job.Spec.HyperParameterTuningJobName, job.Status.SageMakerHyperParameterTuningJobName)
	},
	Validate:       validation.ValidateTuningJob,
	ValidateChange: validation.ValidateTuningJobChange,
	State:          state.OfTuningJob,
	Tree:           statustree.TuningJob,
	Plugin:         Plugin{Commands: []Command{Logs, Trials, Stop}, LogFlags: []string{"trial"}},
	Patches: map[Command]PatchFunc[v1.HyperparameterTuningJob]{
		Suspend: unsupported[v1.HyperparameterTuningJob](errPauseTuningJob),
		Resume:  unsupported[v1.HyperparameterTuningJob](errPauseTuningJob),
		Retry:   unsupported[v1.HyperparameterTuningJob](errRetryTuningJob),
		Stop:    stopTuningJob,
	},
}

// HostingDeployment describes the kind HostingDeployment.
var HostingDeployment = &Descriptor[v1.HostingDeployment]{
	Names: Names{
		Group: v1.GroupName, Kind: "HostingDeployment", Plural: "hostingdeployments",
		Versions: []string{v1.SchemeGroupVersion.Version}, Categories: []string{"ml"},
	},
	AddToScheme: v1.AddToScheme,
	Conditions:  func(d *v1.HostingDeployment) *[]condition.Condition { return &d.Status.Conditions },
	PrepareExported: func(d *v1.HostingDeployment) []string {
		return adoptExported(&d.ObjectMeta, &d.Spec.CommonSpec, &d.Spec.EndpointName, d.Status.EndpointName)
	},
	Validate:       validation.ValidateHostingDeployment,
	ValidateChange: validation.ValidateHostingDeploymentChange,
	State:          state.OfHostingDeployment,
	Tree:           statustree.HostingDeployment,
	Plugin: Plugin{
		Commands: []Command{Logs, Plan, Retry},
		LogFlags: []string{"variant"},
		NewPlan:  func() runtime.Object { return &v1.HostingDeploymentPlan{} },
	},
	Patches: map[Command]PatchFunc[v1.HostingDeployment]{
		Suspend: unsupported[v1.HostingDeployment](errPauseEndpoint),
		Resume:  unsupported[v1.HostingDeployment](errPauseEndpoint),
		Retry:   retryRollout,
	},
}

// adoptExported makes an exported object adopt the SageMaker resource named in its status, instead of creating a second one.
// An export is recognized by the finalizer, which a hand-written manifest does not have.
func adoptExported(object *metav1.ObjectMeta, spec *v1.CommonSpec, specName *string, statusName string) (warnings []string) {
	if statusName == "" || !slices.Contains(object.Finalizers, v1.Finalizer) || (*specName != "" && *specName != statusName) {
		return nil
	}
	*specName, spec.AdoptExisting = statusName, new(true)
	return []string{"spec.adoptExisting: set, so that this exported object takes over " + statusName + "; remove its status to create a new resource instead"}
}

func stopTuningJob(job *v1.HyperparameterTuningJob) (Patch, error) {
	switch {
	case job.Status.CompletionTime != nil:
		return Patch{Result: "has already finished"}, nil
	case job.Spec.Stop != nil && *job.Spec.Stop:
		return Patch{Result: "is already set to stop"}, nil
	}
	return Patch{Path: []string{"spec", "stop"}, Value: true, Result: "will be stopped"}, nil
}

// retryRollout requires a failed rollout (a creation or update of the endpoint), which prevents redeploying a healthy endpoint by accident.
func retryRollout(deployment *v1.HostingDeployment) (Patch, error) {
	switch ready := condition.Find(deployment.Status.Conditions, condition.Ready); {
	case deployment.DeletionTimestamp != nil:
		return Patch{}, errors.New("it is being deleted")
	case ready == nil || ready.ObservedGeneration != deployment.Generation:
		return Patch{}, errors.New("its last edit has not been tried yet")
	case !state.NeedsRedeploy(ready.Reason):
		return Patch{}, fmt.Errorf("no rollout has failed (%s: %s); to replace the instances anyway, change spec.redeploy", ready.Reason, ready.Message)
	}
	return timestampPatch("will be rolled out again", "spec", "redeploy"), nil
}
