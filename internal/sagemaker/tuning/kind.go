package tuning

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/readiness"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

type job = v1.HyperparameterTuningJob

// Kind describes tuning jobs to the reconciler.
var Kind = lifecycle.Kind[*job]{
	Name:    "tuningjob",
	New:     func() *job { return &job{} },
	NewList: func() client.ObjectList { return &v1.HyperparameterTuningJobList{} },
	Common: func(j *job) (*v1.CommonSpec, *v1.CommonStatus, *string) {
		return &j.Spec.CommonSpec, &j.Status.CommonStatus, &j.Status.HyperParameterTuningJobStatus
	},
	// The store ID identifies the server's etcd data, and changes if that is lost.
	TagWithStoreID: true,
	ErrorStatus:    "ReconcilingTuningJob",
	NeedsCleanup:   needsCleanup,
	TerminalState: func(j *job) *readiness.State {
		if j.Status.CompletionTime == nil || !lifecycle.TagsCurrent(&j.Spec.CommonSpec, &j.Status.CommonStatus) {
			return nil
		}
		return new(stateOf(&j.Spec, &j.Status))
	},
	Sync: func(ctx context.Context, rec *lifecycle.Reconciliation, j *job) (lifecycle.Outcome, error) {
		return newSyncer(rec, j).sync(ctx)
	},
	Remove: func(ctx context.Context, rec *lifecycle.Reconciliation, j *job) (lifecycle.Outcome, error) {
		return newSyncer(rec, j).remove(ctx)
	},
	List: list,
}

// needsCleanup reports whether the object's job may be running.
func needsCleanup(j *job) bool {
	return j.Status.MayHaveStarted() && j.Status.CompletionTime == nil
}

func newestFirst() *sdk.ListHyperParameterTuningJobsInput {
	return &sdk.ListHyperParameterTuningJobsInput{
		MaxResults: new(int32(sagemaker.PageSize)), SortBy: types.HyperParameterTuningJobSortByOptionsCreationTime, SortOrder: types.SortOrderDescending,
	}
}

func list(ctx context.Context, session *sagemaker.Session, createdAfter time.Time, token *string) (lifecycle.Page, error) {
	input := newestFirst()
	input.CreationTimeAfter, input.NextToken = &createdAfter, token
	out, err := session.ListHyperParameterTuningJobs(ctx, input)
	if err != nil {
		return lifecycle.Page{}, err
	}
	page := lifecycle.Page{Fingerprints: map[string]string{}, Next: out.NextToken}
	for _, summary := range out.HyperParameterTuningJobSummaries {
		session.ObserveARN(aws.ToString(summary.HyperParameterTuningJobArn))
		page.Fingerprints[aws.ToString(summary.HyperParameterTuningJobName)] = fingerprint(summary.HyperParameterTuningJobStatus, summary.TrainingJobStatusCounters, summary.ObjectiveStatusCounters)
	}
	return page, nil
}

func fingerprint(status types.HyperParameterTuningJobStatus, trials *types.TrainingJobStatusCounters, objectives *types.ObjectiveStatusCounters) string {
	return sagemaker.Digest(status, counters(trials), objectives)
}
