package store

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Storage is a kind's place in etcd.
type Storage struct {
	// Routes holds the resource and its subresources by path. Every version serves the same ones.
	Routes map[string]rest.Storage
}

// NewStorage implements Kind.
func (d *Definition[T, Spec, Status]) NewStorage(scheme *runtime.Scheme, options generic.RESTOptionsGetter) (*Storage, error) {
	rules := strategy[T, Spec, Status]{scheme, names.SimpleNameGenerator, d}
	main := &registry.Store{
		NewFunc:                   func() runtime.Object { return &hub[T, Spec, Status]{} },
		NewListFunc:               func() runtime.Object { return &hubList[T, Spec, Status]{} },
		DefaultQualifiedResource:  d.Names.Resource(),
		SingularQualifiedResource: schema.GroupResource{Group: d.Names.Group, Resource: strings.ToLower(d.Names.Kind)},
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		ResetFieldsStrategy:       rules,
		TableConvertor:            printer[T, Spec, Status]{d.Columns},
	}
	if err := main.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: d.selectableValues}); err != nil {
		return nil, fmt.Errorf("opening storage for %s: %w", d.Names.Resource(), err)
	}
	status := *main
	status.UpdateStrategy = statusStrategy[T, Spec, Status]{rules}
	status.ResetFieldsStrategy = statusStrategy[T, Spec, Status]{rules}

	routes := map[string]rest.Storage{
		d.Names.Plural:             &mainREST{main, d.Names},
		d.Names.Plural + "/status": &statusREST{&status},
	}
	if d.Subresources != nil {
		for name, storage := range d.Subresources(objects[T, Spec, Status]{main}) {
			routes[d.Names.Plural+"/"+name] = storage
		}
	}
	return &Storage{Routes: routes}, nil
}

type mainREST struct {
	*registry.Store
	names Names
}

var (
	_ rest.ShortNamesProvider = &mainREST{}
	_ rest.CategoriesProvider = &mainREST{}
)

func (r *mainREST) ShortNames() []string { return r.names.ShortNames }
func (r *mainREST) Categories() []string { return r.names.Categories }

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
