package apiserver

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
)

// watchPodPolicies returns a function that reports whether a webhook or admission policy of the host cluster may inspect new pods.
// It reads the informers that the admission plugins use, and is true until they have synced.
func watchPodPolicies(host kubernetes.Interface, factory informers.SharedInformerFactory) (func() bool, error) {
	if serves, err := servesMutatingPolicies(host); serves || err != nil {
		return func() bool { return true }, err
	}
	group := factory.Admissionregistration().V1()
	mutating, validating, policies := group.MutatingWebhookConfigurations(), group.ValidatingWebhookConfigurations(), group.ValidatingAdmissionPolicies()
	synced := []func() bool{mutating.Informer().HasSynced, validating.Informer().HasSynced, policies.Informer().HasSynced}
	return func() bool {
		return slices.ContainsFunc(synced, func(hasSynced func() bool) bool { return !hasSynced() }) ||
			anyListed(mutating.Lister().List, func(c *admissionv1.MutatingWebhookConfiguration) bool {
				return slices.ContainsFunc(c.Webhooks, func(w admissionv1.MutatingWebhook) bool { return slices.ContainsFunc(w.Rules, matchesPods) })
			}) ||
			anyListed(validating.Lister().List, func(c *admissionv1.ValidatingWebhookConfiguration) bool {
				return slices.ContainsFunc(c.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return slices.ContainsFunc(w.Rules, matchesPods) })
			}) ||
			anyListed(policies.Lister().List, func(p *admissionv1.ValidatingAdmissionPolicy) bool {
				return slices.ContainsFunc(p.Spec.MatchConstraints.ResourceRules, func(r admissionv1.NamedRuleWithOperations) bool { return matchesPods(r.RuleWithOperations) })
			})
	}, nil
}

// servesMutatingPolicies also finds the alpha and beta versions, for which there is no informer here.
func servesMutatingPolicies(host kubernetes.Interface) (bool, error) {
	groups, err := host.Discovery().ServerGroups()
	if err != nil {
		return false, err
	}
	for _, group := range groups.Groups {
		if group.Name == admissionv1.GroupName && len(group.Versions) > 1 {
			return true, nil
		}
	}
	served, err := host.Discovery().ServerResourcesForGroupVersion(admissionv1.SchemeGroupVersion.String())
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "mutatingadmissionpolicies" }), nil
}

func anyListed[T any](list func(labels.Selector) ([]T, error), matches func(T) bool) bool {
	all, err := list(labels.Everything())
	return err != nil || slices.ContainsFunc(all, matches)
}

func matchesPods(rule admissionv1.RuleWithOperations) bool {
	return slices.ContainsFunc(rule.APIGroups, func(group string) bool { return group == "" || group == "*" }) &&
		slices.ContainsFunc(rule.Resources, func(resource string) bool { return slices.Contains([]string{"pods", "pods/*", "*", "*/*"}, resource) })
}
