package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// repairManager is the field manager of the patches that remove fields. Server-side apply removes only its own.
const repairManager = "mlplane-kfdef-repair"

// maxReportedFields limits the length of a warning.
const maxReportedFields = 5

// neverRemoved matches the fields that people add on purpose: to restart pods, to configure mlplane, or to control deletion.
var neverRemoved = regexp.MustCompile(`^(metadata\.(finalizers|ownerReferences)|status)(\.|$)|` +
	`metadata\.(annotations|labels)\.((kubectl\.kubernetes|deployment\.kubernetes|mlplane)\.io/|opendatahub\.io/force-update)`)

// manualAdditions returns the fields of an object that only interactive clients, such as kubectl, own.
// It returns none for a Preexisting object, one that the KfDef did not create.
func (c *change) manualAdditions(object *unstructured.Unstructured) *fieldpath.Set {
	kind := kindOf(c.ObjectReference).GroupKind()
	if c.entry.Preexisting || kind == claimKind || kind == volumeKind {
		return fieldpath.NewSet()
	}
	return ownedOnlyBy(object, func(entry metav1.ManagedFieldsEntry) bool { return isManual(entry) && entry.Subresource == "" }, func(names string) bool {
		// A key that someone added to a Secret may be the only copy of a credential.
		return kind != secretKind || !strings.HasPrefix(names, "data")
	})
}

// ownedOnlyBy returns the removable fields that the matching managers own, except the parents of fields that must stay.
func ownedOnlyBy(object metav1.Object, matches func(metav1.ManagedFieldsEntry) bool, removable func(names string) bool) *fieldpath.Set {
	owned, kept := fieldsOf(object, matches), fieldsOf(object, func(entry metav1.ManagedFieldsEntry) bool { return !matches(entry) })
	owned.Iterate(func(path fieldpath.Path) {
		if names := fieldNames(path); neverRemoved.MatchString(names) || !removable(names) {
			kept.Insert(path)
		}
	})
	result := fieldpath.NewSet()
	owned.Iterate(func(path fieldpath.Path) {
		if !hasAtOrBelow(kept, path) {
			result.Insert(path)
		}
	})
	return result
}

// without returns a copy of an object that lacks a set of fields, except for those that spec.ignore covers.
func (c *change) without(object *unstructured.Unstructured, fields *fieldpath.Set) *unstructured.Unstructured {
	result := contentOf(object)
	removeFields(result.Object, fields)
	for _, path := range c.ignoredPaths() {
		copyPath(result.Object, object.Object, path, true)
	}
	return result
}

// additionsWarning describes the manual additions to an object, or returns "" if there are none.
func (c *change) additionsWarning(live *unstructured.Unstructured) string {
	var paths []string
	for path := range c.manualAdditions(live).Leaves().All() {
		if !sameContent(live, c.without(live, fieldpath.NewSet(path))) {
			paths = append(paths, path.String())
		}
		if len(paths) == maxReportedFields {
			break
		}
	}
	if len(paths) == 0 {
		return ""
	}
	return fmt.Sprintf("manually added fields (%s) are removed when the rendered manifests next change, unless they are listed in spec.ignore", strings.Join(paths, ", "))
}

// planRepair sets c.repaired, and returns true, if the object needs a patch before it is applied. That is the case if it has
// manual additions, or if fields that we do not own make the apply invalid. outcome and rejection are the apply's dry run.
// While entry.KeepsAdditions is set, manual additions stay until the application's sources or settings change.
func (c *change) planRepair(ctx context.Context, outcome *unstructured.Unstructured, rejection error) bool {
	var target *unstructured.Unstructured
	switch {
	case apierrors.IsInvalid(rejection):
		target = c.resolveRejection(rejection)
	case rejection == nil && !c.entry.KeepsAdditions:
		if additions := c.manualAdditions(outcome); !additions.Empty() {
			target = c.without(outcome, additions)
		}
	}
	if target == nil {
		return false
	}
	// Defaulting can restore a removed field, and the cluster can reject its removal. The plain apply then decides.
	patched, err := c.patchTo(ctx, target, dryRun)
	if err != nil || sameContent(patched, c.live) || rejection == nil && sameContent(patched, outcome) {
		return false
	}
	c.repaired = target
	return true
}

var listIndex = regexp.MustCompile(`\[[^\]]*\]`)

// resolveRejection returns the manifest merged into the live object, without the unrendered fields that a validation error
// points to. Examples are a defaulted rollingUpdate beside the strategy Recreate, and a Service port with an edited number.
func (c *change) resolveRejection(rejection error) *unstructured.Unstructured {
	status, ok := errors.AsType[*apierrors.StatusError](rejection)
	if !ok || status.Status().Details == nil {
		return nil
	}
	var lists []string
	var defaulted [][]string
	for _, cause := range status.Status().Details.Causes {
		if end := strings.LastIndex(cause.Field, "["); end >= 0 {
			lists = append(lists, listIndex.ReplaceAllString(cause.Field[:end], ""))
		} else if cause.Type == metav1.CauseTypeForbidden || cause.Type == metav1.CauseTypeFieldValueInvalid {
			defaulted = append(defaulted, strings.Split(cause.Field, "."))
		}
	}
	target := c.without(c.live, ownedOnlyBy(c.live, func(entry metav1.ManagedFieldsEntry) bool { return !isOurs(entry) }, func(names string) bool {
		return slices.ContainsFunc(lists, func(list string) bool { return names == list || strings.HasPrefix(names, list+".") })
	}))
	for _, path := range defaulted {
		if _, rendered, _ := unstructured.NestedFieldNoCopy(c.desired.Object, path...); !rendered && len(path) > 1 && path[0] == "spec" {
			unstructured.RemoveNestedField(target.Object, path...)
		}
	}
	if sameContent(target, c.live) {
		return nil
	}
	return merge(target, c.desired)
}

// merge applies a manifest as client-side apply does: as a strategic merge patch for built-in kinds, and otherwise as a
// JSON merge patch. It returns nil if that fails.
func merge(object, manifest *unstructured.Unstructured) *unstructured.Unstructured {
	original, _ := object.MarshalJSON() // Both were decoded from JSON.
	patch, _ := manifest.MarshalJSON()
	var merged []byte
	typed, err := clientgoscheme.Scheme.New(object.GroupVersionKind())
	if err == nil {
		merged, err = strategicpatch.StrategicMergePatch(original, patch, typed)
	} else {
		merged, err = jsonpatch.MergePatch(original, patch)
	}
	result := &unstructured.Unstructured{}
	if err != nil || result.UnmarshalJSON(merged) != nil {
		return nil
	}
	return result
}

// patchTo changes the live object to the target. A real write fails if the object has changed since it was read.
func (c *change) patchTo(ctx context.Context, target *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	if target = contentOf(target); len(dryRun) == 0 {
		target.SetResourceVersion(c.live.GetResourceVersion())
	}
	before, _ := contentOf(c.live).MarshalJSON() // Both were decoded from JSON.
	after, _ := target.MarshalJSON()
	patch, err := jsonpatch.CreateMergePatch(before, after)
	if err != nil {
		return nil, err
	}
	return c.api.Patch(ctx, c.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: repairManager, DryRun: dryRun})
}
