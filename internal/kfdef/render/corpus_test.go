//go:build corpus

package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

const tree2026 = "kubeflow-manifests-2026-04-subset.tar.gz"

// corpus is the applications of one published archive, and the number of objects that each should render.
type corpus struct {
	request Request
	counts  []string
	// plain is set for the applications that kustomize builds unmodified.
	plain []bool
}

func readCorpus(t testing.TB) map[string]*corpus {
	dir, archives := harness.Shared(t, "corpus", "kfdef-repos"), map[string]*corpus{}
	parameters := publishedParameters(t)
	for _, line := range strings.Split(strings.TrimSpace(harness.Read(t, filepath.Join(dir, "EXPECTED.tsv"))), "\n")[1:] {
		row := strings.Split(line, "\t")
		if archives[row[0]] == nil {
			archives[row[0]] = &corpus{request: requestFor(archiveAt(filepath.Join(dir, row[0])))}
		}
		c := archives[row[0]]
		c.request.Namespace, c.request.Stack = "kubeflow", row[3] == "stack"
		overlays := slices.DeleteFunc(strings.Split(row[2], ","), func(name string) bool { return name == "-" })
		application := app(row[1], overlays...)
		application.Parameters = parameters[row[1]+" "+strings.Join(overlays, ",")]
		c.request.Applications = append(c.request.Applications, application)
		c.counts, c.plain = append(c.counts, row[5]), append(c.plain, row[4] == row[5])
	}
	return archives
}

// publishedParameters returns the parameters of Kubeflow 1.0's KfDefs, by path and overlays. Some objects have no name without them.
func publishedParameters(t testing.TB) map[string][]kfdefv1.Parameter {
	files, err := filepath.Glob(harness.Shared(t, "corpus", "kfdef", "kubeflow-v1.0.2-*.yaml"))
	harness.Check(t, err)
	parameters := map[string][]kfdefv1.Parameter{}
	for _, file := range files {
		var kfdef kfdefv1.KfDef
		harness.Check(t, yaml.Unmarshal([]byte(harness.Read(t, file)), &kfdef))
		for _, application := range kfdef.Spec.Applications {
			config := application.KustomizeConfig
			parameters[config.RepoRef.Path+" "+strings.Join(config.Overlays, ",")] = config.Parameters
		}
	}
	return parameters
}

func TestCorpusRendersAsExpectedAndAsKustomizeDoes(t *testing.T) {
	for name, c := range readCorpus(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trees, compared := unpacked{}, 0
			dir := checkOut(t, trees, c.request)
			for i, result := range run(t, c.request) {
				application := c.request.Applications[i]
				if c.counts[i] == "missing-path" {
					harness.Contains(t, result.Error, `there is no folder "`+application.Name)
					continue
				}
				if strconv.Itoa(len(result.Objects)) != c.counts[i] {
					t.Errorf("%s %v: %d objects, want %s; %s", application.Name, application.Overlays, len(result.Objects), c.counts[i], result.Error)
				} else if c.plain[i] {
					compared++
					want := buildWithCLI(t, dir, newBuild(&c.request, application, trees))
					if diff := cmp.Diff(byName(t, want), byName(t, result.Objects)); diff != "" {
						t.Errorf("%s %v differs from kustomize's:\n%.3000s", application.Name, application.Overlays, diff)
					}
				}
			}
			t.Logf("%d applications, %d compared with kustomize", len(c.counts), compared)
		})
	}
}

func checkOut(t testing.TB, trees unpacked, request Request) string {
	unpackedRepo, err := trees.open(request.Repos["r"])
	harness.Check(t, err)
	dir, files := t.TempDir(), repo{}
	for name, entry := range unpackedRepo {
		if !entry.Dir {
			files[name] = string(entry.Data)
		}
	}
	files.Write(t, dir)
	return dir
}

// buildWithCLI gives kustomize the tree as published. If overlays are merged, it adds the merged kustomization and the params.env files.
func buildWithCLI(t *testing.T, dir string, b *build) (objects []json.RawMessage) {
	root, err := b.compose()
	harness.Check(t, err)
	for _, name := range slices.Sorted(maps.Keys(b.edits)) {
		harness.Check(t, os.WriteFile(dir+strings.TrimPrefix(name, repoRoot), b.edits[name].Data, 0o600))
	}
	printed := kustomize(t, dir+strings.TrimPrefix(root, repoRoot))
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(printed)); ; {
		var object json.RawMessage
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
}

func kustomize(t testing.TB, dir string) []byte {
	var stderr bytes.Buffer
	command := exec.Command(harness.Tool(t, "kustomize"), "build", "--load-restrictor", "LoadRestrictionsNone", dir)
	command.Stderr = &stderr
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return printed
}

// BenchmarkKubeflow2026 times one process that unpacks and renders all applications against kustomize on each, already unpacked.
func BenchmarkKubeflow2026(b *testing.B) {
	request := readCorpus(b)[tree2026].request
	dir := checkOut(b, unpacked{}, request)
	harness.Tool(b, "kustomize")
	var ours, theirs time.Duration
	for b.Loop() {
		start := time.Now()
		for _, result := range run(b, request) {
			if result.Error != "" {
				b.Fatal(result.Error)
			}
		}
		ours += time.Since(start)
		start = time.Now()
		for _, application := range request.Applications {
			kustomize(b, filepath.Join(dir, application.Name))
		}
		theirs += time.Since(start)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.Seconds()/float64(b.N), "s/render")
	b.ReportMetric(theirs.Seconds()/float64(b.N), "s/kustomize")
	b.ReportMetric(ours.Seconds()/theirs.Seconds(), "render/kustomize")
}
