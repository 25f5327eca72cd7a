package registration

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mlplane/mlplane/internal/host"
	"github.com/mlplane/mlplane/internal/store"
)

// lostOwners names the objects of our kinds that own pods or Jobs, but are not in the store.
func (r *Registrar) lostOwners(ctx context.Context, groups []Group) ([]string, error) {
	kinds := r.kindsWithoutCRD(groups)
	lost := sets.New[string]()
	inspect := func(child *metav1.PartialObjectMetadata) error {
		for _, owner := range child.OwnerReferences {
			kind := kinds[schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()]
			if kind == nil || child.DeletionTimestamp != nil {
				continue
			}
			held, err := kind.Holds(ctx, child.Namespace, owner.Name, owner.UID)
			if err != nil {
				return err
			}
			if !held {
				lost.Insert(fmt.Sprintf("%s %s/%s", owner.Kind, child.Namespace, owner.Name))
			}
		}
		return nil
	}
	for _, childKind := range []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("Pod"), batchv1.SchemeGroupVersion.WithKind("Job")} {
		if err := host.EachMetadata(ctx, r.Host, childKind, inspect); err != nil {
			return nil, fmt.Errorf("looking for children without an owner: %w", err)
		}
	}
	return sets.List(lost), nil
}

// kindsWithoutCRD leaves out the kinds whose objects the host still takes from a CRD.
func (r *Registrar) kindsWithoutCRD(groups []Group) map[schema.GroupKind]*store.Storage {
	kinds := map[schema.GroupKind]*store.Storage{}
	for _, kind := range r.Kinds {
		names := kind.Describe()
		heldByCRD := slices.ContainsFunc(groups, func(g Group) bool {
			return !g.IsRegistered() && slices.ContainsFunc(g.Rivals(), func(crd *apiextensionsv1.CustomResourceDefinition) bool {
				return crd.Name == names.Resource().String()
			})
		})
		if !heldByCRD {
			kinds[names.Preferred().GroupKind()] = kind
		}
	}
	return kinds
}
