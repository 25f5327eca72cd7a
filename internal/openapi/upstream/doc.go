// Package upstream holds the generated OpenAPI models that the kinds refer to: Kubernetes' own, and the shared condition.
package upstream
