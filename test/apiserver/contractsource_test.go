//go:build corpus

package apiserver_test

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mlplane/mlplane/test/harness"
)

var updateContract = flag.Bool("update-contract", false, "Rewrite "+contractFile+" from the upstream CRDs.")

// The contract is the checked-in list of the fields of the CRDs that mlplane replaces.
func TestContractMatchesTheUpstreamCRDs(t *testing.T) {
	files, err := filepath.Glob(harness.Shared(t, "schemas", "*.yaml"))
	harness.Check(t, err)
	fields := map[string]sets.Set[string]{}
	for _, file := range files {
		crd := harness.ReadCRD(t, file)
		for _, version := range crd.Spec.Versions {
			resource := crd.Spec.Names.Plural + "." + version.Name + "." + crd.Spec.Group
			fields[resource] = fields[resource].Union(sets.New(fieldsBelow("", version.Schema.OpenAPIV3Schema)...))
		}
	}
	var derived strings.Builder
	for _, resource := range slices.Sorted(maps.Keys(fields)) {
		derived.WriteString(strings.Join(append([]string{resource}, sets.List(fields[resource])...), "\n\t") + "\n")
	}
	if *updateContract {
		harness.Check(t, os.WriteFile(contractFile, []byte(derived.String()), 0o644))
	}
	if diff := cmp.Diff(harness.Read(t, contractFile), derived.String()); diff != "" {
		t.Errorf("%s is stale; run this test with -update-contract:\n%s", contractFile, diff)
	}
}

func fieldsBelow(prefix string, schema *apiextensionsv1.JSONSchemaProps) []string {
	children := map[string]apiextensionsv1.JSONSchemaProps{}
	maps.Copy(children, schema.Properties)
	if schema.Items != nil {
		children["[]"] = *schema.Items.Schema
	}
	if schema.AdditionalProperties != nil {
		children["*"] = *schema.AdditionalProperties.Schema
	}
	var fields []string
	for name, child := range children {
		if child.XIntOrString {
			child.Type = intOrString
		}
		fields = append(append(fields, prefix+name+" "+child.Type), fieldsBelow(prefix+name+".", &child)...)
	}
	return fields
}
