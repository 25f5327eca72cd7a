// Package mpijob serves MPIJobs.
package mpijob

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	restclient "k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/logrest"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// New returns the server's definition of MPIJob.
func New(env genericregistry.Environment, options mpi.Options) (genericregistry.Kind, error) {
	logs, err := newPodLogs(env)
	if err != nil {
		return nil, err
	}
	definition := &genericregistry.Definition[v2beta1.MPIJob, v2beta1.MPIJobSpec, v2beta1.JobStatus]{
		Descriptor:       kinds.MPIJob,
		SubresourceTypes: runtime.NewSchemeBuilder(addScale, genericregistry.AddQuery[v2beta1.MPIJobLogOptions]),
		Prepare:          func(_ context.Context, job, old *v2beta1.MPIJob) { options.SetRunPolicyDefaults(job, old) },
		PrepareStatus:    keepServerFields,
		Adopt:            mpi.PrepareForMigration,
		Columns:          printerColumns,
		Fields:           selectableFields,
		Subresources: func(jobs genericregistry.Objects[v2beta1.MPIJob]) map[string]rest.Storage {
			return map[string]rest.Storage{"scale": &scaleREST{jobs}, logrest.Name: logrest.New(jobs, logs.open)}
		},
	}
	if env.Host != nil {
		config := restclient.CopyConfig(env.Host)
		config.WarningHandlerWithContext = warningCollector{}
		pods, err := corev1client.NewForConfig(config)
		if err != nil {
			return nil, fmt.Errorf("connecting to the host to check pod templates: %w", err)
		}
		definition.Admit = newDryRunner(pods, env.HasPodPolicies, options).admit
	}
	return definition, nil
}

// keepServerFields protects the status fields that only the server may write. A client built on mpi-operator's types would drop them.
func keepServerFields(ctx context.Context, job, old *v2beta1.MPIJob) {
	if genericregistry.IsLoopbackRequest(ctx) {
		return
	}
	next, stored := &job.Status, old.Status.DeepCopy()
	next.Attempt, next.History, next.Usage = stored.Attempt, stored.History, stored.Usage
	next.Recovery, next.Progress, next.DefaultedFields = stored.Recovery, stored.Progress, stored.DefaultedFields
}
