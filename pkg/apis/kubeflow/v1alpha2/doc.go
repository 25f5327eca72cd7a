// +k8s:deepcopy-gen=package
// +k8s:conversion-gen=github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=org.kubeflow.v1alpha2
// +groupName=kubeflow.org

// Package v1alpha2 is an older version of MPIJob. It has the fields of v2beta1, and differs in the defaults given at creation.
package v1alpha2
