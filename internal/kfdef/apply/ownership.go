package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// entryFor returns a KfDef's entry for an object, or nil.
func entryFor(kfdef *kfdefv1.KfDef, object kfdefv1.InventoryEntry) *kfdefv1.InventoryEntry {
	i := slices.IndexFunc(kfdef.Status.Inventory, func(entry kfdefv1.InventoryEntry) bool {
		return entry.Name == object.Name && keyOf(entry.ObjectReference) == keyOf(object.ObjectReference) && (entry.UID == "" || entry.UID == object.UID)
	})
	if i < 0 {
		return nil
	}
	return &kfdef.Status.Inventory[i]
}

// checkOwner reports a conflict if another KfDef applies the object. The annotation can be stale or forged, so the other
// KfDef's inventory must list the object too.
func (c *change) checkOwner(ctx context.Context) *Problem {
	name := managerOf(c.live)
	if name.Name == "" || name == client.ObjectKeyFromObject(c.kfdef) {
		return nil
	}
	var owner kfdefv1.KfDef
	if err := c.kfdefs.Get(ctx, name, &owner); client.IgnoreNotFound(err) != nil {
		return problemOf(err)
	}
	// claim is the other KfDef's inventory entry. Its Preexisting is set if that KfDef did not create the object.
	claim := entryFor(&owner, c.entry)
	if claim == nil {
		return nil
	}
	// The owner does not delete an object that is in another inventory. Only a KfDef that may write the object lists it.
	c.entry.Preexisting = claim.Preexisting
	if _, err := c.apply(ctx, dryRun); err == nil {
		c.record(c.entry)
	}
	return &Problem{Severity: Blocked, Reason: "Conflict", Message: fmt.Sprintf("it belongs to the KfDef %s; remove it from one of the two", name)}
}

// lastWriter names the field manager, other than ours, that last changed more than an object's status.
func lastWriter(live metav1.Object) string {
	writer, at := "something", &metav1.Time{}
	for _, entry := range live.GetManagedFields() {
		if entry.Manager != fieldManager && entry.Subresource != "status" && at.Before(entry.Time) {
			writer, at = entry.Manager, entry.Time
		}
	}
	return writer
}

// previousManagers are the field managers of kfctl, of Open Data Hub's operator, and of our own repair patches.
var previousManagers = []ssa.FieldManager{
	{Name: "application/apply-patch+yaml", ExactMatch: true, OperationType: metav1.ManagedFieldsOperationApply},
	{Name: repairManager, ExactMatch: true, OperationType: metav1.ManagedFieldsOperationUpdate},
	{Name: "kfctl", OperationType: metav1.ManagedFieldsOperationUpdate},
	{Name: "opendatahub-operator", OperationType: metav1.ManagedFieldsOperationUpdate},
}

// takeoverPatch transfers the fields of previousManagers to our field manager, so that server-side apply removes those
// that are not rendered. It is empty if they own no fields.
func (c *change) takeoverPatch() []ssa.JSONPatch {
	if c.live == nil {
		return nil
	}
	managers := previousManagers
	if annotations := c.live.GetAnnotations(); annotations[creatorAnnotation] != "" && annotations[managerAnnotation] == "" {
		// kfctl applied with kubectl's library, which in later versions writes under this name.
		managers = append(slices.Clone(managers), ssa.FieldManager{Name: "kubectl-client-side-apply", OperationType: metav1.ManagedFieldsOperationUpdate})
	}
	patch, _ := ssa.PatchReplaceFieldsManagers(c.live, managers, fieldManager) // The cluster has parsed these fields already.
	return patch
}

func (c *change) takeOver(ctx context.Context) error {
	var operations []any
	for _, operation := range c.takeoverPatch() {
		operations = append(operations, operation)
	}
	if len(operations) == 0 {
		return nil
	}
	unchanged := map[string]string{"op": "replace", "path": "/metadata/resourceVersion", "value": c.live.GetResourceVersion()}
	patch, err := json.Marshal(append(operations, unchanged))
	if err == nil {
		c.live, err = c.api.Patch(ctx, c.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return err
}
