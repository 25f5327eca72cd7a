package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// maxCascade is how many dependents of one object the plan subresource lists.
const maxCascade = 50

// dependent is an object that has an owner reference. keep is its annotation mlplane.io/keep, and bound is set on a bound PVC.
type dependent struct {
	kfdefv1.ObjectReference
	uid   types.UID
	keep  string
	bound bool
}

// ownerGraph holds the dependents of each object, by the owner's UID.
type ownerGraph map[types.UID][]dependent

// descendants returns the objects that the garbage collector may delete with an owner, nearest first.
func (g ownerGraph) descendants(owner types.UID) []dependent {
	var all []dependent
	seen := sets.New(owner)
	for queue := slices.Clone(g[owner]); len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen.Has(next.uid) {
			seen.Insert(next.uid)
			all, queue = append(all, next), append(queue, g[next.uid]...)
		}
	}
	return all
}

// sortedKinds returns the served kinds whose objects can be listed and deleted.
func (c catalog) sortedKinds() []schema.GroupKind {
	kinds := slices.SortedFunc(maps.Keys(c.kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	return slices.DeleteFunc(kinds, func(kind schema.GroupKind) bool {
		return !sets.New(c.kinds[kind][0].verbs...).HasAll("list", "delete") || transientKinds.Has(kind.String())
	})
}

// graphOf lists the metadata of all objects in a namespace, or in the cluster, once per sync. It reads as the server,
// because the garbage collector also deletes dependents that the impersonated user may not see.
func (s *Sync) graphOf(ctx context.Context, namespace string) (ownerGraph, error) {
	if graph, known := s.graphs[namespace]; known {
		return graph, nil
	}
	graph, unlisted, owners := ownerGraph{}, map[schema.GroupKind]error{}, sets.New[schema.GroupKind]()
	for _, kind := range s.catalog.sortedKinds() {
		api := s.catalog.kinds[kind][0]
		if namespace != metav1.NamespaceAll && !api.namespaced {
			continue
		}
		err := eachObject(ctx, s.serverMetadata.Resource(api.resource).Namespace(namespace).List, func(object *metav1.PartialObjectMetadata) bool {
			for _, owner := range object.OwnerReferences {
				graph[owner.UID] = append(graph[owner.UID], dependent{
					ObjectReference: kfdefv1.ObjectReference{APIVersion: api.resource.GroupVersion().String(), Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name},
					uid:             object.UID, keep: object.Annotations[kfdefv1.KeepAnnotation], bound: isBound(object),
				})
				if mayHoldData(kind) {
					owners.Insert(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
				}
			}
			return true
		})
		if err != nil {
			unlisted[kind] = err
		}
	}
	for kind := range owners.Insert(slices.Collect(maps.Keys(dataKinds))...) {
		if s.catalog.unavailable.Has(kind.Group) {
			return nil, fmt.Errorf("looking for its dependents: the API group %s is unavailable", kind.Group)
		}
	}
	// A broken API delays deletions only if it could hide a direct or indirect dependent that stores data, such as a PVC.
	for kind, err := range unlisted {
		if isBuiltIn(kind.Group) || owners.Has(kind) {
			return nil, fmt.Errorf("looking for its dependents of the kind %s: %w", kind, err)
		}
	}
	s.graphs[namespace] = graph
	return graph, nil
}

type listFunc func(context.Context, metav1.ListOptions) (*metav1.PartialObjectMetadataList, error)

// eachObject visits the objects that are not being deleted, page by page, until visit returns false.
func eachObject(ctx context.Context, list listFunc, visit func(*metav1.PartialObjectMetadata) bool) error {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := list(ctx, options)
		if err != nil {
			// The kind's CRD may have been deleted since discovery.
			return client.IgnoreNotFound(err)
		}
		for i := range page.Items {
			if object := &page.Items[i]; object.DeletionTimestamp == nil && !visit(object) {
				return nil
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return nil
		}
	}
}
