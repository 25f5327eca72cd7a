package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// An object is repaired at once this many times in a row, and then once a period: a fight with a controller must not spin.
const (
	promptRepairs = 20
	repairPeriod  = 5 * time.Second
)

var dryRun = []string{metav1.DryRunAll}

// change is the work on one object.
type change struct {
	*Pass
	Object
	api   objectAPI
	entry kfdefv1.InventoryEntry
	// live is nil if the object does not exist.
	live, desired *unstructured.Unstructured
	recreating    bool
}

// inspect reports whether the object needs a write that is likely to succeed. It writes nothing.
func (c *change) inspect(ctx context.Context) (bool, *Problem) {
	kind, ok := c.catalog.exactly(kindOf(c.ObjectReference))
	if !ok {
		return false, &Problem{Severity: Waiting, Reason: "WaitingForCRD", Message: fmt.Sprintf("the cluster does not serve %s in %s yet", c.Kind, c.APIVersion)}
	}
	c.api = c.access.objects(kind.resource, c.Namespace)
	recorded := c.inventory[keyOf(c.ObjectReference)]
	last, isSettled := c.memory.settled[keyOf(c.ObjectReference)]
	isSettled = isSettled && last.digest == c.digest && recorded.UID != "" && recorded.Application == c.Application
	if isSettled && last.resourceVersion == c.access.version(kind.resource, c.Namespace, c.Name) {
		return false, last.health
	}
	c.entry = kfdefv1.InventoryEntry{ObjectReference: c.ObjectReference, Application: c.Application}
	live, err := c.api.Get(ctx, c.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return c.tryOut(ctx)
	case err != nil:
		return false, problemOf(err)
	case live.GetDeletionTimestamp() != nil:
		return false, &Problem{Severity: Waiting, Reason: "WaitingForDeletion", Message: "it is being deleted, and will then be created again"}
	case isSettled && last.resourceVersion == live.GetResourceVersion():
		return false, last.health
	}
	c.live, c.entry.UID, c.entry.Preexisting = live, string(live.GetUID()), recorded.Preexisting
	if recorded.UID != c.entry.UID {
		c.entry.Preexisting = live.GetAnnotations()[creatorAnnotation] != c.creator()
	}
	if problem := c.yieldToOwner(ctx); problem != nil {
		return false, problem
	}
	if c.generated != nil || c.configurable && live.GetLabels()[forceUpdateLabel] != "true" {
		return false, c.settle(live)
	}
	needed, problem := c.tryOut(ctx)
	if needed && isSettled && !last.repairs.Allow() {
		return false, &Problem{Severity: Failing, Reason: "Contested", Message: fmt.Sprintf(
			"%s keeps changing it, so it is repaired at most every %s; take the field out of the manifest with a patch", lastWriter(live), repairPeriod)}
	}
	return needed, problem
}

func (p *Pass) creator() string { return p.kfdef.Name + "." + p.kfdef.Namespace }

// tryOut applies the object as a dry run.
func (c *change) tryOut(ctx context.Context) (bool, *Problem) {
	outcome, err := c.apply(ctx, dryRun)
	switch {
	case c.live != nil && isImmutable(err):
		return c.considerRecreating(ctx, err)
	case err != nil:
		return false, problemOf(err)
	case c.live != nil && sameContent(c.live, outcome) && len(c.takeoverPatch()) == 0:
		return false, c.settle(c.live)
	}
	return true, nil
}

func sameContent(a, b *unstructured.Unstructured) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	for _, u := range []*unstructured.Unstructured{a, b} {
		// These can move between a read and a dry run, and no apply sets them.
		delete(u.Object, "status")
		u.SetManagedFields(nil)
		u.SetResourceVersion("")
		u.SetGeneration(0)
	}
	return equality.Semantic.DeepEqual(a.Object, b.Object)
}

func (c *change) apply(ctx context.Context, dryRun []string) (*unstructured.Unstructured, error) {
	c.desired = &unstructured.Unstructured{}
	if err := c.desired.UnmarshalJSON(c.content); err != nil {
		return nil, err
	}
	c.desired.SetName(c.Name)
	c.desired.SetNamespace(c.Namespace)
	marks := map[string]string{managerAnnotation: client.ObjectKeyFromObject(c.kfdef).String()}
	if !c.entry.Preexisting {
		marks[creatorAnnotation] = c.creator()
	}
	c.desired.SetAnnotations(labels.Merge(c.desired.GetAnnotations(), marks))
	c.desired.SetLabels(labels.Merge(c.desired.GetLabels(), labels.Set{uidLabel: string(c.kfdef.UID)}))
	if c.live != nil && isAutoscaled(c.live) {
		unstructured.RemoveNestedField(c.desired.Object, "spec", "replicas")
	}
	if c.generated != nil {
		c.desired.Object["data"] = c.generated.data()
	}
	return c.api.Apply(ctx, c.Name, c.desired, metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: dryRun})
}

// neverRecreatedImplicitly are the kinds whose deletion takes data with it.
var neverRecreatedImplicitly = []schema.GroupKind{claimKind, volumeKind, namespaceKind, crdKind}

func (c *change) considerRecreating(ctx context.Context, refusal error) (bool, *Problem) {
	precious := c.entry.Preexisting || c.live.GetAnnotations()[kfdefv1.KeepAnnotation] == "true" ||
		slices.Contains(neverRecreatedImplicitly, kindOf(c.ObjectReference).GroupKind())
	if c.recreate != "true" && (precious || c.recreate == "false" || !c.kfdef.Spec.Recreate) {
		problem, advice := problemOf(refusal), "set spec.recreate"
		if precious || c.recreate == "false" {
			advice = fmt.Sprintf("give its manifest the annotation %s: \"true\"", kfdefv1.RecreateAnnotation)
		}
		problem.Message = fmt.Sprintf("to have it deleted and created again, %s: %s", advice, problem.Message)
		return false, problem
	}
	// The old object goes only for a new one that passes every check but that of its name.
	if _, err := c.api.Create(ctx, c.desired, metav1.CreateOptions{DryRun: dryRun}); client.IgnoreAlreadyExists(err) != nil {
		return false, problemOf(err)
	}
	c.recreating = true
	return true, nil
}

func (c *change) write(ctx context.Context) *Problem {
	if c.recreating {
		if err := deleteExactly(ctx, c.api, c.live); err != nil {
			return problemOf(err)
		}
		return &Problem{Severity: Waiting, Reason: "Recreating", Message: "it was deleted to change an immutable field, and will be created again"}
	}
	if err := c.takeOver(ctx); err != nil {
		return problemOf(err)
	}
	applied, err := c.apply(ctx, nil)
	if err != nil {
		return problemOf(err)
	}
	return c.settle(applied)
}

// settle records an object that is as it should be, and returns its health.
func (c *change) settle(live *unstructured.Unstructured) *Problem {
	c.entry.UID = string(live.GetUID())
	c.record(c.entry)
	state := c.memory.settled[keyOf(c.ObjectReference)]
	state.digest, state.resourceVersion, state.health = c.digest, live.GetResourceVersion(), health(live)
	if state.repairs == nil {
		state.repairs = rate.NewLimiter(rate.Every(repairPeriod), promptRepairs)
	}
	c.memory.settled[keyOf(c.ObjectReference)] = state
	return state.health
}
