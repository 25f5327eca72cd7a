package kfdef

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/kfdef/allow"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// export returns the KfDef as Velero and `mlplane uninstall --export` save it: without its status and server-set metadata.
func (f *fixture) export() *kfdefv1.KfDef {
	harness.Check(f.t, f.read())
	k := f.kfdef
	return &kfdefv1.KfDef{ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, Name: k.Name, Annotations: k.Annotations}, Spec: k.Spec}
}

func (f *fixture) recreate(as *harness.Access) {
	exported := f.export()
	f.uninstall()
	f.kfdef = exported
	f.create(as)
}

// clusterAdminAccount is a ServiceAccount of another namespace, as those of Argo CD, Flux and Velero are.
func (f *fixture) clusterAdminAccount() *harness.Access {
	home := f.Namespace(f.t)
	f.kubectl("create", "clusterrolebinding", home, "--clusterrole=cluster-admin", "--serviceaccount="+home+":gitops")
	account := f.ServiceAccount(f.t, home, "gitops")
	harness.Eventually(f.t, func() error { return account.Client.List(f.ctx, &kfdefv1.KfDefList{}) })
	return account
}

func TestAnAdministratorsWritesDoNotEscalateATenantsKfDef(t *testing.T) {
	t.Parallel()
	role := clusterRole(harness.RandomName())
	f := newFixture(t, base(role))
	// The tenant is a user who may write KfDefs and has the role edit, in this namespace only.
	f.create(f.tenant())
	f.await("Ready", "Forbidden", "EKS access policy", "spec.serviceAccountName")
	for _, step := range []func(){
		func() { f.recreate(f.Access) },
		func() { f.edit(func(k *kfdefv1.KfDef) { k.Spec.DeletionPolicy = kfdefv1.DeletionPolicyOrphan }) },
		func() { f.edit(func(k *kfdefv1.KfDef) { k.Spec.Version, k.Annotations = "2", nil }) },
		func() { f.recreate(f.Access) },
	} {
		step()
		f.await("Ready", "Forbidden")
		// The identity is the user that the controller impersonates.
		f.expectIdentity("tenant")
	}
	for _, restorer := range []*harness.Access{f.clusterAdminAccount(), f.Access} {
		f.recreate(restorer)
		f.await("Ready", "NoIdentity", kfdefv1.TakeOverAnnotation)
	}
	f.expect(false, role)
	// This annotation makes its writer the identity.
	f.kubectl("annotate", "kfdef/k", kfdefv1.TakeOverAnnotation+"=true")
	f.awaitReady()
	f.expectIdentity("admin")
}

func TestAGitOpsControllerMustNameAServiceAccount(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo))
	gitOps := f.clusterAdminAccount()
	harness.Contains(t, fmt.Sprint(gitOps.Client.Create(f.ctx, f.kfdef)), "spec.serviceAccountName: Required")
	f.kfdef.Spec.ServiceAccountName = "default"
	f.create(gitOps)
	harness.Contains(t, fmt.Sprint(gitOps.Client.Patch(f.ctx, f.kfdef, merge(`{"spec": {"serviceAccountName": null}}`))), "spec.serviceAccountName: Required")
	f.recreate(gitOps)
	f.expectIdentity("system:serviceaccount:" + f.namespace + ":default")
}

// labelledFromASecret is a KfDef that renders a cluster-scoped object with a label from the Secret "input".
func labelledFromASecret(t *testing.T, role string) *fixture {
	f := newFixture(t, base(role).With(repo{"app/base/params.env": "value=", "app/base/kustomization.yaml": `{resources: [objects.yaml],
  configMapGenerator: [{name: demo, envs: [params.env]}], generatorOptions: {disableNameSuffixHash: true}, replacements: [
  {source: {kind: ConfigMap, fieldPath: data.value}, targets: [{select: {kind: ClusterRole}, fieldPaths: [metadata.labels.value], options: {create: true}}]}]}`}))
	f.feedFromSecret("value")
	return f
}

// feedFromSecret creates the Secret "input", and takes a parameter from it.
func (f *fixture) feedFromSecret(parameter string) {
	f.add(input("by-admin"))
	f.kfdef.Spec.Secrets = []kfdefv1.Secret{{Name: "s", SecretSource: &kfdefv1.SecretSource{SecretKeyRef: &kfdefv1.SecretKeyReference{Name: "input", Key: "value"}}}}
	f.kfdef.Spec.Applications[0].KustomizeConfig.Parameters = []kfdefv1.Parameter{{Name: parameter, ValueFromSecret: "s"}}
}

func input(value string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: input}, stringData: {value: " + value + "}}"
}

func TestATenantCannotControlAnAdministratorsKfDef(t *testing.T) {
	t.Parallel()
	role := clusterRole(harness.RandomName())
	f := labelledFromASecret(t, role)
	tenant := f.tenant()
	f.create(f.Access)
	f.awaitReady()
	harness.Check(t, tenant.Client.Patch(f.ctx, f.object(input("")), merge(`{"stringData": {"value": "by-tenant"}}`)))
	harness.Check(t, tenant.Client.Patch(f.ctx, f.kfdef, merge(`{"spec": {"suspend": true}}`)))
	for _, patch := range []string{
		`{"metadata": {"annotations": {"mlplane.io/refetch": "1"}}}`, `{"metadata": {"annotations": {"mlplane.io/confirm-prune": "1"}}}`,
		`{"spec": {"suspend": false}}`, `{"spec": {"interval": "1s"}}`, `{"spec": {"recreate": true}}`,
		`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "1"}]}}`,
	} {
		harness.Contains(t, fmt.Sprint(tenant.Client.Patch(f.ctx, f.kfdef, merge(patch))), "may not impersonate", kfdefv1.TakeOverAnnotation)
	}
	harness.Contains(t, fmt.Sprint(tenant.Client.Delete(f.ctx, f.kfdef)), "may not impersonate", "Orphan")
	harness.Contains(t, fmt.Sprint(tenant.Client.DeleteAllOf(f.ctx, f.kfdef, client.InNamespace(f.namespace))), "may not impersonate")
	harness.Check(t, tenant.Client.Status().Patch(f.ctx, f.kfdef, merge(`{"status": {"secrets": null, "lastHandledRefetch": "x"}}`)))

	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = false })
	f.await("Ready", "SecretChanged", "the Secret input")
	harness.Contains(t, f.text(f.live(role)), "value: by-admin")
	f.requestRefetch()
	f.awaitText(role, "value: by-tenant")
}

func TestASecretWithAnUnquotedNumberIsMasked(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base("{apiVersion: v1, kind: Secret, metadata: {name: pin}, data: {pin: 918273645}}"))
	f.create(f.Access)
	f.await("Ready", "RenderFailed", "data.pin must be a string")
	f.expectNoLeak("918273645")
}

// The addresses are from the documentation ranges, and are only checked: nothing connects to them.
func TestTheClustersOwnRangesAreNotPublic(t *testing.T) {
	t.Parallel()
	f, name := newFixture(t, nil), harness.RandomName()
	f.add(`{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: ` + name + `}, spec: {cidrs: ["2001:db8:5::/112"]}}`)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{Unschedulable: true, PodCIDRs: []string{"198.51.100.0/25"}},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "2001:db8:7::1"}}}}
	harness.Check(t, f.Client.Create(f.ctx, node))
	defer func() { harness.Check(t, f.Client.Delete(f.ctx, node)) }()
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: a}]}}"
	f.add(pod)
	harness.Check(t, f.Client.Status().Patch(f.ctx, f.object(pod), merge(`{"status": {"podIP": "203.0.113.9"}}`)))
	server := kubernetes.NewForConfigOrDie(f.ServiceAccount(t, harness.SystemNamespace, "mlplane").Config)
	harness.Eventually(t, func() error {
		list := allow.List{Cluster: &allow.ClusterNetwork{Client: server}}
		for address, inside := range map[string]bool{"2001:db8:5::9": true, "198.51.100.7": true, "2001:db8:7:0:ab::2": true, "203.0.113.9": true, "203.0.113.10": false} {
			if err := list.Address(f.ctx, "name", "80", netip.MustParseAddr(address)); strings.Contains(fmt.Sprint(err), "inside the cluster") != inside || !inside && err != nil {
				return fmt.Errorf("%s: %w", address, err)
			}
		}
		return nil
	})
}
