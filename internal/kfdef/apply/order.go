package apply

import (
	"cmp"
	"maps"
	"slices"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// The kinds of the first two stages are applied for several applications at once, because the cluster validates later objects against them.
var (
	definitionKinds    = []string{"Namespace", "CustomResourceDefinition"}
	configurationKinds = []string{
		"ResourceQuota", "LimitRange", "PriorityClass", "ServiceAccount", "Secret", "ConfigMap",
		"StorageClass", "PersistentVolume", "PersistentVolumeClaim", "ClusterRole", "Role",
	}
	extensionKinds = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"}
	kindOrder      = slices.Concat(definitionKinds, configurationKinds, []string{
		"ClusterRoleBinding", "RoleBinding", "Service", "DaemonSet", "Pod", "ReplicationController", "ReplicaSet",
		"Deployment", "StatefulSet", "Job", "CronJob", "Ingress",
	}, extensionKinds)
)

// rank is a kind's index in kindOrder. All others come last.
func rank(ref kfdefv1.ObjectReference) int {
	if i := slices.Index(kindOrder, ref.Kind); i >= 0 && isBuiltIn(kindOf(ref).Group) {
		return i
	}
	return len(kindOrder)
}

// stages splits objects, which are in the order of their applications, into definitions, configuration and the rest of each application.
func stages(objects []Object) [][]Object {
	batches, stageOf := make([][]Object, 2), map[string]int{}
	for _, object := range objects {
		if stageOf[object.Application] == 0 {
			stageOf[object.Application], batches = len(batches), append(batches, nil)
		}
		stage := stageOf[object.Application]
		if index := rank(object.ObjectReference); index < len(definitionKinds) {
			stage = 0
		} else if index < len(definitionKinds)+len(configurationKinds) {
			stage = 1
		}
		batches[stage] = append(batches[stage], object)
	}
	for _, batch := range batches {
		slices.SortStableFunc(batch, func(a, b Object) int { return cmp.Compare(rank(a.ObjectReference), rank(b.ObjectReference)) })
	}
	return batches
}

// removalStages splits an inventory into batches that are deleted one after another. Applications are deleted in reverse
// dependsOn order. Custom resources and CRDs are deleted while the controllers that finalize them still run. Volumes and
// Namespaces come last, because any application may use them.
func removalStages(entries []kfdefv1.InventoryEntry) [][]kfdefv1.InventoryEntry {
	const (
		extensions = iota
		customResources
		definitions
		workloads
		claims
		volumes
		namespaces
	)
	type position struct{ depth, stage int }
	byPosition := map[position][]kfdefv1.InventoryEntry{}
	for _, entry := range entries {
		stage := workloads
		switch kind := kindOf(entry.ObjectReference).GroupKind(); {
		case !isBuiltIn(kind.Group):
			stage = customResources
		case slices.Contains(extensionKinds, kind.Kind):
			stage = extensions
		case kind == crdKind:
			stage = definitions
		case kind == claimKind:
			stage = claims
		case kind == volumeKind:
			stage = volumes
		case kind == namespaceKind:
			stage = namespaces
		}
		// Depth is the length of the longest dependsOn chain of the entry's application.
		at := position{int(entry.Depth), stage}
		if stage >= claims {
			at.depth = 0
		}
		byPosition[at] = append(byPosition[at], entry)
	}
	var batches [][]kfdefv1.InventoryEntry
	for _, at := range slices.SortedFunc(maps.Keys(byPosition), func(a, b position) int { return cmp.Or(b.depth-a.depth, a.stage-b.stage) }) {
		batch := byPosition[at]
		if at.stage == workloads {
			slices.SortStableFunc(batch, func(a, b kfdefv1.InventoryEntry) int { return rank(b.ObjectReference) - rank(a.ObjectReference) })
		}
		batches = append(batches, batch)
	}
	return batches
}
