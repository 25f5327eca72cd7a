// Package tuningjob stores HyperparameterTuningJobs.
package tuningjob

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/logrest"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/admission"
	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	"github.com/mlplane/mlplane/pkg/apis/check"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

type job = v1.HyperparameterTuningJob

// New returns the server's definition of HyperparameterTuningJob.
func New(env genericregistry.Environment, connector *sagemaker.Connector) genericregistry.Kind {
	checker := admission.Checker{Plural: kinds.TuningJob.Names.Plural, Connector: connector, Authorizer: env.Authorizer, Standalone: env.Host == nil}
	return &genericregistry.Definition[job, v1.HyperparameterTuningJobSpec, v1.HyperparameterTuningJobStatus]{
		Descriptor:       kinds.TuningJob,
		SubresourceTypes: runtime.NewSchemeBuilder(genericregistry.AddQuery[v1.LeaderboardOptions], genericregistry.AddQuery[v1.HyperparameterTuningJobLogOptions]),
		PrepareStatus:    protectServerFields,
		Admit: func(ctx context.Context, obj, old *job) check.Findings {
			return checker.Admit(ctx, requestOf(obj), requestOf(old))
		},
		// Adopt prepares an object that is migrated from a CRD. DropValueSources removes references to Secrets.
		// A CRD that keeps unknown fields would have let users set these without the permissions that they need.
		Adopt: func(j *job, _ string) {
			j.Spec.AdoptExisting, j.Status.AWS = nil, nil
			for _, definition := range j.Spec.Definitions() {
				admission.DropValueSources(definition.Environment)
			}
		},
		PrepareForExport: func(j *job) {
			j.Spec.HyperParameterTuningJobName = cmp.Or(j.Spec.HyperParameterTuningJobName, j.Status.SageMakerHyperParameterTuningJobName)
		},
		Columns: printerColumns,
		Fields:  selectableFields,
		Subresources: func(jobs genericregistry.Objects[job]) map[string]rest.Storage {
			boards := tuning.NewLeaderboards(connector)
			return map[string]rest.Storage{"trials": &trialsREST{jobs, boards}, logrest.Name: newLog(jobs, boards, connector)}
		},
	}
}

// requestOf collects what the writer needs permission to use: IAM roles and Secrets.
func requestOf(j *job) *admission.Request {
	if j == nil {
		return nil
	}
	request := &admission.Request{Meta: &j.ObjectMeta, Spec: &j.Spec.CommonSpec}
	add := func(path *field.Path, definition *v1.TrainingJobDefinition) {
		request.Roles = append(request.Roles, admission.Reference{Path: path.Child("roleArn"), Name: definition.RoleARN})
		request.AddEnvironment(path.Child("environment"), definition.Environment)
	}
	if j.Spec.TrainingJobDefinition != nil {
		add(field.NewPath("spec", "trainingJobDefinition"), j.Spec.TrainingJobDefinition)
	}
	for i := range j.Spec.TrainingJobDefinitions {
		add(field.NewPath("spec", "trainingJobDefinitions").Index(i), &j.Spec.TrainingJobDefinitions[i])
	}
	return request
}

// protectServerFields keeps the status fields that decide which job is started or stopped in AWS.
func protectServerFields(ctx context.Context, obj, old *job) {
	if genericregistry.IsLoopbackRequest(ctx) {
		return
	}
	status, stored := &obj.Status, old.Status.DeepCopy()
	admission.RestoreServerField(ctx, "aws", &status.AWS, stored.AWS)
	admission.RestoreServerField(ctx, "sageMakerHyperParameterTuningJobName", &status.SageMakerHyperParameterTuningJobName, stored.SageMakerHyperParameterTuningJobName)
	admission.RestoreServerField(ctx, "hyperParameterTuningJobArn", &status.HyperParameterTuningJobARN, stored.HyperParameterTuningJobARN)
	admission.RestoreServerField(ctx, "completionTime", &status.CompletionTime, stored.CompletionTime)
}
