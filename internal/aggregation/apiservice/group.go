package apiservice

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// Group is one of our API groups, with the host cluster's CRDs and APIServices in it.
type Group struct {
	crdmigration.Group
	// Services holds the APIServices that exist for our versions, by version, including those of other servers.
	Services map[string]*apiregistrationv1.APIService
	// Obstacles are the reasons why a requested adoption (the migration of the CRDs' objects into the store) cannot start.
	Obstacles []string
	// Excluded is true if --api-groups leaves the group out. StoredObjects is counted only then.
	Excluded      bool
	StoredObjects int
}

// Observe reads the host cluster's CRDs and APIServices in our groups. crds may be a cache.
func Observe(ctx context.Context, host, crds client.Reader, kinds []genericregistry.Names) ([]Group, error) {
	var all apiextensionsv1.CustomResourceDefinitionList
	if err := crds.List(ctx, &all); err != nil {
		return nil, fmt.Errorf("listing CRDs: %w", err)
	}
	slices.SortFunc(all.Items, func(a, b apiextensionsv1.CustomResourceDefinition) int { return strings.Compare(a.Name, b.Name) })
	var groups []Group
	for _, served := range genericregistry.Groups(kinds) {
		group := Group{Group: crdmigration.Group{Group: served}, Services: map[string]*apiregistrationv1.APIService{}}
		for i := range all.Items {
			if all.Items[i].Spec.Group == group.Name {
				group.CRDs = append(group.CRDs, &all.Items[i])
			}
		}
		for _, version := range group.Versions {
			service, name := &apiregistrationv1.APIService{}, serviceName(schema.GroupVersion{Group: group.Name, Version: version})
			if err := host.Get(ctx, client.ObjectKey{Name: name}, service); err == nil {
				group.Services[version] = service
			} else if !apierrors.IsNotFound(err) {
				return nil, fmt.Errorf("reading APIService %s: %w", name, err)
			}
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func serviceName(gv schema.GroupVersion) string { return gv.Version + "." + gv.Group }

// IsRegistered reports whether kube-apiserver proxies any version of the group to mlplane.
func (g Group) IsRegistered() bool {
	return slices.ContainsFunc(g.Versions, func(version string) bool { return IsOurs(g.Services[version]) })
}

// ServerNamespace returns the namespace of the installation to which the group is registered. It is empty if there is none.
func (g Group) ServerNamespace() string {
	for _, version := range g.Versions {
		if service := g.Services[version]; IsOurs(service) && service.Spec.Service != nil {
			return service.Spec.Service.Namespace
		}
	}
	return ""
}

// AwaitsAdoption reports whether a CRD still serves one of our kinds.
func (g Group) AwaitsAdoption() bool { return len(g.ConflictingCRDs()) > 0 && !g.IsRegistered() }
