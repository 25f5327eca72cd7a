package genericregistry

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
)

// objects implements Objects.
type objects[T, Spec, Status any] struct {
	store *registry.Store
	kind  string
}

// public casts an object from the internal version (hub) to the versioned type T.
func (o objects[T, Spec, Status]) public(object runtime.Object) *T {
	return object.(*hub[T, Spec, Status]).public()
}

func (o objects[T, Spec, Status]) Get(ctx context.Context, name string, options *metav1.GetOptions) (*T, error) {
	object, err := o.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return o.public(object), nil
}

func (o objects[T, Spec, Status]) Update(ctx context.Context, name string, edit func(context.Context, *T) error,
	admit func(ctx context.Context, obj, old *T) error, options *metav1.UpdateOptions,
) (*T, error) {
	edited := rest.DefaultUpdatedObjectInfo(nil, func(ctx context.Context, _, old runtime.Object) (runtime.Object, error) {
		obj := old.DeepCopyObject()
		return obj, edit(ctx, o.public(obj))
	})
	admitted := func(ctx context.Context, obj, old runtime.Object) error {
		return admit(withParentUpdate(ctx, obj, old, o.kind), o.public(obj), o.public(old))
	}
	object, _, err := o.store.Update(ctx, name, edited, nil, admitted, false, options)
	if err != nil {
		return nil, err
	}
	return o.public(object), nil
}
