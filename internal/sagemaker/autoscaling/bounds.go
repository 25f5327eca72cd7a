package autoscaling

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"
	"k8s.io/utils/ptr"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// suspensions is AWS's SuspendedState as an array: whether scaling in, scaling out and scheduled scaling are suspended, in that order.
type suspensions [3]*bool

func wantedSuspensions(want *v1.VariantAutoscaling) suspensions {
	return suspensionsOf(ptr.Deref(want.SuspendedState, v1.SuspendedState{}))
}

func (s suspensions) toAPI() v1.SuspendedState {
	return v1.SuspendedState{DynamicScalingInSuspended: s[0], DynamicScalingOutSuspended: s[1], ScheduledScalingSuspended: s[2]}
}

func suspensionsOf(state v1.SuspendedState) suspensions {
	return suspensions{state.DynamicScalingInSuspended, state.DynamicScalingOutSuspended, state.ScheduledScalingSuspended}
}

// registration is a v1.TargetRegistration whose suspensions can be indexed.
// Min, Max and Suspended are the spec's values as they were last sent; nil means that one must be sent.
// LiveSuspended is as last seen in AWS. Deregistered is set from a deregistration until the target is registered again.
type registration struct {
	Min, Max      *int32
	Suspended     suspensions
	LiveSuspended [3]bool
	Deregistered  bool
}

// registrationOf reports false if nothing has been sent for this entry of status.autoscaling.
func registrationOf(record *v1.ScalableTarget) (state registration, found bool) {
	if record == nil || record.Registration == nil {
		return state, false
	}
	stored := record.Registration
	state = registration{Min: stored.MinCapacity, Max: stored.MaxCapacity, Suspended: suspensionsOf(stored.SuspendedState), Deregistered: stored.Deregistered}
	for i, live := range suspensionsOf(stored.LiveSuspendedState) {
		state.LiveSuspended[i] = aws.ToBool(live)
	}
	return state, true
}

func (s *registration) store(record *v1.ScalableTarget) {
	live := s.LiveSuspended
	record.Registration = &v1.TargetRegistration{
		MinCapacity: s.Min, MaxCapacity: s.Max, SuspendedState: s.Suspended.toAPI(),
		LiveSuspendedState: suspensions{&live[0], &live[1], &live[2]}.toAPI(), Deregistered: s.Deregistered,
	}
}

func (s *registration) observe(target *types.ScalableTarget) {
	live := ptr.Deref(target.SuspendedState, types.SuspendedState{})
	s.LiveSuspended = [3]bool{aws.ToBool(live.DynamicScalingInSuspended), aws.ToBool(live.DynamicScalingOutSuspended), aws.ToBool(live.ScheduledScalingSuspended)}
}

// markEdits records which values have to be sent, so that they are sent even if a response is lost and the edit is then reverted.
// A target that is new, or that someone else deleted, gets every value that the spec gives.
func (t Target) markEdits(want *v1.VariantAutoscaling, existing *types.ScalableTarget) {
	state, found := registrationOf(t.Record)
	fresh := !found || existing == nil && !state.Deregistered
	if fresh {
		state = registration{}
	}
	if existing != nil {
		state.observe(existing)
	}
	if !ptr.Equal(state.Min, want.MinCapacity) {
		state.Min = nil
	}
	if !ptr.Equal(state.Max, want.MaxCapacity) {
		state.Max = nil
	}
	for i, wanted := range wantedSuspensions(want) {
		if fresh && wanted == nil {
			state.Suspended[i] = new(false)
		} else if aws.ToBool(state.Suspended[i]) != aws.ToBool(wanted) {
			state.Suspended[i] = nil
		}
	}
	state.store(t.Record)
}

// Effective returns want with the bounds (minimum and maximum capacity) that the target has once want is applied. Either argument may be nil.
// A bound that was not edited keeps its live value, unless the minimum would then exceed the maximum.
func Effective(record *v1.ScalableTarget, want *v1.VariantAutoscaling) *v1.VariantAutoscaling {
	state, found := registrationOf(record)
	if !found || want == nil || record.MinCapacity == nil || record.MaxCapacity == nil {
		return want
	}
	effective := *want
	if ptr.Equal(state.Min, want.MinCapacity) {
		effective.MinCapacity = record.MinCapacity
	}
	if ptr.Equal(state.Max, want.MaxCapacity) {
		effective.MaxCapacity = record.MaxCapacity
	}
	if *effective.MinCapacity > *effective.MaxCapacity {
		return want
	}
	return &effective
}

// register sends what markEdits has marked, and the live values too if the target was deregistered. AWS keeps a parameter that is left out.
func (t Target) register(ctx context.Context, want *v1.VariantAutoscaling, isNew bool) error {
	record, bounds := t.Record, Effective(t.Record, want)
	state, _ := registrationOf(record)
	input := &applicationautoscaling.RegisterScalableTargetInput{ServiceNamespace: namespace, ResourceId: t.resourceID(), ScalableDimension: t.dimension()}
	if state.Deregistered || state.Min == nil || !ptr.Equal(bounds.MinCapacity, record.MinCapacity) {
		input.MinCapacity = bounds.MinCapacity
	}
	if state.Deregistered || state.Max == nil || !ptr.Equal(bounds.MaxCapacity, record.MaxCapacity) {
		input.MaxCapacity = bounds.MaxCapacity
	}
	// The three suspensions are one parameter, so those that were not edited are sent with their live values.
	sendSuspensions := state.Deregistered && state.LiveSuspended != [3]bool{}
	for i, wanted := range wantedSuspensions(want) {
		if state.Suspended[i] == nil {
			sendSuspensions, state.Suspended[i], state.LiveSuspended[i] = true, new(aws.ToBool(wanted)), aws.ToBool(wanted)
		}
	}
	if live := state.LiveSuspended; sendSuspensions {
		input.SuspendedState = &types.SuspendedState{DynamicScalingInSuspended: &live[0], DynamicScalingOutSuspended: &live[1], ScheduledScalingSuspended: &live[2]}
	} else if input.MinCapacity == nil && input.MaxCapacity == nil {
		return nil
	}
	// AWS rejects tags for a target that exists.
	if isNew {
		input.Tags = t.tags()
	}
	if _, err := t.AWS.Autoscaling.RegisterScalableTarget(ctx, input); err != nil {
		return err
	}
	state.Min, state.Max, state.Deregistered = want.MinCapacity, want.MaxCapacity, false
	state.store(record)
	record.MinCapacity, record.MaxCapacity = new(*bounds.MinCapacity), new(*bounds.MaxCapacity)
	return nil
}
