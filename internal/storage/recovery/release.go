package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/genericregistry"
)

const pruneInterval = 10 * time.Second

func (h *Holds) kindOf(hold Hold) *genericregistry.Storage {
	i := slices.IndexFunc(h.kinds, func(kind *genericregistry.Storage) bool { return kind.Describe().Singular() == hold.Kind() })
	if i < 0 {
		return nil
	}
	return h.kinds[i]
}

// release deletes holds, so that the controllers act on their objects again instead of only observing them.
// For an object that the store lacks (Missing), it also deletes the placeholder: the stub that keeps its pods from being garbage collected.
func (h *Holds) release(ctx context.Context, holds []Hold) error {
	for _, hold := range holds {
		if hold.State != Missing {
			continue
		}
		if err := h.kindOf(hold).DeletePlaceholder(ctx, hold.Object, hold.UID); err != nil {
			return fmt.Errorf("deleting the placeholder of %s: %w", hold.ID, err)
		}
	}
	// An older object may have the name of a missing one. It has not been reviewed, so it gets a hold of its own.
	var older []Hold
	for _, kind := range h.kinds {
		if !slices.ContainsFunc(holds, func(hold Hold) bool { return hold.State == Missing && h.kindOf(hold) == kind }) {
			continue
		}
		stored, err := newHolds(ctx, kind)
		if err != nil {
			return err
		}
		for _, hold := range holds {
			if object, exists := stored[hold.ID]; exists && hold.State == Missing {
				older = append(older, object)
			}
		}
	}
	if err := h.Replace(ctx, holds, older); err != nil {
		return err
	}
	return h.Load(ctx)
}

// Prune deletes the holds of deleted objects, until ctx ends. It runs on the leader, while the kind's API group is served.
func (h *Holds) Prune(ctx context.Context, kind *genericregistry.Storage) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		holds := slices.DeleteFunc(h.All(), func(hold Hold) bool { return hold.Object.Name == "" || h.kindOf(hold) != kind })
		if len(holds) == 0 {
			return
		}
		stored, err := newHolds(ctx, kind)
		if err == nil {
			err = h.Replace(ctx, slices.DeleteFunc(holds, func(hold Hold) bool { return stored[hold.ID].ID != "" }), nil)
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Could not prune the recovery holds", "kind", kind.Describe().Kind)
		}
	}, pruneInterval)
}
