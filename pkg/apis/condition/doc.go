// +k8s:deepcopy-gen=package
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=io.mlplane.condition

// Package condition defines the status conditions that all kinds share.
package condition
