package crdmigration

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/kinds"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// autoscalingAnnotation holds a HostingDeployment's autoscaling by variant name until it is migrated to mlplane,
// because the CRD would prune the field.
const autoscalingAnnotation = "mlplane.io/autoscaling"

// oldPolicy is the old operator's HostingAutoscalingPolicy.
type oldPolicy struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Region         string             `json:"region"`
		MinCapacity    *int32             `json:"minCapacity"`
		MaxCapacity    *int32             `json:"maxCapacity"`
		PolicyName     string             `json:"policyName"`
		SuspendedState *v1.SuspendedState `json:"suspendedState"`
		Targets        []oldTarget        `json:"resourceId"`
		TargetTracking *struct {
			TargetValue      *resource.Quantity `json:"targetValue"`
			ScaleInCooldown  *int32             `json:"scaleInCooldown"`
			ScaleOutCooldown *int32             `json:"scaleOutCooldown"`
			DisableScaleIn   *bool              `json:"disableScaleIn"`
			Custom           *v1.CustomMetric   `json:"customizedMetricSpecification"`
			Predefined       struct {
				Type string `json:"predefinedMetricType"`
			} `json:"predefinedMetricSpecification"`
		} `json:"targetTrackingScalingPolicyConfiguration"`
	} `json:"spec"`
	Status struct {
		State string `json:"hostingAutoscalingPolicyStatus"`
	} `json:"status"`
}

type oldTarget struct {
	EndpointName string `json:"endpointName"`
	VariantName  string `json:"variantName"`
}

// autoscaling keeps the policy's name, so that the controller takes over the existing policy in AWS.
func (p *oldPolicy) autoscaling() *v1.VariantAutoscaling {
	converted := &v1.VariantAutoscaling{MinCapacity: p.Spec.MinCapacity, MaxCapacity: p.Spec.MaxCapacity, SuspendedState: p.Spec.SuspendedState}
	if old := p.Spec.TargetTracking; old != nil {
		converted.PolicyName = cmp.Or(p.Spec.PolicyName, "SageMakerEndpointInvocationScalingPolicy")
		converted.TargetTracking = &v1.TargetTracking{
			PredefinedMetric: old.Predefined.Type, CustomMetric: old.Custom.DeepCopy(), TargetValue: old.TargetValue,
			ScaleInCooldown: old.ScaleInCooldown, ScaleOutCooldown: old.ScaleOutCooldown, DisableScaleIn: old.DisableScaleIn,
		}
		// The old operator sent no dimensions for an absent list, and mlplane would send the variant's.
		if custom := converted.TargetTracking.CustomMetric; custom != nil && custom.Dimensions == nil {
			custom.Dimensions = []v1.KeyValuePair{}
		}
	}
	return converted
}

// ConvertedPolicy is what became of one target of a HostingAutoscalingPolicy.
type ConvertedPolicy struct {
	Policy     types.NamespacedName
	Endpoint   string
	Variant    string
	Deployment string
	// Autoscaling is nil if Err says why the policy was not converted.
	Autoscaling *v1.VariantAutoscaling
	Err         error
}

// ConvertPolicies records each HostingAutoscalingPolicy in s (the objects of the old operator's kinds that mlplane does not serve)
// on the HostingDeployments that it scales.
func (s *Siblings) ConvertPolicies(ctx context.Context) ([]ConvertedPolicy, error) {
	api := s.cluster.Objects.Resource(kinds.HostingDeployment.Names.Resource().WithVersion(v1.SchemeGroupVersion.Version))
	var results []ConvertedPolicy
	byNamespace := map[string][]*v1.HostingDeployment{}
	for _, object := range s.Objects {
		if object.GetKind() != "HostingAutoscalingPolicy" || object.GetDeletionTimestamp() != nil {
			continue
		}
		var policy oldPolicy
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy); err != nil {
			return nil, fmt.Errorf("reading HostingAutoscalingPolicy %s/%s: %w", object.GetNamespace(), object.GetName(), err)
		}
		if _, listed := byNamespace[policy.Namespace]; !listed && s.hasDeployments {
			objects, err := host.ListAll(ctx, api.Namespace(policy.Namespace))
			if err == nil {
				byNamespace[policy.Namespace], err = decodeDeployments(objects)
			}
			if err != nil {
				return nil, fmt.Errorf("listing the HostingDeployments in %s: %w", policy.Namespace, err)
			}
		}
		for _, target := range policy.Spec.Targets {
			result := ConvertedPolicy{Policy: types.NamespacedName{Namespace: policy.Namespace, Name: policy.Name}, Endpoint: target.EndpointName, Variant: target.VariantName}
			deployment, err := policy.applyTo(byNamespace[policy.Namespace], target)
			if result.Err = err; err == nil {
				result.Deployment, result.Autoscaling = deployment.Name, policy.autoscaling()
				if _, err := api.Namespace(policy.Namespace).Patch(ctx, deployment.Name, types.MergePatchType, annotationPatch(deployment), metav1.PatchOptions{}); err != nil {
					return nil, fmt.Errorf("annotating HostingDeployment %s/%s: %w", policy.Namespace, deployment.Name, err)
				}
			}
			results = append(results, result)
		}
	}
	return results, nil
}

// decodeDeployments includes the autoscaling that an interrupted run has recorded.
func decodeDeployments(objects []unstructured.Unstructured) ([]*v1.HostingDeployment, error) {
	deployments := make([]*v1.HostingDeployment, len(objects))
	for i, object := range objects {
		deployments[i] = &v1.HostingDeployment{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, deployments[i]); err != nil {
			return nil, fmt.Errorf("%s: %w", object.GetName(), err)
		}
		MoveAutoscalingToSpec(deployments[i])
	}
	return deployments, nil
}

// applyTo sets the policy on the target's variant, and returns the deployment that has it.
func (p *oldPolicy) applyTo(deployments []*v1.HostingDeployment, target oldTarget) (*v1.HostingDeployment, error) {
	if p.Status.State == "Error" {
		return nil, errors.New("its status is Error, so it may never have been in effect")
	}
	i := slices.IndexFunc(deployments, func(d *v1.HostingDeployment) bool {
		return d.Spec.Region == p.Spec.Region && cmp.Or(d.Status.EndpointName, d.Spec.EndpointName) == target.EndpointName
	})
	if i < 0 {
		return nil, errors.New("no HostingDeployment in its namespace has that endpoint")
	}
	deployment := deployments[i]
	j := slices.IndexFunc(deployment.Spec.ProductionVariants, func(v v1.ProductionVariant) bool { return v.VariantName == target.VariantName })
	if j < 0 {
		return nil, fmt.Errorf("HostingDeployment %s has no such variant", deployment.Name)
	}
	variant := &deployment.Spec.ProductionVariants[j]
	before, converted := variant.Autoscaling, p.autoscaling()
	if name := ptr.Deref(before, *converted).PolicyName; name != converted.PolicyName {
		return nil, fmt.Errorf("the variant already has the policy %s, and can have only one", name)
	}
	variant.Autoscaling = converted
	for _, err := range kinds.HostingDeployment.Validate(deployment).Errors {
		if strings.HasPrefix(err.Field, fmt.Sprintf("spec.productionVariants[%d].autoscaling", j)) {
			variant.Autoscaling = before
			return nil, err
		}
	}
	return deployment, nil
}

func annotationPatch(deployment *v1.HostingDeployment) []byte {
	byVariant := map[string]*v1.VariantAutoscaling{}
	for _, variant := range deployment.Spec.ProductionVariants {
		if variant.Autoscaling != nil {
			byVariant[variant.VariantName] = variant.Autoscaling
		}
	}
	// API types always encode.
	value, _ := json.Marshal(byVariant)
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{autoscalingAnnotation: string(value)}}})
	return patch
}

// MoveAutoscalingToSpec moves what ConvertPolicies recorded into the spec. An annotation that cannot be decoded stays.
func MoveAutoscalingToSpec(deployment *v1.HostingDeployment) {
	var byVariant map[string]*v1.VariantAutoscaling
	if json.Unmarshal([]byte(deployment.Annotations[autoscalingAnnotation]), &byVariant) != nil {
		return
	}
	delete(deployment.Annotations, autoscalingAnnotation)
	for i := range deployment.Spec.ProductionVariants {
		variant := &deployment.Spec.ProductionVariants[i]
		variant.Autoscaling = cmp.Or(byVariant[variant.VariantName], variant.Autoscaling)
	}
}
