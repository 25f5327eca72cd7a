package tuningjob

import (
	"context"

	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/logrest"
	"github.com/mlplane/mlplane/internal/genericregistry/logs"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/cloudwatch"
	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// newLog serves the log of one trial (training job). boards ranks the trials of each tuning job.
func newLog(jobs genericregistry.Objects[job], boards *tuning.Leaderboards, connector *sagemaker.Connector) rest.Storage {
	return logrest.New(jobs, func(ctx context.Context, j *job, o *v1.HyperparameterTuningJobLogOptions) (logs.Log, error) {
		trial := o.Trial
		locate := func(ctx context.Context, j *job) (*cloudwatch.Source, error) {
			source, chosen, err := boards.LocateLog(ctx, j, trial)
			// The log stays with its trial when another becomes the newest or the best.
			if err == nil && chosen != trial {
				trial = chosen
				warning.AddWarning(ctx, "", "showing the trial "+trial)
			}
			return source, err
		}
		return cloudwatch.Open(ctx, logs.Window{
			Follow: o.Follow, Timestamps: o.Timestamps, Prefix: o.Prefix,
			SinceSeconds: o.SinceSeconds, SinceTime: o.SinceTime, TailLines: o.TailLines, LimitBytes: o.LimitBytes,
		}, connector.PollInterval, cloudwatch.UntilDeleted(jobs, j, locate))
	})
}
