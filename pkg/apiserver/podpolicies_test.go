package apiserver

import (
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
)

func TestPodPoliciesAreFound(t *testing.T) {
	rule := func(group, resource string) []admissionv1.RuleWithOperations {
		return []admissionv1.RuleWithOperations{{Rule: admissionv1.Rule{APIGroups: []string{group}, Resources: []string{resource}}}}
	}
	validating := func(group, resource string) runtime.Object {
		return &admissionv1.ValidatingWebhookConfiguration{Webhooks: []admissionv1.ValidatingWebhook{{}, {Rules: rule(group, resource)}}}
	}
	unrelated := validating("apps", "*")
	v1 := &metav1.APIResourceList{GroupVersion: "admissionregistration.k8s.io/v1"}
	for name, c := range map[string]struct {
		object runtime.Object
		served []*metav1.APIResourceList
		want   bool
	}{
		"another group":      {object: unrelated},
		"a subresource":      {object: validating("", "pods/exec")},
		"every resource":     {object: validating("*", "*/*"), want: true},
		"a mutating webhook": {object: &admissionv1.MutatingWebhookConfiguration{Webhooks: []admissionv1.MutatingWebhook{{Rules: rule("", "pods")}}}, want: true},
		"a validating policy": {want: true, object: &admissionv1.ValidatingAdmissionPolicy{Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule("", "pods")[0]}}},
		}}},
		"a beta API": {object: unrelated, served: []*metav1.APIResourceList{v1, {GroupVersion: "admissionregistration.k8s.io/v1beta1"}}, want: true},
		"mutating policies": {object: unrelated, want: true, served: []*metav1.APIResourceList{
			{GroupVersion: v1.GroupVersion, APIResources: []metav1.APIResource{{Name: "mutatingadmissionpolicies"}}},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			host := fake.NewSimpleClientset(c.object)
			if host.Resources = c.served; c.served == nil {
				host.Resources = append(host.Resources, v1)
			}
			factory := informers.NewSharedInformerFactory(host, 0)
			hasPolicies, err := watchPodPolicies(host, factory)
			if err != nil {
				t.Fatal(err)
			}
			if !hasPolicies() {
				t.Error("policies were ruled out before the informers had synced")
			}
			factory.Start(t.Context().Done())
			factory.WaitForCacheSync(t.Context().Done())
			if got := hasPolicies(); got != c.want {
				t.Errorf("got %v", got)
			}
		})
	}
}
