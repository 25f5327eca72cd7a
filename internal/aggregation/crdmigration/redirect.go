package crdmigration

import (
	"context"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// policyName names the temporary ValidatingAdmissionPolicy and its binding, which exist during an adoption:
	// the migration of a CRD's objects into mlplane's store.
	policyName = "mlplane-adoption"
	// propagationDelay gives every kube-apiserver replica time to see that an APIService was deleted.
	propagationDelay = 2 * time.Second
)

// redirect points the group's APIServices at mlplane, and waits until requests through the host return 503.
// If the CRD were unserved before that, the host would return 404, and the garbage collector would delete children.
func (a Adopter) redirect(ctx context.Context, group Group, register func(context.Context, string) error) error {
	versions := group.versionsAfterAdoption()
	if err := a.deleteLocalAPIServices(ctx, group.Name, versions); err != nil {
		return fmt.Errorf("deleting the local APIServices: %w", err)
	}
	for _, version := range versions {
		if err := register(ctx, version); err != nil {
			return fmt.Errorf("registering the APIService of %s: %w", version, err)
		}
	}
	policy, binding := denyLocalAPIServices(nil)
	for _, object := range []client.Object{binding, policy} {
		if err := a.Client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting the admission policy %s: %w", policyName, err)
		}
	}
	for _, version := range versions {
		probe := a.Objects.Resource(a.Kinds[0].Describe().Resource().WithVersion(version))
		if err := wait.PollUntilContextTimeout(ctx, pollInterval, hostTimeout, true, func(ctx context.Context) (bool, error) {
			_, err := probe.List(ctx, metav1.ListOptions{Limit: 1})
			return apierrors.IsServiceUnavailable(err), nil
		}); err != nil {
			return fmt.Errorf("waiting for the host to send %s to mlplane: %w", version, err)
		}
	}
	return nil
}

// deleteLocalAPIServices deletes the APIServices that kube-apiserver created for the CRDs. Updating them in place is not
// enough: the aggregator never fetches /openapi/v2 for an APIService that was local when it was created.
// kube-apiserver would recreate them at once, so an admission policy denies that. The CRDs keep serving meanwhile.
func (a Adopter) deleteLocalAPIServices(ctx context.Context, group string, versions []string) error {
	var local []*apiregistrationv1.APIService
	for _, version := range versions {
		service := &apiregistrationv1.APIService{}
		switch err := a.Client.Get(ctx, client.ObjectKey{Name: version + "." + group}, service); {
		case err == nil && service.Spec.Service == nil:
			local = append(local, service)
		case client.IgnoreNotFound(err) != nil:
			return err
		}
	}
	if len(local) == 0 {
		return nil
	}
	policy, binding := denyLocalAPIServices(local)
	for _, object := range []client.Object{policy, binding} {
		if err := a.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	if err := wait.PollUntilContextTimeout(ctx, pollInterval, hostTimeout, true, func(ctx context.Context) (bool, error) {
		probe := &apiregistrationv1.APIService{ObjectMeta: metav1.ObjectMeta{Name: local[0].Name}, Spec: local[0].Spec}
		return apierrors.IsForbidden(a.Client.Create(ctx, probe, client.DryRunAll)), nil
	}); err != nil {
		return fmt.Errorf("waiting for the admission policy %s to take effect: %w", policyName, err)
	}
	for _, service := range local {
		if err := a.Client.Delete(ctx, service, client.Preconditions{UID: &service.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(propagationDelay):
		return nil
	}
}

func denyLocalAPIServices(services []*apiregistrationv1.APIService) (*admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding) {
	var names []string
	for _, service := range services {
		names = append(names, "'"+service.Name+"'")
	}
	meta := metav1.ObjectMeta{Name: policyName}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Ignore),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{apiregistrationv1.GroupName}, APIVersions: []string{"v1"}, Resources: []string{"apiservices"}},
			},
		}}},
		Validations: []admissionv1.Validation{{
			Expression: "has(object.spec.service) || !(object.metadata.name in [" + strings.Join(names, ", ") + "])",
			Reason:     new(metav1.StatusReasonForbidden),
			Message:    "mlplane is taking over this APIService",
		}},
	}}
	return policy, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policyName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
}
