package kfdef

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// Only the test of the limits is parallel: the others would compete with it for the few plans that run at a time.

// tryPlan calls the plan subresource, a dry run of a reconcile, for a manifest, or with nil for the stored KfDef.
func (f *fixture) tryPlan(as *harness.Access, manifest *kfdefv1.KfDef) (*kfdefv1.KfDefPlan, error) {
	return harness.Plan[kfdefv1.KfDefPlan](as, harness.KfDef, client.ObjectKeyFromObject(f.kfdef), manifest)
}

func (f *fixture) plan(as *harness.Access, manifest *kfdefv1.KfDef) *kfdefv1.KfDefPlan {
	f.t.Helper()
	plan, err := f.tryPlan(as, manifest)
	harness.Check(f.t, err)
	return plan
}

// edited returns the stored KfDef with an edit that is not made.
func (f *fixture) edited(change func(*kfdefv1.KfDef)) *kfdefv1.KfDef {
	harness.Check(f.t, f.read())
	manifest := f.kfdef.DeepCopy()
	change(manifest)
	return manifest
}

func (f *fixture) expectPlan(plan *kfdefv1.KfDefPlan, want ...string) {
	f.t.Helper()
	var got []string
	for _, change := range plan.Changes {
		got = append(got, fmt.Sprint(change.Action, " ", change.Kind, " ", change.Name))
	}
	// Spared objects are those that the KfDef would stop managing, but leave in the cluster.
	for _, retained := range plan.Spared {
		got = append(got, "Spare "+retained.Kind+" "+retained.Name)
	}
	for _, problem := range plan.Problems {
		got = append(got, problem.Reason)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		f.t.Fatalf("-want +got:\n%s\n%s", diff, f.text(plan))
	}
}

// snapshot has the UID and the generation or data of each object that exists, under "KIND NAME".
func (f *fixture) snapshot(manifests []string) map[string][2]string {
	states := map[string][2]string{}
	for _, manifest := range manifests {
		if u := f.live(manifest); u != nil && u.GetDeletionTimestamp() == nil {
			states[u.GetKind()+" "+u.GetName()] = [2]string{string(u.GetUID()), f.text([]any{u.GetGeneration(), u.Object["data"], u.GetLabels()})}
		}
	}
	return states
}

// planAndApply checks that planning a manifest changes nothing, and that writing it then does just what was planned.
func (f *fixture) planAndApply(manifest *kfdefv1.KfDef, objects []string, write func(), want ...string) *kfdefv1.KfDefPlan {
	f.t.Helper()
	before := f.snapshot(objects)
	plan := f.plan(f.Access, manifest)
	f.expectPlan(plan, want...)
	if diff := cmp.Diff(before, f.snapshot(objects)); diff != "" {
		f.t.Fatalf("planning changed the cluster:\n%s", diff)
	}
	write()
	f.awaitHealthy()
	after := f.snapshot(objects)
	var done []string
	for name, state := range after {
		switch old, existed := before[name]; {
		case !existed:
			done = append(done, "Create "+name)
		case old[0] != state[0]:
			done = append(done, "Recreate "+name)
		case old != state:
			done = append(done, "Update "+name)
		}
	}
	for name := range before {
		if _, exists := after[name]; !exists {
			done = append(done, "Prune "+name)
		}
	}
	planned := slices.DeleteFunc(slices.Clone(want), func(line string) bool { return strings.HasPrefix(line, "Spare ") })
	if diff := cmp.Diff(slices.Sorted(slices.Values(planned)), slices.Sorted(slices.Values(done))); diff != "" {
		f.t.Fatalf("-planned +done:\n%s", diff)
	}
	f.expectPlan(f.plan(f.Access, nil))
	return plan
}

func diffOf(plan *kfdefv1.KfDefPlan, name string) string {
	return plan.Changes[slices.IndexFunc(plan.Changes, func(c kfdefv1.ObjectChange) bool { return c.Name == name })].Diff
}

func TestAPlanIsWhatTheControllerThenDoes(t *testing.T) {
	f := newFixture(t, nil)
	group, side := harness.RandomName(), harness.RandomName()
	crd := "widgets." + group + ".example.com"
	inSide := "{apiVersion: v1, kind: ConfigMap, metadata: {name: aside, namespace: " + side + "}}"
	kept := `{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {mlplane.io/keep: "true"}}}`
	frozen := `{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {a: one}}`
	same, added := configMap("same", "a: one"), configMap("added", "a: new")
	first := []string{namespace(side), widgetCRD(group, "Namespaced"), demo, same, frozen, kept, inSide, web, widget(group, "w")}
	second := []string{configMap("demo", "a: two"), same, strings.Replace(frozen, "one", "two", 1), added, strings.Replace(web, "busybox:1", "busybox:2", 1)}
	all := append(slices.Clone(first), added, namespace(f.namespace))
	f.publish(repo{
		"1/kustomization.yaml": "resources: [objects.yaml]", "1/objects.yaml": strings.Join(first, "\n---\n"),
		"2/kustomization.yaml": "resources: [objects.yaml]", "2/objects.yaml": strings.Join(second, "\n---\n"),
	})
	// The name StackApplication selects renderMode Stack, which leaves the objects' namespaces as written.
	f.kfdef.Spec.Applications, f.kfdef.Spec.Recreate = []kfdefv1.Application{application(kfdefv1.StackApplication, "1")}, true

	plan := f.planAndApply(f.kfdef, all, func() { f.create(f.Access) },
		"Create Namespace "+side, "Create CustomResourceDefinition "+crd,
		"Create ConfigMap demo", "Create ConfigMap same", "Create ConfigMap frozen", "Create ConfigMap kept", "Create ConfigMap aside",
		"Create Deployment web", "Update Namespace "+f.namespace, "Create Widget w")
	harness.Contains(t, diffOf(plan, "web"), "--- live\n+++ planned\n", "+  replicas: 1\n")
	harness.Contains(t, f.text(plan), "the cluster cannot check it", f.kfdef.Status.ReposCache[0].Revision)

	move := func(k *kfdefv1.KfDef) { k.Spec.Applications[0].KustomizeConfig.RepoRef.Path = "2" }
	manifest := f.edited(move)
	plan = f.planAndApply(manifest, all, func() {
		if harness.Check(t, f.read()); f.kfdef.Generation != 1 {
			t.Errorf("planning changed the KfDef: %s", f.text(f.kfdef))
		}
		f.edit(move)
	},
		"Update ConfigMap demo", "Recreate ConfigMap frozen", "Create ConfigMap added", "Update Deployment web",
		"Prune Widget w", "Prune CustomResourceDefinition "+crd, "Prune ConfigMap aside", "Prune Namespace "+side, "Spare ConfigMap kept")
	harness.Contains(t, diffOf(plan, "demo"), "-  a: one\n+  a: two\n")
	harness.Contains(t, diffOf(plan, "frozen"), "-  a: one\n+  a: two\n immutable: true\n")
	harness.Contains(t, plan.Spared[0].Message, kfdefv1.KeepAnnotation)
	f.expect(true, kept)

	f.publish(repo{"2/kustomization.yaml": "resources: [objects.yaml]", "2/objects.yaml": same})
	f.expectPlan(f.plan(f.Access, nil))
	refetch := f.edited(func(k *kfdefv1.KfDef) { k.Annotations = map[string]string{kfdefv1.RefetchAnnotation: "now"} })
	if plan = f.plan(f.Access, refetch); len(plan.Changes) != 4 || plan.Summary.Prune != 4 {
		t.Errorf("a refetch would prune four objects:\n%s", f.text(plan))
	}
	harness.Contains(t, f.text(plan), "PruneNotConfirmed", "kind: ReplicaSet", "kind: Pod")
	f.expectPlan(f.plan(f.Access, f.edited(func(k *kfdefv1.KfDef) { k.Spec.Suspend = true })), "Suspended")
}

func TestThePluginColoursADiffOnlyWhenAsked(t *testing.T) {
	f := installed(t, base(demo, configMap("old", "")))
	f.publish(base(configMap("demo", `a: "two\e[2J"`)))
	manifest := "apiVersion: kfdef.apps.kubeflow.org/v1\nkind: KfDef\nmetadata: {name: k}\nspec: {version: next}"
	printed, err := f.TryPlugin(t, manifest, "plan", "-n", f.namespace, "-f", "-")
	harness.Contains(t, printed+fmt.Sprint(err), "Update ConfigMap "+f.namespace+"/demo (application app)\n--- live\n", "\n-  a: one\n",
		"Prune ConfigMap "+f.namespace+"/old", "kfdef/k: 0 to create, 1 to update, 0 to recreate, 1 to prune\n", "exit status 1")
	if strings.Contains(printed, "\x1b") {
		t.Errorf("a pipe got an escape sequence: %q", printed)
	}
	summary := "kfdef/k: 0 to create, 1 to update, 0 to recreate, 1 to prune\n  app: 0 to create, 1 to update, 0 to recreate, 1 to prune\n\n"
	if brief, _ := f.TryPlugin(t, manifest, "plan", "-n", f.namespace, "-f", "-", "--summary"); !strings.HasPrefix(printed, summary) || brief != summary {
		t.Errorf("the plan must open with the summary, and --summary print only that:\n%s\n%s", printed, brief)
	}
	printed, _ = f.TryPlugin(t, manifest, "plan", "-n", f.namespace, "-f", "-", "--color=always")
	harness.Contains(t, printed, "\x1b[31m-  a: one\x1b[0m\n\x1b[32m+  a: ")
}

func TestAPlanMasksSecretsInEveryField(t *testing.T) {
	f := newFixture(t, repo{
		"app/base/kustomization.yaml": `{resources: [objects.yaml], configMapGenerator: [{name: params, envs: [params.env]}], generatorOptions: {disableNameSuffixHash: true},
  vars: [{name: token, objref: {apiVersion: v1, kind: ConfigMap, name: params}, fieldref: {fieldpath: data.token}}]}`,
		"app/base/params.env": "token=\nliteral=\nvariable=\nplain=visible\n",
		"app/base/objects.yaml": strings.Replace(web, `name: web, image`, `name: web, args: ["--token=$(token)"], image`, 1) + `
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: in-the-repo}}`,
	})
	source := "{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {token: \"first: 'secret'\"}}"
	f.add(source)
	f.kfdef.Spec.Secrets = []kfdefv1.Secret{
		{Name: "token", SecretSource: &kfdefv1.SecretSource{SecretKeyRef: &kfdefv1.SecretKeyReference{Name: "source", Key: "token"}}},
		{Name: "literal", SecretSource: &kfdefv1.SecretSource{LiteralSource: &kfdefv1.LiteralSource{Value: "in-the-spec"}}},
		{Name: "variable", SecretSource: &kfdefv1.SecretSource{EnvSource: &kfdefv1.EnvSource{Name: "LISTED"}}},
	}
	for _, secret := range f.kfdef.Spec.Secrets {
		config := f.kfdef.Spec.Applications[0].KustomizeConfig
		config.Parameters = append(config.Parameters, kfdefv1.Parameter{Name: secret.Name, ValueFromSecret: secret.Name})
	}
	masked := func(manifest *kfdefv1.KfDef, parts ...string) {
		t.Helper()
		plan := f.plan(f.Access, manifest)
		diffs := ""
		for _, change := range plan.Changes {
			diffs += change.Diff
		}
		harness.Contains(t, diffs, parts...)
		for _, secret := range []string{"first", "second", "in-the-", "from-env", "aW4tdGhl", "cm90YXRlZA"} {
			if strings.Contains(diffs+f.text(plan), secret) {
				t.Errorf("%q is in\n%s", secret, f.text(plan))
			}
		}
	}
	masked(f.kfdef, "+  plain: visible", "+  token: '***'", "+  literal: '***'", "+  variable: '***'", "- --token=***", "+  password: '***'")

	f.create(f.Access)
	f.await(kfdefv1.ConditionApplied, "Applied")
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = true })
	f.await("Ready", "Suspended")
	f.patch(source, `{"stringData": {"token": "second"}}`)
	f.patch("{apiVersion: v1, kind: Secret, metadata: {name: login}}", `{"stringData": {"password": "rotated"}}`)
	masked(f.edited(func(k *kfdefv1.KfDef) {
		k.Spec.Suspend, k.Spec.Secrets, k.Annotations[kfdefv1.RefetchAnnotation] = false, k.Spec.Secrets[:1], "now"
		k.Spec.Applications[0].KustomizeConfig.Parameters = k.Spec.Applications[0].KustomizeConfig.Parameters[:1]
	}), "-  token: '*** (before)'", "-  literal: '***'", "-  password: '*** (before)'", "+  password: '*** (after)'")
}

// grant returns a user who has these rules in the fixture's namespace.
func (f *fixture) grant(name, rules string) *harness.Access {
	f.add(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: ` + name + `},
  rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [granted], verbs: [get]}, ` + rules + `]}`)
	f.add(binding("Role", name, "User", name))
	user := f.As(f.t, name)
	harness.Eventually(f.t, func() error { return user.Gone(f.object(configMap("granted", ""))) })
	return user
}

const (
	mayPlan  = `{apiGroups: [kfdef.apps.kubeflow.org], resources: [kfdefs/plan], verbs: [get, create]}`
	mayWrite = `{apiGroups: [kfdef.apps.kubeflow.org], resources: [kfdefs], verbs: [get, create, update]}`
	mayApply = `{apiGroups: [""], resources: [configmaps], verbs: ["*"]}`
)

func TestAPlanNeedsThePermissionsOfTheWrite(t *testing.T) {
	f := newFixture(t, base(demo))
	rejected := func(as *harness.Access, manifest *kfdefv1.KfDef, part string) {
		t.Helper()
		earlier := f.requests.Load()
		_, err := f.tryPlan(as, manifest)
		if harness.Contains(t, fmt.Sprint(err), part); f.requests.Load() != earlier {
			t.Errorf("the source was fetched in spite of %v", err)
		}
	}
	writer, planner, both := f.grant("writer", mayWrite), f.grant("planner", mayPlan), f.grant("both", mayPlan+","+mayWrite+","+mayApply)
	rejected(writer, f.kfdef, `cannot create resource "kfdefs/plan"`)
	rejected(planner, f.kfdef, `cannot create resource "kfdefs"`)
	rejected(both, nil, "not found")
	f.expectPlan(f.plan(both, f.kfdef), "Create ConfigMap demo")
	invalid := f.kfdef.DeepCopy()
	invalid.Spec.Repos = nil
	rejected(both, invalid, "spec.applications[0].kustomizeConfig.repoRef.name")

	f.kfdef.Spec.ServiceAccountName = "powerless"
	rejected(both, f.kfdef, "may not impersonate the ServiceAccount powerless")
	plan := f.plan(f.Access, f.kfdef)
	f.expectPlan(plan, "Forbidden")
	harness.Contains(t, plan.Problems[0].Message, ":powerless")

	f.create(f.Access)
	f.await("Ready", "Forbidden")
	rejected(writer, nil, `cannot get resource "kfdefs/plan"`)
	rejected(planner, nil, `cannot update resource "kfdefs"`)
	rejected(planner, f.kfdef, `cannot update resource "kfdefs"`)
	rejected(both, f.edited(func(k *kfdefv1.KfDef) { k.Spec.Version = "2" }), "may not impersonate")
	harness.Contains(t, both.Kubectl(t, "", "-n", f.namespace, "get", "kfdef/k", "--subresource=plan", "-o", "yaml"),
		"kind: KfDefPlan", "action: Create", "Warning: this plan was checked against your permissions")
}

func TestAPlanShowsNothingThatItsCallerMayNotRead(t *testing.T) {
	f := newFixture(t, base(configMap("demo", "a: from-a-private-repo")))
	serve := f.handler
	f.respond(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer pass" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		serve(w, r)
	})
	f.add("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {bearerToken: pass}}")
	f.kfdef.Spec.Repos[0].SecretRef = &kfdefv1.SecretReference{Name: "login"}
	f.create(f.Access)
	f.awaitReady()
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = true })
	f.await("Ready", "Suspended")
	f.patch(demo, `{"data": {"a": "only-in-the-cluster"}}`)
	// TakeOverAnnotation makes the controller impersonate the user who writes the KfDef.
	resumed := f.edited(func(k *kfdefv1.KfDef) { k.Spec.Suspend, k.Annotations[kfdefv1.TakeOverAnnotation] = false, "true" })
	harness.Contains(t, f.text(f.plan(f.Access, resumed)), "from-a-private-repo", "only-in-the-cluster")

	// The revision in use is in the server's cache, but was fetched with the Secret.
	noSecrets := f.grant("no-secrets", mayPlan+","+mayWrite+","+mayApply)
	noObjects := f.grant("no-objects", mayPlan+","+mayWrite+`, {apiGroups: [""], resources: [secrets], verbs: [get]}`)
	expectProblem := func(as *harness.Access, manifest *kfdefv1.KfDef, reason, part string) {
		t.Helper()
		plan := f.plan(as, manifest)
		f.expectPlan(plan, reason)
		harness.Contains(t, plan.Problems[0].Message, part)
	}
	expectProblem(noSecrets, resumed, "FetchFailed", `cannot get resource "secrets"`)
	expectProblem(noObjects, resumed, "Forbidden", `cannot get resource "configmaps"`)
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = false })
	f.awaitReady()
	expectProblem(noSecrets, nil, "FetchFailed", `cannot get resource "secrets"`)
	expectProblem(noSecrets, f.edited(func(k *kfdefv1.KfDef) { k.Spec.Repos[0].SecretRef = nil }), "FetchFailed", "401")
}

func TestPlansAreLimitedInNumberAndTime(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo))
	f.respond(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	one, other := f.grant("one", mayPlan+","+mayWrite), f.grant("other", mayPlan+","+mayWrite)
	ended := make(chan error)
	hang := func(as *harness.Access) {
		earlier := f.requests.Load()
		go func() { _, err := f.tryPlan(as, f.kfdef); ended <- err }()
		harness.Eventually(t, func() error {
			if f.requests.Load() == earlier {
				return fmt.Errorf("plan %d has not reached the source", earlier+1)
			}
			return nil
		})
	}
	expectThrottled := func(as *harness.Access) {
		t.Helper()
		_, err := f.tryPlan(as, f.kfdef)
		if _, retry := apierrors.SuggestsClientDelay(err); !apierrors.IsTooManyRequests(err) || !retry {
			t.Errorf("got %v, want 429 with Retry-After", err)
		}
	}
	hang(one)
	hang(one)
	expectThrottled(one)
	hang(other)
	expectThrottled(f.Access)
	for range 3 {
		harness.Contains(t, fmt.Sprint(<-ended), "the plan took longer than the limit of 30s")
	}
	f.publish(base(demo))
	f.expectPlan(f.plan(one, f.kfdef), "Forbidden")
}

func TestAPlanNeedsACluster(t *testing.T) {
	f := newFixture(t, base(demo))
	alone := harness.StartServer(t, harness.ServerOptions{Args: []string{"--controllers", "none"}})
	_, err := f.tryPlan(alone.Access, f.kfdef)
	harness.Contains(t, fmt.Sprint(err), "the server has no cluster")
}
