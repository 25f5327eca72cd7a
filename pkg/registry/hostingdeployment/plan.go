package hostingdeployment

import (
	"context"

	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/clock"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/planrest"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/hosting"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func newPlan(env genericregistry.Environment, connector *sagemaker.Connector) rest.Storage {
	return planrest.New(env, planrest.Kind[*v1.HostingDeployment, *v1.HostingDeploymentPlan]{
		Names: kinds.HostingDeployment.Names, AddToScheme: v1.AddToScheme,
		NewObject: hosting.Kind.New,
		NewPlan:   func() *v1.HostingDeploymentPlan { return &v1.HostingDeploymentPlan{} },
		Plan: func(ctx context.Context, write planrest.Write[*v1.HostingDeployment]) (*v1.HostingDeploymentPlan, error) {
			host, err := sagemaker.NewHostReader(env.Host)
			if err != nil {
				return nil, err
			}
			deps := lifecycle.Dependencies{Connector: connector, APIReader: write.Store, Host: host, Clock: clock.RealClock{}}
			plan, err := hosting.Plan(ctx, deps, write.Object, func(text string) { warning.AddWarning(ctx, "", text) })
			return plan, sagemaker.APIError(err)
		},
	})
}
