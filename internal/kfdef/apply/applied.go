package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// AppliedObject is an object in the cluster that some KfDef has applied.
type AppliedObject struct {
	// Entry has the form of an entry in status.inventory, with Application left empty.
	Entry kfdefv1.InventoryEntry
	// KfDef is NAMESPACE/NAME.
	KfDef    string
	KfDefUID types.UID
}

// ListApplied finds the applied objects of all KfDefs by their label, without using any inventory.
// If some resources cannot be listed, it returns the objects of the others along with the error.
func ListApplied(ctx context.Context, host *rest.Config) ([]AppliedObject, error) {
	host = rest.CopyConfig(host)
	host.WarningHandlerWithContext = rest.NoWarnings{}
	objects, err := metadata.NewForConfig(host)
	if err != nil {
		return nil, err
	}
	discoverer, err := discovery.NewDiscoveryClientForConfig(host)
	if err != nil {
		return nil, err
	}
	groups, err := discoverer.ServerPreferredResources()
	errs := []error{err}
	var applied []AppliedObject
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "patch"}}, groups) {
		version, _ := schema.ParseGroupVersion(group.GroupVersion) // The filter has parsed it.
		for _, resource := range group.APIResources {
			list, err := objects.Resource(version.WithResource(resource.Name)).List(ctx, metav1.ListOptions{LabelSelector: uidLabel})
			if err != nil {
				// Without the ClusterRole mlplane-kfdef, no KfDef has applied anything.
				if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
					errs = append(errs, fmt.Errorf("listing %s: %w", resource.Name, err))
				}
				continue
			}
			for _, item := range list.Items {
				// Other controllers copy labels, as from a Service to its Endpoints.
				if item.DeletionTimestamp == nil && slices.ContainsFunc(item.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager }) {
					applied = append(applied, newAppliedObject(group.GroupVersion, resource.Kind, &item))
				}
			}
		}
	}
	return applied, errors.Join(errs...)
}

// newAppliedObject sets Preexisting if the KfDef that applies the object did not create it.
func newAppliedObject(apiVersion, kind string, object metav1.Object) AppliedObject {
	manager := object.GetAnnotations()[managerAnnotation]
	namespace, name, _ := strings.Cut(manager, "/")
	return AppliedObject{KfDef: manager, KfDefUID: types.UID(object.GetLabels()[uidLabel]), Entry: kfdefv1.InventoryEntry{
		ObjectReference: kfdefv1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:             string(object.GetUID()),
		Preexisting:     object.GetAnnotations()[creatorAnnotation] != name+"."+namespace,
	}}
}
