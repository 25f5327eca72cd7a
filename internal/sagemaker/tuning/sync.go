package tuning

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// syncer holds the state of one reconcile of one HyperparameterTuningJob.
type syncer struct {
	*lifecycle.Reconciliation
	spec   *v1.HyperparameterTuningJobSpec
	status *v1.HyperparameterTuningJobStatus
	// name is the job's name in SageMaker.
	name string
	// migrated is true for a status that the SageMaker Operator for Kubernetes wrote.
	migrated      bool
	deleting      bool
	ownerVerified bool
}

func newSyncer(rec *lifecycle.Reconciliation, j *job) *syncer {
	recorded := j.Status.SageMakerHyperParameterTuningJobName
	return &syncer{
		Reconciliation: rec, spec: &j.Spec, status: &j.Status,
		name:     cmp.Or(recorded, j.Spec.HyperParameterTuningJobName, strings.ReplaceAll(string(j.UID), "-", "")),
		migrated: recorded != "" && j.Status.AWS == nil, deleting: j.DeletionTimestamp != nil,
	}
}

func variablesOf(spec *v1.HyperparameterTuningJobSpec) (variables []v1.KeyValuePair) {
	for _, definition := range spec.Definitions() {
		variables = append(variables, definition.Environment...)
	}
	return variables
}

func (r *syncer) sync(ctx context.Context) (outcome lifecycle.Outcome, err error) {
	live, err := r.observe(ctx)
	if err != nil {
		return outcome, err
	}
	if live == nil {
		return r.handleNotFound(ctx)
	}
	if aws.ToBool(r.spec.Stop) && r.status.HyperParameterTuningJobStatus == inProgress {
		err := r.stop(ctx, live)
		return lifecycle.Outcome{State: stateOf(r.spec, r.status)}, err
	}
	if err := r.syncTags(ctx, live); err != nil {
		return outcome, err
	}
	return lifecycle.Outcome{State: stateOf(r.spec, r.status), Watch: r.watch(live), Done: r.status.CompletionTime != nil}, nil
}

func (r *syncer) syncTags(ctx context.Context, live *sdk.DescribeHyperParameterTuningJobOutput) error {
	tagsCurrent := func() bool { return lifecycle.TagsCurrent(&r.spec.CommonSpec, &r.status.CommonStatus) }
	if tagsCurrent() && r.ClusterTagCurrent() {
		return nil
	}
	err := r.verifyOwner(ctx, live)
	if err == nil && !tagsCurrent() {
		err = r.SyncTags(ctx, r.status.HyperParameterTuningJobARN)
	}
	if err == nil && !r.ClusterTagCurrent() {
		return r.RetryLater(r.SyncClusterTag(ctx, r.status.HyperParameterTuningJobARN))
	}
	return err
}

// observe describes the job and copies it to the status. It returns nil if there is none, and a Conflict if it has another owner.
func (r *syncer) observe(ctx context.Context) (*sdk.DescribeHyperParameterTuningJobOutput, error) {
	live, err := r.describe(ctx, r.name)
	if sagemaker.ReasonOf(err) == sagemaker.NoResource {
		return nil, r.CheckNotFound()
	}
	if err != nil {
		return nil, err
	}
	arn := aws.ToString(live.HyperParameterTuningJobArn)
	if err := r.CheckAccount(arn); err != nil {
		return nil, err
	}
	if r.status.HyperParameterTuningJobARN == "" {
		if err := r.verifyOwner(ctx, live); err != nil {
			return nil, err
		}
		if r.status.AWS == nil {
			r.InvalidateTags()
		}
		r.status.SageMakerHyperParameterTuningJobName, r.status.HyperParameterTuningJobARN = r.name, arn
		if err := r.CheckAccount(arn); err != nil {
			return nil, err
		}
	}
	// A job never starts again, so a read that says otherwise is stale, or shows another job of the same name.
	if r.status.CompletionTime == nil {
		return live, r.copyToStatus(ctx, live)
	}
	return live, nil
}

func (r *syncer) describe(ctx context.Context, name string) (*sdk.DescribeHyperParameterTuningJobOutput, error) {
	return r.AWS.DescribeHyperParameterTuningJob(ctx, &sdk.DescribeHyperParameterTuningJobInput{HyperParameterTuningJobName: &name})
}

// verifyOwner reads the owner tag, once in a reconcile.
// Claim fails if the job has another owner, and tags it if this object may adopt it.
func (r *syncer) verifyOwner(ctx context.Context, live *sdk.DescribeHyperParameterTuningJobOutput) error {
	if r.ownerVerified {
		return nil
	}
	err := r.Claim(ctx, aws.ToString(live.HyperParameterTuningJobArn), r.migrated)
	r.ownerVerified = err == nil
	return err
}

// watch returns the state against which the poller compares the job, to reconcile when it changes.
func (r *syncer) watch(live *sdk.DescribeHyperParameterTuningJobOutput) *lifecycle.Watch {
	return &lifecycle.Watch{
		Name: aws.ToString(live.HyperParameterTuningJobName), Created: aws.ToTime(live.CreationTime),
		Fingerprint: fingerprint(live.HyperParameterTuningJobStatus, live.TrainingJobStatusCounters, live.ObjectiveStatusCounters),
	}
}

// handleNotFound handles a job that SageMaker does not have. It starts the job only if that has never existed.
func (r *syncer) handleNotFound(ctx context.Context) (lifecycle.Outcome, error) {
	known := r.status.HyperParameterTuningJobStatus
	switch {
	case r.status.CompletionTime != nil || r.migrated && isTerminal(known):
		r.RecordAccount()
		r.status.CompletionTime = cmp.Or(r.status.CompletionTime, r.Now())
		return lifecycle.Outcome{State: stateOf(r.spec, r.status), Done: true}, nil
	case r.status.HyperParameterTuningJobARN != "" && r.RecentlyCreated():
		return r.starting(), nil
	case r.status.HyperParameterTuningJobARN != "" || r.migrated && (known == inProgress || known == stopping):
		return lifecycle.Stalled("JobNotFound", fmt.Sprintf("tuning job %s no longer exists in SageMaker, and is not run again; create another object to repeat it", r.name)), nil
	case aws.ToBool(r.spec.Stop):
		outcome := lifecycle.Waiting(stopped, "the job is not started, because spec.stop is true")
		outcome.Done = !r.RecentlyCreated()
		return outcome, nil
	case aws.ToBool(r.spec.AdoptExisting):
		return lifecycle.Stalled("JobNotFound", fmt.Sprintf("there is no tuning job %s to take over; remove spec.adoptExisting to start one", r.name)), nil
	}
	return r.start(ctx)
}

// remove stops the job and waits until it has ended. Its record stays in SageMaker, where warm starts need it.
func (r *syncer) remove(ctx context.Context) (lifecycle.Outcome, error) {
	live, err := r.observe(ctx)
	running := err == nil && live != nil && r.status.HyperParameterTuningJobStatus == inProgress
	if running {
		err = r.stop(ctx, live)
	}
	waiting := lifecycle.Waiting("Stopping", "waiting for tuning job "+r.name+" to stop")
	switch {
	case sagemaker.ReasonOf(err) == sagemaker.Conflict:
		return lifecycle.Outcome{Done: true}, nil
	case err != nil:
		return waiting, err
	case live == nil:
		waiting.Done = !r.RecentlyCreated()
	case r.status.CompletionTime != nil:
		waiting.Done = true
	case !running:
		waiting.Watch = r.watch(live)
	}
	return waiting, nil
}

func (r *syncer) stop(ctx context.Context, live *sdk.DescribeHyperParameterTuningJobOutput) error {
	if err := r.verifyOwner(ctx, live); err != nil {
		return err
	}
	_, err := r.AWS.StopHyperParameterTuningJob(ctx, &sdk.StopHyperParameterTuningJobInput{HyperParameterTuningJobName: &r.name})
	if err == nil {
		r.status.HyperParameterTuningJobStatus = stopping
		r.Eventf("Stopping", "asked tuning job %s to stop", r.name)
	}
	// SageMaker rejects the call for a job that has just finished, or is already stopping.
	if sagemaker.ReasonOf(err) == sagemaker.Rejected {
		if _, again := r.observe(ctx); again == nil && r.status.HyperParameterTuningJobStatus != inProgress {
			return nil
		}
	}
	return err
}
