package apiserver_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

// eventuallyRejected waits until the server enforces an admission rule of the host cluster.
func eventuallyRejected(t *testing.T, object *unstructured.Unstructured, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		err := host().Client.Create(ctx, object.DeepCopy(), client.DryRunAll)
		if err == nil || !strings.Contains(err.Error(), reason) {
			return errors.Join(fmt.Errorf("not rejected with %q", reason), err)
		}
		return nil
	})
}

func TestNamespaceLifecycleApplies(t *testing.T) {
	eventuallyRejected(t, harness.KfDef.Example(t, "absent", "demo"), `namespaces "absent" not found`)

	namespace := host().Namespace(t)
	withFinalizer := harness.KfDef.Example(t, namespace, "with-finalizer")
	withFinalizer.SetFinalizers([]string{"example.com/hold"})
	harness.Check(t, host().Client.Create(ctx, withFinalizer))
	host().Kubectl(t, "", "delete", "namespace", namespace, "--wait=false")
	eventuallyRejected(t, harness.KfDef.Example(t, namespace, "demo"), "being terminated")
}

func TestObjectCountQuotaApplies(t *testing.T) {
	t.Parallel()
	namespace := host().Namespace(t)
	// The host counts a kind once it has discovered it, and resyncs a quota only minutes later.
	harness.Eventually(t, func() error {
		host().Kubectl(t, "", "-n", namespace, "delete", "quota", "jobs", "--ignore-not-found")
		host().Kubectl(t, "", "-n", namespace, "create", "quota", "jobs", "--hard", "count/mpijobs.kubeflow.org=1")
		_, err := host().TryKubectl(t, "", "-n", namespace, "wait", "quota/jobs", "--timeout=5s", "--for", `jsonpath={.status.used.count/mpijobs\.kubeflow\.org}=0`)
		return err
	})
	harness.Eventually(t, func() error { return host().Client.Create(ctx, harness.MPIJob.Example(t, namespace, "first")) })
	eventuallyRejected(t, harness.MPIJob.In("v1").Example(t, namespace, "second"), "exceeded quota")
}

// matchJobs selects the MPIJobs of one namespace, as v2beta1, the way Kueue does.
func matchJobs(rulesKey, namespace string) string {
	return fmt.Sprintf(`"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": %q}},
		%q: [{"apiGroups": ["kubeflow.org"], "apiVersions": ["v2beta1"], "resources": ["mpijobs"], "operations": ["CREATE"]}]`, namespace, rulesKey)
}

func TestValidatingPoliciesApply(t *testing.T) {
	namespace := host().Namespace(t)
	host().Kubectl(t, fmt.Sprintf(`
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": %[1]q},
 "spec": {"matchConstraints": {%[2]s},
          "validations": [{"expression": "object.spec.mpiReplicaSpecs.Worker.replicas < 10", "message": "too many workers"}]}}
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": %[1]q},
 "spec": {"policyName": %[1]q, "validationActions": ["Deny"]}}`, namespace, matchJobs("resourceRules", namespace)), "create", "-f", "-")
	old := harness.MPIJob.In("v1alpha2")
	// Edit raises the number of workers above the limit.
	eventuallyRejected(t, old.Edit(t, old.Example(t, namespace, "large"), 1), "too many workers")
	harness.Check(t, host().Client.Create(ctx, old.Example(t, namespace, "small")))
}

// labelOrReject labels each job with the version that it saw, and rejects the one named "unwanted".
func labelOrReject(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var object metav1.PartialObjectMetadata
	if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &object) != nil {
		http.Error(w, "not a review", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if r.URL.Path == "/mutating" {
		review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		review.Response.Patch = fmt.Appendf(nil, `[{"op":"add","path":"/metadata/labels","value":{"seen":%q}}]`, object.GroupVersionKind().Version)
	} else if object.Name == "unwanted" {
		review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: "unwanted, and seen as " + object.Labels["seen"]}
	}
	_ = json.NewEncoder(w).Encode(review) // A failure shows at the caller.
}

func TestWebhooksAreCalledInTheirOwnVersion(t *testing.T) {
	namespace := host().Namespace(t)
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey("hook."+namespace+".svc", nil, nil)
	harness.Check(t, err)
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	harness.Check(t, err)
	webhook := httptest.NewUnstartedServer(http.HandlerFunc(labelOrReject))
	webhook.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	webhook.StartTLS()
	defer webhook.Close()

	host().Kubectl(t, "", "-n", namespace, "create", "service", "externalname", "hook", "--external-name", "localhost")
	for _, phase := range []string{"Mutating", "Validating"} {
		host().Kubectl(t, fmt.Sprintf(`
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "%[1]sWebhookConfiguration", "metadata": {"name": %[2]q},
 "webhooks": [{"name": "jobs.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"], %[3]s,
   "clientConfig": {"service": {"namespace": %[2]q, "name": "hook", "path": "/%[6]s", "port": %[4]d}, "caBundle": %[5]q}}]}`,
			phase, namespace, matchJobs("rules", namespace), webhook.Listener.Addr().(*net.TCPAddr).Port, base64.StdEncoding.EncodeToString(certPEM), strings.ToLower(phase)),
			"create", "-f", "-")
	}
	old := harness.MPIJob.In("v1")
	eventuallyRejected(t, old.Example(t, namespace, "unwanted"), "unwanted, and seen as v2beta1")
	job := old.Example(t, namespace, "wanted")
	harness.Check(t, host().Client.Create(ctx, job))
	if job.GetLabels()["seen"] != "v2beta1" {
		t.Errorf("the mutation was not stored: %v", job.GetLabels())
	}
}

// The policy names neither the scale subresource nor the version through which the job is scaled.
const workerLimitPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: worker-limit}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {limited: "true"}}
    resourceRules:
    - {apiGroups: [kubeflow.org], apiVersions: [v1], resources: [mpijobs], operations: [CREATE, UPDATE]}
  validations:
  - {expression: object.spec.mpiReplicaSpecs.Worker.replicas <= 4, message: at most 4 workers}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: worker-limit}
spec: {policyName: worker-limit, validationActions: [Deny]}
`

func TestPoliciesOnJobsApplyToScale(t *testing.T) {
	t.Parallel()
	namespace := host().Namespace(t)
	host().Kubectl(t, workerLimitPolicy, "create", "-f", "-")
	job := harness.MPIJob.Example(t, namespace, "limited")
	job.SetLabels(map[string]string{"limited": "true"})
	eventuallyRejected(t, harness.MPIJob.Edit(t, job.DeepCopy(), 0), "at most 4 workers")
	harness.Check(t, host().Client.Create(ctx, job))
	for _, version := range []string{"v2beta1", "v1", "v1alpha2"} {
		scale := []string{"-n", namespace, "scale", harness.MPIJob.In(version).String(), "limited", "--replicas"}
		printed, _ := host().TryKubectl(t, "", append(scale, "10")...)
		harness.Contains(t, printed, "at most 4 workers")
		host().Kubectl(t, "", append(scale, "4")...)
	}
}
