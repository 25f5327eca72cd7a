package render

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mlplane/mlplane/internal/kfdef/fetch"
	"github.com/mlplane/mlplane/internal/kfdef/tree/treetest"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// TestMain lets the test binary be its own child process.
func TestMain(m *testing.M) {
	if slices.Contains(os.Args, subcommand) {
		if err := serve(os.Stdin, os.Stdout); err != nil {
			panic(err)
		}
		return
	}
	harness.Main(m)
}

type repo = treetest.Files

func renderer() *Renderer { return NewRenderer(os.Args[0], 1<<30, 10*time.Minute) }

func archiveAt(path string) Source {
	return Source{Copy: fetch.Copy{Format: fetch.Archive}, Path: path}
}

func archiveOf(t testing.TB, files repo) Source {
	path := filepath.Join(t.TempDir(), "archive")
	harness.Check(t, os.WriteFile(path, files.Archive("top/"), 0o600))
	return archiveAt(path)
}

// app takes parameters as NAME=VALUE, and overlays as anything else.
func app(path string, settings ...string) Application {
	a := Application{Name: path, Dirs: []kfdefv1.RepoRef{{Name: "r", Path: path}}}
	for _, setting := range settings {
		if name, value, isParameter := strings.Cut(setting, "="); isParameter {
			a.Parameters = append(a.Parameters, kfdefv1.Parameter{Name: name, Value: value})
		} else {
			a.Overlays = append(a.Overlays, setting)
		}
	}
	return a
}

func requestFor(source Source, applications ...Application) Request {
	return Request{Name: "k", Namespace: "t1", UID: "uid", Repos: map[string]Source{"r": source}, Applications: applications}
}

func run(t testing.TB, request Request) []Result {
	t.Helper()
	results, err := renderer().Render(t.Context(), request)
	harness.Check(t, err)
	return results
}

func one(t *testing.T, files repo, application Application) Result {
	t.Helper()
	return run(t, requestFor(archiveOf(t, files), application))[0]
}

// byName returns objects by "KIND NAMESPACE/NAME".
func byName(t testing.TB, objects []json.RawMessage) map[string]map[string]any {
	named := map[string]map[string]any{}
	for _, object := range objects {
		var u unstructured.Unstructured
		harness.Check(t, u.UnmarshalJSON(object))
		named[fmt.Sprintf("%s %s/%s", u.GetKind(), u.GetNamespace(), u.GetName())] = u.Object
	}
	return named
}

// expect checks that there is no error, and that the objects' JSON has each part.
func expect(t *testing.T, result Result, parts ...string) {
	t.Helper()
	if result.Error != "" {
		t.Fatal(result.Error)
	}
	harness.Contains(t, fmt.Sprintf("%s", result.Objects), parts...)
}

func configMap(name string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}, data: {a: b}}"
}
