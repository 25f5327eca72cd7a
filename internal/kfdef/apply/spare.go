package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const (
	profileCRD = "profiles.kubeflow.org"
	pageSize   = 200
)

// reasonToSpare returns why an object that the KfDef created must stay, or "".
func (r removal) reasonToSpare(ctx context.Context, entry kfdefv1.InventoryEntry, live *unstructured.Unstructured) (because string, err error) {
	entry.UID = string(live.GetUID())
	for i := range r.others {
		switch {
		case claimOn(&r.others[i], entry) == nil:
		case r.discreet:
			return "another KfDef has it too", nil
		default:
			return fmt.Sprintf("the KfDef %s has it too", client.ObjectKeyFromObject(&r.others[i])), nil
		}
	}
	keep, kind := live.GetAnnotations()[kfdefv1.KeepAnnotation], live.GroupVersionKind().GroupKind()
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	switch {
	case keep == "true":
		return "it has the annotation " + kfdefv1.KeepAnnotation, nil
	case live.GetLabels()[configurableLabel] == "true" && live.GetLabels()[forceUpdateLabel] != "true":
		return "it has the label " + configurableLabel, nil
	case kind == namespaceKind && entry.Name == r.kfdef.Namespace:
		return "it is the KfDef's own namespace", nil
	case keep == "false":
	case (kind == claimKind || kind == volumeKind) && (phase == "Bound" || phase == "Released"):
		return "it has been bound, and may hold data", nil
	case kind == crdKind && entry.Name == profileCRD:
		return "users' namespaces depend on it", nil
	case kind == crdKind:
		because, err = r.instanceOf(ctx, live)
	case kind == namespaceKind:
		because, err = r.occupantOf(ctx, entry.Name)
	}
	if apierrors.IsForbidden(err) {
		return "the acting identity may not see whether it holds other people's objects", nil
	}
	return because, err
}

// instanceOf names an object of a CRD's kind. The KfDef's own are gone by now, unless they were spared or are still rendered.
func (r removal) instanceOf(ctx context.Context, crd *unstructured.Unstructured) (string, error) {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	name, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	kind, isServed := r.catalog.nearest(schema.GroupVersionKind{Group: group, Kind: name})
	if !isServed {
		return "its kind is not served, so its objects cannot be seen", nil
	}
	return r.firstOf(ctx, name, kind, metav1.NamespaceAll, func(object *metav1.PartialObjectMetadata) bool {
		return !r.terminating || object.Namespace != r.kfdef.Namespace
	})
}

var (
	// transientKinds appear by themselves, and hold nothing of anyone's.
	transientKinds = sets.New("Event", "Event.events.k8s.io", "Endpoints", "EndpointSlice.discovery.k8s.io", "Lease.coordination.k8s.io")
	// fixtures are put in every namespace.
	fixtures = sets.New("ServiceAccount default", "ConfigMap kube-root-ca.crt", "ConfigMap openshift-service-ca.crt", "ConfigMap istio-ca-root-cert")
)

// occupantOf names an object that deleting a namespace would destroy.
func (r removal) occupantOf(ctx context.Context, namespace string) (string, error) {
	if r.catalog.unavailable.Len() > 0 {
		return "", fmt.Errorf("its contents cannot be seen while %q are unavailable", sets.List(r.catalog.unavailable))
	}
	kinds := slices.SortedFunc(maps.Keys(r.catalog.kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	for _, kind := range kinds {
		api := r.catalog.kinds[kind][0]
		if !api.namespaced || !sets.New(api.verbs...).HasAll("list", "delete") || transientKinds.Has(kind.String()) {
			continue
		}
		occupant, err := r.firstOf(ctx, kind.Kind, api, namespace, func(object *metav1.PartialObjectMetadata) bool {
			// An owner in the namespace is either gone, or found in its own turn.
			dependent := kind != claimKind && slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool {
				ownerAPI, isServed := r.catalog.nearest(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind))
				return !isServed || ownerAPI.namespaced
			})
			return !dependent && !fixtures.Has(kind.String()+" "+object.Name)
		})
		if occupant != "" || err != nil {
			return occupant, err
		}
	}
	return "", nil
}

func (r removal) firstOf(ctx context.Context, kind string, api served, namespace string, counts func(*metav1.PartialObjectMetadata) bool) (string, error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := r.access.list(ctx, api.resource, namespace, options)
		if err != nil {
			// The kind's CRD may have gone in this very pass.
			return "", client.IgnoreNotFound(err)
		}
		for _, object := range page.Items {
			if object.DeletionTimestamp == nil && counts(&object) {
				return "it holds " + Describe(kfdefv1.ObjectReference{Kind: kind, Namespace: object.Namespace, Name: object.Name}), nil
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return "", nil
		}
	}
}
