// Package admission holds the admission checks that both SageMaker kinds share.
package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/genericregistry/access"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/pkg/apis/check"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// Checker makes the checks for one resource type that depend on the caller or on the server's flags.
type Checker struct {
	Plural     string
	Connector  *sagemaker.Connector
	Authorizer authorizer.UnconditionalAuthorizer
	// Standalone is true if the server is not aggregated into a Kubernetes cluster, and so has no Secrets.
	Standalone bool
}

// Request holds the parts of an object that need a permission.
type Request struct {
	Meta *metav1.ObjectMeta
	Spec *v1.CommonSpec
	// Roles are the ARNs of execution roles. Secrets and TuningJobs are names in the object's namespace.
	Roles, Secrets, TuningJobs []Reference
}

// Reference is a name in a spec.
type Reference struct {
	Path *field.Path
	Name string
}

// AddEnvironment adds the Secrets of an environment.
func (r *Request) AddEnvironment(path *field.Path, variables []v1.KeyValuePair) {
	for i, variable := range variables {
		if ref := variable.SecretRef(); ref != nil {
			r.Secrets = append(r.Secrets, Reference{path.Index(i).Child("valueFrom", "secretKeyRef", "name"), ref.Name})
		}
	}
}

func contains(references []Reference, name string) bool {
	return slices.ContainsFunc(references, func(reference Reference) bool { return reference.Name == name })
}

// Admit checks only what a write adds, so that an object can still be edited and deleted under stricter flags.
// Secrets are the exception: any change of the spec could send their values to another container. old is nil on a create.
func (c Checker) Admit(ctx context.Context, request, old *Request) check.Findings {
	var found check.Findings
	spec := field.NewPath("spec")
	grant, err := c.Connector.GrantFor(request.Meta.Namespace)
	if old == nil {
		old = &Request{Meta: &metav1.ObjectMeta{}, Spec: &v1.CommonSpec{}}
		if err != nil {
			found.Reject(field.Forbidden(field.NewPath("metadata", "namespace"), err.Error()))
		}
		if err := c.Connector.CheckEndpoint(request.Spec.SageMakerEndpoint, request.Spec.Region); err != nil {
			found.Reject(field.Forbidden(spec.Child("sageMakerEndpoint"), err.Error()))
		}
	}
	for _, role := range request.Roles {
		if err := grant.CheckExecutionRole(role.Name); err != nil && !contains(old.Roles, role.Name) {
			found.Reject(field.Forbidden(role.Path, err.Error()))
		}
	}
	require := func(path *field.Path, verb string, resource schema.GroupResource, name, message string) {
		err := access.Require(ctx, c.Authorizer, authorizer.AttributesRecord{
			Verb: verb, APIGroup: resource.Group, APIVersion: "v1", Resource: resource.Resource, Namespace: request.Meta.Namespace, Name: name,
		})
		if apierrors.IsForbidden(err) {
			found.Reject(field.Forbidden(path, message))
		} else if err != nil {
			found.Reject(field.InternalError(path, err))
		}
	}
	if ptr.Deref(request.Spec.AdoptExisting, false) && !ptr.Deref(old.Spec.AdoptExisting, false) {
		require(spec.Child("adoptExisting"), "adopt", v1.Resource(c.Plural), request.Meta.Name,
			`taking over a resource in SageMaker needs the RBAC verb "adopt" on `+c.Plural+" in this namespace")
	}
	for i, job := range request.TuningJobs {
		if !contains(old.TuningJobs, job.Name) && !contains(request.TuningJobs[:i], job.Name) {
			require(job.Path, "get", v1.Resource("hyperparametertuningjobs"), job.Name, "needs the permission to get the HyperparameterTuningJob "+job.Name)
		}
	}
	for i, secret := range request.Secrets {
		switch {
		case request.Meta.Generation == old.Meta.Generation || contains(request.Secrets[:i], secret.Name):
		case !c.Standalone:
			require(secret.Path, "get", corev1.Resource("secrets"), secret.Name, "every change of the spec needs the permission to get the Secret "+secret.Name)
		case !contains(old.Secrets, secret.Name):
			found.Reject(field.Forbidden(secret.Path, "a standalone server has no Secrets"))
		}
	}
	return found
}

// RestoreServerField reverts a user's write to a status field that only the server may change, and returns a warning to that user.
func RestoreServerField[V any](ctx context.Context, name string, value *V, stored V) {
	if !equality.Semantic.DeepEqual(*value, stored) {
		warning.AddWarning(ctx, "", "status."+name+": only the server can change this field; it was left as it was")
	}
	*value = stored
}

// DropValueSources removes the references to Secrets from an environment.
func DropValueSources(variables []v1.KeyValuePair) {
	for i := range variables {
		variables[i].ValueFrom = nil
	}
}
