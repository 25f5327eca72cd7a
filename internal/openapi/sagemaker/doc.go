// Package sagemaker holds the generated OpenAPI models of the SageMaker kinds.
package sagemaker
