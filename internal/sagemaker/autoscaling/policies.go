package autoscaling

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func (t Target) policyNames(ctx context.Context) (names []string, err error) {
	pages := applicationautoscaling.NewDescribeScalingPoliciesPaginator(t.AWS.Autoscaling, &applicationautoscaling.DescribeScalingPoliciesInput{
		ServiceNamespace: namespace, ResourceId: t.resourceID(), ScalableDimension: t.dimension(),
	}, func(o *applicationautoscaling.DescribeScalingPoliciesPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, policy := range page.ScalingPolicies {
			names = append(names, aws.ToString(policy.PolicyName))
		}
	}
	return names, nil
}

// ForeignPolicies names the target's policies and scheduled actions that the object does not own.
func (t Target) ForeignPolicies(ctx context.Context) (foreign []string, err error) {
	// Record is the variant's entry in status.autoscaling. It has a DeregisterTime while the target is deregistered.
	if t.Record.DeregisterTime != nil {
		return nil, nil
	}
	policies, err := t.policyNames(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range policies {
		if !slices.Contains(t.Record.PolicyNames, name) {
			foreign = append(foreign, "the scaling policy "+name)
		}
	}
	pages := applicationautoscaling.NewDescribeScheduledActionsPaginator(t.AWS.Autoscaling, &applicationautoscaling.DescribeScheduledActionsInput{
		ServiceNamespace: namespace, ResourceId: t.resourceID(), ScalableDimension: t.dimension(),
	}, func(o *applicationautoscaling.DescribeScheduledActionsPaginatorOptions) {
		o.StopOnDuplicateToken = true
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, action := range page.ScheduledActions {
			foreign = append(foreign, "the scheduled action "+aws.ToString(action.ScheduledActionName))
		}
	}
	return foreign, nil
}

func (t Target) putPolicies(ctx context.Context, policies []*applicationautoscaling.PutScalingPolicyInput) error {
	for _, policy := range policies {
		out, err := t.AWS.Autoscaling.PutScalingPolicy(ctx, policy)
		if err == nil && *policy.PolicyName == v1.ScaleFromZeroPolicyName {
			_, err = t.AWS.Alarms.PutMetricAlarm(ctx, t.backlogAlarm(aws.ToString(out.PolicyARN)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// DeletePolicies deletes the object's own policies and alarm, and leaves the target registered.
func (t Target) DeletePolicies(ctx context.Context) error {
	// Active is true only while the target and its policies are known to exist.
	t.Record.Active = false
	if err := t.deleteAlarm(ctx); err != nil {
		return err
	}
	return t.deletePoliciesExcept(ctx, nil)
}

func (t Target) deletePoliciesExcept(ctx context.Context, kept []*applicationautoscaling.PutScalingPolicyInput) error {
	for _, name := range slices.Clone(t.Record.PolicyNames) {
		if slices.ContainsFunc(kept, func(policy *applicationautoscaling.PutScalingPolicyInput) bool { return *policy.PolicyName == name }) {
			continue
		}
		if err := t.SaveStatus(ctx); err != nil {
			return err
		}
		_, err := t.AWS.Autoscaling.DeleteScalingPolicy(ctx, &applicationautoscaling.DeleteScalingPolicyInput{
			ServiceNamespace: namespace, ResourceId: t.resourceID(), ScalableDimension: t.dimension(), PolicyName: &name,
		})
		if err := sagemaker.IgnoreNotFound(err); err != nil {
			return err
		}
		t.Record.PolicyNames = slices.DeleteFunc(t.Record.PolicyNames, func(other string) bool { return other == name })
	}
	return nil
}

// deleteAlarm is needed because AWS deletes only the alarms of target tracking policies by itself.
func (t Target) deleteAlarm(ctx context.Context) error {
	if t.Record.AlarmName == "" {
		return nil
	}
	if err := t.SaveStatus(ctx); err != nil {
		return err
	}
	_, err := t.AWS.Alarms.DeleteAlarms(ctx, &cloudwatch.DeleteAlarmsInput{AlarmNames: []string{t.Record.AlarmName}})
	if err = sagemaker.IgnoreNotFound(err); err == nil {
		t.Record.AlarmName = ""
	}
	return err
}
