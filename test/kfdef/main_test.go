// Package kfdef tests KfDefs through a real control plane, with sources that the tests serve on loopback.
package kfdef

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/internal/kfdef/tree/treetest"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) {
	utilruntime.Must(kfdefv1.AddToScheme(harness.Scheme))
	harness.Main(m)
}

type repo = treetest.Files

// environment is shared. Tests that restart its server, or that change what the whole cluster serves, do not run in parallel.
type environment struct {
	*harness.Cluster
	server *harness.Server
}

var shared = harness.PerPackage(startEnvironment)

func startEnvironment(t harness.T) environment {
	cluster := harness.StartCluster(t)
	return environment{cluster, harness.StartServer(t, harness.ServerOptions{
		Host: cluster, Args: []string{"--source-allow", "127.0.0.1", "--kfdef-allow-env", "LISTED"}, Env: []string{"LISTED=from-env", "UNLISTED=hidden"},
	})}
}

// fixture is the KfDef k in a namespace of its own, with one application, app, from a server of its own.
type fixture struct {
	environment
	t         *testing.T
	ctx       context.Context
	namespace string
	kfdef     *kfdefv1.KfDef
	source    *httptest.Server

	mu      sync.Mutex
	handler http.HandlerFunc
	// requests counts all, and downloads those that were not answered with 304.
	requests, downloads atomic.Int32
}

func newFixture(t *testing.T, files repo) *fixture { return shared().newFixture(t, files) }

func (e environment) newFixture(t *testing.T, files repo) *fixture {
	f := &fixture{environment: e, t: t, ctx: t.Context()}
	f.namespace = f.Namespace(t)
	f.publish(files)
	f.source = httptest.NewServer(f)
	t.Cleanup(f.source.Close)
	f.kfdef = &kfdefv1.KfDef{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "k"}, Spec: kfdefv1.KfDefSpec{
		Repos:        []kfdefv1.Repo{{Name: "manifests", URI: f.source.URL + "/r.tar.gz"}},
		Applications: []kfdefv1.Application{application("app", "app")},
	}}
	return f
}

// installed is a fixture whose KfDef the administrator has created, and that has been applied.
func installed(t *testing.T, files repo) *fixture {
	f := newFixture(t, files)
	f.create(f.Access)
	f.await(kfdefv1.ConditionApplied, "Applied")
	return f
}

func application(name, path string) kfdefv1.Application {
	return kfdefv1.Application{Name: name, KustomizeConfig: &kfdefv1.KustomizeConfig{RepoRef: &kfdefv1.RepoRef{Name: "manifests", Path: path}}}
}

// base is a repo whose application has these objects.
func base(objects ...string) repo {
	return repo{"app/base/kustomization.yaml": "resources: [objects.yaml]", "app/base/objects.yaml": strings.Join(objects, "\n---\n")}
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	handler := f.handler
	f.mu.Unlock()
	f.requests.Add(1)
	handler(w, r)
}

func (f *fixture) respond(handler http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handler = handler
}

func (f *fixture) publish(files repo) {
	archive := files.Archive("top/")
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(archive))
	f.respond(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") != tag {
			f.downloads.Add(1)
		}
		w.Header().Set("ETag", tag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(archive))
	})
}

// upgrade publishes a revision (a new version of the source's files), and waits until it has been fetched.
func (f *fixture) upgrade(files repo) {
	f.t.Helper()
	f.publish(files)
	f.requestRefetch()
	f.until(func(k *kfdefv1.KfDef) bool {
		return k.Status.LastHandledRefetch == k.Annotations[kfdefv1.RefetchAnnotation]
	})
}

func (f *fixture) requestRefetch() {
	f.edit(func(k *kfdefv1.KfDef) {
		metav1.SetMetaDataAnnotation(&k.ObjectMeta, kfdefv1.RefetchAnnotation, time.Now().Format(time.RFC3339Nano))
	})
}

func (f *fixture) create(as *harness.Access) {
	f.t.Helper()
	harness.Check(f.t, as.Client.Create(f.ctx, f.kfdef))
}

func (f *fixture) read() error {
	key := client.ObjectKeyFromObject(f.kfdef)
	f.kfdef = &kfdefv1.KfDef{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	return f.Client.Get(f.ctx, key, f.kfdef)
}

func (f *fixture) edit(change func(*kfdefv1.KfDef)) {
	f.t.Helper()
	harness.Check(f.t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		harness.Check(f.t, f.read())
		before := f.kfdef.DeepCopy()
		change(f.kfdef)
		return f.Client.Patch(f.ctx, f.kfdef, client.MergeFrom(before))
	}))
}

func (f *fixture) until(matches func(*kfdefv1.KfDef) bool) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		if err := f.read(); err != nil || matches(f.kfdef) {
			return err
		}
		return fmt.Errorf("the status is\n%.6000s", f.text(f.kfdef.Status))
	})
}

// await waits until a condition of the current generation has a reason, and a message with each part.
func (f *fixture) await(conditionType, reason string, parts ...string) {
	f.t.Helper()
	f.until(func(k *kfdefv1.KfDef) bool {
		c := condition.Find(k.Status.Conditions, conditionType)
		matches := c != nil && c.Reason == reason && c.ObservedGeneration == k.Generation
		for _, part := range parts {
			matches = matches && strings.Contains(c.Message, part)
		}
		return matches
	})
}

func (f *fixture) awaitReady() { f.t.Helper(); f.await(condition.Ready, "Ready") }

func (f *fixture) text(value any) string {
	data, err := yaml.Marshal(value)
	harness.Check(f.t, err)
	return string(data)
}

// uninstall deletes the KfDef, and waits until it is gone.
func (f *fixture) uninstall() {
	f.t.Helper()
	harness.Check(f.t, f.Client.Delete(f.ctx, f.kfdef))
	f.awaitGone()
}

func (f *fixture) awaitGone() {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		if err := f.read(); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the KfDef is still there (%w):\n%s", err, f.text(f.kfdef.Status.Conditions))
		}
		return nil
	})
}

// object decodes a manifest. Its namespace is the fixture's by default.
func (f *fixture) object(manifest string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	harness.Check(f.t, yaml.Unmarshal([]byte(manifest), &u.Object))
	if u.GetNamespace() == "" {
		u.SetNamespace(f.namespace)
	}
	return u
}

func (f *fixture) add(manifest string) {
	f.t.Helper()
	harness.Eventually(f.t, func() error { return f.Client.Create(f.ctx, f.object(manifest)) })
}

// live returns the object that a manifest names, or nil.
func (f *fixture) live(manifest string) *unstructured.Unstructured {
	f.t.Helper()
	u := f.object(manifest)
	err := f.Client.Get(f.ctx, client.ObjectKeyFromObject(u), u)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	harness.Check(f.t, err)
	return u
}

func (f *fixture) patch(manifest, patch string) {
	f.t.Helper()
	harness.Check(f.t, f.Client.Patch(f.ctx, f.object(manifest), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// expect checks that each object exists, or that none does.
func (f *fixture) expect(exists bool, manifests ...string) {
	f.t.Helper()
	for _, manifest := range manifests {
		if u := f.live(manifest); (u != nil && u.GetDeletionTimestamp() == nil) != exists {
			f.t.Errorf("exists should be %t: %s", exists, manifest)
		}
	}
}

// awaitText waits until an object's YAML has a part, or with "", until it is gone.
func (f *fixture) awaitText(manifest, part string) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		u := f.live(manifest)
		if (u == nil) != (part == "") || !strings.Contains(f.text(u), part) {
			return fmt.Errorf("waiting for %q in\n%s", part, f.text(u))
		}
		return nil
	})
}

// tenant returns a user with the role edit in the fixture's namespace, and permission to write KfDefs there.
func (f *fixture) tenant() *harness.Access {
	f.add(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: kfdefs},
  rules: [{apiGroups: [kfdef.apps.kubeflow.org], resources: [kfdefs, kfdefs/status], verbs: ["*"]}]}`)
	f.add(binding("Role", "kfdefs", "User", "tenant"))
	f.add(binding("ClusterRole", "edit", "User", "tenant"))
	user := f.As(f.t, "tenant")
	harness.Eventually(f.t, func() error { return user.Client.List(f.ctx, &corev1.SecretList{}, client.InNamespace(f.namespace)) })
	return user
}

// expectNoLeak fails the test if a secret is in the status, the Events or the log.
func (f *fixture) expectNoLeak(secret string) {
	f.t.Helper()
	var events corev1.EventList
	harness.Eventually(f.t, func() error {
		if err := f.Client.List(f.ctx, &events, client.InNamespace(f.namespace)); err != nil || len(events.Items) > 0 {
			return err
		}
		return errors.New("there are no Events")
	})
	for place, text := range map[string]string{"status": f.text(f.kfdef.Status), "Events": f.text(events), "log": f.server.Log()} {
		if strings.Contains(text, secret) {
			f.t.Errorf("%s is in the %s", secret, place)
		}
	}
}

// markPodsReady does what a kubelet would for the pods of a namespace, and returns how many it changed.
func (f *fixture) markPodsReady(namespace string) int {
	return f.markMatchingPodsReady(client.InNamespace(namespace))
}

func (f *fixture) markMatchingPodsReady(selector client.ListOption) (marked int) {
	var pods corev1.PodList
	harness.Check(f.t, f.Client.List(f.ctx, &pods, selector))
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodPending {
			continue
		}
		pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		// Callers repeat this until they see the effect.
		if f.Client.Status().Update(f.ctx, &pod) == nil {
			marked++
		}
	}
	return marked
}

// awaitHealthy starts the pods of the fixture's namespace until the KfDef is ready.
func (f *fixture) awaitHealthy() {
	f.t.Helper()
	f.until(func(k *kfdefv1.KfDef) bool {
		f.markPodsReady(f.namespace)
		return k.Status.ObservedGeneration == k.Generation && condition.IsTrue(k.Status.Conditions, condition.Ready)
	})
}

// reconcile returns after a complete reconcile that started after the call. A change of the generation clears the
// controller's cache of live objects.
func (f *fixture) reconcile() {
	f.t.Helper()
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Recreate = !k.Spec.Recreate })
	f.until(func(k *kfdefv1.KfDef) bool { return k.Status.ObservedGeneration == k.Generation })
}

// patchAs patches an object as another field manager.
func (f *fixture) patchAs(manager, manifest, patch string) {
	f.t.Helper()
	harness.Check(f.t, f.Client.Patch(f.ctx, f.object(manifest), client.RawPatch(types.StrategicMergePatchType, []byte(patch)), client.FieldOwner(manager)))
}

// kubectl runs kubectl in the fixture's namespace.
func (f *fixture) kubectl(args ...string) string {
	f.t.Helper()
	return f.Kubectl(f.t, "", append([]string{"--namespace", f.namespace}, args...)...)
}

// awaitWithout waits until an object's YAML lacks a part.
func (f *fixture) awaitWithout(manifest, part string) {
	f.t.Helper()
	harness.Eventually(f.t, func() error {
		if text := f.text(f.live(manifest)); strings.Contains(text, part) {
			return fmt.Errorf("%q is still in\n%s", part, text)
		}
		return nil
	})
}

// bind binds a PersistentVolumeClaim to a new PersistentVolume.
func (f *fixture) bind(claim string) {
	f.t.Helper()
	object, volume := f.live(claim), harness.RandomName()
	class, _, _ := unstructured.NestedString(object.Object, "spec", "storageClassName")
	f.add(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {storageClassName: %q, accessModes: [ReadWriteOnce],
  capacity: {storage: 1Ti}, hostPath: {path: /none}, claimRef: {name: %s, namespace: %s}}}`, volume, class, object.GetName(), object.GetNamespace()))
	f.awaitText("{apiVersion: v1, kind: PersistentVolume, metadata: {name: "+volume+"}}", "phase: Available")
	f.patch(claim, `{"spec":{"volumeName":"`+volume+`"}}`)
	f.awaitText(claim, "phase: Bound")
}
