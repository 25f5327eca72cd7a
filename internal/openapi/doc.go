// Package openapi holds the generated OpenAPI models of our kinds, and of the Kubernetes types that they refer to.
package openapi
