package validation

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

func (v *validator) applications(path *field.Path, applications []kfdefv1.Application, mode kfdefv1.RenderMode) {
	if len(applications) == 0 {
		v.Warn(path, "there are none, so this KfDef installs nothing")
	}
	v.dependencies(path, applications)
	seen := sets.New[string]()
	for i, application := range applications {
		name, configPath := path.Index(i).Child("name"), path.Index(i).Child("kustomizeConfig")
		v.required(name, application.Name, isOneLineName)
		if seen.Has(application.Name) {
			v.Warn(name, "%q is repeated; it is applied once, at its first position", application.Name)
		}
		seen.Insert(application.Name)
		config := application.KustomizeConfig
		if config == nil {
			v.Reject(field.Required(configPath, "say where the manifests are, in its repoRef"))
			continue
		}
		v.kustomizeConfig(configPath, config)
		// The mode Stack builds each path as `kustomize build` does.
		if mode == kfdefv1.RenderModeStack && len(config.Overlays)+len(config.Parameters) > 0 {
			v.Warn(configPath, "overlays and parameters have no effect, because the render mode is %s", mode)
		}
	}
}

func (v *validator) kustomizeConfig(path *field.Path, config *kfdefv1.KustomizeConfig) {
	if ref := config.RepoRef; ref == nil {
		v.Reject(field.Required(path.Child("repoRef"), "name a repo and a path in it"))
	} else {
		v.required(path.Child("repoRef", "name"), ref.Name, isAmong("spec.repos", v.repos))
		if ref.Path != "" {
			v.required(path.Child("repoRef", "path"), ref.Path, isContainedPath)
		}
	}
	seen := sets.New[string]()
	for i, overlay := range config.Overlays {
		v.required(path.Child("overlays").Index(i), overlay, isContainedPath)
		if seen.Has(overlay) {
			v.Warn(path.Child("overlays").Index(i), "%q is repeated; it is merged once", overlay)
		}
		seen.Insert(overlay)
	}
	seen.Clear()
	for i, parameter := range config.Parameters {
		v.parameter(path.Child("parameters").Index(i), parameter)
		if seen.Has(parameter.Name) {
			v.Warn(path.Child("parameters").Index(i), "%q is repeated; the last value wins", parameter.Name)
		}
		seen.Insert(parameter.Name)
	}
	for i, patch := range config.Patches {
		v.patch(path.Child("patches").Index(i), patch)
	}
	for i, image := range config.Images {
		v.image(path.Child("images").Index(i), image)
	}
}

func (v *validator) parameter(path *field.Path, parameter kfdefv1.Parameter) {
	v.required(path.Child("name"), parameter.Name, isEnvFileKey)
	if strings.ContainsAny(parameter.Value, "\r\n\x00") {
		v.Reject(field.Invalid(path.Child("value"), field.OmitValueType{}, "may not contain a line break or NUL: it becomes one line of params.env"))
	} else if parameter.Name == "namespace" && parameter.Value != "" {
		v.required(path.Child("value"), parameter.Value, validation.IsDNS1123Label)
	}
	if parameter.ValueFromSecret == "" {
		return
	}
	v.required(path.Child("valueFromSecret"), parameter.ValueFromSecret, isAmong("spec.secrets", v.secrets))
	if parameter.Value != "" {
		v.Reject(field.Forbidden(path.Child("valueFromSecret"), "set either value or valueFromSecret"))
	} else if parameter.Name == "namespace" {
		v.Reject(field.Forbidden(path.Child("valueFromSecret"), "a namespace shows in the status, so it cannot be secret; set value"))
	}
}

func isAmong(list string, names sets.Set[string]) func(string) []string {
	return func(name string) []string {
		if names.Has(name) {
			return nil
		}
		return []string{fmt.Sprintf("must be the name of an entry in %s, which has %q", list, sets.List(names))}
	}
}

func isOneLineName(name string) []string {
	switch {
	case len(name) > maxNameLength:
		return []string{validation.MaxLenError(maxNameLength)}
	case strings.TrimSpace(name) == "", strings.ContainsFunc(name, unicode.IsControl):
		return []string{"may not be blank, or contain line breaks or other control characters"}
	}
	return nil
}

func isEnvFileKey(name string) []string {
	if strings.Contains(name, "=") || strings.ContainsFunc(name, unicode.IsSpace) {
		return []string{`must be a key of params.env, without "=", spaces or line breaks`}
	}
	return isOneLineName(name)
}

func isContainedPath(path string) []string {
	switch {
	case strings.HasPrefix(path, "/"), strings.Contains(path, "://"):
		return []string{"must be a relative path inside the repo"}
	case slices.Contains(strings.Split(path, "/"), ".."):
		return []string{`may not contain ".."`}
	case strings.Contains(path, `\`), strings.ContainsFunc(path, unicode.IsControl):
		return []string{`may not contain backslashes or control characters; separate folders with "/"`}
	}
	return nil
}
