package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	// autoscalerKinds name their workload in spec.scaleTargetRef.
	autoscalerKinds = []schema.GroupKind{{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}, {Group: "keda.sh", Kind: "ScaledObject"}}
	// idleAnnotations mark a workload that OpenShift or kube-downscaler has scaled down.
	idleAnnotations = []string{"idling.alpha.openshift.io/idled-at", "downscaler/original-replicas"}
)

// isAutoscaled reports whether a controller has set the replicas of the live object.
func (c *change) isAutoscaled(ctx context.Context) (bool, error) {
	if slices.ContainsFunc(c.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "scale" && isController(entry) }) ||
		slices.ContainsFunc(idleAnnotations, func(name string) bool { return c.live.GetAnnotations()[name] != "" }) {
		return true, nil
	}
	// The scale subresource records no field manager for zero replicas, nor for any change after that.
	// Only the existence of an autoscaler then shows who set them.
	_, found, _ := unstructured.NestedInt64(c.live.Object, "spec", "replicas")
	if !found || fieldsOf(c.live, func(metav1.ManagedFieldsEntry) bool { return true }).Has(fieldpath.MakePathOrDie("spec", "replicas")) {
		return false, nil
	}
	for _, kind := range autoscalerKinds {
		api, isServed := c.catalog.lookupAnyVersion(kind.WithVersion(""))
		if !isServed {
			continue
		}
		// serverObjects reads with the server's own identity, not as the impersonated user.
		autoscalers, err := c.serverObjects.Resource(api.resource).Namespace(c.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, fmt.Errorf("looking for its autoscaler: %w", err)
		}
		for _, autoscaler := range autoscalers.Items {
			target, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
			if target["name"] == c.Name && cmp.Or(target["kind"], "Deployment") == c.Kind {
				return true, nil
			}
		}
	}
	return false, nil
}
