package apiserver_test

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

// stored reads the present state of an object.
func stored(t *testing.T, access *harness.Access, object *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	current := object.DeepCopy()
	harness.Check(t, access.Client.Get(context.Background(), client.ObjectKeyFromObject(object), current))
	return current
}

func TestKubectlCanUseEveryVerb(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) {
		object, name := kind.Example(t, namespace, "demo"), kind.String()+"/demo"
		// Edit makes the nth of a series of valid changes to the spec.
		edited := func(n int64) string { return harness.JSON(t, kind.Edit(t, object, n)) }
		kubectl := func(stdin string, args ...string) string {
			t.Helper()
			printed := access.Kubectl(t, stdin, append([]string{"-n", namespace}, args...)...)
			if strings.Contains(printed, "error calculating patch") {
				t.Errorf("kubectl %v fell back to a merge patch:\n%s", args, printed)
			}
			return printed
		}
		generation := int64(0)
		changes := func(stdin string, args ...string) {
			t.Helper()
			kubectl(stdin, args...)
			if generation++; stored(t, access, object).GetGeneration() != generation {
				t.Fatalf("after kubectl %v the generation is not %d", args, generation)
			}
		}

		changes(edited(1), "create", "--save-config", "-f", "-")
		events := watchWithKubectl(t, access, namespace, kind)
		harness.Contains(t, kubectl("", "get", name, "-o", "yaml"), "apiVersion: "+kind.GroupVersion().String())
		changes(edited(2), "apply", "-f", "-")
		harness.Contains(t, kubectl(edited(2), "apply", "-f", "-"), "unchanged")
		kubectl(edited(2), "diff", "-f", "-")
		difference, _ := access.TryKubectl(t, edited(3), "diff", "-f", "-")
		harness.Contains(t, difference, "+  generation: 3")
		changes(edited(3), "apply", "--server-side", "--force-conflicts", "-f", "-")
		changes("", "patch", name, "--type", "merge", "-p", edited(4))
		changes("", "patch", name, "--type", "strategic", "-p", edited(5))
		kubectl("", "patch", name, "--type", "json", "-p", `[{"op":"add","path":"/metadata/labels","value":{"step":"patched"}}]`)

		edit := access.Command(t, "-n", namespace, "edit", name)
		edit.Env = append(edit.Env, "KUBE_EDITOR=sed -i s/patched/edited/")
		harness.Check(t, edit.Run())
		if labels := stored(t, access, object).GetLabels(); labels["step"] != "edited" {
			t.Errorf("labels after the edit: %v", labels)
		}

		kubectl("", "patch", name, "--subresource", "status", "--type", "merge", "-p", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
		kubectl("", "wait", name, "--for", "condition=Ready")
		harness.Contains(t, kubectl("", "describe", name), "Spec:")
		kubectl("", "delete", name)
		for _, want := range []string{"MODIFIED", "DELETED"} {
			for !strings.HasPrefix(events(), want) {
			}
		}
		missing, _ := access.TryKubectl(t, "", "-n", namespace, "get", name)
		harness.Contains(t, missing, `"demo" not found`)
	})
}

// watchWithKubectl returns once the existing object has been listed, with a function that waits for the next line.
func watchWithKubectl(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) func() string {
	watch := access.Command(t, "-n", namespace, "get", kind.String(), "--watch", "--output-watch-events", "--no-headers", "--request-timeout=3m")
	printed, err := watch.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, watch.Start())
	t.Cleanup(func() { _, _ = watch.Process.Kill(), watch.Wait() })
	lines := bufio.NewScanner(printed)
	next := func() string {
		if !lines.Scan() {
			t.Fatal("the watch ended early")
		}
		return lines.Text()
	}
	harness.Contains(t, next(), "ADDED", "demo")
	return next
}

func TestKubectlExplainsEveryKind(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, _ string, kind harness.Kind) {
		harness.Eventually(t, func() error {
			printed, err := access.TryKubectl(t, "", "explain", kind.Plural()+".status.conditions.reason", "--api-version", kind.GroupVersion().String())
			if err != nil || !strings.Contains(printed, "CamelCase") {
				return fmt.Errorf("kubectl explain: %w\n%s", err, printed)
			}
			return nil
		})
	})
}

func TestCategoriesAndShortNames(t *testing.T) {
	// The routes are through kube-apiserver, and straight to a server without a cluster.
	eachRoute(t, func(t *testing.T, access *harness.Access, namespace string) {
		createOneOfEach(t, access, namespace)
		for query, want := range map[string]int{"ml": 4, "all": 1, "mj": 1, "mpij": 1} {
			printed := access.Kubectl(t, "", "-n", namespace, "get", query, "-o", "name")
			if strings.Count(printed, "/demo") != want || !strings.Contains(printed, "mpijob.kubeflow.org/demo") {
				t.Errorf("kubectl get %s should list the MPIJob among %d objects:\n%s", query, want, printed)
			}
		}
		harness.Contains(t, access.Kubectl(t, "", "-n", namespace, "get", "mpijob", "demo", "-o", "yaml"), "apiVersion: kubeflow.org/v2beta1")
		harness.Contains(t, access.Kubectl(t, "", "-n", namespace, "get", "ml"), "NAME", "STATUS", "SAGEMAKER-ENDPOINT-NAME", "AGE")
	})
}

func createOneOfEach(t *testing.T, access *harness.Access, namespace string) {
	t.Helper()
	for _, kind := range harness.AllKinds {
		harness.Check(t, access.Client.Create(context.Background(), kind.Example(t, namespace, "demo")))
	}
}

func TestNamespaceWithEveryKindDeletes(t *testing.T) {
	t.Parallel()
	namespace := host().Namespace(t)
	createOneOfEach(t, host().Access, namespace)
	host().Kubectl(t, "", "delete", "namespace", namespace, "--timeout=2m")
	for _, kind := range harness.AllKinds {
		left := kind.List()
		// hosted is the mlplane server behind the cluster that host returns. Its client bypasses kube-apiserver.
		harness.Check(t, hosted().Client.List(context.Background(), left, client.InNamespace(namespace)))
		if len(left.Items) > 0 {
			t.Errorf("a %s outlived its namespace", kind.Kind)
		}
	}
}

func TestKubectlCanReadTheVersion(t *testing.T) {
	harness.Contains(t, standalone().Kubectl(t, "", "version"), "+mlplane")
}
