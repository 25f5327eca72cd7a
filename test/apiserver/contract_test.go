package apiserver_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/mlplane/mlplane/test/harness"
)

// The CRDs that we replace are the contract: each of their properties is served, with the same JSON type.
func TestEveryPropertyOfTheReplacedCRDsIsServed(t *testing.T) {
	files, err := filepath.Glob(harness.Shared(t, "schemas", "*.yaml"))
	harness.Check(t, err)
	comparison := &comparison{t: t, served: servedModels(t, standalone().Access)}
	for _, file := range files {
		crd := harness.ReadCRD(t, file)
		for _, version := range crd.Spec.Versions {
			i := slices.IndexFunc(harness.AllVersions, func(k harness.Kind) bool {
				return k.Kind == crd.Spec.Names.Kind && k.Group == crd.Spec.Group && k.Version == version.Name
			})
			if i < 0 {
				t.Fatalf("%s %s is not served", crd.Name, version.Name)
			}
			kind := harness.AllVersions[i]
			comparison.compare(kind.String(), version.Schema.OpenAPIV3Schema, comparison.served[comparison.served.nameOf(kind)])
		}
	}
	t.Logf("compared %d properties of %d files", comparison.properties, len(files))
	if comparison.properties == 0 {
		t.Error("found no property to compare")
	}
}

type comparison struct {
	t          *testing.T
	served     models
	properties int
}

func (c *comparison) compare(path string, promised *apiextensionsv1.JSONSchemaProps, served spec.Schema) {
	c.properties++
	served, model := c.served.resolve(served)
	if promised.XIntOrString {
		if !strings.HasSuffix(model, ".Quantity") && !strings.HasSuffix(model, ".IntOrString") {
			c.t.Errorf("%s should take a number or a string, but is %v", path, served.Type)
		}
		return
	}
	if !served.Type.Contains(promised.Type) {
		c.t.Errorf("%s should be of type %s, but is %v", path, promised.Type, served.Type)
		return
	}
	for name, property := range promised.Properties {
		switch field, ok := served.Properties[name]; {
		case ok:
			c.compare(path+"."+name, &property, field)
		case served.AdditionalProperties != nil:
			c.compare(path+"."+name, &property, *served.AdditionalProperties.Schema)
		case model == "io.k8s.api.core.v1.PodSpec" && name == "workloadRef":
			// An alpha field of pods in Kubernetes 1.35 alone, which Kubernetes itself has withdrawn.
		default:
			c.t.Errorf("%s.%s is not served", path, name)
		}
	}
	if promised.Items != nil {
		c.compare(path+"[]", promised.Items.Schema, *served.Items.Schema)
	}
	if promised.AdditionalProperties != nil {
		c.compareMap(path, promised.AdditionalProperties.Schema, served)
	}
}

// compareMap lets a struct stand for a map with known keys, as with the roles of an MPIJob.
func (c *comparison) compareMap(path string, value *apiextensionsv1.JSONSchemaProps, served spec.Schema) {
	if served.AdditionalProperties != nil {
		c.compare(path+".*", value, *served.AdditionalProperties.Schema)
		return
	}
	for _, role := range []string{"Launcher", "Worker"} {
		c.compare(path+"."+role, value, served.Properties[role])
	}
}
