package hostingdeployment

import (
	"context"
	"time"

	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"github.com/mlplane/mlplane/internal/forecast"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/hosting"
	"github.com/mlplane/mlplane/internal/store"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func newPlan(env store.Environment, connector *sagemaker.Connector) rest.Storage {
	return forecast.New(env, forecast.Kind[*v1.HostingDeployment, *v1.HostingDeploymentPlan]{
		Names: names, AddToScheme: v1.AddToScheme,
		NewObject: hosting.Kind.New,
		NewPlan:   func() *v1.HostingDeploymentPlan { return &v1.HostingDeploymentPlan{} },
		Plan: func(ctx context.Context, write forecast.Write[*v1.HostingDeployment]) (*v1.HostingDeploymentPlan, error) {
			plan, err := hosting.Forecast(ctx, connector, write.Store, write.Object, time.Now(), func(text string) { warning.AddWarning(ctx, "", text) })
			return plan, sagemaker.APIError(err)
		},
	})
}
