package apply

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// Drift in an object is corrected immediately repairBurst times in a row, and then once per repairPeriod.
// This limits the write rate when another controller keeps changing the same field.
const (
	repairBurst  = 20
	repairPeriod = 5 * time.Second
)

var dryRun = []string{metav1.DryRunAll}

// change brings one object in line with its manifest.
type change struct {
	*Sync
	Object
	api objectAPI
	// entry starts as the object's entry in status.inventory. Its revision and digest are updated only once the object is applied.
	entry kfdefv1.InventoryEntry
	// live is nil if the object does not exist.
	live, desired *unstructured.Unstructured
	// usesLiveValues is set if desired has values that were copied from live.
	usesLiveValues bool
	autoscaled     bool
	recreating     bool
	// repaired is the live object without manually added or conflicting fields. If set, it is patched in before the apply.
	repaired *unstructured.Unstructured
}

// inspect reports whether the object needs a write that is likely to succeed. It writes nothing.
func (c *change) inspect(ctx context.Context) (bool, *Problem) {
	kind, ok := c.catalog.lookup(kindOf(c.ObjectReference))
	if !ok {
		return false, &Problem{Severity: Waiting, Reason: "WaitingForCRD", Message: fmt.Sprintf("the cluster does not serve %s in %s yet", c.Kind, c.APIVersion)}
	}
	c.api = c.client.objects(kind.resource, c.Namespace)
	recorded := c.inventory[keyOf(c.ObjectReference)]
	c.entry = recorded
	c.entry.ObjectReference, c.entry.Application, c.entry.Depth = c.ObjectReference, c.Application, c.applications.depths[c.Application]
	// KeepsAdditions is set while manually added fields are only reported: from the first check of the object until
	// the application's revision changes.
	c.entry.KeepsAdditions = recorded.Revision == "" || recorded.KeepsAdditions && recorded.Revision == c.revision()
	last, wasSynced := c.cache.synced[keyOf(c.ObjectReference)]
	wasSynced = wasSynced && last.digest == c.digest && recorded.UID != "" && recorded.KeepsAdditions == c.entry.KeepsAdditions
	if wasSynced && last.resourceVersion == c.client.cachedResourceVersion(kind.resource, c.Namespace, c.Name) {
		return false, c.finish(last)
	}
	live, err := c.api.Get(ctx, c.Name, metav1.GetOptions{})
	switch deleting := err == nil && live.GetDeletionTimestamp() != nil; {
	case (deleting || apierrors.IsNotFound(err)) && c.hasAlreadyRun():
		return false, c.finish(c.expiredJob())
	case apierrors.IsNotFound(err):
		c.entry.UID, c.entry.Preexisting, c.entry.KeepsAdditions, c.entry.JobResult = "", false, false, ""
		if problem := c.checkTokenOwner(ctx); problem != nil {
			return false, problem
		}
		needed, problem := c.dryRunApply(ctx)
		if needed && wasSynced && !last.repairs.Allow() {
			return false, &Problem{Severity: Failing, Reason: "Contested", Message: fmt.Sprintf("something keeps deleting it, so it is created at most every %s", repairPeriod)}
		}
		return needed, problem
	case err != nil:
		return false, problemOf(err)
	case deleting:
		return false, &Problem{Severity: Waiting, Reason: "WaitingForDeletion", Message: "it is being deleted, and will then be created again"}
	case wasSynced && last.resourceVersion == live.GetResourceVersion():
		return false, c.finish(last)
	}
	c.live, c.entry.UID = live, string(live.GetUID())
	// An object is Preexisting if this KfDef did not create it.
	if recorded.UID != c.entry.UID {
		c.entry.Preexisting = live.GetAnnotations()[creatorAnnotation] != c.creator()
	}
	if c.autoscaled, err = c.isAutoscaled(ctx); err != nil {
		return false, problemOf(err)
	}
	if problem := c.checkOwner(ctx); problem != nil {
		return false, problem
	}
	// A Secret with a generated value is never updated. Nor is an object with the label opendatahub.io/configurable, unless forced.
	if c.generated != nil || c.configurable && live.GetLabels()[forceUpdateLabel] != "true" {
		c.entry.KeepsAdditions = false
		return false, c.markSynced(live)
	}
	needed, problem := c.dryRunApply(ctx)
	if needed && wasSynced && !last.repairs.Allow() {
		return false, &Problem{Severity: Failing, Reason: "Contested", Message: fmt.Sprintf(
			"%s keeps changing it, so it is repaired at most every %s; list the field in spec.ignore", lastWriter(live), repairPeriod)}
	}
	return needed, problem
}

func (s *Sync) creator() string { return s.kfdef.Name + "." + s.kfdef.Namespace }

// revision returns a digest of the sources and settings of the object's application.
func (c *change) revision() string { return c.applications.byName[c.Application].Revision }

// dryRunApply reports whether applying the object would change it.
func (c *change) dryRunApply(ctx context.Context) (bool, *Problem) {
	outcome, err := c.apply(ctx, dryRun)
	switch {
	case c.live != nil && isImmutable(err):
		return c.considerRecreating(ctx, err)
	case c.live != nil && c.planRepair(ctx, outcome, err):
		return true, nil
	case err != nil:
		return false, problemOf(err)
	case c.live != nil && sameContent(c.live, outcome) && len(c.takeoverPatch()) == 0:
		return false, c.markSynced(c.live)
	}
	return true, nil
}

// contentOf returns a copy without the fields that no apply sets, and that can change between a read and a dry run.
func contentOf(u *unstructured.Unstructured) *unstructured.Unstructured {
	u = u.DeepCopy()
	delete(u.Object, "status")
	u.SetManagedFields(nil)
	u.SetResourceVersion("")
	u.SetGeneration(0)
	return u
}

func sameContent(a, b *unstructured.Unstructured) bool {
	return equality.Semantic.DeepEqual(contentOf(a).Object, contentOf(b).Object)
}

func (c *change) apply(ctx context.Context, dryRun []string) (*unstructured.Unstructured, error) {
	if err := c.buildDesired(); err != nil {
		return nil, err
	}
	if c.usesLiveValues && len(dryRun) == 0 {
		// The precondition keeps a copied value from overwriting a newer one.
		c.desired.SetResourceVersion(c.live.GetResourceVersion())
	}
	return c.api.Apply(ctx, c.Name, c.desired, metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: dryRun})
}

func (c *change) write(ctx context.Context) *Problem {
	if c.recreating {
		return c.deleteForRecreation(ctx)
	}
	if c.repaired != nil {
		patched, err := c.patchTo(ctx, c.repaired, nil)
		if err != nil {
			return problemOf(err)
		}
		c.log(ctx, "Removed manually added or conflicting fields", c.ObjectReference)
		if c.live = patched; c.isDryRun {
			// The patch was not stored, so a dry run of the remaining steps would not see it.
			return c.markSynced(patched)
		}
	}
	if err := c.takeOver(ctx); err != nil {
		return problemOf(err)
	}
	applied, err := c.apply(ctx, nil)
	if err != nil {
		return problemOf(err)
	}
	if c.live == nil {
		c.log(ctx, "Created an object", c.ObjectReference)
	} else {
		c.log(ctx, "Updated an object", c.ObjectReference)
	}
	return c.markSynced(applied)
}

// markSynced records an object that matches its manifest, and returns its health.
func (c *change) markSynced(live *unstructured.Unstructured) *Problem {
	state := c.cache.synced[keyOf(c.ObjectReference)]
	state.digest, state.resourceVersion, state.health, state.warning = c.digest, live.GetResourceVersion(), health(live), ""
	if state.repairs == nil {
		state.repairs = rate.NewLimiter(rate.Every(repairPeriod), repairBurst)
	}
	if c.entry.UID = string(live.GetUID()); c.hasTTL {
		c.entry.JobResult = jobResult(live)
	}
	if c.entry.KeepsAdditions {
		state.warning = c.additionsWarning(live)
		c.entry.KeepsAdditions = state.warning != ""
	}
	c.cache.synced[keyOf(c.ObjectReference)] = state
	return c.finish(state)
}

// finish records that the object is applied at its application's current revision, and returns its health.
func (c *change) finish(state synced) *Problem {
	c.entry.Revision, c.entry.Digest = c.revision(), c.manifestDigest()
	c.record(c.entry)
	if state.warning != "" {
		c.Sync.Warnings[c.Application] = append(c.Sync.Warnings[c.Application], Describe(c.ObjectReference)+": "+state.warning)
	}
	return state.health
}

// manifestDigest is empty except where a decision depends on it, because the digest of a Secret could reveal its value.
func (c *change) manifestDigest() string {
	switch kind := kindOf(c.ObjectReference).GroupKind(); {
	case c.hasTTL, kind == serviceAccountKind, kind == mutatingWebhookKind, kind == validatingWebhookKind:
		return fmt.Sprintf("%.8x", c.digest)
	}
	return ""
}

// manifestChanged reports whether the manifest differs from the last applied one. Entries from older releases have no digest.
func (c *change) manifestChanged() bool {
	return c.entry.Revision != "" && c.entry.Digest != c.manifestDigest()
}
