package genericregistry

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mlplane/mlplane/internal/manifest/typecheck"
)

// TypeErrors implements Kind.
func (d *Definition[T, Spec, Status]) TypeErrors(manifest []byte) field.ErrorList {
	return typecheck.Find(manifest, reflect.TypeFor[T]())
}

// Manifest implements Kind.
func (d *Definition[T, Spec, Status]) Manifest(stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	// hub is the internal version of the kind, and public casts it to the versioned type T.
	var object hub[T, Spec, Status]
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, object.public()); err != nil {
		return nil, err
	}
	if d.PrepareForExport != nil {
		d.PrepareForExport(object.public())
	}
	delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
	object.ObjectMeta = metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, Labels: object.Labels, Annotations: object.Annotations}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.public())
	delete(content, "status")
	return &unstructured.Unstructured{Object: content}, err
}
