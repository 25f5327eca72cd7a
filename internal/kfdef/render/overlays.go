//nolint:staticcheck // Old manifests are written in the fields that kustomize has since deprecated.
package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/types"
)

// overlayMerger flattens a base and its overlays into one kustomization, as Kubeflow's kfctl did.
// Listing the overlays as resources instead would load the base once for each.
type overlayMerger struct {
	*build
	root, namespace string
	top             types.Kustomization
	// visited holds directories, and generated the kinds and names of generators.
	visited, generated sets.Set[string]
}

// mergeOverlays writes the merged kustomization to file, in the application's directory.
func (b *build) mergeOverlays(root, file string) error {
	dirs := []string{path.Join(root, "base")}
	for _, overlay := range b.application.Overlays {
		dir := path.Join(root, "overlays", overlay)
		if b.kustomizationIn(dir) == "" {
			return fmt.Errorf("there is no overlay %q: %s has no kustomization.yaml", overlay, dir)
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	parameters := b.parameters()
	f := overlayMerger{build: b, root: root, namespace: parameters.namespace(), visited: sets.New[string](), generated: sets.New[string]()}
	for _, dir := range dirs {
		b.applyParameters(parameters, dir)
		if err := f.merge(dir); err != nil {
			return err
		}
	}
	b.warnUnusedParameters(parameters)
	// top is the merged kustomization. legacyNamespaces gives `namespace:` the meaning that it had in kustomize 3.
	f.top.Namespace, b.legacyNamespaces = f.namespace, true
	data, err := json.Marshal(f.top)
	b.write(file, data)
	return err
}

func (f *overlayMerger) merge(dir string) error {
	if f.visited.Has(dir) {
		return nil
	}
	f.visited.Insert(dir)
	k, err := f.kustomization(f.kustomizationIn(dir))
	if err != nil {
		return err
	}
	if k.Bases == nil && !f.includesBase(dir, sets.New[string]()) {
		f.top.Resources = appendNew(f.top.Resources, f.relative(dir, "."))
		return nil
	}
	entries := slices.Concat(k.Bases, k.Resources)
	k.FixKustomization()
	for _, entry := range entries {
		if included := path.Join(dir, entry); f.visited.Has(included) || f.includesBase(included, sets.New[string]()) {
			if err := f.merge(included); err != nil {
				return err
			}
		} else {
			f.top.Resources = appendNew(f.top.Resources, f.relative(dir, entry))
		}
	}
	f.mergeSettings(k)
	f.mergeFiles(dir, k)
	f.mergeGenerators(dir, k)
	f.reportDropped(dir, k)
	return nil
}

// includesBase reports whether a directory's kustomization leads to the application's base.
func (f *overlayMerger) includesBase(dir string, seen sets.Set[string]) bool {
	file := f.kustomizationIn(dir)
	if file == "" || seen.Has(dir) {
		return false
	}
	seen.Insert(dir)
	k, err := f.kustomization(file)
	return err == nil && slices.ContainsFunc(slices.Concat(k.Resources, k.Bases), func(entry string) bool {
		included := path.Join(dir, entry)
		return included == path.Join(f.root, "base") || f.includesBase(included, seen)
	})
}

// relative rewrites a path in dir's kustomization for the merged kustomization. Inline content and URLs stay as they are.
func (f *overlayMerger) relative(dir, entry string) string {
	if entry == "" || path.IsAbs(entry) || strings.ContainsAny(entry, "\n{") || isRemote(entry) {
		return entry
	}
	moved, _ := filepath.Rel(f.root, path.Join(dir, entry)) // Both are absolute.
	return moved
}

func (f *overlayMerger) mergeSettings(k *types.Kustomization) {
	top := &f.top
	top.NamePrefix, top.NameSuffix = cmp.Or(top.NamePrefix, k.NamePrefix), cmp.Or(top.NameSuffix, k.NameSuffix)
	top.GeneratorOptions = cmp.Or(top.GeneratorOptions, k.GeneratorOptions)
	top.CommonLabels, top.CommonAnnotations = merged(top.CommonLabels, k.CommonLabels), merged(top.CommonAnnotations, k.CommonAnnotations)
	top.Labels, top.Replicas = append(top.Labels, k.Labels...), append(top.Replicas, k.Replicas...)
	for _, image := range k.Images {
		if !slices.ContainsFunc(top.Images, func(other types.Image) bool { return other.Name == image.Name }) {
			top.Images = append(top.Images, image)
		}
	}
	for _, variable := range k.Vars {
		if !slices.ContainsFunc(top.Vars, func(other types.Var) bool { return other.Name == variable.Name }) {
			top.Vars = append(top.Vars, variable)
		}
	}
}

func (f *overlayMerger) mergeFiles(dir string, k *types.Kustomization) {
	top := &f.top
	for to, entries := range map[*[]string][]string{&top.Components: k.Components, &top.Configurations: k.Configurations, &top.Crds: k.Crds} {
		for _, entry := range entries {
			*to = appendNew(*to, f.relative(dir, entry))
		}
	}
	for _, patch := range k.PatchesStrategicMerge {
		top.PatchesStrategicMerge = appendNew(top.PatchesStrategicMerge, types.PatchStrategicMerge(f.relative(dir, string(patch))))
	}
	for to, patches := range map[*[]types.Patch][]types.Patch{&top.Patches: k.Patches, &top.PatchesJson6902: k.PatchesJson6902} {
		for _, patch := range patches {
			patch.Path = f.relative(dir, patch.Path)
			*to = append(*to, patch)
		}
	}
	for _, replacement := range k.Replacements {
		replacement.Path = f.relative(dir, replacement.Path)
		top.Replacements = append(top.Replacements, replacement)
	}
}

func (f *overlayMerger) mergeGenerators(dir string, k *types.Kustomization) {
	for _, generator := range k.ConfigMapGenerator {
		if f.moveGenerator(dir, "ConfigMap", &generator.GeneratorArgs) {
			f.top.ConfigMapGenerator = append(f.top.ConfigMapGenerator, generator)
		}
	}
	for _, generator := range k.SecretGenerator {
		if f.moveGenerator(dir, "Secret", &generator.GeneratorArgs) {
			f.top.SecretGenerator = append(f.top.SecretGenerator, generator)
		}
	}
}

// moveGenerator adjusts a generator's paths, and reports false for one that would create its object a second time.
func (f *overlayMerger) moveGenerator(dir, kind string, generator *types.GeneratorArgs) bool {
	for i, file := range generator.EnvSources {
		generator.EnvSources[i] = f.relative(dir, file)
	}
	for i, entry := range generator.FileSources {
		keyLength := strings.Index(entry, "=") + 1
		generator.FileSources[i] = entry[:keyLength] + f.relative(dir, entry[keyLength:])
	}
	id := kind + " " + generator.Name
	repeated := f.generated.Has(id) && cmp.Or(generator.Behavior, "create") == "create"
	f.generated.Insert(id)
	if repeated {
		f.warn("the generator of %s in %s has no effect, because an earlier overlay has one", id, f.relative(dir, "."))
	}
	return !repeated
}

func (f *overlayMerger) reportDropped(dir string, k *types.Kustomization) {
	name := f.relative(dir, ".")
	if k.Namespace != "" && k.Namespace != f.namespace {
		f.warn("the namespace of %s has no effect; set the parameter namespace", name)
	}
	if len(k.Transformers)+len(k.Generators)+len(k.Validators)+len(k.HelmCharts)+len(k.OpenAPI) > 0 {
		f.warn("the transformers, generators, validators, helmCharts and openapi of %s have no effect, because it is merged into the base", name)
	}
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func merged(earlier, later map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, earlier)
	maps.Copy(all, later)
	return all
}
