package hostingdeployment

import (
	"context"

	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/mlplane/mlplane/internal/logs"
	"github.com/mlplane/mlplane/internal/logs/subresource"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/cloudwatch"
	"github.com/mlplane/mlplane/internal/sagemaker/hosting"
	"github.com/mlplane/mlplane/internal/store"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func newLog(deployments store.Objects[v1.HostingDeployment], connector *sagemaker.Connector) rest.Storage {
	return subresource.New(deployments, func(ctx context.Context, d *v1.HostingDeployment, o *v1.HostingDeploymentLogOptions) (logs.Log, error) {
		if err := hosting.CheckLog(d, o.Variant); err != nil {
			return nil, err
		}
		locate := func(ctx context.Context, d *v1.HostingDeployment) (*cloudwatch.Source, error) {
			// The controller makes the same calls, and comes first.
			return hosting.LocateLog(sagemaker.AsPoll(ctx), connector, d, o.Variant)
		}
		return cloudwatch.Open(ctx, logs.Window{
			Follow: o.Follow, Timestamps: o.Timestamps, Prefix: o.Prefix,
			SinceSeconds: o.SinceSeconds, SinceTime: o.SinceTime, TailLines: o.TailLines, LimitBytes: o.LimitBytes,
		}, connector.PollInterval, cloudwatch.WhileStored(deployments, d, locate))
	})
}
