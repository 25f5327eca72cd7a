package apiservice

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

const stateRegistered = "registered"

// Decision says whether to register one version of a group.
type Decision struct {
	schema.GroupVersion
	// Register is true if the APIService should point at this server.
	Register bool
	// Problem says why the version is not registered, or what is wrong although it is.
	Problem string
}

// Name is the name of the version's APIService.
func (d Decision) Name() string { return serviceName(d.GroupVersion) }

func (d Decision) String() string {
	switch {
	case !d.Register:
		return "not registered: " + d.Problem
	case d.Problem != "":
		return "registered, but " + d.Problem
	}
	return stateRegistered
}

// Decide returns a decision for each version of the group. An APIService covers a whole version, and hides every CRD in it.
func (g Group) Decide() []Decision {
	if g.Excluded {
		return g.decideExcluded()
	}
	// Conflicting CRDs define one of our kinds. Foreign ones define other kinds in the same group and version.
	conflicting := g.ConflictingCRDs()
	decisions := make([]Decision, len(g.Versions))
	for i, version := range g.Versions {
		decision := Decision{GroupVersion: schema.GroupVersion{Group: g.Name, Version: version}}
		switch service, foreign := g.Services[version], g.ForeignIn(version); {
		case belongsToAnotherServer(service):
			decision.Problem = fmt.Sprintf("the APIService belongs to another server, Service %s/%s", service.Spec.Service.Namespace, service.Spec.Service.Name)
		case len(foreign) > 0 && (len(conflicting) == 0 || g.IsRegistered()):
			decision.Problem = "it would hide the CRD " + strings.Join(foreign, ", ")
		case len(conflicting) > 0 && !IsOurs(service):
			decision.Problem = g.whyNotAdopted()
		case len(conflicting) > 0:
			decision.Register = true
			decision.Problem = g.describeReinstalledCRDs()
		default:
			decision.Register = true
		}
		decisions[i] = decision
	}
	g.keepLastVersion(decisions)
	return decisions
}

// keepLastVersion keeps one version of a registered group, so that its stored objects stay reachable.
func (g Group) keepLastVersion(decisions []Decision) {
	if slices.ContainsFunc(decisions, func(d Decision) bool { return d.Register }) {
		return
	}
	for i, version := range g.Versions {
		if IsOurs(g.Services[version]) {
			decisions[i].Register = true
			decisions[i].Problem = fmt.Sprintf("it hides the CRD %s, which was installed later; a group's last version is never withdrawn", strings.Join(g.ForeignIn(version), ", "))
			return
		}
	}
}

// whyNotAdopted says why the objects of a CRD of our kind have not been migrated into mlplane's store.
func (g Group) whyNotAdopted() string {
	if len(g.Obstacles) > 0 {
		return fmt.Sprintf("the CRD %s cannot be adopted: %s", names(g.ConflictingCRDs()), strings.Join(g.Obstacles, "; "))
	}
	return fmt.Sprintf("the CRD %s has this kind already; stop its operator and start mlplane with --adopt-crds to take its objects over", names(g.ConflictingCRDs()))
}

// IsOurs reports whether an APIService exists and was made by mlplane.
func IsOurs(service *apiregistrationv1.APIService) bool {
	return service != nil && service.Labels[managedByLabel] == managedBy
}

func belongsToAnotherServer(service *apiregistrationv1.APIService) bool {
	return service != nil && !IsOurs(service) && service.Spec.Service != nil
}

func names(crds []*apiextensionsv1.CustomResourceDefinition) string {
	all := make([]string, len(crds))
	for i, crd := range crds {
		all[i] = crd.Name
	}
	return strings.Join(all, ", ")
}
