package kfdef

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// maskedDiff returns the unified diff between two states of an object. before is nil for a new one.
func maskedDiff(before, after *unstructured.Unstructured, redact func(string) string) (string, error) {
	old, current := comparableContent(before), comparableContent(after)
	if after.GetAPIVersion() == "v1" && after.GetKind() == "Secret" {
		hideData(old, current)
	}
	maskedOld, maskedCurrent := masker(redact).maps(old, current)
	oldText, oldErr := yaml.Marshal(maskedOld)
	newText, newErr := yaml.Marshal(maskedCurrent)
	if before == nil {
		oldText = nil
	}
	// The first line is the diff command.
	_, unified, _ := strings.Cut(string(diff.Diff("live", oldText, "planned", newText)), "\n")
	return unified, errors.Join(oldErr, newErr)
}

// comparableContent drops the fields that the API server sets, and kubectl's copy of an earlier manifest.
func comparableContent(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	content := object.DeepCopy().Object
	delete(content, "status")
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return content
}

// hideData masks a Secret's values, and shows only whether they change.
func hideData(before, after map[string]any) {
	old, _ := before["data"].(map[string]any)
	current, _ := after["data"].(map[string]any)
	changed := map[string]bool{}
	for key, value := range old {
		changed[key] = current[key] != nil && !reflect.DeepEqual(value, current[key])
	}
	for suffix, data := range map[string]map[string]any{wasSuffix: old, isSuffix: current} {
		for key := range data {
			if data[key] = mask; changed[key] {
				data[key] = mask + suffix
			}
		}
	}
}

// These tell two masked values apart, as in kubectl diff.
const (
	wasSuffix = " (before)"
	isSuffix  = " (after)"
)

// masker hides secrets in two decoded objects. It runs before YAML encoding, whose quoting and folding would prevent a match.
type masker func(string) string

// pair masks the values that one field has before and after. Either is nil if there is none.
func (m masker) pair(before, after any) (any, any) {
	oldFields, wasMap := before.(map[string]any)
	newFields, isMap := after.(map[string]any)
	oldItems, wasList := before.([]any)
	newItems, isList := after.([]any)
	switch {
	case wasMap && isMap:
		return m.maps(oldFields, newFields)
	case wasList && isList:
		return m.lists(oldItems, newItems)
	case wasMap || isMap || wasList || isList || before == nil || after == nil:
		return m.single(before), m.single(after)
	}
	old, current := m.single(before), m.single(after)
	oldText, newText := fmt.Sprint(old), fmt.Sprint(current)
	switch {
	case before == after:
	case strings.Count(newText, mask) > strings.Count(oldText, mask):
		// The old value is probably an earlier, unknown value of the secret, so it is masked too.
		return mask + wasSuffix, current
	case oldText == newText && strings.Contains(newText, mask):
		return oldText + wasSuffix, newText + isSuffix
	}
	return old, current
}

func (m masker) maps(before, after map[string]any) (old, current map[string]any) {
	old, current = map[string]any{}, map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, stays := after[key]; !stays {
			old[m(key)] = m.single(before[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if _, was := before[key]; was {
			old[m(key)], current[m(key)] = m.pair(before[key], after[key])
		} else {
			current[m(key)] = m.single(after[key])
		}
	}
	return old, current
}

// lists pairs items by name, as containers and variables have one, and otherwise by index.
func (m masker) lists(before, after []any) (old, current []any) {
	old, current = make([]any, len(before)), make([]any, len(after))
	unpaired := map[string]int{}
	for i, item := range before {
		unpaired[itemKey(item, i)], old[i] = i, m.single(item)
	}
	for j, item := range after {
		if i, found := unpaired[itemKey(item, j)]; found {
			delete(unpaired, itemKey(item, j))
			old[i], current[j] = m.pair(before[i], item)
		} else {
			current[j] = m.single(item)
		}
	}
	return old, current
}

func itemKey(item any, index int) string {
	if fields, ok := item.(map[string]any); ok && fields["name"] != nil {
		return fmt.Sprint("name ", fields["name"])
	}
	return fmt.Sprint(index)
}

// single masks a value that has no counterpart.
func (m masker) single(value any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		_, masked := m.maps(nil, value)
		return masked
	case []any:
		_, masked := m.lists(nil, value)
		return masked
	}
	// kustomize can put a parameter into a number.
	if text := fmt.Sprint(value); m(text) != text {
		return m(text)
	}
	return value
}
