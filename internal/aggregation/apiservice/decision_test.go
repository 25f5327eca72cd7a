package apiservice

import (
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	"github.com/mlplane/mlplane/internal/genericregistry"
)

type services = map[string]*apiregistrationv1.APIService

var (
	ours = &apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{managedByLabel: managedBy}, Annotations: map[string]string{storeAnnotation: "store-1"},
	}}
	// local is the APIService that kube-apiserver makes for a CRD.
	local  = &apiregistrationv1.APIService{}
	others = &apiregistrationv1.APIService{Spec: apiregistrationv1.APIServiceSpec{Service: &apiregistrationv1.ServiceReference{Namespace: "a", Name: "b"}}}
)

func servedCRD(plural, version string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + ".kubeflow.org"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: version, Served: true}},
		},
	}
}

func kubeflow(services services, crds ...*apiextensionsv1.CustomResourceDefinition) Group {
	served := genericregistry.Group{Name: "kubeflow.org", Versions: []string{"v2beta1", "v1"}, Plurals: []string{"mpijobs"}}
	return Group{Group: crdmigration.Group{Group: served, CRDs: crds}, Services: services}
}

func TestDecide(t *testing.T) {
	const registered, hides = "<registered>", "<not registered: it would hide the CRD tfjobs.kubeflow.org>"
	tfJobs, mpiJobs := servedCRD("tfjobs", "v1"), servedCRD("mpijobs", "v2beta1")
	unserved := tfJobs.DeepCopy()
	unserved.Spec.Versions[0].Served = false
	blocked := kubeflow(services{"v2beta1": local}, mpiJobs)
	blocked.Obstacles = []string{"its operator is running"}
	empty, inUse := kubeflow(services{"v2beta1": ours}), kubeflow(services{"v2beta1": ours})
	empty.Excluded, inUse.Excluded, inUse.StoredObjects = true, true, 2

	for name, c := range map[string]struct {
		group Group
		// want has a part of the report for v2beta1, and one for v1.
		want [2]string
	}{
		"a free group":                    {kubeflow(nil), [2]string{registered, registered}},
		"another kind's CRD":              {kubeflow(services{"v1": local}, tfJobs), [2]string{registered, hides}},
		"another kind's unserved CRD":     {kubeflow(nil, unserved), [2]string{registered, registered}},
		"another kind's CRD, added later": {kubeflow(services{"v2beta1": ours, "v1": ours}, tfJobs), [2]string{registered, hides}},
		"other CRDs in every version": {
			kubeflow(services{"v2beta1": ours, "v1": ours}, tfJobs, servedCRD("notebooks", "v2beta1")),
			[2]string{"<registered, but it hides the CRD notebooks", hides},
		},
		"another server":                 {kubeflow(services{"v1": others}), [2]string{registered, "<not registered: the APIService belongs to another server, Service a/b"}},
		"our kind's CRD":                 {kubeflow(services{"v2beta1": local}, mpiJobs), [2]string{"--adopt-crds", "<not registered"}},
		"our kind's CRD, not migratable": {blocked, [2]string{"cannot be adopted: its operator is running", "<not registered"}},
		"our kind's CRD, added later":    {kubeflow(services{"v2beta1": ours, "v1": ours}, mpiJobs), [2]string{"<registered, but the CRD mpijobs", "<registered, but"}},
		"an excluded group":              {empty, [2]string{"<" + ExcludedReport, "<" + ExcludedReport}},
		"an excluded group with objects": {inUse, [2]string{"<registered, but --api-groups", "<" + ExcludedReport}},
	} {
		for i, decision := range c.group.Decide() {
			if got := "<" + decision.String() + ">"; !strings.Contains(got, c.want[i]) {
				t.Errorf("%s, %s: got %s, want %s", name, decision.Name(), got, c.want[i])
			}
		}
	}
}

// Adoption is the migration of a CRD's objects into mlplane's store.
func TestWhichGroupsNeedAdoption(t *testing.T) {
	withCRD := kubeflow(nil, servedCRD("mpijobs", "v1"))
	begun := kubeflow(services{"v2beta1": ours}, servedCRD("mpijobs", "v1"))
	begun.CRDs[0].Annotations = map[string]string{"mlplane.io/adoption": "copying"}
	for name, c := range map[string]struct {
		group           Group
		adopt, selected bool
		want, inCRDs    bool
	}{
		"no CRD":                       {kubeflow(nil), true, true, false, false},
		"a CRD":                        {withCRD, true, true, true, true},
		"a CRD, without --adopt-crds":  {withCRD, false, true, false, true},
		"a CRD, in an excluded group":  {withCRD, true, false, false, true},
		"a CRD that was added later":   {kubeflow(services{"v2beta1": ours}, servedCRD("mpijobs", "v1")), true, true, false, false},
		"begun, and then flag removed": {begun, false, false, true, true},
	} {
		r := &Registrar{Config: Config{Adopt: c.adopt}}
		if c.selected {
			r.APIGroups = []string{c.group.Name}
		}
		registration := registrationOf([]Group{c.group})
		if got, inCRDs := r.needsAdoption(c.group), slices.Contains(registration.CRDGroups, c.group.Name); got != c.want || inCRDs != c.inCRDs {
			t.Errorf("%s: needs adoption %t, objects in CRDs %t", name, got, inCRDs)
		}
		if (registration.StoreID == "store-1") != c.group.IsRegistered() {
			t.Errorf("%s: the store ID is %q", name, registration.StoreID)
		}
	}
}
