package render

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/mlplane/mlplane/test/harness"
)

func TestABuildReadsNothingOutsideItsRepo(t *testing.T) {
	outside := harness.Write(t, "outside.yaml", configMap("outside"))
	files, applications := repo{}, []Application{}
	for _, file := range []string{outside, "../../../../../.." + outside} {
		for _, field := range []string{
			"resources: [%s]", "patches: [{path: %s}]", "configMapGenerator: [{name: a, files: [%s]}]", "secretGenerator: [{name: a, envs: [%s]}]",
			"configurations: [%s]", "crds: [%s]", "transformers: [%s]", "openapi: {path: %s}",
		} {
			name := fmt.Sprint("app", len(files))
			files[name+"/kustomization.yaml"], applications = fmt.Sprintf(field, file), append(applications, app(name))
		}
	}
	for _, result := range run(t, requestFor(archiveOf(t, files), applications...)) {
		harness.Contains(t, result.Error, "outside the repo")
	}
}

func TestLinksWorkOnlyInsideTheRepo(t *testing.T) {
	files := repo{"real/kustomization.yaml": "resources: [link.yaml]", "real/link.yaml": "-> ../cm.yaml", "cm.yaml": configMap("a"), "app": "-> real"}
	expect(t, one(t, files, app("app")), `"name":"a"`)
	files["cm.yaml"] = "-> " + harness.Write(t, "outside.yaml", configMap("outside"))
	harness.Contains(t, one(t, files, app("app")).Error, `the link "cm.yaml" leaves the root`)
}

func TestPluginsAndHelmAreOff(t *testing.T) {
	for kustomization, want := range map[string]string{
		"helmCharts: [{name: a}]": "helm template",
		`generators: ["{apiVersion: a/v1, kind: A, metadata: {name: a, annotations: {config.kubernetes.io/function: 'exec: {path: ./a}'}}}"]`: "external plugins disabled",
	} {
		harness.Contains(t, one(t, repo{"kustomization.yaml": kustomization}, app("")).Error, want)
	}
}

func TestKustomizeFetchesNothingItself(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the child asked for %s", r.URL) }))
	defer server.Close()
	file, git := Remote{URI: server.URL + "/a.yaml", File: true}, Remote{URI: "git::" + server.URL + "/o/r.git?ref=v1"}
	for field, want := range map[string]Remote{
		"resources: ['%s/a.yaml']": file, "patches: [{path: '%s/a.yaml'}]": file, "configMapGenerator: [{name: a, files: ['%s/a.yaml']}]": file,
		"resources: ['%s/o/r.git/base?ref=v1']": git, "components: ['%s/o/r.git//base?ref=v1']": git,
	} {
		result := one(t, repo{"kustomization.yaml": fmt.Sprintf(field, server.URL)}, app(""))
		if len(result.Needs) != 1 || result.Needs[0] != want {
			t.Errorf("%s: %+v", field, result)
		}
	}
}

func TestRemoteBasesAreSplitAsKustomizeDoes(t *testing.T) {
	for entry, want := range map[string]string{
		"github.com/o/r/a/b?ref=v1":                  "git::github.com/o/r?ref=v1 a/b",
		"https://github.com/o/r/a?ref=x/y&timeout=9": "git::https://github.com/o/r?ref=x%2Fy a",
		"https://github.com/o/r":                     "git::https://github.com/o/r ",
		"https://h:8443/g/sub/r//a?version=v1":       "git::https://h:8443/g/sub/r?ref=v1 a",
		"https://h/o/p/_git/r/a":                     "git::https://h/o/p/_git/r a",
		"git@h:o/r.git/a":                            "git::git@h:o/r.git a",
		"git::ssh://git@h/o/r/a":                     "git::ssh://git@h/o/r a",
		"https://github.com/o/r/releases/a.yaml":     " ",
		"https://h/install/latest":                   " ",
		"../base":                                    " ",
	} {
		if uri, folder, _ := parseGitBase(entry); uri+" "+folder != want {
			t.Errorf("%s: got %s %s", entry, uri, folder)
		}
	}
}

func TestAliasExpansionIsLimited(t *testing.T) {
	object := "apiVersion: a/v1\nkind: A\nmetadata: {name: a}\nspec:\n  l0: &l0 [x, x]\n"
	files := repo{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": object + "  l1: *l0\n"}
	expect(t, one(t, files, app("")), `"l1":["x","x"]`)
	for level := 1; level < 40; level++ {
		object += fmt.Sprintf("  l%d: &l%[1]d [*l%d, *l%[2]d]\n", level, level-1)
	}
	files["a.yaml"] = object
	harness.Contains(t, one(t, files, app("")).Error, "a.yaml: its YAML aliases expand to more than the limit")
}

func TestAliasesAsKeysCountTowardsTheLimit(t *testing.T) {
	text := "l0: &l0 [x, x]\n"
	for level := 1; level < 40; level++ {
		text += fmt.Sprintf("l%d: &l%[1]d [{*l%d : x}, {*l%[2]d : x}]\n", level, level-1)
	}
	if checkAliases("a.yaml", []byte(text)) == nil {
		t.Error("the file is accepted")
	}
}

func TestARenderThatHangsTimesOut(t *testing.T) {
	// Opening a pipe that nobody writes to never returns.
	pipe := filepath.Join(t.TempDir(), "pipe")
	harness.Check(t, syscall.Mkfifo(pipe, 0o600))
	results, err := NewRenderer(os.Args[0], 1<<30, 200*time.Millisecond).Render(t.Context(), requestFor(archiveAt(pipe), app("a"), app("b")))
	harness.Check(t, err)
	harness.Contains(t, results[0].Error, "longer than the limit of 200ms")
	harness.Contains(t, results[1].Error, "longer than the limit of 200ms")
}
