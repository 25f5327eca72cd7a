package hostingdeployment

import (
	"context"

	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/logrest"
	"github.com/mlplane/mlplane/internal/genericregistry/logs"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/cloudwatch"
	"github.com/mlplane/mlplane/internal/sagemaker/hosting"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func newLog(deployments genericregistry.Objects[v1.HostingDeployment], connector *sagemaker.Connector) rest.Storage {
	return logrest.New(deployments, func(ctx context.Context, d *v1.HostingDeployment, o *v1.HostingDeploymentLogOptions) (logs.Log, error) {
		if err := hosting.CheckLog(d, o.Variant); err != nil {
			return nil, err
		}
		locate := func(ctx context.Context, d *v1.HostingDeployment) (*cloudwatch.Source, error) {
			// AsPoll gives these calls a low priority in the rate limiter, because the controller makes the same ones.
			return hosting.LocateLog(sagemaker.AsPoll(ctx), connector, d, o.Variant)
		}
		return cloudwatch.Open(ctx, logs.Window{
			Follow: o.Follow, Timestamps: o.Timestamps, Prefix: o.Prefix,
			SinceSeconds: o.SinceSeconds, SinceTime: o.SinceTime, TailLines: o.TailLines, LimitBytes: o.LimitBytes,
		}, connector.PollInterval, cloudwatch.UntilDeleted(deployments, d, locate))
	})
}
