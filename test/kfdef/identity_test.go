package kfdef

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// expectIdentity checks which user the controller impersonates when it applies the KfDef's objects.
func (f *fixture) expectIdentity(name string) {
	f.t.Helper()
	harness.Check(f.t, f.read())
	if got := f.kfdef.Status.ActingIdentity.Username; got != name {
		f.t.Errorf("it acts as %s, not as %s", got, name)
	}
}

func merge(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }

func TestATenantGetsNoClusterRole(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo, clusterRole("of-a-tenant")))
	// The tenant is a user who may write KfDefs and has the role edit, in this namespace only.
	f.create(f.tenant())
	f.await("Ready", "Forbidden", "ClusterRole of-a-tenant", `User "tenant"`)

	// None of these makes the controller impersonate the administrator.
	f.patch("{apiVersion: kfdef.apps.kubeflow.org/v1, kind: KfDef, metadata: {name: k}}", `{"spec":{"suspend":true},"metadata":{"labels":{"a":"b"}}}`)
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = false })
	f.requestRefetch()
	f.await("Ready", "Forbidden")
	f.expectIdentity("tenant")
	f.expect(false, clusterRole("of-a-tenant"))
	f.expect(true, demo)
	f.uninstall()
}

func TestASpecEditMakesTheEditorTheImpersonatedUser(t *testing.T) {
	t.Parallel()
	f := installed(t, base(clusterRole("of-the-admin")))
	printed := f.tenant().Kubectl(t, "", "patch", "kfdef/k", "-n", f.namespace, "-p", `{"spec":{"version":"2"}}`)
	harness.Contains(t, printed, "now acts as tenant, and no longer as admin")
	f.await("Ready", "Forbidden")
}

func TestAServiceAccountNeedsPermissionToImpersonateIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo))
	tenant, author := f.tenant(), f.As(t, "author")
	f.add(binding("Role", "kfdefs", "User", "author"))
	f.kfdef.Spec.ServiceAccountName = "installer"
	harness.Eventually(t, func() error { return author.Client.List(f.ctx, &kfdefv1.KfDefList{}, client.InNamespace(f.namespace)) })
	harness.Contains(t, author.Client.Create(f.ctx, f.kfdef).Error(), "spec.serviceAccountName", "may not impersonate")

	// The role edit includes that permission.
	f.create(tenant)
	f.await("Ready", "Forbidden", "system:serviceaccount:"+f.namespace+":installer")
	harness.Contains(t, author.Client.Patch(f.ctx, f.kfdef, merge(`{"spec":{"version":"2"}}`)).Error(), "may not impersonate")
	f.add(binding("ClusterRole", "edit", "ServiceAccount", "installer"))
	f.awaitReady()
}

func TestSecretsAreReadAsTheImpersonatedUser(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo))
	f.add("{apiVersion: v1, kind: Secret, metadata: {name: login}}")
	f.kfdef.Spec.ServiceAccountName, f.kfdef.Spec.Repos[0].SecretRef = "default", &kfdefv1.SecretReference{Name: "login"}
	f.create(f.Access)
	f.await("Ready", "FetchFailed", `secrets "login" is forbidden`)
}

func TestTheStatusCannotBeForged(t *testing.T) {
	t.Parallel()
	f := installed(t, base(demo))
	bystander := configMap("bystander", "")
	f.add(bystander)
	before := f.kfdef.Status.DeepCopy()
	harness.Check(t, f.Client.Status().Patch(f.ctx, f.kfdef, merge(`{"status":{"actingIdentity":{"username":"other"},"reposCache":[{"localPath":"other"}],
		"inventory":[{"apiVersion":"v1","kind":"ConfigMap","name":"bystander","namespace":"`+f.namespace+`","uid":"`+string(f.live(bystander).GetUID())+`"}]}}`)))
	if harness.Check(t, f.read()); f.text(before) != f.text(f.kfdef.Status) {
		t.Errorf("the status became\n%s", f.text(f.kfdef.Status))
	}
	f.uninstall()
	f.expect(true, bystander)
	f.expect(false, demo)
}

func TestPluginsAreKeptVerbatimAndProvisionNothing(t *testing.T) {
	t.Parallel()
	// colored is a repo that generates the ConfigMap demo from params.env.
	f := newFixture(t, colored.With(repo{"app/base/params.env": "project=old"}))
	f.kfdef.Spec.Plugins = []kfdefv1.Plugin{{
		Kind: "KfGcpPlugin", Metadata: &runtime.RawExtension{Raw: []byte(`{"name":"gcp","creationTimestamp":null}`)},
		Spec: &runtime.RawExtension{Raw: []byte(`{"zone":{"b":9007199254740993,"a":[]},"project":"mine"}`)},
	}}
	f.create(f.tenant())
	f.await(kfdefv1.ConditionPluginsProvisioned, "NotSupported")
	f.awaitText(demo, "project: mine")
	// A patch encodes the object anew, which must not count as a change of the spec.
	f.Kubectl(t, "", "patch", "kfdef/k", "-n", f.namespace, "-p", `{"metadata":{"labels":{"a":"b"}}}`)
	f.expectIdentity("tenant")
	plugin := f.kfdef.Spec.Plugins[0]
	harness.Contains(t, string(plugin.Metadata.Raw)+string(plugin.Spec.Raw), `{"name":"gcp"}`, `{"a":[],"b":9007199254740993}`)
}

func TestStandaloneSaysThatItHasNoCluster(t *testing.T) {
	t.Parallel()
	server := harness.StartServer(t, harness.ServerOptions{})
	example := harness.Read(t, harness.Path("artifacts", "examples", "kfdef", "basic.yaml"))
	rejection, _ := server.TryKubectl(t, strings.Replace(example, "path: greeter", "path: ../greeter", 1), "apply", "-f", "-")
	harness.Contains(t, rejection, "spec.applications[0].kustomizeConfig.repoRef.path")
	server.Kubectl(t, example, "apply", "-f", "-")
	server.Kubectl(t, "", "wait", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=NoCluster`, "--timeout=2m", "kfdef/greeter")
	server.Kubectl(t, "", "delete", "--timeout=2m", "kfdef/greeter")
}
