package store

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
)

func (d *Definition[T, Spec, Status]) selectableValues(object runtime.Object) (labels.Set, fields.Set, error) {
	obj := object.(*hub[T, Spec, Status])
	values := generic.ObjectMetaFieldsSet(&obj.ObjectMeta, true)
	for name, value := range d.Fields {
		values[name] = value(obj.public())
	}
	return obj.Labels, values, nil
}

func (d *Definition[T, Spec, Status]) checkFieldSelector(name, value string) (string, string, error) {
	known := append([]string{"metadata.name", "metadata.namespace"}, slices.Sorted(maps.Keys(d.Fields))...)
	if !slices.Contains(known, name) {
		return "", "", fmt.Errorf("%q is not a field selector of %s: use %s", name, d.Names.Kind, strings.Join(known, ", "))
	}
	return name, value, nil
}
