// Package orphans finds, after a restore, the external resources that no stored object accounts for.
// These are the resources that were created after the backup was taken.
package orphans

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/storage/recovery"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/pkg/controllers"
)

// OfKfDefs returns the applied objects whose KfDef is not stored. If a restored KfDef is still observe-only (it has a hold),
// an object that it applied after the backup is added to its inventory (its list of applied objects) instead,
// so that it is pruned once the KfDef is released.
func OfKfDefs(ctx context.Context, env controllers.Environment) ([]recovery.Orphan, error) {
	if env.Host == nil {
		return nil, nil
	}
	applied, listErr := apply.ListApplied(ctx, env.Host)
	// The KfDefs are read second, so that their inventories have everything that they have applied since the restore.
	var kfdefs kfdefv1.KfDefList
	if err := env.Manager.GetAPIReader().List(ctx, &kfdefs); err != nil {
		return nil, err
	}
	byKfDef := map[types.UID][]apply.AppliedObject{}
	for _, object := range applied {
		byKfDef[object.KfDefUID] = append(byKfDef[object.KfDefUID], object)
	}
	errs := []error{listErr}
	for i := range kfdefs.Items {
		kfdef := &kfdefs.Items[i]
		untracked := withoutTracked(byKfDef[kfdef.UID], kfdef.Status.Inventory)
		byKfDef[kfdef.UID] = untracked
		if _, held := env.Holds.Get(recovery.ObjectID(kinds.KfDef.Names.Singular(), client.ObjectKeyFromObject(kfdef))); held && len(untracked) > 0 {
			for _, object := range untracked {
				kfdef.Status.Inventory = append(kfdef.Status.Inventory, object.Entry)
			}
			errs = append(errs, env.Manager.GetClient().Status().Update(ctx, kfdef))
			delete(byKfDef, kfdef.UID)
		}
	}
	var orphans []recovery.Orphan
	for _, objects := range byKfDef {
		for _, object := range objects {
			orphans = append(orphans, recovery.Orphan{
				Resource: nameOf(object.Entry),
				Detail:   fmt.Sprintf("none; KfDef %s applied it, and no inventory has it. Apply a KfDef that renders it, or delete it", object.KfDef),
			})
		}
	}
	return orphans, errors.Join(errs...)
}

func withoutTracked(objects []apply.AppliedObject, inventory []kfdefv1.InventoryEntry) []apply.AppliedObject {
	tracked := sets.New[string]()
	for _, entry := range inventory {
		tracked.Insert(nameOf(entry))
	}
	return slices.DeleteFunc(objects, func(object apply.AppliedObject) bool { return tracked.Has(nameOf(object.Entry)) })
}

// nameOf returns KIND.GROUP:NAMESPACE/NAME, which is the same in every API version.
func nameOf(entry kfdefv1.InventoryEntry) string {
	kind := schema.FromAPIVersionAndKind(entry.APIVersion, entry.Kind).GroupKind()
	return strings.ToLower(kind.String()) + ":" + path.Join(entry.Namespace, entry.Name)
}
