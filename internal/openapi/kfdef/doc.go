// Package kfdef holds the generated OpenAPI models of KfDef.
package kfdef
