//go:build corpus

package kfdef

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// load replaces the fixture's KfDef with one from a file, and serves an archive of third-party manifests as its only repo.
func (f *fixture) load(file, archive string) {
	path := harness.Shared(f.t, "corpus", "kfdef-repos", archive)
	f.respond(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) })
	f.kfdef = &kfdefv1.KfDef{}
	harness.Check(f.t, yaml.Unmarshal([]byte(harness.Read(f.t, file)), f.kfdef))
	f.kfdef.Namespace, f.kfdef.Spec.Repos[0].URI = f.namespace, f.source.URL
}

func TestOpenDataHub(t *testing.T) {
	env := startEnvironment(t)
	for _, kind := range [][3]string{
		{"image.openshift.io", "ImageStream", "v1"}, {"route.openshift.io", "Route", "v1"}, {"template.openshift.io", "Template", "v1"},
		{"user.openshift.io", "Group", "v1"}, {"security.openshift.io", "SecurityContextConstraints", "v1"},
		{"operators.coreos.com", "Subscription", "v1alpha1"}, {"operators.coreos.com", "OperatorGroup", "v1"},
		{"monitoring.coreos.com", "ServiceMonitor", "v1"}, {"monitoring.coreos.com", "PodMonitor", "v1"}, {"monitoring.coreos.com", "Prometheus", "v1"},
		{"codeflare.codeflare.dev", "MCAD", "v1alpha1"}, {"codeflare.codeflare.dev", "InstaScale", "v1alpha1"},
		{"console.openshift.io", "OdhQuickStart", "v1"}, {"dashboard.opendatahub.io", "OdhApplication", "v1"}, {"dashboard.opendatahub.io", "OdhDocument", "v1"},
		{"opendatahub.io", "OdhDashboardConfig", "v1alpha"},
	} {
		crd := harness.NewCRD(kind[0], kind[1], kind[2])
		if kind[1] == "Group" || kind[1] == "SecurityContextConstraints" {
			crd.Spec.Scope = apiextensionsv1.ClusterScoped
		}
		env.InstallCRD(t, crd)
	}
	for _, name := range []string{"odh-core", "odh-codeflare-stack", "odh-trustyai-operator", "rhods-model-mesh", "rhods-data-science-pipelines-operator"} {
		t.Run(name, func(t *testing.T) {
			f := env.newFixture(t, nil)
			f.load(harness.Shared(t, "corpus", "kfdef", name+".yaml"), "odh-manifests-2023-09.tar.gz")
			f.create(f.Access)
			f.await(kfdefv1.ConditionApplied, "Applied")
			// The inventory lists the objects that the KfDef manages. writes gives their versions and the counts of applies.
			inventory := f.kfdef.Status.Inventory
			before := f.writes(inventory)
			f.reconcile()
			f.await(kfdefv1.ConditionApplied, "Applied")
			if diff := cmp.Diff(before, f.writes(inventory)); diff != "" {
				t.Errorf("a second reconcile wrote:\n%s", diff)
			}
			t.Logf("%d objects", len(inventory))
			f.uninstall()
		})
	}
}
