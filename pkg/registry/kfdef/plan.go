package kfdef

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"
	restclient "k8s.io/client-go/rest"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/planrest"
	"github.com/mlplane/mlplane/internal/kfdef"
	"github.com/mlplane/mlplane/internal/kfdef/apply"
	"github.com/mlplane/mlplane/internal/kinds"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

func newPlan(env genericregistry.Environment, options *kfdef.Options) rest.Storage {
	return planrest.New(env, planrest.Kind[*kfdefv1.KfDef, *kfdefv1.KfDefPlan]{
		Names: kinds.KfDef.Names, AddToScheme: kfdefv1.AddToScheme,
		NewObject: func() *kfdefv1.KfDef { return &kfdefv1.KfDef{} },
		NewPlan:   func() *kfdefv1.KfDefPlan { return &kfdefv1.KfDefPlan{} },
		Plan:      planner{env, options}.plan,
	})
}

type planner struct {
	genericregistry.Environment
	options *kfdef.Options
}

// plan previews what the controller would change. Host is the Kubernetes cluster that this server extends.
func (p planner) plan(ctx context.Context, write planrest.Write[*kfdefv1.KfDef]) (*kfdefv1.KfDefPlan, error) {
	if p.Host == nil {
		return nil, apierrors.NewBadRequest("a KfDef cannot be planned: " + kfdef.CheckAccess(nil, write.Object).Message)
	}
	renderer, err := p.options.Renderer(p.DataDir, p.Host)
	if err != nil {
		return nil, err
	}
	cluster, err := apply.NewCluster(p.Host, write.Store)
	if err != nil {
		return nil, err
	}
	warn := func(text string) { warning.AddWarning(ctx, "", text) }
	writer, err := p.writerFor(ctx, write)
	if err != nil {
		return nil, err
	}
	if identity := write.Object.Status.ActingIdentity; identity != nil && identity.Username != writer.UserName {
		warn(fmt.Sprintf("this plan was checked against your permissions, but the KfDef acts as %s", identity.Username))
	}
	return renderer.Plan(ctx, cluster, kfdef.PlanRequest{KfDef: write.Object, Stored: write.Stored, Reader: write.Caller, Writer: writer, Warn: warn})
}

// writerFor returns the KfDef's ServiceAccount if the caller may impersonate it, so that the plan shows what is forbidden to it.
func (p planner) writerFor(ctx context.Context, write planrest.Write[*kfdefv1.KfDef]) (restclient.ImpersonationConfig, error) {
	if write.Object.Spec.ServiceAccountName == "" {
		return write.Caller, nil
	}
	switch err := checkImpersonation(ctx, p.Authorizer, serviceAccountOf(write.Object)); {
	case apierrors.IsForbidden(err):
		return write.Caller, nil
	default:
		return restclient.ImpersonationConfig{UserName: serviceAccountOf(write.Object).Username}, err
	}
}
