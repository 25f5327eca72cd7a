package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// pruneBlockers prunes the obsolete (no longer rendered) objects that keep a new one from being applied or from starting,
// without waiting for it to become healthy. It returns the problem that the new object has afterwards.
func (s *Sync) pruneBlockers(ctx context.Context, c *change, problem *Problem) *Problem {
	if !s.pruneEnabled() || !s.applications.allRendered || c.api == nil || problem.Severity == Waiting || problem.Severity == Failing {
		return problem
	}
	blockers := slices.DeleteFunc(s.entriesWith(kfdefv1.PrunePending), func(old kfdefv1.InventoryEntry) bool { return !c.isBlockedBy(ctx, old, problem) })
	if len(blockers) == 0 {
		return problem
	}
	retained := len(s.Retained)
	unfinished, err := s.remove(ctx, blockers, false)
	switch {
	case err != nil:
		return problemOf(err)
	case len(unfinished) > 0:
		return &unfinished[0]
	case !problem.Unapplied() || len(s.Retained) > retained:
		return problem
	}
	s.unblocked.Insert(keyOf(c.ObjectReference))
	return &Problem{Severity: Waiting, Reason: "WaitingForDeletion", Message: "it replaces " + Describe(blockers[0].ObjectReference) + ", which had to be pruned first"}
}

// isBlockedBy never counts a Preexisting object, one that the KfDef did not create.
// A problem is Unapplied if it is with writing the object, and not with its health.
func (c *change) isBlockedBy(ctx context.Context, old kfdefv1.InventoryEntry, problem *Problem) bool {
	kind, oldKind := kindOf(c.ObjectReference).GroupKind(), kindOf(old.ObjectReference).GroupKind()
	switch {
	case old.Preexisting:
		return false
	case !problem.Unapplied():
		if kind.Group != "apps" || oldKind.Group != "apps" {
			return false
		}
	case kind != oldKind:
		return false
	case kind != serviceKind:
		// Admission webhooks that enforce unique hosts or paths name the object that has them.
		return strings.Contains(problem.Message, "admission webhook") &&
			regexp.MustCompile(`(^|[^\w.-])`+regexp.QuoteMeta(old.Namespace+"/"+old.Name)+`([^\w.-]|$)`).MatchString(problem.Message)
	case !strings.Contains(problem.Message, "already allocated") || !c.isValidWithoutAllocations(ctx):
		return false
	}
	served, _ := c.catalog.lookupAnyVersion(kindOf(old.ObjectReference))
	live, err := c.client.objects(served.resource, old.Namespace).Get(ctx, old.Name, metav1.GetOptions{})
	if err != nil || c.buildDesired() != nil {
		return false
	}
	return c.exclusiveResources(ctx, live).HasAny(c.exclusiveResources(ctx, c.desired).UnsortedList()...)
}

// isValidWithoutAllocations dry-runs a Service without its fixed ports and addresses. The cluster allocates those before
// it validates the rest, and the old Service must not be deleted for an invalid one.
func (c *change) isValidWithoutAllocations(ctx context.Context) bool {
	service := c.desired.DeepCopy()
	service.SetName("")
	service.SetResourceVersion("")
	service.SetGenerateName("check-")
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		unstructured.RemoveNestedField(service.Object, "spec", field)
	}
	ports, _, _ := unstructured.NestedSlice(c.desired.Object, "spec", "ports")
	for _, port := range ports {
		fields, _ := port.(map[string]any)
		delete(fields, "nodePort")
	}
	if unstructured.SetNestedSlice(service.Object, ports, "spec", "ports") != nil {
		return false
	}
	_, err := c.api.Create(ctx, service, metav1.CreateOptions{DryRun: dryRun})
	return err == nil
}

// exclusiveResources names what only one object can have: a Service's node ports and address, a DaemonSet's host ports,
// and a workload's PVCs that cannot be shared.
func (c *change) exclusiveResources(ctx context.Context, object *unstructured.Unstructured) sets.Set[string] {
	var decoded struct {
		Spec struct {
			corev1.ServiceSpec `json:",inline"`
			Template           corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	names, content := sets.New[string](), contentOf(object).Object
	// The selectors of Services and workloads have different types.
	unstructured.RemoveNestedField(content, "spec", "selector")
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &decoded) != nil {
		return names
	}
	spec := decoded.Spec
	names.Insert("clusterIP "+spec.ClusterIP, fmt.Sprint("nodePort ", spec.HealthCheckNodePort))
	for _, port := range spec.Ports {
		names.Insert(fmt.Sprint("nodePort ", port.NodePort))
	}
	for _, container := range spec.Template.Spec.Containers {
		for _, port := range container.Ports {
			if object.GetKind() == "DaemonSet" {
				names.Insert(fmt.Sprint("hostPort ", port.HostPort))
			}
		}
	}
	for _, volume := range spec.Template.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil && c.isExclusiveClaim(ctx, object.GetNamespace(), claim.ClaimName) {
			names.Insert("claim " + object.GetNamespace() + "/" + claim.ClaimName)
		}
	}
	return names.Delete("clusterIP ", "clusterIP "+corev1.ClusterIPNone, "nodePort 0", "hostPort 0")
}

func (c *change) isExclusiveClaim(ctx context.Context, namespace, name string) bool {
	claim, err := c.client.objects(claimResource, namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	modes, _, _ := unstructured.NestedStringSlice(claim.Object, "spec", "accessModes")
	return !slices.ContainsFunc(modes, func(mode string) bool { return strings.HasSuffix(mode, "Many") })
}
