// Package kfdef describes how KfDefs are stored.
package kfdef

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/planrest"
	"github.com/mlplane/mlplane/internal/kfdef"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/pkg/apis/check"
	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// New returns the server's definition of KfDef.
func New(env genericregistry.Environment, options *kfdef.Options) genericregistry.Kind {
	rules := admission{authorizer: env.Authorizer, options: options}
	return &genericregistry.Definition[kfdefv1.KfDef, kfdefv1.KfDefSpec, kfdefv1.KfDefStatus]{
		Descriptor:       kinds.KfDef,
		Prepare:          rules.prepare,
		PrepareStatus:    protectStatus,
		Admit:            rules.admit,
		AdmitDelete:      rules.admitDelete,
		Adopt:            resetStatus,
		PrepareForExport: (*kfdefv1.KfDef).ExportStatus,
		Columns:          printerColumns,
		Fields:           selectableFields,
		Subresources: func(genericregistry.Objects[kfdefv1.KfDef]) map[string]rest.Storage {
			return map[string]rest.Storage{planrest.Subresource: newPlan(env, options)}
		},
	}
}

// admission holds the checks that depend on the request's user or on the server's flags.
type admission struct {
	authorizer authorizer.UnconditionalAuthorizer
	options    *kfdef.Options
}

func (a admission) prepare(ctx context.Context, obj, old *kfdefv1.KfDef) {
	if old == nil {
		// ExportStatus copies the status fields that must survive an export to an annotation. ImportStatus reads them back.
		obj.ImportStatus()
	} else {
		// An object from an older release has no status.renderMode. It must be inferred from the spec before this edit.
		obj.Status.RenderMode = old.EffectiveRenderMode()
		keepRevisions(obj, old)
	}
	if !genericregistry.IsLoopbackRequest(ctx) {
		a.recordIdentity(ctx, obj, old)
	}
	obj.Status.RenderMode = obj.EffectiveRenderMode()
	obj.ExportStatus()
}

func (a admission) admit(ctx context.Context, obj, old *kfdefv1.KfDef) (found check.Findings) {
	if genericregistry.IsLoopbackRequest(ctx) {
		return found
	}
	if found = a.admitIdentity(ctx, obj, old); old != nil && !changesContent(obj, old) {
		return found
	}
	spec := field.NewPath("spec")
	for i, repo := range obj.Spec.Repos {
		if uri, err := source.Parse(repo.URI); err == nil {
			if err := a.options.Sources.CheckURI(ctx, uri); err != nil {
				found.Warn(spec.Child("repos").Index(i).Child("uri"), "%v", err)
			}
		}
	}
	for i, secret := range obj.Spec.Secrets {
		if from := secret.SecretSource; from != nil && from.EnvSource != nil && !slices.Contains(a.options.AllowedEnv, from.EnvSource.Name) {
			found.Warn(spec.Child("secrets").Index(i).Child("secretSource", "envSource", "name"),
				"%s cannot be read until an administrator adds it to --kfdef-allow-env", from.EnvSource.Name)
		}
	}
	return found
}
