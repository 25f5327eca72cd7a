package tuning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	defaultPageSize = 100
	cachedBoards    = 32
	cachedTrials    = 20000
	detailsTimeout  = 3 * time.Second
)

// Leaderboards ranks the trials (training jobs) of tuning jobs, and caches each ranking for a poll interval.
type Leaderboards struct {
	connector *sagemaker.Connector
	// details holds the details of finished trials, which never change.
	details *lru.Cache

	mu     sync.Mutex
	recent *cache.LRUExpireCache
}

// NewLeaderboards returns a Leaderboards with an empty cache.
func NewLeaderboards(connector *sagemaker.Connector) *Leaderboards {
	return &Leaderboards{connector: connector, details: lru.New(cachedTrials), recent: cache.NewLRUExpireCache(cachedBoards)}
}

// Page returns a part of a job's leaderboard. A job that owns nothing in SageMaker has an empty one.
func (l *Leaderboards) Page(ctx context.Context, job *v1.HyperparameterTuningJob, options *v1.LeaderboardOptions) (*v1.Leaderboard, error) {
	start, err := strconv.Atoi(cmp.Or(options.Continue, "0"))
	if err != nil || start < 0 || options.Limit < 0 {
		return nil, apierrors.NewBadRequest("limit must not be negative, and continue must be the token of an earlier page")
	}
	board := &v1.Leaderboard{Trials: []v1.Trial{}}
	if job.Status.HyperParameterTuningJobARN == "" {
		return board, nil
	}
	trials, err := l.ranking(ctx, job)
	if err != nil {
		return nil, err
	}
	trials = trials[min(start, len(trials)):]
	size := int(min(cmp.Or(options.Limit, defaultPageSize), int64(len(trials))))
	board.Trials = append(board.Trials, trials[:size]...)
	l.addDetails(ctx, job, board.Trials)
	if size < len(trials) {
		board.Continue, board.RemainingItemCount = strconv.Itoa(start+size), new(int64(len(trials)-size))
	}
	return board, nil
}

// ranking lets all readers share one fetch, and its failure too, so that they cannot use up the account's rate limit.
func (l *Leaderboards) ranking(ctx context.Context, job *v1.HyperparameterTuningJob) ([]v1.Trial, error) {
	key := sagemaker.Digest(job.UID, job.Status.TrainingJobStatusCounters, job.Status.CompletionTime)
	l.mu.Lock()
	fetch, ok := l.recent.Get(key)
	if !ok {
		fetch = sync.OnceValues(func() ([]v1.Trial, error) {
			trials, err := l.fetch(context.WithoutCancel(ctx), job)
			if sagemaker.ReasonOf(err) == sagemaker.RateLimited {
				l.recent.Remove(key)
			}
			return trials, err
		})
		l.recent.Add(key, fetch, l.connector.PollInterval)
	}
	l.mu.Unlock()
	return fetch.(func() ([]v1.Trial, error))()
}

func (l *Leaderboards) fetch(ctx context.Context, job *v1.HyperparameterTuningJob) ([]v1.Trial, error) {
	session, err := l.connector.Connect(ctx, job.Namespace, &job.Spec.CommonSpec)
	if err != nil {
		return nil, err
	}
	if err := session.CheckOwner(ctx, job.Status.HyperParameterTuningJobARN, job.UID); err != nil {
		return nil, err
	}
	ranked, err := listRanked(ctx, session, job.Status.SageMakerHyperParameterTuningJobName, &job.Spec)
	trials := make([]v1.Trial, len(ranked))
	redactor := sync.OnceValue(func() *lifecycle.Redactor { return readRedactor(ctx, session, job) })
	for i, summary := range ranked {
		trials[i].TrainingJobSummary = *trialSummary(&summary)
		if summary.FailureReason != nil {
			trials[i].FailureReason = redactor().Redact(*summary.FailureReason)
		}
		if canBeBest(&summary) {
			trials[i].Rank = int32(i + 1)
		}
		if start := summary.TrainingStartTime; start != nil {
			trials[i].DurationSeconds = new(int64(ptr.Deref(summary.TrainingEndTime, time.Now()).Sub(*start).Seconds()))
		}
	}
	return trials, err
}

// readRedactor describes a job that uses Secrets. It reads no Secret, so a reader of the leaderboard causes no access to one.
func readRedactor(ctx context.Context, session *sagemaker.Session, job *v1.HyperparameterTuningJob) *lifecycle.Redactor {
	redactor := &lifecycle.Redactor{}
	if len(lifecycle.SecretNames(variablesOf(&job.Spec))) == 0 {
		return redactor
	}
	live, err := session.DescribeHyperParameterTuningJob(ctx, &sdk.DescribeHyperParameterTuningJobInput{HyperParameterTuningJobName: &job.Status.SageMakerHyperParameterTuningJobName})
	if err != nil {
		redactor.WithholdAfter("DescribeHyperParameterTuningJob", err)
		return redactor
	}
	return redactorOf(&job.Spec, live)
}

// addDetails sets the artifact and billable time of the finished trials. That takes one call for each, so it stops
// after detailsTimeout, and later requests continue from the cache.
func (l *Leaderboards) addDetails(ctx context.Context, job *v1.HyperparameterTuningJob, trials []v1.Trial) {
	session, err := l.connector.Connect(ctx, job.Namespace, &job.Spec.CommonSpec)
	deadline, missing := time.Now().Add(detailsTimeout), 0
	for i := range trials {
		summary := &trials[i].TrainingJobSummary
		key := string(job.UID) + "/" + summary.TrainingJobName
		if !isTerminal(summary.TrainingJobStatus) {
			continue
		}
		if cached, ok := l.details.Get(key); ok {
			summary.ModelArtifact, summary.BillableSeconds = cached.(details).artifact, cached.(details).billableSeconds
			continue
		}
		if err == nil && time.Now().Before(deadline) {
			if err = addDetails(ctx, session, summary); err == nil {
				l.details.Add(key, details{summary.ModelArtifact, summary.BillableSeconds})
				continue
			}
		}
		missing++
	}
	if missing > 0 {
		err = cmp.Or(err, errors.New("repeat the request to read more"))
		warning.AddWarning(ctx, "", fmt.Sprintf("the artifact and billable time of %d trials are missing: %v", missing, err))
	}
}

type details struct {
	artifact        string
	billableSeconds *int64
}
