package genericregistry

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/client-go/tools/cache"
)

// Field is one field selector.
type Field[T any] struct {
	Name  string
	Value func(*T) string
	// Choices, if set, lists the field's possible values. Any other value is rejected, since it would silently match nothing.
	Choices []string
}

func (d *Definition[T, Spec, Status]) selectableValues(object runtime.Object) (labels.Set, fields.Set, error) {
	// hub is the internal version of the kind, and public casts it to the versioned type T.
	obj := object.(*hub[T, Spec, Status])
	values := generic.ObjectMetaFieldsSet(&obj.ObjectMeta, true)
	for _, field := range d.Fields {
		values[field.Name] = field.Value(obj.public())
	}
	return obj.Labels, values, nil
}

// indexers let the watch cache find the objects with a field's value without looking at the others.
func (d *Definition[T, Spec, Status]) indexers() *cache.Indexers {
	all := cache.Indexers{}
	for _, field := range d.Fields {
		all[storage.FieldIndex(field.Name)] = func(object any) ([]string, error) {
			return []string{field.Value(object.(*hub[T, Spec, Status]).public())}, nil
		}
	}
	return &all
}

func (d *Definition[T, Spec, Status]) predicate(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
	predicate := storage.SelectionPredicate{Label: label, Field: field, GetAttrs: d.selectableValues}
	for _, indexed := range d.Fields {
		predicate.IndexFields = append(predicate.IndexFields, indexed.Name)
	}
	return predicate
}

func (d *Definition[T, Spec, Status]) checkFieldSelector(name, value string) (string, string, error) {
	known := []string{"metadata.name", "metadata.namespace"}
	for _, field := range d.Fields {
		if field.Name == name && field.Choices != nil && !slices.Contains(field.Choices, value) {
			return "", "", fmt.Errorf("%q is not a value of %s: use %s", value, name, strings.Join(field.Choices, ", "))
		}
		known = append(known, field.Name)
	}
	if !slices.Contains(known, name) {
		return "", "", fmt.Errorf("%q is not a field selector of %s: use %s", name, d.Names.Kind, strings.Join(known, ", "))
	}
	return name, value, nil
}
