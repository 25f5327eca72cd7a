package kfdef

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
	"github.com/mlplane/mlplane/test/harness"
)

// finishJob ends the job's pod as a kubelet would, and waits until the TTL controller has deleted the job.
func (f *fixture) finishJob(phase corev1.PodPhase) {
	harness.Eventually(f.t, func() error {
		var pods corev1.PodList
		harness.Check(f.t, f.Client.List(f.ctx, &pods, client.InNamespace(f.namespace)))
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodPending {
				pod.Status.Phase = phase
				return f.Client.Status().Update(f.ctx, &pod)
			}
		}
		return fmt.Errorf("none of %d pods is pending", len(pods.Items))
	})
	f.awaitText(job(""), "")
}

func TestAJobWithATTLRunsOncePerRevision(t *testing.T) {
	t.Parallel()
	// base builds a source repo from manifests, and installed applies it with a KfDef. demo is a ConfigMap.
	f := installed(t, base(job("a:1"), demo))
	f.await("Ready", "Progressing", "Job")
	f.finishJob(corev1.PodSucceeded)
	// upgrade publishes a new revision (version) of the source, and has it fetched.
	f.upgrade(base(job("a:1"), configMap("demo", "a: two")))
	f.reconcile()
	f.awaitReady()
	f.expect(false, job(""))

	f.upgrade(base(job("a:2"), demo))
	f.finishJob(corev1.PodFailed)
	f.reconcile()
	f.await("Ready", "Unhealthy", "it failed")
	f.expect(false, job(""))
	f.requestRefetch()
	f.awaitText(job(""), "a:2")
}

func TestAnyAutoscalerMayScaleToZero(t *testing.T) {
	t.Parallel()
	// web is the manifest of a Deployment.
	counted := strings.Replace(web, "spec: {", "spec: {replicas: 1, ", 1)
	f := installed(t, base(counted))
	f.kubectl("scale", "deployment/web", "--replicas=0")
	f.awaitText(web, "\n  replicas: 1\n  revisionHistoryLimit")
	// KEDA creates an autoscaler for the range above zero, and scales to and from zero itself.
	f.add(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: keda-hpa-web},
  spec: {minReplicas: 1, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	for _, replicas := range []int{0, 4, 0} {
		f.scaleAs("keda", replicas)
		f.reconcile()
		harness.Contains(t, f.text(f.live(web)), fmt.Sprintf("\n  replicas: %d\n  revisionHistoryLimit", replicas))
	}
}

// scaleAs reads and updates the scale subresource, as KEDA's executor does.
func (f *fixture) scaleAs(manager string, replicas int) {
	harness.Eventually(f.t, func() error {
		deployment, scale := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "web"}}, &autoscalingv1.Scale{}
		harness.Check(f.t, f.Client.SubResource("scale").Get(f.ctx, deployment, scale))
		scale.Spec.Replicas = int32(replicas)
		return f.Client.SubResource("scale").Update(f.ctx, deployment, client.WithSubResourceBody(scale), client.FieldOwner(manager))
	})
}

func TestAnAddedPullSecretStays(t *testing.T) {
	t.Parallel()
	account := func(name string) string {
		return "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}, imagePullSecrets: [{name: " + name + "}]}"
	}
	f := installed(t, base(account("first")))
	f.patchAs("openshift-controller-manager", account(""), `{"imagePullSecrets": [{"name": "first"}, {"name": "robot-dockercfg-x7k2p"}, {"name": "mirror"}]}`)
	version := f.live(account("")).GetResourceVersion()
	if f.reconcile(); f.live(account("")).GetResourceVersion() != version {
		t.Errorf("it was written:\n%s", f.text(f.live(account(""))))
	}
	f.upgrade(base(account("second")))
	f.awaitText(account(""), "imagePullSecrets:\n- name: robot-dockercfg-x7k2p\n- name: second\n")
	f.patchAs("kubectl-edit", account(""), `{"imagePullSecrets": [{"name": "second"}, {"name": "by-hand"}]}`)
	f.awaitWithout(account(""), "by-hand")
}

// selectiveWebhook matches no request.
func selectiveWebhook(name, namespaceSelector string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: validation.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Ignore,
    clientConfig: {service: {namespace: none, name: none}}, namespaceSelector: {%s}}]}`, name, namespaceSelector)
}

func TestAControllerMaySetItsWebhooksFailurePolicyToFail(t *testing.T) {
	t.Parallel()
	webhook := selectiveWebhook(harness.RandomName(), "")
	const tighten = `{"webhooks": [{"name": "validation.example.com", "failurePolicy": "Fail"}]}`
	f := installed(t, base(webhook))
	f.patchAs("kubectl-edit", webhook, tighten)
	f.awaitText(webhook, "failurePolicy: Ignore")
	f.patchAs("pilot-discovery", webhook, tighten)
	f.upgrade(base(strings.Replace(webhook, "sideEffects", "timeoutSeconds: 7, sideEffects", 1)))
	f.awaitText(webhook, "timeoutSeconds: 7")
	harness.Contains(t, f.text(f.live(webhook)), "failurePolicy: Fail")
}

func TestIgnoredPathsAreLeftAlone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, base(web, configMap("demo", "a: one, b: one")))
	f.kfdef.Spec.Ignore = []kfdefv1.IgnoreRule{
		{Paths: []string{"/data/a", "/data/added"}},
		{Paths: []string{"/spec/template/spec/containers/*/image"}, Target: &kfdefv1.PatchTarget{Kind: "Deployment"}},
	}
	f.create(f.Access)
	f.awaitText(web, "busybox:1")
	f.kubectl("set", "image", "deployment/web", "web=pinned:1")
	f.patchAs("kubectl-patch", demo, `{"data": {"a": "mine", "b": "drifted", "added": "mine", "extra": "drifted"}}`)
	f.reconcile()
	harness.Contains(t, f.text(f.live(demo))+f.text(f.live(web)), "data:\n  a: mine\n  added: mine\n  b: one\nkind", "image: pinned:1")
}

func TestResumingKeepsTheRevision(t *testing.T) {
	t.Parallel()
	f := installed(t, base(demo))
	// publish changes what the source serves, without asking for a fetch.
	f.publish(base(configMap("demo", "a: two")))
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = true })
	f.await("Ready", "Suspended")
	f.edit(func(k *kfdefv1.KfDef) { k.Spec.Suspend = false })
	f.awaitReady()
	harness.Contains(t, f.text(f.live(demo)), "a: one")
}

func TestTheControlPlaneLabelNeedsAWebhookThatSelectsOnIt(t *testing.T) {
	t.Parallel()
	name := harness.RandomName()
	f := installed(t, base(selectiveWebhook(name, "")))
	if labels := f.live(namespace(f.namespace)).GetLabels(); labels["control-plane"] != "" {
		t.Errorf("the labels are %v", labels)
	}
	selecting := selectiveWebhook(name, "matchExpressions: [{key: control-plane, operator: DoesNotExist}]")
	f.upgrade(base(selecting))
	f.awaitText(namespace(f.namespace), "control-plane: kubeflow")
	f.uninstall()
	f.awaitWithout(namespace(f.namespace), "control-plane")
}

func TestADefaultedFieldDoesNotBlockARevision(t *testing.T) {
	t.Parallel()
	set := strings.Replace(web, "kind: Deployment", "kind: StatefulSet", 1)
	f := installed(t, base(web, set))
	f.publish(base(strings.Replace(web, "spec: {", "spec: {strategy: {type: Recreate}, ", 1), strings.Replace(set, "spec: {", "spec: {updateStrategy: {type: OnDelete}, ", 1)))
	f.requestRefetch()
	f.awaitText(web, "strategy:\n    type: Recreate\n")
	f.awaitText(set, "updateStrategy:\n    type: OnDelete\n")
	f.upgrade(base(web, set))
	f.awaitText(web, "type: RollingUpdate")
}

func TestManualEditsAreRepairedExceptForARestart(t *testing.T) {
	t.Parallel()
	http := service("web", "ports: [{name: http, port: 80}]")
	f := installed(t, base(web, http))
	f.kubectl("patch", "service/web", "--type=json", `--patch=[{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]`)
	f.awaitText(http, "  ports:\n  - name: http\n    port: 80\n    protocol: TCP\n    targetPort: 80\n  selector")

	f.kubectl("rollout", "restart", "deployment/web")
	f.kubectl("annotate", "deployment/web", "mlplane.io/keep=true")
	f.kubectl("patch", "deployment/web", `--patch={"spec": {"template": {"metadata": {"annotations": {"debug": "by-hand"}},
		"spec": {"containers": [{"name": "web", "command": ["by-hand"], "env": [{"name": "A", "value": "by-hand"}]}]}}}}`)
	f.patchAs("sidecar-injector", web, `{"spec": {"template": {"spec": {"containers": [{"name": "web", "env": [{"name": "INJECTED", "value": "1"}]}]}}}}`)
	f.awaitWithout(web, "by-hand")
	f.reconcile()
	generation := f.live(web).GetGeneration()
	f.reconcile()
	harness.Contains(t, f.text(f.live(web)), "kubectl.kubernetes.io/restartedAt: ", "name: INJECTED", "mlplane.io/keep: ", fmt.Sprint("generation: ", generation))
}

func TestTheLastOfARepeatedVariableWins(t *testing.T) {
	t.Parallel()
	f := installed(t, base(strings.Replace(web, "name: web, image", "name: web, env: [{name: A, value: first}, {name: A, value: last}], image", 1)))
	harness.Contains(t, f.text(f.live(web))+f.text(f.kfdef.Status.Applications), "env:\n        - name: A\n          value: last\n", "env lists A more than once")
}

func TestATokenSecretWaitsForItsServiceAccount(t *testing.T) {
	t.Parallel()
	const token = `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, annotations: {kubernetes.io/service-account.name: late}}}`
	f := installed(t, base(token))
	f.await("Ready", "WaitingForServiceAccount", "late")
	f.add("{apiVersion: v1, kind: ServiceAccount, metadata: {name: late}}")
	f.awaitReady()
	f.expect(true, token)
}
