package kfdef

import (
	"encoding/json"
	"slices"

	"github.com/mlplane/mlplane/internal/kfdef/render"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// requestFor returns what all of a KfDef's applications are rendered with.
// Stack is the render mode that builds each path as `kustomize build` does, without overlays or parameters.
func requestFor(kfdef *kfdefv1.KfDef) render.Request {
	request := render.Request{
		Name: kfdef.Name, Namespace: kfdef.Namespace, UID: string(kfdef.UID), Repos: map[string]render.Source{},
		Stack: kfdef.EffectiveRenderMode() == kfdefv1.RenderModeStack,
	}
	for _, plugin := range kfdef.Spec.Plugins {
		var gcp struct{ Project string }
		if plugin.Kind == "KfGcpPlugin" && plugin.Spec != nil && json.Unmarshal(plugin.Spec.Raw, &gcp) == nil {
			request.Project = gcp.Project
		}
	}
	return request
}

// mergeApplications makes one application of the entries that share a name, at the position of the first.
func mergeApplications(spec *kfdefv1.KfDefSpec, stack bool) []render.Application {
	var merged []render.Application
	for _, entry := range spec.Applications {
		i := slices.IndexFunc(merged, func(a render.Application) bool { return a.Name == entry.Name })
		if i < 0 {
			i, merged = len(merged), append(merged, render.Application{Name: entry.Name})
		}
		a, config := &merged[i], entry.KustomizeConfig
		// An object migrated from a CRD has not been validated.
		if config == nil || config.RepoRef == nil {
			continue
		}
		if !stack || len(a.Dirs) == 0 {
			a.Dirs = append(a.Dirs, *config.RepoRef)
		}
		a.Overlays, a.Parameters = config.Overlays, append(a.Parameters, config.Parameters...)
		a.Patches, a.Images = append(a.Patches, config.Patches...), append(a.Images, config.Images...)
	}
	return merged
}

// dependenciesOf returns the dependsOn lists of all entries with a name.
func dependenciesOf(spec *kfdefv1.KfDefSpec, name string) (dependencies []string) {
	for _, entry := range spec.Applications {
		if entry.Name == name {
			dependencies = append(dependencies, entry.DependsOn...)
		}
	}
	return dependencies
}
