package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

func isBuiltIn(group string) bool {
	return clientgoscheme.Scheme.IsGroupRegistered(group) || group == crdKind.Group || group == "apiregistration.k8s.io"
}

// served is the API resource for one version of a kind.
type served struct {
	resource   schema.GroupVersionResource
	namespaced bool
	verbs      metav1.Verbs
}

// catalog is the result of API discovery.
type catalog struct {
	// kinds has the most stable version first.
	kinds map[schema.GroupKind][]served
	// unavailable has the groups whose servers did not respond.
	unavailable sets.Set[string]
}

func discover(ctx context.Context, client discovery.ServerResourcesInterfaceWithContext) (catalog, error) {
	c := catalog{kinds: map[schema.GroupKind][]served{}, unavailable: sets.New[string]()}
	_, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return c, fmt.Errorf("running API discovery: %w", err)
	}
	for groupVersion := range failed {
		c.unavailable.Insert(groupVersion.Group)
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind); !strings.Contains(resource.Name, "/") {
				c.kinds[kind.GroupKind()] = append(c.kinds[kind.GroupKind()],
					served{kind.GroupVersion().WithResource(resource.Name), resource.Namespaced, resource.Verbs})
			}
		}
	}
	for _, versions := range c.kinds {
		slices.SortFunc(versions, func(a, b served) int {
			return version.CompareKubeAwareVersionStrings(b.resource.Version, a.resource.Version)
		})
	}
	return c, nil
}

func (c catalog) lookup(kind schema.GroupVersionKind) (served, bool) {
	for _, candidate := range c.kinds[kind.GroupKind()] {
		if candidate.resource.Version == kind.Version {
			return candidate, true
		}
	}
	return served{}, false
}

// lookupAnyVersion returns the given version of a kind, or else another.
func (c catalog) lookupAnyVersion(kind schema.GroupVersionKind) (served, bool) {
	if found, ok := c.lookup(kind); ok || len(c.kinds[kind.GroupKind()]) == 0 {
		return found, ok
	}
	return c.kinds[kind.GroupKind()][0], true
}

// definition is the kind that a CRD defines.
type definition struct {
	kind       schema.GroupKind
	plural     string
	namespaced bool
	versions   []string
}

func parseDefinition(crd []byte) (*definition, error) {
	var parsed struct {
		Spec struct {
			Group, Version string
			Scope          apiextensionsv1.ResourceScope
			Names          struct{ Kind, Plural string }
			Versions       []struct {
				Name   string
				Served bool
			}
		}
	}
	if err := json.Unmarshal(crd, &parsed); err != nil {
		return nil, err
	}
	spec := parsed.Spec
	d := &definition{
		kind: schema.GroupKind{Group: spec.Group, Kind: spec.Names.Kind}, plural: spec.Names.Plural,
		namespaced: spec.Scope != apiextensionsv1.ClusterScoped, versions: []string{spec.Version},
	}
	for _, v := range spec.Versions {
		if v.Served {
			d.versions = append(d.versions, v.Name)
		}
	}
	return d, nil
}

func definitionsIn(objects []Object) map[schema.GroupKind]*definition {
	definitions := map[schema.GroupKind]*definition{}
	for _, object := range objects {
		if object.defines != nil {
			definitions[object.defines.kind] = object.defines
		}
	}
	return definitions
}

// assignNamespaces sets or clears each object's namespace according to its scope. Of duplicate objects, the last is kept.
// It belongs to the application that is applied first, since that one may need it to become healthy.
// depths has the length of each application's longest dependsOn chain.
func (c catalog) assignNamespaces(objects []Object, defaultNamespace string, depths map[string]int32) []Object {
	definitions := definitionsIn(objects)
	var placed []Object
	seen := map[key]int{}
	for _, object := range slices.Backward(objects) {
		namespaced := true
		if known, ok := c.lookupAnyVersion(kindOf(object.ObjectReference)); ok {
			namespaced = known.namespaced
		} else if defined := definitions[kindOf(object.ObjectReference).GroupKind()]; defined != nil {
			namespaced = defined.namespaced
		}
		if !namespaced {
			object.Namespace = ""
		} else if object.Namespace == "" {
			object.Namespace = defaultNamespace
		}
		id := keyOf(object.ObjectReference)
		if i, duplicate := seen[id]; !duplicate {
			seen[id], placed = len(placed), append(placed, object)
		} else if depths[object.Application] < depths[placed[i].Application] {
			placed[i].Application = object.Application
		}
	}
	slices.Reverse(placed)
	return placed
}

// unserved reports whether an object's API version was removed, and returns the version to use instead, if there is one.
// An unknown custom kind does not count, because its CRD may be installed later.
func (c catalog) unserved(ref kfdefv1.ObjectReference, definitions map[schema.GroupKind]*definition) (replacement string, gone bool) {
	kind := kindOf(ref)
	_, isServed := c.lookup(kind)
	defined := definitions[kind.GroupKind()]
	if isServed || c.unavailable.Has(kind.Group) || defined != nil && slices.Contains(defined.versions, kind.Version) {
		return "", false
	}
	groups := []string{kind.Group}
	if kind.Group == "extensions" {
		groups = []string{"apps", "networking.k8s.io"}
	}
	for _, kind.Group = range groups {
		if other, ok := c.lookupAnyVersion(kind); ok {
			return other.resource.GroupVersion().String(), true
		}
	}
	return "", isBuiltIn(kind.Group)
}
