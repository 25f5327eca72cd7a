// Package mpijob serves MPIJobs.
package mpijob

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/internal/readiness"
	"github.com/mlplane/mlplane/internal/store"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/kubeflow/v1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v1alpha2"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/validation"
)

// New describes the kind to the store.
func New(env store.Environment, options mpi.Options) (store.Kind, error) {
	schemes := runtime.NewSchemeBuilder(v2beta1.AddToScheme, v1.AddToScheme, v1alpha2.AddToScheme, addScale)
	definition := &store.Definition[v2beta1.MPIJob, v2beta1.MPIJobSpec, v2beta1.JobStatus]{
		Names: store.Names{
			Group: v2beta1.GroupName, Kind: mpi.Kind.Kind, Plural: resource.Resource,
			Versions:    []string{v2beta1.SchemeGroupVersion.Version, v1.SchemeGroupVersion.Version, v1alpha2.SchemeGroupVersion.Version},
			ShortNames:  []string{"mj", "mpij"},
			Categories:  []string{"all", "ml"},
			ChildLabels: mpi.AdoptedChildLabels,
		},
		AddToScheme:    schemes.AddToScheme,
		Conditions:     func(status *v2beta1.JobStatus) *[]condition.Condition { return &status.Conditions },
		Prepare:        prepare,
		PrepareStatus:  keepAttempt,
		Validate:       validation.ValidateMPIJob,
		ValidateChange: validation.ValidateMPIJobUpdate,
		Adopt:          mpi.Adopt,
		Columns:        columns,
		Subresources: func(jobs store.Objects[v2beta1.MPIJob]) map[string]rest.Storage {
			return map[string]rest.Storage{"scale": &scaleREST{jobs}}
		},
	}
	if env.Host != nil {
		pods, err := corev1client.NewForConfig(env.Host)
		if err != nil {
			return nil, fmt.Errorf("connecting to the host to check pod templates: %w", err)
		}
		definition.Admit = newDryRunner(pods, options).admit
	}
	return definition, nil
}

var resource = v2beta1.SchemeGroupVersion.WithResource("mpijobs").GroupResource()

func prepare(ctx context.Context, job, old *v2beta1.MPIJob) {
	if old == nil {
		mpi.PrepareForCreate(job, store.RequestVersion(ctx))
	} else {
		mpi.PrepareForUpdate(job, old, store.RequestVersion(ctx))
	}
}

// keepAttempt guards the record by which pods are deleted. A client built on mpi-operator's types would drop it.
func keepAttempt(ctx context.Context, job, old *v2beta1.MPIJob) {
	if !store.IsOwnRequest(ctx) {
		job.Status.Attempt = old.Status.Attempt
	}
}

// maxMessageWidth keeps a launcher's log from filling the table.
const maxMessageWidth = 160

var columns = []store.Column[v2beta1.MPIJob]{
	{Name: "State", Description: "The job's current condition.", Cell: func(job *v2beta1.MPIJob) string {
		return mpi.Job{MPIJob: job}.State()
	}},
	{Name: "Ready", Description: "Whether the job runs or has succeeded.", Cell: func(job *v2beta1.MPIJob) string {
		status, _ := readiness.Summary(job.Status.Conditions)
		return status
	}},
	{Name: "Workers", Description: "Running workers, and the number wanted.", Cell: func(job *v2beta1.MPIJob) string {
		return fmt.Sprintf("%d/%d", runningWorkers(job), mpi.Job{MPIJob: job}.Workers())
	}},
	{Name: "Launch", Description: "How mpirun reaches the workers.", Wide: true, Cell: func(job *v2beta1.MPIJob) string {
		return string(job.Spec.LaunchMode)
	}},
	{Name: "Message", Description: "What the job is doing, or what holds it up.", Cell: func(job *v2beta1.MPIJob) string {
		_, message := readiness.Summary(job.Status.Conditions)
		if len(message) > maxMessageWidth {
			return strings.ToValidUTF8(message[:maxMessageWidth-3], "") + "..."
		}
		return message
	}},
}

func runningWorkers(job *v2beta1.MPIJob) int32 {
	return ptr.Deref(job.Status.ReplicaStatuses.Worker, v2beta1.ReplicaStatus{}).Active
}
