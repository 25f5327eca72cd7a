package recovery

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

// Start describes the store to Begin.
type Start struct {
	// Host is nil for a standalone server.
	Host client.Reader
	// SkipGroups are the API groups whose objects are still in CRDs, and so are not expected in the store.
	SkipGroups []string
	// OnlyIfMissing is set if the store's age is unknown. It then counts as stale only if it lacks the owner of a pod or Job.
	OnlyIfMissing bool
}

// Begin puts a hold on every stored object, so that the controllers only observe it. For each owner of a pod or Job that the store
// lacks (Missing), it stores a placeholder: a stub with the owner's name and UID, so that the garbage collector keeps the children.
// The API must be responding with 503, and no other replica may call Begin at the same time. It can be repeated after a crash.
func (h *Holds) Begin(ctx context.Context, start Start) error {
	holds := map[string]Hold{}
	placeholders := map[*genericregistry.Storage][]Hold{}
	for _, kind := range h.kinds {
		names := kind.Describe()
		stored, err := newHolds(ctx, kind)
		if err != nil {
			return err
		}
		maps.Copy(holds, stored)
		// A kind without ChildLabels owns no pods. Its controller searches for external resources that no stored object accounts for.
		if names.ChildLabels == nil {
			holds[SearchID(names.Singular())] = Hold{ID: SearchID(names.Singular()), State: Searching, Detail: "the controller has not looked for orphaned resources yet"}
		} else if start.Host != nil && !slices.Contains(start.SkipGroups, names.Group) {
			missing, err := missingOwners(ctx, start.Host, names, stored)
			if err != nil {
				return err
			}
			if maps.Copy(holds, missing); len(missing) > 0 {
				placeholders[kind] = slices.Collect(maps.Values(missing))
			}
		}
	}
	if start.OnlyIfMissing && len(placeholders) == 0 {
		return nil
	}
	if err := h.history.Write(ctx, map[string][]byte{"begun": []byte("true")}); err != nil {
		return err
	}
	if err := h.Load(ctx); err != nil {
		return err
	}
	if err := h.Replace(ctx, h.All(), slices.Collect(maps.Values(holds))); err != nil {
		return err
	}
	for kind, missing := range placeholders {
		for _, hold := range missing {
			if err := kind.CreatePlaceholder(ctx, genericregistry.Placeholder{
				Name: hold.Object, UID: hold.UID, Reason: genericregistry.ReasonMissingFromStore, Message: missingMessage(kind.Describe(), hold),
			}); err != nil {
				return fmt.Errorf("storing a placeholder for %s: %w", hold.ID, err)
			}
		}
	}
	klog.InfoS("The store was restored or is out of date, so the controllers only observe its objects. Run `mlplane recovery` to see them", "holds", len(holds))
	return h.Load(ctx)
}

// HasRecovered reports whether a recovery has ever begun on this store. It stays true after all holds are released.
func (h *Holds) HasRecovered(ctx context.Context) (bool, error) {
	records, _, err := h.history.List(ctx)
	return len(records) > 0, err
}

// newHolds returns a new hold for each object of a kind, by ID. The hold of an undecodable object has no UID.
func newHolds(ctx context.Context, kind *genericregistry.Storage) (map[string]Hold, error) {
	holds := map[string]Hold{}
	return holds, kind.Each(ctx, func(object metav1.Object) {
		name := types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
		hold := Hold{ID: ObjectID(kind.Describe().Singular(), name), State: Observing, Object: name, UID: object.GetUID(), Detail: "the controller has not looked at it yet"}
		if kind.IsMissing(object) {
			// It is left from an earlier recovery, and its message tells users to release it.
			hold.State, hold.Detail = Missing, "delete its placeholder, which is left from an earlier recovery"
		} else if genericregistry.IsPlaceholder(object) {
			hold.UID, hold.Detail = "", "it is a placeholder: restore a backup that has the object, or delete it"
		}
		holds[hold.ID] = hold
	})
}

// missingOwners returns a hold for each object that owns a pod or Job and is not stored, by ID.
func missingOwners(ctx context.Context, cluster client.Reader, names genericregistry.Names, stored map[string]Hold) (map[string]Hold, error) {
	missing, children := map[string]Hold{}, map[string]int{}
	err := host.EachChild(ctx, cluster, host.WorkloadKinds, names.Preferred().GroupKind(), func(child *host.Child, reference int) error {
		owner := child.OwnerReferences[reference]
		name := types.NamespacedName{Namespace: child.Namespace, Name: owner.Name}
		id := ObjectID(names.Singular(), name)
		if (stored[id].State == Missing || stored[id].UID != owner.UID) && child.DeletionTimestamp == nil {
			children[id]++
			missing[id] = Hold{ID: id, State: Missing, Object: name, UID: owner.UID,
				Detail: fmt.Sprintf("delete its %d pod(s) and Job(s), such as %s %s", children[id], child.Kind, child.Name)}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking for pods and Jobs whose owner is not stored: %w", err)
	}
	return missing, nil
}

func missingMessage(names genericregistry.Names, hold Hold) string {
	return fmt.Sprintf("the mlplane store lacks %s %s, which owns pods or Jobs in this cluster. Run `mlplane restore` with a newer backup. "+
		"To go on without it and have them deleted, run: mlplane recovery release %s", names.Kind, hold.Object, hold.ID)
}
