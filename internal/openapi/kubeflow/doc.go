// Package kubeflow holds the generated OpenAPI models of the kubeflow.org group.
package kubeflow
