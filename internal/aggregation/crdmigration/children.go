package crdmigration

import (
	"context"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// CascadeKey is both a label and a finalizer. It marks the objects migrated from a CRD whose children mlplane deletes itself.
//
// The garbage collector identifies an owner by the version in which it first saw it, until kube-controller-manager restarts.
// If a migration changes the preferred version, the collector misses the deletions made before its next discovery.
// If the old version is no longer served, it can never remove the finalizer of a foreground or orphan deletion.
const CascadeKey = "mlplane.io/delete-children"

func markForCascade(definition *crd, names genericregistry.Names, objects []unstructured.Unstructured) {
	changesVersion := slices.ContainsFunc(definition.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name != names.Preferred().Version && v.Name != migrationVersion
	})
	// ChildLabels is nil for a kind that owns no Kubernetes objects. migrationVersion is the temporary version that the migration adds.
	if names.ChildLabels == nil || !changesVersion {
		return
	}
	for i := range objects {
		objects[i].SetLabels(labels.Merge(objects[i].GetLabels(), labels.Set{CascadeKey: "true"}))
		controllerutil.AddFinalizer(&objects[i], CascadeKey)
	}
}

// prepareChildren labels the old operator's children for mlplane's informers. It also rewrites their owner references
// to the preferred version, because another version may remain with other CRDs.
func (a Adopter) prepareChildren(ctx context.Context) error {
	for _, kind := range a.Kinds {
		names := kind.Describe()
		if names.ChildLabels == nil {
			continue
		}
		owner := names.Preferred()
		if err := host.EachChild(ctx, a.Client, host.ChildKinds, owner.GroupKind(), func(child *host.Child, reference int) error {
			return host.EditChild(ctx, a.Client, child, func() {
				child.OwnerReferences[reference].APIVersion = owner.GroupVersion().String()
				child.Labels = labels.Merge(child.Labels, names.ChildLabels(child.OwnerReferences[reference].Name, child))
			})
		}); err != nil {
			return fmt.Errorf("labelling the children of %s objects: %w", owner.Kind, err)
		}
	}
	return nil
}
