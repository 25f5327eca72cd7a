// Package genericregistry turns the description of a kind into REST storage on etcd.
package genericregistry

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	restclient "k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/storage/savedlogs"
	"github.com/mlplane/mlplane/pkg/apis/check"
)

// Environment holds the clients and settings that the server provides to a kind.
type Environment struct {
	// Host connects to the Kubernetes cluster that this server extends, with the server's own identity. It is nil without a cluster.
	Host *restclient.Config
	// HasPodPolicies reports whether a webhook or admission policy of the host cluster may inspect new pods. It is set with Host.
	HasPodPolicies func() bool
	// Authorizer decides whether a user may perform an action.
	Authorizer authorizer.UnconditionalAuthorizer
	// Loopback returns a new config that connects to this server with its own identity. It works only after the server has started.
	Loopback func() *restclient.Config
	// DataDir is the data directory.
	DataDir string
	// SavedLogs stores the pod logs of finished MPIJob runs. It works only after the server has started.
	SavedLogs *savedlogs.Store
}

// Kind is a Definition with its types erased, so that the server can hold a list of them.
type Kind interface {
	Describe() Names
	// AddPublicTypes registers the versioned types.
	AddPublicTypes(*runtime.Scheme) error
	// AddHub registers the internal version and its conversions, on a scheme that has the public types.
	AddHub(*runtime.Scheme) error
	NewStorage(*runtime.Scheme, generic.RESTOptionsGetter) (*Storage, error)
	// TypeErrors finds the values in a JSON or YAML manifest, of any version, that cannot be decoded.
	TypeErrors(manifest []byte) field.ErrorList
	// Manifest turns an object in the preferred version into a manifest that recreates it in another cluster.
	Manifest(*unstructured.Unstructured) (*unstructured.Unstructured, error)
}

// Definition adds to a kind's descriptor the parts that only the server needs. Spec and Status are the types of T's fields.
//
// The registry counts generations, and separates writes to the spec from writes to the status.
// In every hook, old is nil on a create and must not be modified.
type Definition[T, Spec, Status any] struct {
	*kinds.Descriptor[T]
	// SubresourceTypes registers the types and query options of the subresources.
	SubresourceTypes runtime.SchemeBuilder

	// Prepare, if set, records facts about the request in the object. It runs after the descriptor's PrepareForCreate or
	// PrepareForUpdate, and before validation. What it writes to the status is stored.
	Prepare func(ctx context.Context, obj, old *T)
	// PrepareStatus, if set, does the same on a write to status. See IsLoopbackRequest.
	PrepareStatus func(ctx context.Context, obj, old *T)
	// Admit, if set, makes the checks that depend on the caller, the server's flags or the host cluster.
	// It runs once all other checks have passed, and its errors reject an update even if the stored object had them.
	Admit func(ctx context.Context, obj, old *T) check.Findings
	// AdmitDelete, if set, may reject the deletion of a stored object. It must not modify the object.
	AdmitDelete func(ctx context.Context, obj *T) error

	// Adopt, if set, prepares an object that is migrated from a CRD into this server. No other hook runs for it.
	// storedVersion is the CRD's storage version.
	Adopt func(obj *T, storedVersion string)
	// PrepareForExport, if set, copies the generated names of external resources into the spec, before an export drops the status.
	PrepareForExport func(obj *T)

	// Columns are printed between Name and Age.
	Columns []Column[T]
	// Fields are the field selectors besides metadata.name and metadata.namespace.
	Fields []Field[T]
	// Subresources, if set, returns the subresources other than status, by name.
	Subresources func(Objects[T]) map[string]rest.Storage
}

// Column is one column of `kubectl get`.
type Column[T any] struct {
	// Name is the heading, and Description explains it.
	Name, Description string
	// Wide columns show only with `-o wide`.
	Wide bool
	Cell func(*T) string
}

// Objects gives a subresource access to the objects of its kind, in the namespace of the request.
type Objects[T any] interface {
	Get(ctx context.Context, name string, options *metav1.GetOptions) (*T, error)
	// Update lets edit change a copy of the stored object, then checks and stores it as any other write.
	// admit, the request's validating admission, sees the result. Both may run more than once.
	Update(ctx context.Context, name string, edit func(context.Context, *T) error,
		admit func(ctx context.Context, obj, old *T) error, options *metav1.UpdateOptions) (*T, error)
}

// Describe implements Kind.
func (d *Definition[T, Spec, Status]) Describe() Names { return d.Names }

// AddPublicTypes implements Kind.
func (d *Definition[T, Spec, Status]) AddPublicTypes(scheme *runtime.Scheme) error {
	return errors.Join(d.AddToScheme(scheme), d.SubresourceTypes.AddToScheme(scheme))
}
