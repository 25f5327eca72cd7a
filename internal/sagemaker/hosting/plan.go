package hosting

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/status/state"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	// maxReconciles is well above what any spec takes: two for each variant, and a few more.
	maxReconciles = 50
	// reconcileInterval is long enough for every read to be consistent, and every retry to be due.
	reconcileInterval = 24 * time.Hour
)

// Plan runs the controller's reconciles as a dry run until the deployment is stable, and returns the writes that they would make.
// It reads from AWS, and assumes that each write succeeds. warn receives any other assumption.
// An outcome has a Watch if the controller would do nothing more until the endpoint changes.
func Plan(ctx context.Context, deps lifecycle.Dependencies, deployment *v1.HostingDeployment, warn func(string)) (*v1.HostingDeploymentPlan, error) {
	clock := &steppedClock{deps.Clock.Now()}
	deployment, deps.Clock = deployment.DeepCopy(), clock
	client := newDryRunClient(ctx, deps, deployment)
	for i := range maxReconciles {
		earlier := len(client.plan.Calls)
		outcome, err := Kind.DryRun(ctx, deps, client, deployment, i == 0)
		switch {
		case err != nil:
			return nil, err
		case outcome.Level == readiness.Ready && outcome.Watch != nil:
			return client.finish()
		case outcome.Level == readiness.Stalled || outcome.Reason == lifecycle.ReasonWaitingForSecret:
			client.plan.Problems = []v1.PlanProblem{{Reason: outcome.Reason, Message: outcome.Message}}
			return client.finish()
		case outcome.Reason == reasonWaitingForTuningJob:
			warn(outcome.Message + "; the plan assumes that it produces a model")
			assumeArtifacts(deployment)
		case outcome.Level == readiness.Progressing && outcome.Watch != nil:
			warn(fmt.Sprintf("endpoint %s is %s; the plan starts once that has ended, and assumes that it succeeds", endpointName(deployment), client.endpoint.EndpointStatus))
			if err := client.endTransition(); err != nil {
				return nil, err
			}
		case outcome.Reason == state.ReasonRolloutFailed || outcome.Reason == state.ReasonEndpointFailed:
			// The next reconcile retries it.
		case outcome.Level == readiness.Progressing && len(client.plan.Calls) == earlier:
			// The controller has just written, and SageMaker does not show it yet.
			return nil, errStaleRead
		}
		clock.time = clock.time.Add(reconcileInterval)
	}
	return nil, fmt.Errorf("the deployment is not stable after %d reconciles", maxReconciles)
}

// assumeArtifacts puts a descriptive URL in status.modelArtifacts for each tuning job that has not finished.
func assumeArtifacts(deployment *v1.HostingDeployment) {
	for _, job := range newSyncer(nil, deployment).tuningJobs() {
		if findArtifact(deployment.Status.ModelArtifacts, job) == nil {
			deployment.Status.ModelArtifacts = append(deployment.Status.ModelArtifacts, v1.ModelArtifact{TuningJob: job, ModelDataURL: "(the best trial of " + job + ")"})
		}
	}
}

func instanceChanges(before, after map[string]int32) (changes []v1.InstanceChange) {
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, instanceType := range slices.Sorted(maps.Keys(all)) {
		if before[instanceType] != after[instanceType] {
			changes = append(changes, v1.InstanceChange{InstanceType: instanceType, Before: before[instanceType], After: after[instanceType]})
		}
	}
	return changes
}

// steppedClock advances only when its field is set.
type steppedClock struct{ time time.Time }

func (c *steppedClock) Now() time.Time                  { return c.time }
func (c *steppedClock) Since(t time.Time) time.Duration { return c.time.Sub(t) }
