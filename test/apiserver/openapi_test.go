package apiserver_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/util/proto"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/mlplane/mlplane/test/harness"
)

func rawGet(t *testing.T, access *harness.Access, path, accept string) ([]byte, error) {
	t.Helper()
	api, err := discovery.NewDiscoveryClientForConfig(access.Config)
	harness.Check(t, err)
	return api.RESTClient().Get().RequestURI(path).SetHeader("Accept", accept).DoRaw(ctx)
}

// models are the definitions of an OpenAPI v2 document.
type models spec.Definitions

// servedModels waits until a server's OpenAPI v2 has all our kinds. kube-apiserver fetches them periodically.
func servedModels(t *testing.T, access *harness.Access) models {
	t.Helper()
	var document struct{ Definitions models }
	harness.Eventually(t, func() error {
		data, err := rawGet(t, access, "/openapi/v2", "application/json")
		if err != nil {
			return err
		}
		harness.Check(t, json.Unmarshal(data, &document))
		for _, kind := range harness.AllVersions {
			if document.Definitions.nameOf(kind) == "" {
				return fmt.Errorf("no model carries the kind %s", kind)
			}
		}
		for _, reference := range regexp.MustCompile(`"\$ref":"#/definitions/([^"]*)"`).FindAllSubmatch(data, -1) {
			if _, ok := document.Definitions[string(reference[1])]; !ok {
				t.Fatalf("dangling reference %s", reference[0])
			}
		}
		return nil
	})
	return document.Definitions
}

func (m models) nameOf(kind harness.Kind) string {
	want := fmt.Sprintf("[map[group:%s kind:%s version:%s]]", kind.Group, kind.Kind, kind.Version)
	for name, model := range m {
		if fmt.Sprint(model.Extensions["x-kubernetes-group-version-kind"]) == want {
			return name
		}
	}
	return ""
}

// resolve follows a reference, and returns the name of the model that it leads to.
func (m models) resolve(schema spec.Schema) (spec.Schema, string) {
	if name, ok := strings.CutPrefix(schema.Ref.String(), "#/definitions/"); ok {
		return m[name], name
	}
	return schema, ""
}

func TestOpenAPIV2IsValidInBothEncodings(t *testing.T) {
	t.Parallel()
	// The routes are through the host cluster's kube-apiserver, and straight to a standalone server (one without a cluster).
	eachRoute(t, func(t *testing.T, access *harness.Access, _ string) {
		served := servedModels(t, access)
		for name := range served {
			if strings.ContainsAny(name, "/~") {
				t.Errorf("the model name %q is not dotted", name)
			}
		}
		api, err := discovery.NewDiscoveryClientForConfig(access.Config)
		harness.Check(t, err)
		document, err := api.OpenAPISchema()
		harness.Check(t, err)
		parsed, err := proto.NewOpenAPIData(document)
		harness.Check(t, err)
		for _, kind := range harness.AllVersions {
			if parsed.LookupModel(served.nameOf(kind)) == nil {
				t.Errorf("the protobuf form lacks %s", kind)
			}
		}
	})
}

func TestEveryFieldOfOursIsDescribed(t *testing.T) {
	checked := 0
	for name, model := range servedModels(t, standalone().Access) {
		if strings.HasPrefix(name, "io.k8s.") {
			continue
		}
		if model.Description == "" {
			t.Errorf("%s has no description", name)
		}
		for field, property := range model.Properties {
			if checked++; len(strings.Fields(property.Description)) < 3 {
				t.Errorf("%s.%s has the description %q", name, field, property.Description)
			}
		}
	}
	t.Logf("checked %d fields", checked)
	if checked == 0 {
		t.Error("found no field of ours")
	}
}

func TestHostDiscoveryIsCurrent(t *testing.T) {
	data, err := rawGet(t, host().Access, "/apis", discovery.AcceptV2)
	harness.Check(t, err)
	var groups apidiscoveryv2.APIGroupDiscoveryList
	harness.Check(t, json.Unmarshal(data, &groups))
	var all []string
	for _, group := range groups.Items {
		for _, version := range group.Versions {
			all = append(all, group.Name+"/"+version.Version+"="+string(version.Freshness))
		}
	}
	harness.Contains(t, strings.Join(all, " "),
		"kubeflow.org/v2beta1=Current kubeflow.org/v1=Current kubeflow.org/v1alpha2=Current",
		"sagemaker.aws.amazon.com/v1=Current", "kfdef.apps.kubeflow.org/v1=Current")
}
