package lifecycle_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/mlplane/mlplane/test/harness"
)

const userObjects = `
apiVersion: sagemaker.aws.amazon.com/v1
kind: HostingAutoscalingPolicy
metadata: {name: scaling, finalizers: [sagemaker-operator-finalizer]}
spec:
  region: us-west-2
  resourceId:
  - {endpointName: old-endpoint, variantName: main}
  - {endpointName: unmanaged, variantName: main}
  minCapacity: 1
  maxCapacity: 4
  targetTrackingScalingPolicyConfiguration:
    targetValue: 60.0
    scaleInCooldown: 700
    predefinedMetricSpecification: {predefinedMetricType: SageMakerVariantInvocationsPerInstance}
---
apiVersion: sagemaker.aws.amazon.com/v1
kind: TrainingJob
metadata: {name: mine, finalizers: [sagemaker-operator-finalizer]}
spec: {region: us-west-2, trainingJobName: my-training}
`

const (
	oldPolicyName = "SageMakerEndpointInvocationScalingPolicy"
	dimension     = types.ScalableDimensionSageMakerVariantDesiredInstanceCount
)

var variant = new("endpoint/old-endpoint/variant/main")

// registerOldPolicy makes the calls with which the old operator applies the policy above.
func registerOldPolicy(t *testing.T, aws *applicationautoscaling.Client) {
	harness.Eventually(t, func() error {
		_, err := aws.RegisterScalableTarget(ctx, &applicationautoscaling.RegisterScalableTargetInput{
			ServiceNamespace: types.ServiceNamespaceSagemaker, ResourceId: variant, ScalableDimension: dimension, MinCapacity: new(int32(1)), MaxCapacity: new(int32(4)),
		})
		if err != nil {
			return err
		}
		_, err = aws.PutScalingPolicy(ctx, &applicationautoscaling.PutScalingPolicyInput{
			ServiceNamespace: types.ServiceNamespaceSagemaker, ResourceId: variant, ScalableDimension: dimension,
			PolicyName: new(oldPolicyName), PolicyType: types.PolicyTypeTargetTrackingScaling,
			TargetTrackingScalingPolicyConfiguration: &types.TargetTrackingScalingPolicyConfiguration{
				TargetValue: new(60.0), ScaleInCooldown: new(int32(700)),
				PredefinedMetricSpecification: &types.PredefinedMetricSpecification{PredefinedMetricType: types.MetricTypeSageMakerVariantInvocationsPerInstance},
			},
		})
		return err
	})
}

// `mlplane release-sagemaker` exports and deletes the objects of the old operator's other kinds (siblings), which mlplane does not serve.
func TestOldSageMakerObjectsAreReleasedWithoutCallingAWS(t *testing.T) {
	t.Parallel()
	c := newLegacyCluster(t)
	c.addEndpoint(t)
	c.installCRD(t, "../corpus/sagemaker-siblings/crds/hostingautoscalingpolicies.yaml", sibling("HostingAutoscalingPolicy"))
	aws := applicationautoscaling.New(applicationautoscaling.Options{
		Region: "us-west-2", BaseEndpoint: &c.awsURL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
	registerOldPolicy(t, aws)
	harness.NewAccess(t, c.Kubeconfig).Kubectl(t, userObjects, "create", "-f", "-")
	calls, export := len(c.aws.Calls()), filepath.Join(t.TempDir(), "released.yaml")
	release := []string{"release-sagemaker", "--kubeconfig", c.Kubeconfig, "--export", export}
	harness.Contains(t, harness.MlplaneFails(t, "check", "--kubeconfig", c.Kubeconfig), "default/mine", "default/scaling", "mlplane release-sagemaker")

	t.Log("a running operator would react to the deletions by calling AWS")
	c.Kubectl(t, "", "create", "deployment", "sagemaker-k8s-operator-controller-manager", "--image=operator")
	harness.Contains(t, harness.MlplaneFails(t, release...), "the old operator still runs")
	c.Kubectl(t, "", "delete", "deployment", "sagemaker-k8s-operator-controller-manager")

	harness.Contains(t, harness.Mlplane(t, release...), "Exported 2 object(s)", "Deleted 2 object(s)", "maxCapacity: 4", `not converted for the variant "main" of the endpoint "unmanaged"`)
	harness.Contains(t, harness.Read(t, export), "trainingJobName: my-training", "endpointName: unmanaged")
	harness.Contains(t, harness.MlplaneFails(t, release...), "exists")
	harness.Mlplane(t, "check", "--kubeconfig", c.Kubeconfig)
	if made := c.aws.Calls()[calls:]; len(made) > 0 {
		t.Errorf("the command called AWS: %v", made)
	}

	t.Log("the deployment, once migrated from its CRD, takes over the policy in place")
	server := harness.StartServer(t, c.serverOptions())
	awaitStatus(t, c.Access, c.deployment, "status:True type:Ready", "policyNames:["+oldPolicyName+"]", "active:true")
	migrated, err := read(c.Access, c.deployment)
	harness.Check(t, err)
	harness.Contains(t, fmt.Sprint(migrated.Object["spec"]), "maxCapacity:4", "targetValue:60", "scaleInCooldown:700")
	policies, err := aws.DescribeScalingPolicies(ctx, &applicationautoscaling.DescribeScalingPoliciesInput{
		ServiceNamespace: types.ServiceNamespaceSagemaker, ResourceId: variant, ScalableDimension: dimension,
	})
	harness.Check(t, err)
	if len(policies.ScalingPolicies) != 1 {
		t.Errorf("AWS has %d policies, want the old one", len(policies.ScalingPolicies))
	}
	for _, call := range c.aws.Calls()[calls:] {
		if call.Action == "DeregisterScalableTarget" || call.Action == "DeleteScalingPolicy" || call.Action == "UpdateEndpoint" {
			t.Errorf("the migration called %s", call.Action)
		}
	}
	expectNoForbiddenRequests(t, server)
}
