//nolint:staticcheck // Old manifests are written in the fields that kustomize has since deprecated.
package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"
)

// namespaceComponent is a directory that is generated beside each kustomization whose objects get a namespace.
const namespaceComponent = ".mlplane-namespace"

// convert returns a file in a form that today's kustomize builds as kustomize 3 did. Most are returned as they are.
func (b *build) convert(name string, data []byte) ([]byte, error) {
	if err := checkAliases(name, data); err != nil {
		return nil, err
	}
	dir := path.Dir(name)
	switch {
	case path.Base(dir) == namespaceComponent:
		return b.namespaceTransformer(string(data))
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)):
		return b.convertKustomization(name, data)
	case b.lastKeyWins && slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)):
		return withoutDuplicateKeys(data), nil
	}
	return data, nil
}

// kustomization parses a kustomization file. Like kustomize 3, it accepts bare file names in `patches:`.
func (b *build) kustomization(name string) (*types.Kustomization, error) {
	data, err := b.read(name)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := yaml.Unmarshal(data, &fields); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	patches, _ := fields["patches"].([]any)
	for i, patch := range patches {
		if file, bare := patch.(string); bare {
			patches[i] = types.Patch{Path: file}
		}
	}
	if data, err = json.Marshal(fields); err != nil {
		return nil, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &k, nil
}

func (b *build) convertKustomization(name string, data []byte) ([]byte, error) {
	k, err := b.kustomization(name)
	if err != nil {
		return nil, err
	}
	dir := path.Dir(name)
	for _, variable := range k.Vars {
		b.vars.Insert(variable.Name)
	}
	for _, file := range k.Configurations {
		b.convertConfiguration(path.Join(dir, file))
	}
	for _, entries := range [][]string{k.Resources, k.Bases, k.Components, k.Generators, k.Transformers, k.Validators} {
		if err := b.mountRemoteBases(dir, entries); err != nil {
			return nil, err
		}
	}
	namespace := b.namespaces[dir]
	// kubebuilder's Namespace "system" got its real name from the prefix in kustomize 3, and gets it from `namespace:` today.
	namedByPrefix := k.NamePrefix != "" && k.Namespace == k.NamePrefix+"system"
	// legacyNamespaces is set when overlays are merged, and gives `namespace:` the meaning that it had in kustomize 3.
	if b.legacyNamespaces && k.Namespace != "" && !namedByPrefix {
		namespace, k.Namespace = k.Namespace, ""
	}
	if namespace != "" {
		// A component runs before the patches and replacements that may depend on the namespace; `transformers:` would run after.
		b.write(path.Join(dir, namespaceComponent, konfig.DefaultKustomizationFileName()), []byte(namespace))
		k.Components = append(k.Components, namespaceComponent)
	}
	if b.imagesAsTransformers {
		// Without field specs the transformer finds containers by itself, and skips other fields with the same names.
		for _, image := range k.Images {
			k.Transformers = append(k.Transformers, builtin("ImageTagTransformer", map[string]string{"name": image.Name}, "imageTag", image))
		}
		k.Images = nil
	}
	if original := new(types.Kustomization); original.Unmarshal(data) == nil && reflect.DeepEqual(original, k) {
		return data, nil
	}
	return json.Marshal(k)
}

// namespaceTransformer returns a component that moves objects to a namespace. Unlike today's `namespace:`,
// it neither renames Namespaces nor redirects APIServices and conversion webhooks.
func (b *build) namespaceTransformer(namespace string) ([]byte, error) {
	fields := append([]types.FieldSpec{{Path: "metadata/namespace", CreateIfNotPresent: true}}, b.namespaceFields...)
	return json.Marshal(types.Kustomization{
		TypeMeta:     types.TypeMeta{APIVersion: types.ComponentVersion, Kind: types.ComponentKind},
		Transformers: []string{builtin("NamespaceTransformer", map[string]string{"name": "namespace", "namespace": namespace}, "fieldSpecs", fields)},
	})
}

// builtin returns the inline configuration of one of kustomize's own transformers.
func builtin(kind string, metadata map[string]string, field string, value any) string {
	config, _ := yaml.Marshal(map[string]any{"apiVersion": "builtin", "kind": kind, "metadata": metadata, field: value}) // Plain data cannot fail.
	return string(config)
}

var (
	fieldSpecKeys = []string{"group", "version", "kind", "path", "create"}
	listIndex     = regexp.MustCompile(`/\d+(/|$)`)
)

// convertConfiguration drops what kustomize 3 ignored in field specs and today's rejects: unknown keys, and list indexes in var paths.
// A file that cannot be decoded is left for kustomize to report.
func (b *build) convertConfiguration(name string) {
	var sections map[string][]map[string]any
	data, err := b.read(name)
	if err != nil || yaml.Unmarshal(data, &sections) != nil {
		return
	}
	for section, specs := range sections {
		for _, spec := range specs {
			maps.DeleteFunc(spec, func(key string, _ any) bool {
				return section != "nameReference" && !slices.Contains(fieldSpecKeys, key)
			})
		}
		sections[section] = slices.DeleteFunc(specs, func(spec map[string]any) bool {
			fieldPath, _ := spec["path"].(string)
			return section == "varReference" && listIndex.MatchString(fieldPath)
		})
	}
	var declared struct{ Namespace []types.FieldSpec }
	if data, err = json.Marshal(sections); err == nil && json.Unmarshal(data, &declared) == nil {
		b.write(name, data)
		b.namespaceFields = append(b.namespaceFields, declared.Namespace...)
	}
}
