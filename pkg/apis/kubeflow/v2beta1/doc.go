// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=org.kubeflow.v2beta1
// +groupName=kubeflow.org

// Package v2beta1 is the preferred version of MPIJob. The older versions share its spec and status.
package v2beta1
