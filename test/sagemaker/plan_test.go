package sagemaker

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// tryPlan calls the plan subresource, a dry run of a reconcile, for a manifest, or with nil for the stored object.
func tryPlan(as *harness.Access, name client.ObjectKey, manifest *v1.HostingDeployment) (*v1.HostingDeploymentPlan, error) {
	return harness.Plan[v1.HostingDeploymentPlan](as, harness.HostingDeployment, name, manifest)
}

// writesSince returns the writes to resources with "planned" in their names. Other tests leave work behind.
func writesSince(aws *emulator.Emulator, earlier int) (writes []string) {
	for _, call := range aws.Calls()[earlier:] {
		if call.IsWrite() && strings.Contains(call.Name, "planned") {
			writes = append(writes, call.Action+" "+call.Name)
		}
	}
	return writes
}

func TestAPlanIsWhatTheControllerThenDoes(t *testing.T) {
	// host is the package's shared Kubernetes cluster, with mlplane and an AWS emulator.
	host := installed()
	_, d := examples(t, host.Namespace(t), "churn", "planned")
	name := client.ObjectKeyFromObject(d)
	plan := func(manifest *v1.HostingDeployment) (plan *v1.HostingDeploymentPlan, calls []string) {
		t.Helper()
		earlier := len(host.aws.Calls())
		plan, err := tryPlan(host.Access, name, manifest)
		harness.Check(t, err)
		if writes := writesSince(host.aws, earlier); len(writes) > 0 || len(plan.Problems) > 0 {
			t.Fatalf("planning wrote %q, and found %v", writes, plan.Problems)
		}
		for _, call := range plan.Calls {
			calls = append(calls, call.Action+" "+call.Resource)
		}
		return plan, calls
	}
	// A fleet is the set of instances behind an endpoint.
	if first, calls := plan(d); len(calls) != 3 || first.ReplacesFleet {
		t.Errorf("a new endpoint takes %q, and replaces a fleet: %t", calls, first.ReplacesFleet)
	}
	harness.Check(t, host.Gone(d))
	harness.Check(t, host.Client.Create(ctx, d))
	await(t, host.Access, d, &d.Status.Conditions, "InService")

	for _, c := range []struct {
		edit          func(*v1.HostingDeploymentSpec)
		calls         int
		replacesFleet bool
	}{
		{func(s *v1.HostingDeploymentSpec) {
			s.ProductionVariants[0].InitialInstanceCount, s.Tags = new(int64(2)), []v1.Tag{{Key: "team", Value: new("a")}}
		}, 4, false},
		{func(s *v1.HostingDeploymentSpec) {
			s.Models[0].Containers[0].Environment = []v1.KeyValuePair{{Name: "TOKEN", Value: new("s3cret")}}
		}, 5, true},
	} {
		before, earlier := d.DeepCopy(), len(host.aws.Calls())
		c.edit(&d.Spec)
		edit, planned := plan(d)
		if len(planned) != c.calls || edit.ReplacesFleet != c.replacesFleet || edit.Generation != d.Generation+1 {
			t.Errorf("generation %d takes %q, and replaces the fleet: %t", edit.Generation, planned, edit.ReplacesFleet)
		}
		if request := string(edit.Calls[0].Request.Raw); c.replacesFleet && !strings.Contains(request, `"TOKEN":"***"`) {
			t.Errorf("the variable is not masked in %s", request)
		}
		harness.Check(t, host.Client.Patch(ctx, d, client.MergeFrom(before)))
		await(t, host.Access, d, &d.Status.Conditions, "InService")
		if diff := cmp.Diff(planned, writesSince(host.aws, earlier)); diff != "" {
			t.Errorf("-planned +done:\n%s", diff)
		}
		if _, left := plan(nil); len(left) > 0 {
			t.Errorf("with no pending edit, the plan is %q", left)
		}
	}

	d.Spec.Region = "eu-west-1"
	if _, err := tryPlan(host.Access, name, d); !apierrors.IsInvalid(err) {
		t.Errorf("a change of region: %v", err)
	}
	host.aws.Intercept(func(emulator.Call) emulator.Fault { return emulator.Fault{Error: emulator.Throttling} })
	defer host.aws.Intercept(nil)
	if _, err := tryPlan(host.Access, name, nil); !apierrors.IsTooManyRequests(err) {
		t.Errorf("while SageMaker throttles: %v", err)
	}
}

const noNamedEndpoints = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [sagemaker.aws.amazon.com], apiVersions: [v1], operations: [CREATE], resources: [hostingdeployments]}]
  validations: [{expression: "!has(object.spec.endpointName)", message: no named endpoints}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`

func TestAPlanNeedsThePermissionsOfTheWrite(t *testing.T) {
	host := installed()
	_, d := examples(t, host.Namespace(t))
	kubectl := func(args ...string) { host.Kubectl(t, "", append([]string{"-n", d.Namespace, "create"}, args...)...) }
	kubectl("role", "writer", "--verb=create,update", "--resource=hostingdeployments")
	kubectl("role", "planner", "--verb=create,get", "--resource=hostingdeployments.sagemaker.aws.amazon.com/plan")
	kubectl("rolebinding", "writer", "--role=writer", "--user=writer", "--user=both")
	kubectl("rolebinding", "planner", "--role=planner", "--user=planner", "--user=both")
	name, both := client.ObjectKeyFromObject(d), host.As(t, "both")
	harness.Eventually(t, func() error { _, err := tryPlan(both, name, d); return err })
	for user, rejection := range map[string]string{"writer": `"hostingdeployments/plan"`, "planner": `"hostingdeployments"`} {
		_, err := tryPlan(host.As(t, user), name, d)
		harness.Contains(t, fmt.Sprint(err), "cannot create resource "+rejection)
	}
	d.Spec.EndpointName, d.Spec.AdoptExisting = "theirs", new(true)
	_, err := tryPlan(both, name, d)
	harness.Contains(t, fmt.Sprint(err), `needs the RBAC verb "adopt"`)

	d.Spec.AdoptExisting = nil
	policy := fmt.Sprintf(noNamedEndpoints, d.Namespace)
	host.Kubectl(t, policy, "create", "-f", "-")
	harness.Eventually(t, func() error {
		if _, err := tryPlan(both, name, d); !strings.Contains(fmt.Sprint(err), "no named endpoints") {
			return fmt.Errorf("the host's policy on the write is not applied: %w", err)
		}
		return nil
	})
}

func TestAPlanNeedsNeitherHostNorController(t *testing.T) {
	listener := httptest.NewServer(emulator.New(clock.RealClock{}, time.Second))
	defer listener.Close()
	standalone := harness.StartServer(t, harness.ServerOptions{Args: []string{"--controllers", "none"}, Env: []string{"AWS_ENDPOINT_URL_SAGEMAKER=" + listener.URL}})
	standalone.Kubectl(t, manifest(t, "hostingdeployment"), "create", "-f", "-")
	harness.Contains(t, standalone.Kubectl(t, "", "get", "hostingdeployment/churn", "--subresource=plan", "-o", "jsonpath={.calls[*].action}"),
		"CreateModel CreateEndpointConfig CreateEndpoint")
}

func TestThePluginPlansWhatApplyWouldDo(t *testing.T) {
	host := installed()
	namespace := host.Namespace(t)
	plan := func(code int, stdin string, args ...string) string {
		t.Helper()
		printed, err := host.TryPlugin(t, stdin, slices.Concat([]string{"plan", "-n", namespace}, args)...)
		if exit, _ := errors.AsType[*exec.ExitError](err); (err == nil) != (code == 0) || err != nil && (exit == nil || exit.ExitCode() != code) {
			t.Errorf("plan %q: got %v, want exit code %d:\n%s", args, err, code, printed)
		}
		return printed
	}
	plain := manifest(t, "hostingdeployment")
	tagged := plain + "  tags: [{key: team, value: a}]\n"
	harness.Contains(t, plan(1, tagged, "-f", "-"), "1. CreateModel churn-", "   ExecutionRoleArn:", "hostingdeployment/churn: 3 calls to SageMaker; no fleet is replaced")
	host.Kubectl(t, tagged, "-n", namespace, "apply", "-f", "-")
	host.Kubectl(t, "", "-n", namespace, "patch", "hostingdeployment/churn", "--type=merge", "-p", `{"spec": {"redeploy": "by hand"}}`)
	_, d := examples(t, namespace)
	await(t, host.Access, d, &d.Status.Conditions, "InService")

	// Applying keeps the patched field, and removes the one that has left the file.
	harness.Contains(t, plan(0, tagged, "-f", "-"), "hostingdeployment/churn: no changes")
	harness.Contains(t, plan(0, tagged, "-f", "-", "--server-side"), "no changes")
	harness.Contains(t, plan(1, plain, "-f", "-", "-o", "json"), `"kind": "HostingDeploymentPlan"`, `"action": "DeleteTags"`, `"replacesFleet": false`)
	harness.Contains(t, plan(0, "", "hostingdeployment/churn", "-o", "yaml"), "replacesFleet: false")
	harness.Contains(t, plan(1, strings.Replace(tagged, "1.7-1", "1.8", 1), "-f", "-", "--color=always"), "\x1b[33m3. UpdateEndpoint", "the fleet is replaced")

	harness.Contains(t, plan(2, plain+"  colour: red\n", "-f", "-"), `unknown field "spec.colour"`)
	harness.Contains(t, plan(2, strings.Replace(plain, "Count: 1", "Count: one", 1), "-f", "-"), "spec.productionVariants[0].initialInstanceCount")
	harness.Contains(t, plan(2, strings.Replace(plain, "name: churn", "name: other", 1)+"  endpointName: "+d.Status.EndpointName, "-f", "-"), "NameConflict", "1 problem")
	harness.Contains(t, plan(2, "", "hostingdeployment/absent"), "not found")
	harness.Contains(t, plan(2, "", "--no-such-flag"), "unknown flag")
}
