package genericregistry

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
)

// withAdmitDelete runs the kind's AdmitDelete before the request's validating admission.
func (d *Definition[T, Spec, Status]) withAdmitDelete(admit rest.ValidateObjectFunc) rest.ValidateObjectFunc {
	if d.AdmitDelete == nil {
		return admit
	}
	return func(ctx context.Context, object runtime.Object) error {
		// hub is the internal version of the kind, and public casts it to the versioned type T.
		if err := d.AdmitDelete(ctx, object.(*hub[T, Spec, Status]).public()); err != nil {
			return err
		}
		return admit(ctx, object)
	}
}

func (r *mainREST) Delete(ctx context.Context, name string, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	return r.Store.Delete(ctx, name, r.withAdmitDelete(admit), options)
}

func (r *mainREST) DeleteCollection(ctx context.Context, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions, list *internalversion.ListOptions,
) (runtime.Object, error) {
	return r.Store.DeleteCollection(ctx, r.withAdmitDelete(admit), options, list)
}
