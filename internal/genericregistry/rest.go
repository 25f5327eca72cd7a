package genericregistry

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

type mainREST struct {
	*registry.Store
	names           Names
	withAdmitDelete func(rest.ValidateObjectFunc) rest.ValidateObjectFunc
}

var (
	_ rest.ShortNamesProvider = &mainREST{}
	_ rest.CategoriesProvider = &mainREST{}
)

func (r *mainREST) ShortNames() []string { return r.names.ShortNames }
func (r *mainREST) Categories() []string { return r.names.Categories }

// List treats a field selector for one namespace as a list in that namespace. k8s.io/apiserver does so for the first
// page only, and then misreads its own continue token.
func (r *mainREST) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	if request.NamespaceValue(ctx) == "" && options != nil && options.FieldSelector != nil {
		if namespace, found := options.FieldSelector.RequiresExactMatch("metadata.namespace"); found && len(validation.ValidateNamespaceName(namespace, false)) == 0 {
			ctx = request.WithNamespace(ctx, namespace)
		}
	}
	return r.Store.List(ctx, options)
}

// Watch rejects a resource version that is newer than etcd's revision. A client sends one if it last watched a CRD or another etcd.
// The watch cache would accept it, and silently drop every event up to that version.
func (r *mainREST) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	if since, err := strconv.ParseUint(options.ResourceVersion, 10, 64); err == nil && since > 0 {
		current, err := r.Storage.Storage.GetCurrentResourceVersion(ctx)
		if err != nil {
			return nil, err
		}
		if since > current {
			return nil, apierrors.NewResourceExpired(fmt.Sprintf("resource version %d is not from this store, which is at %d: list again", since, current))
		}
	}
	return r.Store.Watch(ctx, options)
}

type statusREST struct {
	store *registry.Store
}

var (
	_ rest.Patcher             = &statusREST{}
	_ rest.ResetFieldsStrategy = &statusREST{}
	_ rest.TableConvertor      = &statusREST{}
)

func (r *statusREST) New() runtime.Object { return r.store.New() }

// Destroy has nothing to do: the main resource owns the connection.
func (r *statusREST) Destroy() {}

func (r *statusREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.store.Get(ctx, name, options)
}

func (r *statusREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, onCreate rest.ValidateObjectFunc,
	onUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	// An apply to a subresource must never create the object.
	return r.store.Update(ctx, name, info, onCreate, onUpdate, false, options)
}

func (r *statusREST) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return r.store.GetResetFields()
}

func (r *statusREST) ConvertToTable(ctx context.Context, object, options runtime.Object) (*metav1.Table, error) {
	return r.store.ConvertToTable(ctx, object, options)
}
