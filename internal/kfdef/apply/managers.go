package apply

import (
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	smdvalue "sigs.k8s.io/structured-merge-diff/v6/value"
)

// manualManagers are the prefixes of the field managers through which people edit objects. Web consoles write under the
// browser's user agent.
var manualManagers = []string{"kubectl", "k9s", "Mozilla"}

// isManual excludes kubectl-mlplane, whose commands work by setting a field. Removing it would undo the command, or start another rollout or fetch.
func isManual(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager != "kubectl-mlplane" && slices.ContainsFunc(manualManagers, func(prefix string) bool { return strings.HasPrefix(entry.Manager, prefix) })
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == fieldManager || entry.Manager == repairManager
}

func isController(entry metav1.ManagedFieldsEntry) bool { return !isManual(entry) && !isOurs(entry) }

// fieldsOf returns the fields of an object that the matching field managers own.
func fieldsOf(object metav1.Object, matches func(metav1.ManagedFieldsEntry) bool) *fieldpath.Set {
	all := fieldpath.NewSet()
	for _, entry := range object.GetManagedFields() {
		if entry.FieldsV1 != nil && matches(entry) {
			owned, _ := ssa.FieldsToSet(*entry.FieldsV1) // The cluster has validated these fields.
			all = all.Union(&owned)
		}
	}
	return all
}

// hasAtOrBelow reports whether a set has a path, or any path below it.
func hasAtOrBelow(set *fieldpath.Set, path fieldpath.Path) bool {
	found := set.Has(path)
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return found || !set.Empty()
}

// fieldNames returns a path without its list keys, as in "spec.ports.name".
func fieldNames(path fieldpath.Path) string {
	var names []string
	for _, element := range path {
		if element.FieldName != nil {
			names = append(names, *element.FieldName)
		}
	}
	return strings.Join(names, ".")
}

// removeFields deletes a set of fields from a decoded JSON value, and returns the result. It modifies the value.
func removeFields(value any, set *fieldpath.Set) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			element := fieldpath.PathElement{FieldName: &name}
			if set.Members.Has(element) {
				delete(value, name)
			} else if below, found := set.Children.Get(element); found {
				value[name] = removeFields(member, below)
			}
		}
	case []any:
		for element := range set.Members.All() {
			value = slices.DeleteFunc(value, func(item any) bool { return selects(element, item) })
		}
		for element := range set.Children.All() {
			if i := slices.IndexFunc(value, func(item any) bool { return selects(element, item) }); i >= 0 {
				value[i] = removeFields(value[i], set.WithPrefix(element))
			}
		}
		return value
	}
	return value
}

// selects reports whether a path element identifies a list item.
func selects(element fieldpath.PathElement, item any) bool {
	switch {
	case element.Value != nil:
		return smdvalue.Equals(*element.Value, smdvalue.NewValueInterface(item))
	case element.Key == nil:
		return false
	}
	members, _ := item.(map[string]any)
	return !slices.ContainsFunc(*element.Key, func(field smdvalue.Field) bool {
		return !smdvalue.Equals(field.Value, smdvalue.NewValueInterface(members[field.Name]))
	})
}
