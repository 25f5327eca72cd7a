package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// SchemeGroupVersion is the group and version of this package.
var SchemeGroupVersion = schema.GroupVersion{Group: v2beta1.GroupName, Version: "v1"}

// The generated conversions add themselves to this builder.
var localSchemeBuilder runtime.SchemeBuilder

// AddToScheme registers this version's types, its defaults, and its conversions to and from v2beta1.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &MPIJob{}, &MPIJobList{}, &v2beta1.MPIJobLogOptions{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	scheme.AddTypeDefaultingFunc(&MPIJob{}, func(job any) { v2beta1.SetDefaults(&job.(*MPIJob).Spec) })
	return localSchemeBuilder.AddToScheme(scheme)
}
