package kfdef

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestABrokenKfDefDoesNotBlockOthers(t *testing.T) {
	t.Parallel()
	// base builds a source repo from manifests, and installed applies it with a KfDef. claim is a PVC with a storage class.
	broken := installed(t, base(claim("data", "a")))
	broken.edit(func(k *kfdefv1.KfDef) { k.Spec.Recreate = true })
	// upgrade publishes a new version of the source, and has it fetched.
	broken.upgrade(base(claim("data", "b")))
	broken.await("Ready", "ImmutableField", "PersistentVolumeClaim "+broken.namespace+"/data", kfdefv1.RecreateAnnotation)
	harness.Contains(t, broken.text(broken.live(claim("data", "a"))), "storageClassName: a")

	hanging, abandoned := newFixture(t, nil), make(chan struct{}, 10)
	hanging.respond(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done(); abandoned <- struct{}{} })
	hanging.create(hanging.Access)
	hanging.until(func(*kfdefv1.KfDef) bool { return hanging.requests.Load() > 0 })

	installed(t, base(demo)).await("Available", "Ready")
	if len(abandoned) > 0 {
		t.Error("the healthy KfDef waited until the hanging download had ended")
	}
	hanging.uninstall()
	broken.uninstall()
}

func TestRemovedAPIsAreListedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo,
		"{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: olds.example.com}}",
		"{apiVersion: rbac.authorization.k8s.io/v1beta1, kind: Role, metadata: {name: old}}",
		"{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: old}}",
		"{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: old}}",
	))
	f.create(f.Access)
	f.await("Ready", "APINotServed", "CustomResourceDefinition olds.example.com", "use rbac.authorization.k8s.io/v1")
	got := map[string]string{}
	for _, object := range f.kfdef.Status.UnservedObjects {
		got[object.Kind] = object.Replacement
	}
	if diff := cmp.Diff(map[string]string{
		"CustomResourceDefinition": "apiextensions.k8s.io/v1", "Role": "rbac.authorization.k8s.io/v1", "Ingress": "networking.k8s.io/v1", "PodSecurityPolicy": "",
	}, got); diff != "" {
		t.Error(diff)
	}
	f.expect(false, demo)
	f.upgrade(base(demo))
	f.awaitReady()
	if len(f.kfdef.Status.UnservedObjects) > 0 {
		t.Errorf("still listed: %v", f.kfdef.Status.UnservedObjects)
	}
}

func TestADeletedCRDIsRestoredWithItsObjects(t *testing.T) {
	t.Parallel()
	crd, object := widgetCRD("restored", "Cluster"), widget("restored", "w")
	f := installed(t, base(object, crd))
	uid := string(f.live(object).GetUID())
	harness.Check(t, f.Client.Delete(f.ctx, f.object(crd)))
	f.until(func(k *kfdefv1.KfDef) bool {
		// The inventory lists the objects that the KfDef manages.
		return k.Status.Inventory[1].UID != uid && k.Status.Inventory[1].UID != ""
	})
	f.awaitReady()
	harness.Check(t, f.Client.Delete(f.ctx, f.object(object)))
	f.awaitText(object, "name: w")
	f.uninstall()
	f.expect(false, crd)
}

func TestAnImmutableFieldIsNamedAndRecreationIsOptIn(t *testing.T) {
	t.Parallel()
	f := installed(t, base(web))
	uid := f.live(web).GetUID()
	relabelled := repo{"app/base/kustomization.yaml": "{resources: [objects.yaml], commonLabels: {rev: two}}"}
	f.upgrade(base(strings.Replace(web, "name: web, image", "name: Not_Valid, image", 1)).With(relabelled))
	f.await("Ready", "ImmutableField", "Deployment "+f.namespace+"/web", "spec.selector", "spec.recreate")

	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Recreate = true })
	f.await("Ready", "Refused", "Not_Valid")
	if f.live(web).GetUID() != uid {
		t.Error("it was deleted, though its replacement is invalid")
	}
	f.upgrade(base(web).With(relabelled))
	f.awaitText(web, "rev: two")
}

func admitAll(observe func(*admissionv1.AdmissionRequest)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			observe(review.Request)
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
			_ = json.NewEncoder(w).Encode(review)
		}
	}
}

// webhookFor validates the creation of widgets in GROUP.example.com. Test servers all have the certificate of trusted.
func webhookFor(group, url string, trusted *httptest.Server) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s},
  webhooks: [{name: %[1]s.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: %[2]q, caBundle: %[3]s},
    rules: [{apiGroups: [%[1]s.example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE]}]}]}`,
		group, url, base64.StdEncoding.EncodeToString(certificateOf(trusted)))
}

func TestACustomResourceWaitsForItsCRDAndWebhook(t *testing.T) {
	t.Parallel()
	webhook := httptest.NewUnstartedServer(admitAll(func(*admissionv1.AdmissionRequest) {}))
	twin := httptest.NewTLSServer(nil)
	twin.Close()
	webhook.Listener.Close()
	address := fmt.Sprint("127.0.0.1:", harness.FreePort(t))
	f := newFixture(t, base(widget("late", "w"), webhookFor("late", "https://"+address, twin), widgetCRD("late", "Namespaced")).With(repo{
		"later/kustomization.yaml": "resources: [cm.yaml]", "later/cm.yaml": demo,
	}))
	f.kfdef.Spec.Applications = append(f.kfdef.Spec.Applications, application("later", "later"))
	f.create(f.Access)
	f.await("Reconciling", "WaitingForWebhook", "Widget "+f.namespace+"/w")
	f.expectConditions(false, false)
	if apps := f.kfdef.Status.Applications; apps[0].State != kfdefv1.ApplicationPending || apps[0].Objects != 3 || apps[1].State != kfdefv1.ApplicationReady {
		t.Errorf("%+v", apps)
	}

	var err error
	webhook.Listener, err = net.Listen("tcp", address)
	harness.Check(t, err)
	webhook.StartTLS()
	defer webhook.Close()
	f.awaitReady()
	f.uninstall()
}

func TestAPatchMayHaveAnyName(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(demo).With(repo{
		"app/overlays/x/kustomization.yaml": "{bases: [../../base], patchesStrategicMerge: [other-name.yaml]}",
		"app/overlays/x/other-name.yaml":    configMap("demo", "a: patched"),
	}))
	f.kfdef.Spec.Applications[0].KustomizeConfig.Overlays = []string{"x"}
	f.create(f.Access)
	f.awaitText(demo, "a: patched")
}

func TestDriftIsRepairedUnlessSuspended(t *testing.T) {
	t.Parallel()
	f := installed(t, base(demo))
	harness.Check(t, f.Client.Delete(f.ctx, f.object(demo)))
	f.awaitText(demo, "a: one")
	f.patch(demo, `{"metadata":{"labels":null,"annotations":null}}`)
	f.awaitText(demo, "kfdef-instance: k."+f.namespace)

	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = true })
	f.await("Ready", "Suspended")
	f.patch(demo, `{"data":{"a":"drifted"}}`)
	// The new generation proves that the controller has reconciled since the drift.
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Recreate = true })
	f.await("Ready", "Suspended")
	harness.Contains(t, f.text(f.live(demo)), "a: drifted")
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = false })
	f.awaitText(demo, "a: one")
}

func TestAnAutoscalerKeepsItsReplicas(t *testing.T) {
	t.Parallel()
	counted := strings.Replace(web, "spec: {", "spec: {replicas: 1, ", 1)
	f := installed(t, base(counted))
	harness.Check(t, f.Client.SubResource("scale").Patch(f.ctx, f.object(web), merge(`{"spec":{"replicas":2}}`), client.FieldOwner("kubectl")))
	f.awaitText(web, "\n  replicas: 1\n  revisionHistoryLimit")
	f.add(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {minReplicas: 3, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	f.awaitText(web, "\n  replicas: 3\n  revisionHistoryLimit")
	f.upgrade(base(strings.Replace(counted, "busybox:1", "busybox:2", 1)))
	f.awaitText(web, "busybox:2")
	harness.Contains(t, f.text(f.live(web)), "\n  replicas: 3\n  revisionHistoryLimit")
}

// A field is contested if another controller keeps changing it.
func TestContestedFieldsAreReportedAndRateLimited(t *testing.T) {
	t.Parallel()
	f := installed(t, base(demo))
	f.until(func(k *kfdefv1.KfDef) bool {
		harness.Check(t, f.Client.Patch(f.ctx, f.object(demo), merge(`{"data":{"a":"other"}}`), client.FieldOwner("other-controller")))
		return k.Status.Applications[0].Reason == "Contested"
	})
	harness.Contains(t, f.kfdef.Status.Applications[0].Message, "other-controller keeps changing it")
}

func TestTwoKfDefsThatClaimOneObjectDoNotFight(t *testing.T) {
	t.Parallel()
	first := installed(t, base(demo))
	second := newFixture(t, base(configMap("demo", "a: two")))
	second.namespace, second.kfdef.Namespace, second.kfdef.Name = first.namespace, first.namespace, "second"
	version := first.live(demo).GetResourceVersion()
	second.create(second.Access)
	second.await("Ready", "Conflict", "ConfigMap "+first.namespace+"/demo", "KfDef "+first.namespace+"/k")
	if first.live(demo).GetResourceVersion() != version {
		t.Error("the second KfDef wrote the first's object")
	}

	uid := first.live(demo).GetUID()
	first.uninstall()
	second.awaitReady()
	if live := second.live(demo); live.GetUID() != uid || !strings.Contains(second.text(live), "a: two") {
		t.Errorf("the shared object was not handed over:\n%s", second.text(live))
	}
	second.uninstall()
	second.expect(false, demo)
}

func TestTakingOverFromKfctlRestartsNothingAndOwnsItsFields(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(web, demo))
	mark := map[string]string{"kfctl.kubeflow.io/kfdef-instance": "k." + f.namespace}
	byODH, byKfctl := f.object(configMap("demo", "a: one, dropped: x")), f.object(web)
	byODH.SetAnnotations(mark)
	harness.Check(t, f.Client.Apply(f.ctx, client.ApplyConfigurationFromUnstructured(byODH), client.FieldOwner("application/apply-patch+yaml")))
	byKfctl.SetAnnotations(mark)
	byKfctl.SetLabels(map[string]string{"dropped": "x"})
	harness.Check(t, f.Client.Create(f.ctx, byKfctl, client.FieldOwner("kfctl")))

	f.create(f.Access)
	f.await("Applied", "Applied")
	taken := f.live(web)
	if diff := cmp.Diff(byKfctl.Object["spec"], taken.Object["spec"]); diff != "" || taken.GetUID() != byKfctl.GetUID() {
		t.Errorf("the Deployment was changed or replaced: %s", diff)
	}
	if text := f.text(taken) + f.text(f.live(demo)); strings.Contains(text, "dropped") {
		t.Errorf("a field that left the manifests stayed:\n%s", text)
	}
	f.uninstall()
	f.expect(false, web, demo)
}

func TestOpenDataHubLabelsAndGeneratedSecrets(t *testing.T) {
	t.Parallel()
	configurable := func(name, value string) string {
		return configMap(name+`, labels: {opendatahub.io/configurable: "true"}`, "a: "+value)
	}
	secret := func(name, kind string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, annotations: {secret-generator.opendatahub.io/name: key,
  secret-generator.opendatahub.io/type: %s, secret-generator.opendatahub.io/complexity: "30"}}}`, name, kind)
	}
	f := installed(t, base(configurable("kept", "one"), configurable("forced", "one"), secret("a", "random"), secret("b", "oauth")))
	generated := func(name string) string {
		encoded, _, _ := unstructured.NestedString(f.live(secret(name+"-generated", "")).Object, "data", "key")
		value, err := base64.StdEncoding.DecodeString(encoded)
		harness.Check(t, err)
		return string(value)
	}
	value := generated("a")
	f.patch(configurable("forced", ""), `{"metadata":{"labels":{"opendatahub.io/force-update":"true"}}}`)
	f.upgrade(base(configurable("kept", "two"), configurable("forced", "two"), secret("a", "random"), secret("b", "oauth")))
	f.awaitText(configurable("forced", ""), "a: two")
	if len(value) != 30 || generated("a") != value || len(generated("b")) != 40 {
		t.Errorf("generated %q, then %q, and %q", value, generated("a"), generated("b"))
	}
	f.uninstall()
	harness.Contains(t, f.text(f.live(configurable("kept", ""))), "a: one")
	f.expect(false, configurable("forced", ""), secret("a-generated", ""))
}
