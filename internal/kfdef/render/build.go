package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// build renders one application. It is also the file system that kustomize reads, and converts each file as that is read.
type build struct {
	*files
	request     *Request
	application Application
	trees       unpacked

	// namespaces holds, by directory, the namespace to set on its kustomization's objects.
	namespaces map[string]string
	// legacyNamespaces gives `namespace:` the meaning that it had in kustomize 3.
	legacyNamespaces bool
	// These conversions are enabled only after a build has failed without them.
	imagesAsTransformers, lastKeyWins bool

	// namespaceFields and vars collect what the kustomizations read so far declare.
	namespaceFields []types.FieldSpec
	vars            sets.Set[string]
	// readErr is the first error in reading a file. Kustomize reports it as a missing file, or not at all.
	readErr  error
	needs    []Remote
	warnings []string
}

func newBuild(request *Request, application Application, trees unpacked) *build {
	return &build{
		files: newFiles(), request: request, application: application, trees: trees,
		namespaces: map[string]string{}, vars: sets.New[string](),
	}
}

// run builds the application. Result.Needs lists the remote bases and files that must be fetched before it can succeed.
func (b *build) run() Result {
	objects, err := b.objects()
	switch {
	case len(b.needs) > 0:
		return Result{Needs: b.needs}
	case err != nil:
		return Result{Error: explain(err), Transient: errors.Is(err, errEvicted), Warnings: b.warnings}
	}
	return Result{Objects: objects, Warnings: b.warnings}
}

// notADirectory matches what kustomize adds after it has failed to load a file, and has tried it as a directory.
var notADirectory = regexp.MustCompile(`: must build at directory: '[^']*': file is not directory`)

// explain drops the layers that kustomize wraps around a cause, and the place where the repo is mounted.
func explain(err error) string {
	text := notADirectory.ReplaceAllString(err.Error(), "")
	const layer = "recursed accumulation of path "
	if last := strings.LastIndex(text, layer); last >= 0 {
		text = "in " + text[last+len(layer):]
	}
	if strings.Contains(text, "--enable-helm") {
		return "a kustomization uses helmCharts: " + errHelm.Error()
	}
	if strings.Contains(text, "missing metadata.name") {
		text = "an object has no name; if that comes from a $(var), give its parameter a value: " + text
	}
	return strings.ReplaceAll(text, repoRoot+"/", "")
}

func (b *build) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.warnings, text) {
		b.warnings = append(b.warnings, text)
	}
}

func (b *build) objects() (objects []json.RawMessage, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize crashed: %v", cause)
		}
	}()
	dir, err := b.compose()
	if err != nil {
		return nil, err
	}
	built, objects, err := b.kustomize(b.withInlineChanges(dir))
	if err != nil {
		return nil, err
	}
	b.warnUnusedChanges(built, objects)
	return objects, nil
}

func (b *build) kustomize(dir string) (resmap.ResMap, []json.RawMessage, error) {
	// Plugins, functions and Helm are off by default. Loading needs no restriction where only the repo exists.
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	for {
		b.namespaceFields = nil
		built, err := krusty.MakeKustomizer(options).Run(b, dir)
		var objects []json.RawMessage
		if err == nil {
			objects, err = encode(built)
		}
		switch {
		case err == nil || b.readErr != nil:
			return built, objects, b.readErr
		case !b.imagesAsTransformers && strings.Contains(err.Error(), "expected sequence or mapping node"):
			b.imagesAsTransformers = true
		case !b.lastKeyWins && strings.Contains(err.Error(), "already defined"):
			b.lastKeyWins = true
		default:
			return nil, nil, err
		}
	}
}

func encode(built resmap.ResMap) (objects []json.RawMessage, err error) {
	for _, resource := range built.Resources() {
		object, err := resource.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", resource.GetKind(), resource.GetName(), err)
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// compose picks how to build the path (as it is, with merged overlays, or as plain YAML), prepares the files,
// and returns the directory to build.
// The render mode Stack builds a path as `kustomize build` does, without overlays or parameters.
func (b *build) compose() (string, error) {
	dir, err := b.mountApplication()
	if err != nil {
		return "", err
	}
	own, base := b.kustomizationIn(dir), b.kustomizationIn(path.Join(dir, "base"))
	switch {
	case b.request.Stack && own == "" && base != "":
		return "", fmt.Errorf("%s has no kustomization.yaml; in the render mode %s, name its base or one of its overlays", dir, kfdefv1.RenderModeStack)
	case own == "" && base == "":
		b.reportIgnored("the path has no kustomization")
		return dir, b.listManifests(dir)
	case b.request.Stack:
		b.reportIgnored("the render mode is " + string(kfdefv1.RenderModeStack))
		return dir, nil
	case base != "":
		return dir, b.mergeOverlays(dir, cmp.Or(own, path.Join(dir, konfig.DefaultKustomizationFileName())))
	}
	b.reportIgnored("the path has no base/kustomization.yaml")
	plain, err := b.kustomization(own)
	if err == nil && plain.Namespace == "" {
		b.namespaces[dir] = b.request.Namespace
	}
	return dir, err
}

// mountApplication mounts the repo of the first of Application.Dirs, and copies the later directories over the first.
func (b *build) mountApplication() (dir string, err error) {
	for i, ref := range b.application.Dirs {
		repo, err := b.trees.open(b.request.Repos[ref.Name])
		if err != nil {
			return "", fmt.Errorf("unpacking repo %s: %w", ref.Name, err)
		}
		layer, err := repo.Sub(ref.Path)
		if err != nil {
			return "", fmt.Errorf("in repo %s %w", ref.Name, err)
		}
		if i == 0 {
			b.mounts[repoRoot] = repo
			if dir, _, err = b.lookUp(path.Join(repoRoot, ref.Path)); err != nil {
				return "", err
			}
			continue
		}
		for name := range layer {
			if resolved, err := layer.Resolve(name); err == nil && !layer[resolved].Dir {
				b.write(path.Join(dir, name), layer[resolved].Data)
			}
		}
	}
	return dir, nil
}

// kustomizationIn returns the path of a directory's kustomization, or "".
func (b *build) kustomizationIn(dir string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if file := path.Join(dir, name); b.Exists(file) {
			return file
		}
	}
	return ""
}

func (b *build) reportIgnored(because string) {
	for _, overlay := range b.application.Overlays {
		b.warn("overlay %q has no effect, because %s", overlay, because)
	}
	for _, parameter := range b.application.Parameters {
		b.warn("parameter %q has no effect, because %s", parameter.Name, because)
	}
}

// ReadFile gives kustomize a file, checked and converted.
func (b *build) ReadFile(name string) ([]byte, error) {
	data, err := b.read(name)
	if err != nil {
		return nil, err
	}
	if data, err = b.convert(name, data); err != nil && b.readErr == nil {
		b.readErr = err
	}
	return data, err
}
