package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// parameters rewrites params.env files as Kubeflow's kfctl did.
type parameters struct {
	// given holds the application's non-empty values, and implied those that follow from the KfDef.
	given, implied map[string]string
	// suffix is appended to the parameter generateName, in place of the random digits that kfctl added.
	suffix string
	keys   sets.Set[string]
}

func (b *build) parameters() *parameters {
	p := &parameters{
		given:   map[string]string{},
		implied: map[string]string{"namespace": b.request.Namespace, "appName": b.request.Name, "project": b.request.Project},
		suffix:  fmt.Sprintf("%.4x", sha256.Sum256([]byte(b.request.UID+b.application.Name))),
		keys:    sets.New[string](),
	}
	for _, parameter := range b.application.Parameters {
		if parameter.Value != "" {
			p.given[parameter.Name] = parameter.Value
		}
	}
	return p
}

func (p *parameters) namespace() string { return cmp.Or(p.given["namespace"], p.implied["namespace"]) }

// rewrite replaces values, and never adds or removes a line.
func (p *parameters) rewrite(file string) string {
	lines := strings.Split(strings.TrimPrefix(file, "\ufeff"), "\n")
	for i, line := range lines {
		key, old, _ := strings.Cut(strings.TrimSuffix(strings.TrimLeft(line, " \t"), "\r"), "=")
		p.keys.Insert(key)
		value, found := p.given[key]
		if found && key == "generateName" && old == "" {
			value += p.suffix
		}
		if !found {
			value, found = p.implied[key]
		}
		if found {
			lines[i] = key + "=" + value
		}
	}
	return strings.Join(lines, "\n")
}

func (b *build) applyParameters(p *parameters, dir string) {
	file := path.Join(dir, "params.env")
	if data, err := b.read(file); err == nil {
		b.write(file, []byte(p.rewrite(string(data))))
	}
}

func (b *build) warnUnusedParameters(p *parameters) {
	for _, parameter := range b.application.Parameters {
		if p.given[parameter.Name] == "" {
			b.warn("parameter %q has no effect, because it has no value", parameter.Name)
		} else if !p.keys.Has(parameter.Name) && parameter.Name != "namespace" {
			b.warn("parameter %q has no effect, because no params.env of the base or the chosen overlays has that key", parameter.Name)
		}
	}
}
