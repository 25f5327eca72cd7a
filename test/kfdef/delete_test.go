package kfdef

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestObsoleteObjectsArePrunedUnlessRenderingFailed(t *testing.T) {
	t.Parallel()
	extra, other := configMap("extra", ""), configMap("other", "")
	second := repo{"second/kustomization.yaml": "resources: [cm.yaml]", "second/cm.yaml": other}
	// base builds a source repo from manifests. demo is a ConfigMap.
	f := newFixture(t, base(demo, extra).With(second))
	f.kfdef.Spec.Applications = append(f.kfdef.Spec.Applications, application("second", "second"))
	f.create(f.Access)
	f.awaitReady()

	// upgrade publishes a new version of the source, and has it fetched.
	f.upgrade(base(configMap("demo", "a: two")).With(second).With(repo{"second/cm.yaml": "{not: [yaml"}))
	f.await("Ready", "RenderFailed", "application second", "cm.yaml")
	f.expect(true, extra, other)
	harness.Contains(t, f.text(f.live(demo)), "a: two")

	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Applications = k.Spec.Applications[:1] })
	f.awaitReady()
	f.expect(false, extra, other)
	f.expect(true, demo)
}

func TestDeletionRetainsSharedObjectsAndData(t *testing.T) {
	t.Parallel()
	f := newFixture(t, nil)
	earlier, replaced, kept := configMap("earlier", "a: ours"), configMap("replaced", ""), configMap(`kept, annotations: {mlplane.io/keep: "true"}`, "")
	retained := []string{earlier, replaced, kept, widgetCRD("used", "Namespaced"), namespace("occupied"), claim("bound", "a")}
	deleted := []string{demo, widget("used", "ours"), widgetCRD("unused", "Namespaced"), namespace("vacant"), claim("unbound", "a"), clusterRole("made")}
	// The name kubeflow-apps selects renderMode Stack, which leaves the objects' namespaces as written.
	f.kfdef.Spec.Applications = []kfdefv1.Application{application("kubeflow-apps", "app/base")}
	f.publish(base(strings.Join(retained, "\n---\n"), strings.Join(deleted, "\n---\n"), configMap("ours, namespace: vacant", "")))
	f.add(configMap("earlier", "a: theirs"))
	f.create(f.Access)
	f.await("Applied", "Applied")

	theirs := []string{widget("used", "theirs"), configMap("theirs, namespace: occupied", "")}
	for _, manifest := range theirs {
		f.add(manifest)
	}
	f.bind(claim("bound", "a"))
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = true })
	f.await("Ready", "Suspended")
	harness.Check(t, f.Client.Delete(f.ctx, f.object(replaced)))
	f.add(replaced)

	f.uninstall()
	f.expect(true, append(retained, theirs...)...)
	f.expect(false, deleted...)
}

func TestOrphanLeavesEverything(t *testing.T) {
	t.Parallel()
	f := installed(t, base(demo))
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.DeletionPolicy = kfdefv1.DeletionPolicyOrphan })
	f.uninstall()
	f.expect(true, demo)
}

func TestDeletionNeedsNoSource(t *testing.T) {
	f := installed(t, base(demo))
	f.source.Close()
	f.restartWithoutCache()
	f.await("Ready", "FetchFailed")
	f.uninstall()
	f.expect(false, demo)
}

// The server is killed while the cluster is creating an object, so it never learns the object's UID.
func TestAKillDuringACreateLeaksNothing(t *testing.T) {
	f := newFixture(t, base(widget("killed", "w")))
	var armed atomic.Bool
	probed, killed := make(chan struct{}, 1000), make(chan string, 1)
	webhook := httptest.NewTLSServer(admitAll(func(request *admissionv1.AdmissionRequest) {
		if probed <- struct{}{}; !*request.DryRun && armed.Swap(false) {
			f.server.Kill()
			killed <- string(request.Object.Raw)
		}
	}))
	defer webhook.Close()
	f.add(widgetCRD("killed", "Namespaced"))
	f.add(webhookFor("killed", webhook.URL, webhook))
	harness.Eventually(t, func() error {
		if err := f.Client.Create(f.ctx, f.object(widget("killed", "probe")), client.DryRunAll); err != nil || len(probed) > 0 {
			return err
		}
		return errors.New("the webhook is not in force")
	})
	armed.Store(true)
	f.create(f.Access)
	harness.Eventually(t, func() error {
		if len(killed) == 0 {
			return errors.New("the object has not been sent")
		}
		return nil
	})
	// The cluster may have canceled the request when its client died, so finish it.
	harness.Check(t, client.IgnoreAlreadyExists(f.Client.Create(f.ctx, f.object(<-killed))))
	f.source.Close()
	f.restartWithoutCache()
	f.await("Ready", "FetchFailed")
	// The inventory lists the objects that the KfDef manages. Each is recorded before it is created.
	if inventory := f.kfdef.Status.Inventory; len(inventory) != 1 || inventory[0].UID != "" {
		t.Errorf("the inventory is %+v", inventory)
	}
	f.expect(true, widget("killed", "w"))
	f.uninstall()
	f.expect(false, widget("killed", "w"))
}

func (f *fixture) restartWithoutCache() {
	f.server.Kill()
	harness.Check(f.t, os.RemoveAll(filepath.Join(f.server.DataDir, "kfdef-sources")))
	f.server.Start(f.t)
}

func TestDeletingTheNamespaceDeletesAKfDefThatIsRetrying(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo, clusterRole("of-a-dying-namespace"), widget("unknown", "w")))
	f.create(f.Access)
	f.await("Ready", "WaitingForCRD", "Widget")
	f.expect(true, demo, clusterRole("of-a-dying-namespace"))
	harness.Check(t, f.Client.Delete(f.ctx, f.object(namespace(f.namespace))))
	installed(t, base(demo))
	f.awaitText(namespace(f.namespace), "")
	f.expect(false, clusterRole("of-a-dying-namespace"))
}

func TestAForbiddenDeletionKeepsTheFinalizerUntilTheNamespaceGoes(t *testing.T) {
	t.Parallel()
	f, elsewhere := newFixture(t, nil), newFixture(t, nil)
	far := configMap("far, namespace: "+elsewhere.namespace, "")
	f.kfdef.Spec.Applications = []kfdefv1.Application{application("kubeflow-apps", "app/base")}
	f.publish(base(far))
	// This gives the user "tenant" the role edit in the other namespace too.
	elsewhere.tenant()
	f.create(f.tenant())
	f.awaitReady()
	tenant := f.As(t, "tenant")
	harness.Check(t, f.Client.Delete(f.ctx, elsewhere.object(binding("ClusterRole", "edit", "User", "tenant"))))
	harness.Eventually(t, func() error {
		if tenant.Client.Get(f.ctx, types.NamespacedName{Namespace: elsewhere.namespace, Name: "far"}, f.object(far)) == nil {
			return errors.New("the tenant still has its permissions")
		}
		return nil
	})

	harness.Check(t, f.Client.Delete(f.ctx, f.kfdef))
	f.await("Degraded", "Forbidden", "ConfigMap "+elsewhere.namespace+"/far", "deleting it", `"tenant"`)
	harness.Check(t, f.Client.Delete(f.ctx, f.object(namespace(f.namespace))))
	f.awaitGone()
	f.expect(true, far)
	harness.Contains(t, f.server.Log(), "ConfigMap "+elsewhere.namespace+"/far stays")
}
