package kfdef

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// confirmPrune sets the annotation that the Ready condition asks for.
func (f *fixture) confirmPrune() {
	f.t.Helper()
	f.await("Ready", "PruneNotConfirmed")
	message := condition.Find(f.kfdef.Status.Conditions, condition.Ready).Message
	f.kubectl("annotate", "--overwrite", "kfdef/"+f.kfdef.Name, regexp.MustCompile(`mlplane.io/confirm-prune=\w+`).FindString(message))
}

// endpoint returns the manifest of a HostingDeployment. It is never sent to AWS,
// since the harness points the SDK at a closed port on loopback.
func (f *fixture) endpoint(namespace string) string {
	return harness.JSON(f.t, harness.HostingDeployment.Example(f.t, namespace, "model"))
}

func (f *fixture) setOwner(dependent, owner string) {
	live := f.live(owner)
	f.patch(dependent, fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": %q, "kind": %q, "name": %q, "uid": %q}]}}`,
		live.GetAPIVersion(), live.GetKind(), live.GetName(), live.GetUID()))
}

// Each widget owns a namespace, as a Kubeflow Profile does.
func TestDeletionFollowsOwnerReferences(t *testing.T) {
	f := newFixture(t, nil)
	group := harness.RandomName()
	withData, serving, empty := widget(group, "data"), widget(group, "serving"), widget(group, "empty")
	f.publish(base(widgetCRD(group, "Cluster"), withData, serving, empty, demo))
	f.create(f.Access)
	f.awaitReady()
	owned := map[string]string{}
	for _, owner := range []string{withData, serving, empty} {
		owned[owner] = f.Namespace(t)
		f.setOwner(namespace(owned[owner]), owner)
	}
	data, local := claim("data, namespace: "+owned[withData], "a"), claim("local", "a")
	for _, manifest := range []string{data, local, f.endpoint(owned[serving])} {
		f.add(manifest)
	}
	f.bind(data)
	f.bind(local)
	f.add(configMap("between", ""))
	f.setOwner(configMap("between", ""), demo)
	f.setOwner(local, configMap("between", ""))

	plan := f.plan(f.Access, f.edited(func(k *kfdefv1.KfDef) { k.Spec.Applications = nil }))
	// A spared object is no longer managed, but stays. Cascade lists what the garbage collector deletes with a pruned one.
	f.expectPlan(plan, "Prune Widget empty", "Spare Widget data", "Spare Widget serving", "Spare CustomResourceDefinition widgets."+group+".example.com",
		"Spare ConfigMap demo", "PruneNotConfirmed")
	harness.Contains(t, fmt.Sprint(plan.Changes[0].Cascade, plan.Spared), owned[empty], "PersistentVolumeClaim "+owned[withData]+"/data", "HostingDeployment "+owned[serving]+"/model")

	f.uninstall()
	f.awaitText(namespace(owned[empty]), "")
	f.expect(true, withData, serving, demo, data, local, f.endpoint(owned[serving]))
}

// A revision is one version of the source's files. upgrade publishes one, and has it fetched.
func TestAnEmptyRevisionWaitsForConfirmation(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	endpoint := f.endpoint(f.namespace)
	full, nothing := base(demo, endpoint), repo{"app/base/kustomization.yaml": "resources: []"}
	f.publish(full)
	f.create(f.Access)
	for range 2 {
		f.await("Applied", "Applied")
		f.upgrade(nothing)
		f.await("Ready", "PruneNotConfirmed", "2 objects")
		f.expect(true, demo, endpoint)
		f.confirmPrune()
		f.awaitReady()
		f.expect(false, demo)
		f.expect(true, endpoint)
		// The annotation that is left over must not confirm the second round.
		f.upgrade(full)
	}
}

func TestPruningCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	extra := configMap("extra", "")
	f := installed(t, base(demo, extra))
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Prune = new(false) })
	f.upgrade(base(demo))
	// The inventory lists the objects that the KfDef manages.
	f.until(func(k *kfdefv1.KfDef) bool { return len(k.Status.Inventory) == 1 })
	f.uninstall()
	f.expect(true, extra)
}

// The name StackApplication selects renderMode Stack, which leaves the objects' namespaces as written.
func TestRenamingTheStackApplicationMovesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	far := configMap("far, namespace: "+f.Namespace(t), "")
	f.publish(base(far))
	f.kfdef.Spec.Applications = []kfdefv1.Application{application(kfdefv1.StackApplication, "app/base")}
	f.create(f.Access)
	f.awaitReady()
	version := f.live(far).GetResourceVersion()
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Applications[0].Name = "roles" })
	f.awaitReady()
	if status := f.kfdef.Status; status.RenderMode != kfdefv1.RenderModeStack || status.Inventory[0].Application != "roles" || f.live(far).GetResourceVersion() != version {
		t.Errorf("the status is\n%s", f.text(status))
	}
}

func TestThePasswordOfRetainedDataIsRetained(t *testing.T) {
	t.Parallel()
	const password = "{apiVersion: v1, kind: Secret, metadata: {name: db-generated}}"
	f := installed(t, base(claim("data", "a"), `{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {secret-generator.opendatahub.io/name: password}}}`))
	f.bind(claim("data", "a"))
	before, spec := f.live(password).Object["data"], f.kfdef.Spec
	f.uninstall()
	f.kfdef = &kfdefv1.KfDef{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "k"}, Spec: spec}
	f.create(f.Access)
	f.awaitReady()
	if diff := cmp.Diff(before, f.live(password).Object["data"]); diff != "" {
		t.Error(diff)
	}
}

func TestAnOldConfigMapStaysUntilTheRolloutEnds(t *testing.T) {
	t.Parallel()
	revision := func(value string) repo {
		return base(strings.Replace(web, "name: web, image", "name: web, envFrom: [{configMapRef: {name: settings}}], image", 1)).With(repo{
			"app/base/kustomization.yaml": "{resources: [objects.yaml], configMapGenerator: [{name: settings, literals: [a=" + value + "]}]}",
		})
	}
	f := installed(t, revision("one"))
	f.awaitHealthy()
	old := configMap(f.kfdef.Status.Inventory[0].Name, "")
	f.upgrade(revision("two"))
	f.reconcile()
	f.await("Ready", "Progressing")
	f.expect(true, old)
	f.awaitHealthy()
	f.expect(false, old)
}

func TestAnObsoleteObjectThatBlocksItsReplacementIsPruned(t *testing.T) {
	t.Parallel()
	const ports = "type: NodePort, ports: [{port: 80, nodePort: 30080}]"
	mounting := func(name string) string {
		return strings.NewReplacer("web", name, "spec: {containers", "spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: data}}], containers").Replace(web)
	}
	f := installed(t, base(service("old", ports), mounting("old"), demo))
	f.add(claim("data", "a"))
	f.upgrade(base(service("new", ports+", sessionAffinity: Invalid"), mounting("old"), demo))
	f.await("Ready", "Refused")
	f.expect(true, service("old", ""))

	f.upgrade(base(service("new", ports), mounting("new"), demo))
	f.awaitText(service("new", ""), "nodePort: 30080")
	f.awaitText(mounting("old"), "")
	f.uninstall()
}

func TestDeletionDuringTheFirstApplyLeavesNoCRD(t *testing.T) {
	var crds []string
	for range 15 {
		crds = append(crds, widgetCRD(harness.RandomName(), "Namespaced"))
	}
	f := newFixture(t, base(crds...))
	f.create(f.Access)
	// Polling without a delay catches the controller between two CRDs.
	for f.Client.Get(f.ctx, client.ObjectKey{Name: f.object(crds[0]).GetName()}, f.object(crds[0])) != nil && f.ctx.Err() == nil {
		harness.Check(t, f.read())
	}
	f.uninstall()
	f.expect(false, crds...)
}

func TestANamespaceWithOnlyOpenShiftsDefaultsIsEmpty(t *testing.T) {
	f, name := newFixture(t, nil), harness.RandomName()
	f.publish(base(namespace(name)))
	f.create(f.Access)
	f.awaitReady()
	for account, role := range map[string]string{"builder": "image-builder", "deployer": "deployer", "default": "image-puller"} {
		if account != "default" {
			f.add(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: %s}}", account, name))
		}
		f.add(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s-dockercfg-x, namespace: %s,
  annotations: {openshift.io/internal-registry-auth-token.service-account: %[1]s}}}`, account, name))
		f.add(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "system:%ss", namespace: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:%[1]s"}}`, role, name))
	}
	f.uninstall()
	f.expect(false, namespace(name))
}

func TestDependentsWaitForHealth(t *testing.T) {
	t.Parallel()
	revision := func(tag string) repo {
		return repo{"first/web.yaml": strings.Replace(web, "busybox:1", "busybox:"+tag, 1), "second/demo.yaml": configMap("demo", "a: v"+tag)}
	}
	f := newFixture(t, revision("1"))
	f.kfdef.Spec.Applications = []kfdefv1.Application{application("second", "second"), application("first", "first")}
	f.kfdef.Spec.Applications[0].DependsOn, f.kfdef.Spec.Applications[1].DependsOn = []string{"first"}, []string{"second"}
	harness.Contains(t, fmt.Sprint(f.Client.Create(f.ctx, f.kfdef)), "forms a cycle: second -> first -> second")
	f.kfdef.Spec.Applications[1].DependsOn = nil
	f.create(f.Access)
	f.await("Ready", "WaitingForDependency", "first")
	f.expect(false, demo)
	f.awaitHealthy()

	f.upgrade(revision("2"))
	f.await("Ready", "WaitingForDependency", "first")
	harness.Contains(t, f.text(f.live(demo)), "a: v1")
	f.awaitHealthy()
	harness.Contains(t, f.text(f.live(demo)), "a: v2")

	f.patch(demo, `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	harness.Check(t, f.Client.Delete(f.ctx, f.kfdef))
	f.await("Ready", "WaitingForDeletion", "ConfigMap")
	f.expect(true, web)
	f.patch(demo, `{"metadata": {"finalizers": null}}`)
	f.awaitGone()
	f.expect(false, web)
}
