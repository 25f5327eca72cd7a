package apply

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, manifest string) ([]Object, error) {
	t.Helper()
	rendered, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return Parse("app", rendered)
}

func TestFieldsSetByTheClusterAreNotApplied(t *testing.T) {
	for manifest, dropped := range map[string]string{
		"{apiVersion: v1, kind: Service, metadata: {name: a}, status: {loadBalancer: {}}}":                                   "status",
		"{apiVersion: v1, kind: Service, metadata: {name: a, resourceVersion: '7'}}":                                         "resourceVersion",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, data: null, stringData: {key: text}}":                           "text",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, aggregationRule: {}, rules: []}": "rules",
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a},
  webhooks: [{clientConfig: {caBundle: Cg==}}, null]}`: "caBundle",
	} {
		if objects, err := parse(t, manifest); err != nil || strings.Contains(string(objects[0].content), dropped) {
			t.Errorf("%s: %v, %v", manifest, objects, err)
		}
	}
}

func TestMalformedObjectsAreNamed(t *testing.T) {
	const generator = "annotations: {secret-generator.opendatahub.io/name: a, secret-generator.opendatahub.io/"
	for fields, want := range map[string]string{
		"labels: {version: 1}}":          "Secret a: every value of metadata.labels must be a string",
		"}, stringData: {port: 5432}":    "Secret a: stringData.port must be a string",
		generator + "type: uuid}}":       "must be random or oauth",
		generator + "complexity: '-1'}}": "must be a number from 1",
	} {
		if _, err := parse(t, "{apiVersion: v1, kind: Secret, metadata: {name: a, "+fields+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", fields, err)
		}
	}
}
