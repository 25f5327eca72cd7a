package mpijob

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

const podPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
  - {expression: "object.spec.serviceAccountName != 'default'", message: no default account}
  - {expression: "has(object.metadata.ownerReferences)", message: no bare pods}
  - {expression: "object.spec.containers.all(c, !has(c.command) || c.command[0] != 'miner')", message: no mining}
  - {expression: "object.metadata.name.startsWith('demo-')", message: wrong name}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`

func TestTheDryRunAgreesWithAdmissionPolicies(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	d.kubectl("", "create", "serviceaccount", "trainer")
	d.kubectl(fmt.Sprintf(podPolicy, d.namespace), "create", "-f", "-")
	harness.Eventually(t, func() error {
		printed, _ := cluster().TryKubectl(t, "", "-n", d.namespace, "run", "probe", "--image=mpi", "--dry-run=server")
		return harness.Missing(printed, "no default account")
	})
	const ownAccount = `mpiReplicaSpecs: {Launcher: {template: {spec: {serviceAccountName: trainer}}}, Worker: {template: {spec: {serviceAccountName: trainer}}}}`
	try := func(version string, spec ...string) error {
		return d.client.Create(t.Context(), d.manifest(version, spec...), client.DryRunAll)
	}
	d.expectRejection(try("v2beta1"), "no default account")
	harness.Check(t, try("v2beta1", ownAccount))
	d.expectRejection(try("v2beta1", ownAccount, `mpiReplicaSpecs: {Launcher: {template: {spec: {containers: [{name: l, image: mpi, command: [miner]}]}}}}`), "no mining")
	// A v1 job has launchMode Exec: mpirun reaches the workers by kubectl exec, not SSH.
	t.Log("under exec launch, the launcher's ServiceAccount does not exist yet")
	harness.Check(t, try("v1", `mpiReplicaSpecs: {Worker: {template: {spec: {serviceAccountName: trainer}}}}`))

	t.Log("Kueue's admission patch changes the templates")
	d.create("v2beta1", ownAccount, `runPolicy: {suspend: true}`)
	d.patch(`{runPolicy: {suspend: false}, mpiReplicaSpecs: {Worker: {template: {spec: {nodeSelector: {flavor: spot}}}}}}`)
	d.worker(1)
	d.launcher()
}

func TestPodSecurityWarningsReachTheUser(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	d.kubectl("", "label", "namespace", d.namespace, "pod-security.kubernetes.io/warn=restricted")
	harness.Eventually(t, func() error {
		return harness.Missing(d.kubectl("", "run", "probe", "--image=mpi", "--dry-run=server"), "would violate")
	})
	// The second result comes from the cache.
	for range 2 {
		harness.Contains(t, d.kubectl("apiVersion: kubeflow.org/v2beta1\nkind: MPIJob"+baseJob, "create", "--dry-run=server", "-f", "-"),
			"Warning: spec.mpiReplicaSpecs.Worker.template: would violate PodSecurity")
	}
}

func TestADuplicateVariableIsNamed(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	manifest := "apiVersion: kubeflow.org/v1\nkind: MPIJob" + strings.Replace(baseJob, "name: w,", "name: w, env: [{name: SEED, value: a}, {name: SEED, value: b}],", 1)
	printed, _ := cluster().TryKubectl(t, manifest, "-n", d.namespace, "apply", "--server-side", "-f", "-")
	const message = `env[1].name`
	harness.Contains(t, printed, message, `"SEED" is set more than once`)
	harness.Contains(t, d.kubectl(manifest, "apply", "-f", "-"), "Warning:", message, `"SEED" is set more than once`)
}
