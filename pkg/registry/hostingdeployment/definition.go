// Package hostingdeployment stores HostingDeployments.
package hostingdeployment

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/logrest"
	"github.com/mlplane/mlplane/internal/genericregistry/planrest"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/admission"
	"github.com/mlplane/mlplane/pkg/apis/check"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// New returns the server's definition of HostingDeployment.
func New(env genericregistry.Environment, connector *sagemaker.Connector) genericregistry.Kind {
	checker := admission.Checker{Plural: kinds.HostingDeployment.Names.Plural, Connector: connector, Authorizer: env.Authorizer, Standalone: env.Host == nil}
	return &genericregistry.Definition[v1.HostingDeployment, v1.HostingDeploymentSpec, v1.HostingDeploymentStatus]{
		Descriptor:       kinds.HostingDeployment,
		SubresourceTypes: runtime.NewSchemeBuilder(genericregistry.AddQuery[v1.HostingDeploymentLogOptions]),
		PrepareStatus:    protectServerFields,
		Admit: func(ctx context.Context, obj, old *v1.HostingDeployment) check.Findings {
			return checker.Admit(ctx, requestOf(obj), requestOf(old))
		},
		Adopt: func(d *v1.HostingDeployment, version string) {
			dropPrivilegedFields(d, version)
			crdmigration.MoveAutoscalingToSpec(d)
		},
		PrepareForExport: func(d *v1.HostingDeployment) {
			d.Spec.EndpointName = cmp.Or(d.Spec.EndpointName, d.Status.EndpointName)
		},
		Columns: printerColumns,
		Fields:  selectableFields,
		Subresources: func(deployments genericregistry.Objects[v1.HostingDeployment]) map[string]rest.Storage {
			return map[string]rest.Storage{logrest.Name: newLog(deployments, connector), planrest.Subresource: newPlan(env, connector)}
		},
	}
}

// requestOf collects what the writer needs permission to use: IAM roles, Secrets and tuning jobs.
func requestOf(deployment *v1.HostingDeployment) *admission.Request {
	if deployment == nil {
		return nil
	}
	request := &admission.Request{Meta: &deployment.ObjectMeta, Spec: &deployment.Spec.CommonSpec}
	for i, model := range deployment.Spec.Models {
		path := field.NewPath("spec", "models").Index(i)
		request.Roles = append(request.Roles, admission.Reference{Path: path.Child("executionRoleArn"), Name: model.ExecutionRoleARN})
		for j, container := range model.Containers {
			path := path.Child("containers").Index(j)
			request.AddEnvironment(path.Child("environment"), container.Environment)
			if job := container.TuningJobName(); job != "" {
				request.TuningJobs = append(request.TuningJobs, admission.Reference{Path: path.Child("modelDataFrom", "tuningJobRef", "name"), Name: job})
			}
		}
	}
	return request
}

// dropPrivilegedFields prepares an object that is migrated from a CRD. A CRD that keeps unknown fields would have let
// users set these without the permissions that they need.
func dropPrivilegedFields(d *v1.HostingDeployment, _ string) {
	status := &d.Status
	d.Spec.AdoptExisting, status.AWS, status.Inventory, status.Rollout = nil, nil, nil, nil
	status.Scaling, status.PendingRollout, status.Autoscaling, status.ModelArtifacts = nil, nil, nil, nil
	for _, model := range d.Spec.Models {
		for i := range model.Containers {
			model.Containers[i].ModelDataFrom = nil
			admission.DropValueSources(model.Containers[i].Environment)
		}
	}
}

// protectServerFields keeps the status fields that decide what is changed or deleted in AWS.
func protectServerFields(ctx context.Context, obj, old *v1.HostingDeployment) {
	if genericregistry.IsLoopbackRequest(ctx) {
		return
	}
	status, stored := &obj.Status, old.Status.DeepCopy()
	admission.RestoreServerField(ctx, "aws", &status.AWS, stored.AWS)
	admission.RestoreServerField(ctx, "endpointName", &status.EndpointName, stored.EndpointName)
	admission.RestoreServerField(ctx, "endpointArn", &status.EndpointARN, stored.EndpointARN)
	admission.RestoreServerField(ctx, "endpointConfigName", &status.EndpointConfigName, stored.EndpointConfigName)
	admission.RestoreServerField(ctx, "liveEndpointConfigName", &status.LiveEndpointConfigName, stored.LiveEndpointConfigName)
	admission.RestoreServerField(ctx, "creationTime", &status.CreationTime, stored.CreationTime)
	admission.RestoreServerField(ctx, "lastModifiedTime", &status.LastModifiedTime, stored.LastModifiedTime)
	admission.RestoreServerField(ctx, "modelNames", &status.ModelNames, stored.ModelNames)
	admission.RestoreServerField(ctx, "rollout", &status.Rollout, stored.Rollout)
	admission.RestoreServerField(ctx, "appliedCapacities", &status.AppliedCapacities, stored.AppliedCapacities)
	admission.RestoreServerField(ctx, "scaling", &status.Scaling, stored.Scaling)
	admission.RestoreServerField(ctx, "pendingRollout", &status.PendingRollout, stored.PendingRollout)
	admission.RestoreServerField(ctx, "autoscaling", &status.Autoscaling, stored.Autoscaling)
	admission.RestoreServerField(ctx, "modelArtifacts", &status.ModelArtifacts, stored.ModelArtifacts)
	admission.RestoreServerField(ctx, "inventory", &status.Inventory, stored.Inventory)
}
