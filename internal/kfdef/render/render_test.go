package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
  spec: {selector: {matchLabels: {app: web}}, template: {spec: {containers: [{name: web, image: nginx}]}}}}`

var layered = repo{
	"app/kustomization.yaml":      "resources: [passed-over.yaml]",
	"app/base/kustomization.yaml": "{namespace: base, resources: [web.yaml], configMapGenerator: [{name: params, env: params.env}]}",
	"app/base/web.yaml":           deployment,
	"app/base/params.env":         "color=red\nnamespace=\nappName=old\nproject=old\ngenerateName=\nPATH\n",

	"app/overlays/old/kustomization.yaml": `{bases: [../../base], namespace: other, commonLabels: {tier: old}, images: [{name: nginx, newTag: first}],
  patchesStrategicMerge: [other-name.yaml], configMapGenerator: [{name: params, behavior: merge, files: [motd=motd.txt]}]}`,
	"app/overlays/old/other-name.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {paused: true}}",
	"app/overlays/old/motd.txt":        "welcome",

	"app/overlays/new/kustomization.yaml": `{resources: [../../base, ../../../shared.yaml], commonLabels: {tier: new}, images: [{name: nginx, newTag: second}],
  replicas: [{name: web, count: 3}], patches: [history.yaml]}`,
	"app/overlays/new/history.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {revisionHistoryLimit: 1}}",
	"shared.yaml":                   configMap("shared"),

	"app/overlays/stacked/kustomization.yaml": "{resources: [../new], nameSuffix: -x}",
}

func names(t *testing.T, result Result, want ...string) {
	t.Helper()
	expect(t, result)
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(byName(t, result.Objects)))); diff != "" {
		t.Error(diff)
	}
}

func warnings(result Result) string { return strings.Join(result.Warnings, "\n") }

func TestOverlaysAreMerged(t *testing.T) {
	result := one(t, layered, app("app/", "old", "new", "old"))
	expect(t, result, `"paused":true`, `"replicas":3`, `"revisionHistoryLimit":1`, `"motd":"welcome"`, `"name":"shared"`,
		`"image":"nginx:first"`, `"matchLabels":{"app":"web","tier":"new"}`, `"name":"web","namespace":"t1"`)
	harness.Contains(t, warnings(result), "the namespace of overlays/old has no effect")
	expect(t, one(t, layered, app("app", "old", "stacked")), `"name":"web-x"`, `"replicas":3`)
	harness.Contains(t, one(t, layered, app("app", "missing")).Error, `there is no overlay "missing"`)
	harness.Contains(t, one(t, layered, app("ap")).Error, `there is no folder "ap"`, `"app"`)
}

func TestParametersRewriteParamsEnv(t *testing.T) {
	application := app("app", "color=blue", "color=a=b $(id) 'x'", "colour=x", "namespace=elsewhere", "generateName=run-", "project=")
	result := one(t, layered, application)
	expect(t, result, `"color":"a=b $(id) 'x'"`, `"appName":"k"`, `"project":""`, `"PATH":""`, `"name":"web","namespace":"elsewhere"`, `"generateName":"run-`)
	if len(result.Warnings) != 2 || strings.Contains(fmt.Sprintf("%s", result.Objects), "colour") {
		t.Errorf("%q\n%s", result.Warnings, result.Objects)
	}
	harness.Contains(t, warnings(result), `"colour" has no effect`, `"project" has no effect, because it has no value`)
	if diff := cmp.Diff(result, one(t, layered, application)); diff != "" {
		t.Errorf("a second render differs: %s", diff)
	}
}

func TestFilesFromWindowsRenderAlike(t *testing.T) {
	saved := repo{}
	for name, content := range layered {
		if saved[name] = content; !strings.HasSuffix(name, ".txt") {
			saved[name] = "\ufeff" + strings.ReplaceAll(content+"\n", "\n", "\r\n")
		}
	}
	application := app("app", "old", "new", "color=blue")
	if diff := cmp.Diff(one(t, layered, application), one(t, saved, application)); diff != "" {
		t.Error(diff)
	}
}

func FuzzParamsEnv(f *testing.F) {
	f.Add("color=red\r\n# note\nnamespace\n\n  generateName=", "color", "blue")
	f.Add("\ufeffa=b=c\na=", "a", "=")
	f.Fuzz(func(t *testing.T, file, name, value string) {
		if strings.ContainsAny(name, "=\r\n") || strings.ContainsAny(value, "\r\n") {
			// Validation rejects these characters.
			removed := strings.NewReplacer("\r", "", "\n", "")
			name, value = strings.ReplaceAll(removed.Replace(name), "=", ""), removed.Replace(value)
		}
		p := parameters{given: map[string]string{name: value}, keys: sets.New[string]()}
		before, after := strings.Split(strings.TrimPrefix(file, "\ufeff"), "\n"), strings.Split(p.rewrite(file), "\n")
		if len(before) != len(after) {
			t.Fatalf("%d lines became %d", len(before), len(after))
		}
		for i, line := range after {
			if line != name+"="+value && (line != before[i] || strings.HasPrefix(line, name+"=")) {
				t.Errorf("%q became %q", before[i], line)
			}
		}
	})
}

var clusterWide = repo{
	"objects.yaml": `{apiVersion: v1, kind: Namespace, metadata: {name: anonymous}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.a}, spec: {service: {name: a, namespace: far}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: robot}, subjects: [{kind: ServiceAccount, name: robot}]}`,
	"app/base/kustomization.yaml": "{namespace: base, resources: [../../objects.yaml]}",
	"plain/kustomization.yaml":    "resources: [../objects.yaml]",
	"own/kustomization.yml":       "{namespace: own, resources: [../objects.yaml]}",
}

func TestSettingTheNamespaceRenamesNothing(t *testing.T) {
	for _, path := range []string{"app", "plain"} {
		result := one(t, clusterWide, app(path))
		names(t, result, "APIService /v1.a", "ClusterRoleBinding /robot", "Namespace /anonymous", "ServiceAccount t1/robot")
		expect(t, result, `"namespace":"far"`, `{"kind":"ServiceAccount","name":"robot","namespace":"t1"}`)
	}
}

func TestPlainModeKeepsItsOwnNamespace(t *testing.T) {
	result := one(t, clusterWide, app("own", "namespace=other", "istio"))
	names(t, result, "APIService /v1.a", "ClusterRoleBinding /robot", "Namespace /own", "ServiceAccount own/robot")
	harness.Contains(t, warnings(result), `parameter "namespace" has no effect`, `overlay "istio" has no effect`)
}

func TestStackModeSetsNoNamespaceOrParameters(t *testing.T) {
	request := requestFor(archiveOf(t, clusterWide), app("plain", "a=b"), app("app"))
	request.Stack = true
	results := run(t, request)
	names(t, results[0], "APIService /v1.a", "ClusterRoleBinding /robot", "Namespace /anonymous", "ServiceAccount /robot")
	harness.Contains(t, warnings(results[0])+results[1].Error, `"a" has no effect, because the render mode is Stack`, "app has no kustomization.yaml")
}

func TestALaterEntryOverridesFiles(t *testing.T) {
	application := app("app")
	application.Dirs = append(application.Dirs, kfdefv1.RepoRef{Name: "fork", Path: "mine"})
	request := requestFor(archiveOf(t, layered), application)
	request.Repos["fork"] = archiveOf(t, repo{"mine/base/params.env": "color=green"})
	expect(t, run(t, request)[0], `"color":"green"`, `"name":"web"`)
}

func TestKustomize3ManifestsAreConverted(t *testing.T) {
	result := one(t, repo{
		"kustomization.yaml": `{resources: [web.yaml, odd.yaml], configurations: [fields.yaml], images: [{name: nginx, newTag: converted}],
  vars: [{name: who, objref: {apiVersion: apps/v1, kind: Deployment, name: web}}]}`,
		"web.yaml": deployment,
		"odd.yaml": "apiVersion: a/v1\nkind: Odd\nmetadata: {name: odd}\nspec:\n  template: text\n  owner: first\n  owner: $(who)\n  other: $(who)\n",
		"fields.yaml": `{varReference: [{kind: Odd, apiVersion: a/v1, path: spec/owner}, {kind: Deployment, path: spec/template/spec/containers/0/args/1}],
  namespace: [{kind: Odd, apiGroup: a, path: spec/home, create: true}]}`,
	}, app(""))
	expect(t, result, `"image":"nginx:converted"`, `"owner":"web"`, `"home":"t1"`)
	harness.Contains(t, warnings(result), "$(who) is left")
}

func TestInlinePatchesAndImages(t *testing.T) {
	application := app("app")
	application.Images = []kfdefv1.Image{{Name: "nginx", NewName: "mirror/nginx", NewTag: "2"}, {Name: "redis", NewTag: "1"}}
	application.Patches = []kfdefv1.Patch{
		{Patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5}}"},
		{Patch: "[{op: add, path: /data/extra, value: yes-please}]", Target: &kfdefv1.PatchTarget{Kind: "ConfigMap", Name: "params"}},
		{Patch: `[{"op": "remove", "path": "/spec"}]`, Target: &kfdefv1.PatchTarget{Kind: "Job"}},
	}
	result := one(t, layered, application)
	expect(t, result, `"replicas":5`, `"image":"mirror/nginx:2"`, `"extra":"yes-please"`)
	want := []string{"the target of patches[2] matches no rendered object", `image "redis" has no effect, because no container uses it`}
	if diff := cmp.Diff(want, result.Warnings); diff != "" {
		t.Error(diff)
	}
}

func TestPlainDirectories(t *testing.T) {
	files := repo{
		"app/a.yaml": "\ufeff" + configMap("a") + "\r\n---\r\n" + configMap("b, namespace: other"), "app/deep/c.yml": configMap("c"), "app/README.md": "text",
		"app/d.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "d"}}`, "app/values.yaml": "a: b", "app/.github/ci.yaml": "kind: x",
		"app/own/kustomization.yaml": "{resources: [e.yaml], namePrefix: own-}", "app/own/e.yaml": configMap("e"),
		"chart/Chart.yaml": "{apiVersion: v2, name: a}", "empty/README.md": "text", "broken/a.yaml": configMap("a"), "broken/b.yaml": "{not: [yaml",
	}
	results := run(t, requestFor(archiveOf(t, files), app("app"), app("chart"), app("empty"), app("broken")))
	names(t, results[0], "ConfigMap /a", "ConfigMap /c", "ConfigMap /d", "ConfigMap /own-e", "ConfigMap other/b")
	harness.Contains(t, warnings(results[0]), "app/values.yaml is skipped")
	for i, want := range []string{"helm template", "no YAML files", "b.yaml"} {
		harness.Contains(t, results[i+1].Error, want)
	}
}

func TestAPlainDirectoryDropsNoObjectSilently(t *testing.T) {
	const object = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "%s"}}` + "\n"
	files := repo{
		"json/a.json": fmt.Sprintf(object+object, "a", "b"), "flow/a.yaml": configMap("a") + "\n" + configMap("b"),
		"twice/a.yaml": configMap("a"), "twice/b.yaml": configMap("a"),
		"linked/a.yaml": configMap("a"), "linked/more": "-> ../twice",
	}
	results := run(t, requestFor(archiveOf(t, files), app("json"), app("flow"), app("twice"), app("linked")))
	harness.Contains(t, warnings(results[3]), "linked/more is skipped")
	for i, want := range []string{"json/a.json", "flow/a.yaml", "already registered"} {
		if text := results[i].Error; !strings.Contains(text, want) || strings.Contains(text, "not directory") {
			t.Errorf("the error is %q, want one with %q", text, want)
		}
	}
}
