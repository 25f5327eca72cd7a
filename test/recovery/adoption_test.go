//go:build slow

package recovery_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

// failCRDUpdates rejects the step of a CRD migration (--adopt-crds) that follows the switch of the APIService.
const failCRDUpdates = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep-served}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apiextensions.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [customresourcedefinitions]}]
  validations: [{expression: "object.spec.versions[0].served == true", message: "must stay served"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep-served}
spec: {policyName: keep-served, validationActions: [Deny]}
`

func TestAnInterruptedCRDMigrationBlocksOnlyItsGroup(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	crd := cluster.InstallCRD(t, harness.NewCRD(harness.KfDef.Group, harness.KfDef.Kind, "v1"))
	old := harness.Create(t, cluster.Access, harness.KfDef.Example(t, "default", "old"))
	cluster.Kubectl(t, failCRDUpdates, "create", "-f", "-")
	harness.Eventually(t, func() error {
		err := cluster.Client.Patch(ctx, crd.DeepCopy(), client.RawPatch("application/json-patch+json", []byte(`[{"op":"add","path":"/spec/versions/0/served","value":false}]`)), client.DryRunAll)
		return harness.Missing(fmt.Sprint(err), "must stay served")
	})
	server := harness.NewServer(t, harness.ServerOptions{Host: cluster, Args: []string{"--adopt-crds", "--controllers", "mpijob", "--backup-interval", "1s"}})
	server.StartDirect(t)

	awaitReport(t, cluster, "v1."+harness.KfDef.Group, "failed", "must stay served")
	awaitUnavailable(t, cluster.Access, old)
	awaitDiscoveryFailure(t, cluster, harness.KfDef.Group)
	harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", "job"))
	awaitExists(t, cluster, "job-worker-0", &corev1.Pod{})
	// A backup without the unavailable group's objects would be incomplete, so it must fail visibly.
	harness.Eventually(t, func() error { return harness.Missing(server.Log(), "Scheduled backup failed") })

	cluster.Kubectl(t, failCRDUpdates, "delete", "-f", "-")
	awaitServed(t, cluster.Access, old)
	awaitDiscoveryFailure(t, cluster)
	harness.ExpectKept(t, cluster, old)
}
