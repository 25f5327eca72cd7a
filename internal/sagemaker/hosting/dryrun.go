package hosting

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// dryRunClient records the writes of a dry run (the subresource "plan"), and responds to its later reads as if those writes had succeeded.
type dryRunClient struct {
	simulatedEndpoint
	plan v1.HostingDeploymentPlan

	// original is the endpoint before the plan. SageMaker is asked for the endpoint only until described is set.
	original  *sdk.DescribeEndpointOutput
	described bool
	// tags has, by ARN, the tags that the plan has written together with an owner tag.
	tags map[string][]types.Tag
	// deregistered has the resource IDs of the scalable targets that the plan has deregistered.
	deregistered []string
}

func newDryRunClient(ctx context.Context, deps lifecycle.Dependencies, deployment *v1.HostingDeployment) *dryRunClient {
	describe := func(name string) (*sdk.DescribeEndpointConfigOutput, error) {
		session, err := deps.Connector.Connect(ctx, deployment.Namespace, &deployment.Spec.CommonSpec)
		if err != nil {
			return nil, err
		}
		return session.DescribeEndpointConfig(ctx, &sdk.DescribeEndpointConfigInput{EndpointConfigName: &name})
	}
	return &dryRunClient{tags: map[string][]types.Tag{}, simulatedEndpoint: simulatedEndpoint{
		deployment: deployment, clock: deps.Clock, describeConfig: describe, configs: map[string]*sdk.DescribeEndpointConfigOutput{},
	}}
}

func (c *dryRunClient) Read(input any, send func() (any, error)) (any, error) {
	switch in := input.(type) {
	case *sdk.DescribeEndpointInput:
		if *in.EndpointName != endpointName(c.deployment) {
			break
		}
		if !c.described {
			output, err := send()
			if err == nil {
				c.original = output.(*sdk.DescribeEndpointOutput)
				c.endpoint = new(*c.original)
			}
			c.described = true
			return output, err
		}
		if c.endpoint == nil {
			return nil, &sagemaker.Error{Reason: sagemaker.NoEndpoint}
		}
		return new(*c.endpoint), nil
	case *sdk.DescribeEndpointConfigInput:
		return c.config(*in.EndpointConfigName)
	case *sdk.ListTagsInput:
		if tags := c.tags[*in.ResourceArn]; tags != nil {
			return &sdk.ListTagsOutput{Tags: tags}, nil
		}
	case *applicationautoscaling.DescribeScalableTargetsInput:
		if slices.Contains(c.deregistered, in.ResourceIds[0]) {
			return &applicationautoscaling.DescribeScalableTargetsOutput{}, nil
		}
	}
	return send()
}

func (c *dryRunClient) Write(action string, input any, body []byte) (any, error) {
	output, err := c.apply(input)
	switch input.(type) {
	case *cloudwatch.PutMetricAlarmInput, *cloudwatch.DeleteAlarmsInput:
		// CloudWatch's requests are CBOR.
		body = sagemaker.CompactJSON(input)
	}
	if err == nil {
		body, err = maskEnvironment(body)
	}
	c.plan.Calls = append(c.plan.Calls, v1.PlannedCall{Action: action, Resource: sagemaker.ResourceName(input), Request: runtime.RawExtension{Raw: body}})
	return output, err
}

func (c *dryRunClient) apply(input any) (output any, err error) {
	switch in := input.(type) {
	case *sdk.CreateModelInput:
		return &sdk.CreateModelOutput{ModelArn: c.newARN("model", in.ModelName, in.Tags)}, nil
	case *sdk.CreateEndpointConfigInput:
		c.configs[*in.EndpointConfigName] = &sdk.DescribeEndpointConfigOutput{ProductionVariants: in.ProductionVariants, ShadowProductionVariants: in.ShadowProductionVariants}
		return &sdk.CreateEndpointConfigOutput{EndpointConfigArn: c.newARN("endpoint-config", in.EndpointConfigName, in.Tags)}, nil
	case *sdk.CreateEndpointInput:
		created := c.clock.Now().Add(reconcileInterval)
		c.endpoint = &sdk.DescribeEndpointOutput{EndpointArn: c.newARN("endpoint", in.EndpointName, in.Tags), CreationTime: &created, LastModifiedTime: &created}
		return &sdk.CreateEndpointOutput{}, c.deploy(*in.EndpointConfigName, false)
	case *sdk.UpdateEndpointInput:
		// The fleet is the instances that serve the endpoint.
		c.plan.ReplacesFleet = true
		return &sdk.UpdateEndpointOutput{}, c.deploy(*in.EndpointConfigName, aws.ToBool(in.RetainAllVariantProperties))
	case *sdk.UpdateEndpointWeightsAndCapacitiesInput:
		c.resize(in.DesiredWeightsAndCapacities)
		return &sdk.UpdateEndpointWeightsAndCapacitiesOutput{}, nil
	case *sdk.DeleteEndpointInput:
		c.plan.ReplacesFleet, c.endpoint = true, nil
		return &sdk.DeleteEndpointOutput{}, nil
	case *sdk.DeleteEndpointConfigInput:
		return &sdk.DeleteEndpointConfigOutput{}, nil
	case *sdk.DeleteModelInput:
		return &sdk.DeleteModelOutput{}, nil
	case *sdk.AddTagsInput:
		if *in.Tags[0].Key == v1.OwnerTag {
			c.tags[*in.ResourceArn] = in.Tags
		}
		return &sdk.AddTagsOutput{}, nil
	case *sdk.DeleteTagsInput:
		return &sdk.DeleteTagsOutput{}, nil
	}
	return c.applyAutoscaling(input)
}

func (c *dryRunClient) applyAutoscaling(input any) (output any, err error) {
	switch in := input.(type) {
	case *applicationautoscaling.RegisterScalableTargetInput:
		c.moveIntoBounds(in)
		return &applicationautoscaling.RegisterScalableTargetOutput{}, nil
	case *applicationautoscaling.DeregisterScalableTargetInput:
		c.deregistered = append(c.deregistered, *in.ResourceId)
		return &applicationautoscaling.DeregisterScalableTargetOutput{}, nil
	case *applicationautoscaling.PutScalingPolicyInput:
		return &applicationautoscaling.PutScalingPolicyOutput{PolicyARN: c.newARN("scalingPolicy", in.PolicyName, nil)}, nil
	case *applicationautoscaling.DeleteScalingPolicyInput:
		return &applicationautoscaling.DeleteScalingPolicyOutput{}, nil
	case *applicationautoscaling.TagResourceInput:
		return &applicationautoscaling.TagResourceOutput{}, nil
	case *applicationautoscaling.UntagResourceInput:
		return &applicationautoscaling.UntagResourceOutput{}, nil
	case *cloudwatch.PutMetricAlarmInput:
		return &cloudwatch.PutMetricAlarmOutput{}, nil
	case *cloudwatch.DeleteAlarmsInput:
		return &cloudwatch.DeleteAlarmsOutput{}, nil
	}
	return nil, fmt.Errorf("%T cannot be planned", input)
}

// newARN returns a placeholder for the ARN that AWS would assign.
func (c *dryRunClient) newARN(kind string, name *string, tags []types.Tag) *string {
	arn := "arn:...:" + kind + "/" + *name
	c.tags[arn] = tags
	return &arn
}

// finish adds the drift and the change in instances to the plan.
func (c *dryRunClient) finish() (*v1.HostingDeploymentPlan, error) {
	c.plan.Drift = c.deployment.Status.Drift
	if len(c.plan.Calls) == 0 {
		return &c.plan, nil
	}
	before, err := c.instances(c.original)
	if err != nil {
		return nil, err
	}
	after, err := c.instances(c.endpoint)
	c.plan.Instances = instanceChanges(before, after)
	return &c.plan, err
}

// maskEnvironment hides the values of a model's environment variables, which often hold tokens.
func maskEnvironment(body []byte) ([]byte, error) {
	var request map[string]any
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	containers, _ := request["Containers"].([]any)
	for _, container := range append(containers, request["PrimaryContainer"]) {
		fields, _ := container.(map[string]any)
		variables, _ := fields["Environment"].(map[string]any)
		for name := range variables {
			variables[name] = "***"
		}
	}
	return json.Marshal(request)
}
