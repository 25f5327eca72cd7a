package apply

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// maxRenames is how many objects of a small application may be replaced by others of their kinds without confirmation.
const maxRenames = 2

// revisionDiff counts the objects of one application that its new render keeps, adds and removes.
type revisionDiff struct {
	kept           int
	added, removed map[schema.GroupKind]int
}

// removesMostObjects reports whether more objects are removed than kept. A replaced ConfigMap or Secret counts as kept, because
// generated ones get a new name with each change.
func (t revisionDiff) removesMostObjects() bool {
	kept, removed, renamed := t.kept, 0, 0
	for kind, count := range t.removed {
		replaced := min(count, t.added[kind])
		if kind == secretKind || kind == (schema.GroupKind{Kind: "ConfigMap"}) {
			kept, removed = kept+replaced, removed+count-replaced
		} else {
			removed, renamed = removed+count, renamed+replaced
		}
	}
	return removed > kept && (removed > renamed || removed > maxRenames)
}

// renamedApplications maps each application that has left the spec to a new one that renders some of its objects.
func (s *Sync) renamedApplications(objects []Object) map[string]string {
	installed, newNames := sets.New[string](), map[string]string{}
	for _, entry := range s.kfdef.Status.Inventory {
		installed.Insert(entry.Application)
	}
	for _, object := range objects {
		entry, known := s.inventory[keyOf(object.ObjectReference)]
		if _, inSpec := s.applications.byName[entry.Application]; known && !inSpec && !installed.Has(object.Application) {
			newNames[entry.Application] = object.Application
		}
	}
	return newNames
}

// markObsolete sets the prune state of each inventory entry. One is obsolete if its object is no longer rendered.
// It runs before the objects are applied, since the inventory afterwards no longer shows which of them are new.
func (s *Sync) markObsolete(objects []Object) {
	rendered, diffs := sets.New[key](), map[string]*revisionDiff{}
	newNames := s.renamedApplications(objects)
	currentName := func(application string) string { return cmp.Or(newNames[application], application) }
	of := func(application string) *revisionDiff {
		application = currentName(application)
		if diffs[application] == nil {
			diffs[application] = &revisionDiff{added: map[schema.GroupKind]int{}, removed: map[schema.GroupKind]int{}}
		}
		return diffs[application]
	}
	for _, object := range objects {
		id := keyOf(object.ObjectReference)
		rendered.Insert(id)
		entry, known := s.inventory[id]
		if !known {
			of(object.Application).added[id.GroupKind]++
			continue
		}
		of(entry.Application).kept++
		entry.Prune, entry.Depth = "", s.applications.depths[object.Application]
		s.record(entry)
	}
	var obsolete []kfdefv1.InventoryEntry
	for _, entry := range s.kfdef.Status.Inventory {
		if id := keyOf(entry.ObjectReference); !rendered.Has(id) && entry.Prune == "" && !s.applications.byName[entry.Application].Failed {
			// A Preexisting object, which the KfDef did not create, is never deleted.
			if obsolete = append(obsolete, entry); !entry.Preexisting {
				of(entry.Application).removed[id.GroupKind]++
			}
		}
	}
	for _, entry := range obsolete {
		// Removing an application from the spec is an explicit request, unless the KfDef then renders nothing.
		_, inSpec := s.applications.byName[currentName(entry.Application)]
		entry.Prune = kfdefv1.PrunePending
		if !entry.Preexisting && (len(objects) == 0 && s.applications.allRendered || inSpec && of(entry.Application).removesMostObjects()) {
			entry.Prune = kfdefv1.PruneUnconfirmed
		}
		s.record(entry)
	}
	s.checkConfirmation()
}

// checkConfirmation marks the unconfirmed entries for pruning if mlplane.io/confirm-prune matches them, or else sets s.unconfirmed.
// The value depends on the objects' UIDs, so an old annotation confirms no later prune.
func (s *Sync) checkConfirmation() {
	waiting := s.entriesWith(kfdefv1.PruneUnconfirmed)
	if len(waiting) == 0 {
		return
	}
	digest := sha256.New()
	for _, entry := range waiting {
		fmt.Fprintln(digest, Describe(entry.ObjectReference), entry.UID)
	}
	token := fmt.Sprintf("%.5x", digest.Sum(nil))
	if s.pruneEnabled() && s.kfdef.Annotations[kfdefv1.ConfirmPruneAnnotation] != token {
		s.unconfirmed = []Problem{{Severity: Blocked, Reason: "PruneNotConfirmed", Message: fmt.Sprintf(
			"the revision removes most of the application %s, and %d objects wait to be pruned, such as %s; to confirm, annotate the KfDef with %s=%s",
			waiting[0].Application, len(waiting), Describe(waiting[0].ObjectReference), kfdefv1.ConfirmPruneAnnotation, token)}}
		// A dry run also lists what the confirmation would prune.
		if !s.isDryRun {
			return
		}
	}
	for _, entry := range waiting {
		entry.Prune = kfdefv1.PrunePending
		s.record(entry)
	}
}

func (s *Sync) pruneEnabled() bool { return ptr.Deref(s.kfdef.Spec.Prune, true) }

func (s *Sync) entriesWith(state kfdefv1.PruneState) []kfdefv1.InventoryEntry {
	return slices.DeleteFunc(slices.Clone(s.kfdef.Status.Inventory), func(entry kfdefv1.InventoryEntry) bool { return entry.Prune != state })
}

// prunable returns the obsolete entries whose application is applied and healthy. If the application has left the spec,
// any other may replace it, so all must be healthy. A dry run assumes that applied objects become healthy.
func (s *Sync) prunable(problems []Problem) []kfdefv1.InventoryEntry {
	unhealthy := applicationsWith(slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return s.isDryRun && !p.Unapplied() }))
	return slices.DeleteFunc(s.entriesWith(kfdefv1.PrunePending), func(entry kfdefv1.InventoryEntry) bool {
		_, inSpec := s.applications.byName[entry.Application]
		return s.pruneEnabled() && (unhealthy.Has(entry.Application) || !inSpec && unhealthy.Len() > 0)
	})
}

func (s *Sync) prune(ctx context.Context, entries []kfdefv1.InventoryEntry) ([]Problem, error) {
	if s.pruneEnabled() {
		return s.remove(ctx, entries, false)
	}
	for _, entry := range entries {
		s.retain(entry, "spec.prune is false")
		s.forget(entry)
	}
	return nil, nil
}
