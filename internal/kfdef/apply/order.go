package apply

import (
	"cmp"
	"slices"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// The kinds of the first two stages are applied for all applications at once, since later objects are checked against them.
var (
	definitionKinds    = []string{"Namespace", "CustomResourceDefinition"}
	configurationKinds = []string{
		"ResourceQuota", "LimitRange", "PriorityClass", "ServiceAccount", "Secret", "ConfigMap",
		"StorageClass", "PersistentVolume", "PersistentVolumeClaim", "ClusterRole", "Role",
	}
	interceptorKinds = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"}
	kindOrder        = slices.Concat(definitionKinds, configurationKinds, []string{
		"ClusterRoleBinding", "RoleBinding", "Service", "DaemonSet", "Pod", "ReplicationController", "ReplicaSet",
		"Deployment", "StatefulSet", "Job", "CronJob", "Ingress",
	}, interceptorKinds)
)

// rank is a kind's place in kindOrder. All others come last.
func rank(ref kfdefv1.ObjectReference) int {
	if i := slices.Index(kindOrder, ref.Kind); i >= 0 && isBuiltIn(kindOf(ref).Group) {
		return i
	}
	return len(kindOrder)
}

// stages splits objects, which are in the order of their applications, into definitions, configuration and the rest of each application.
func stages(objects []Object) [][]Object {
	batches := make([][]Object, 2)
	for i, object := range objects {
		if i == 0 || object.Application != objects[i-1].Application {
			batches = append(batches, nil)
		}
		stage := len(batches) - 1
		if place := rank(object.ObjectReference); place < len(definitionKinds) {
			stage = 0
		} else if place < len(definitionKinds)+len(configurationKinds) {
			stage = 1
		}
		batches[stage] = append(batches[stage], object)
	}
	for _, batch := range batches {
		slices.SortStableFunc(batch, func(a, b Object) int { return cmp.Compare(rank(a.ObjectReference), rank(b.ObjectReference)) })
	}
	return batches
}

// removalStages splits an inventory so that nothing goes before what depends on it:
// custom resources and their CRDs go while the controllers that finalize them still run.
func removalStages(entries []kfdefv1.InventoryEntry) [][]kfdefv1.InventoryEntry {
	const (
		interceptors = iota
		customResources
		definitions
		workloads
		claims
		volumes
		namespaces
		count
	)
	batches := make([][]kfdefv1.InventoryEntry, count)
	for _, entry := range entries {
		stage := workloads
		switch kind := kindOf(entry.ObjectReference).GroupKind(); {
		case !isBuiltIn(kind.Group):
			stage = customResources
		case slices.Contains(interceptorKinds, kind.Kind):
			stage = interceptors
		case kind == crdKind:
			stage = definitions
		case kind == claimKind:
			stage = claims
		case kind == volumeKind:
			stage = volumes
		case kind == namespaceKind:
			stage = namespaces
		}
		batches[stage] = append(batches[stage], entry)
	}
	slices.SortStableFunc(batches[workloads], func(a, b kfdefv1.InventoryEntry) int {
		return cmp.Compare(rank(b.ObjectReference), rank(a.ObjectReference))
	})
	return batches
}
