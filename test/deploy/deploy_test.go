// Package deploy tests the install manifests on a real control plane. test/e2e runs them on a node.
package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var cluster = harness.PerPackage(harness.StartCluster)

// install applies an overlay as docs/install.md shows it, and returns the pod that it describes.
// flavor is a directory of artifacts/deploy.
func install(t *testing.T, flavor string, more ...string) corev1.PodTemplateSpec {
	t.Helper()
	dir := t.TempDir()
	harness.Check(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(harness.Path("artifacts", "deploy"))))
	overlay := "resources: [deploy/" + flavor + "]\nimages: [{name: localhost/mlplane, newName: registry.example/mlplane, newTag: v9}]\n" + strings.Join(more, "\n")
	harness.Check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600))
	cluster().Kubectl(t, "", "apply", "--server-side", "--warnings-as-errors", "-k", dir)

	var deployment appsv1.Deployment
	harness.Check(t, cluster().Client.Get(t.Context(), client.ObjectKey{Namespace: harness.SystemNamespace, Name: "mlplane"}, &deployment))
	t.Cleanup(func() {
		cluster().Kubectl(t, "", "delete", "deployment/mlplane", "--namespace", harness.SystemNamespace)
	})
	return deployment.Spec.Template
}

func TestPodsAreAdmittedAndKnowTheirImage(t *testing.T) {
	for _, flavor := range []string{"single", "ha"} {
		t.Run(flavor, func(t *testing.T) {
			template := install(t, flavor)
			server := template.Spec.Containers[0]
			if want := "registry.example/mlplane:v9"; server.Image != want || template.Annotations["mlplane.io/image"] != want {
				t.Errorf("image %q and annotation %q, want both %q", server.Image, template.Annotations["mlplane.io/image"], want)
			}

			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "probe"}, Spec: template.Spec}
			harness.Eventually(t, func() error { return cluster().Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll) })
			pod.Spec.SecurityContext = nil
			err := cluster().Client.Create(t.Context(), pod, client.DryRunAll)
			harness.Contains(t, fmt.Sprint(err), `violates PodSecurity "restricted`)

			if printed, err := exec.Command(harness.Binary(t), append(server.Args, "--help")...).CombinedOutput(); err != nil {
				t.Errorf("the binary rejects its arguments: %v\n%s", err, printed)
			}
		})
	}
}

func TestRolesAreAggregated(t *testing.T) {
	install(t, "single")
	namespace := cluster().Namespace(t)
	for _, role := range []string{"view", "edit", "admin"} {
		cluster().Kubectl(t, "", "create", "rolebinding", role, "--clusterrole", role, "--user", role, "--namespace", namespace)
	}
	// No pod runs here, so a server outside the cluster takes the Service's name.
	cluster().Kubectl(t, "", "delete", "service/mlplane", "--namespace", harness.SystemNamespace)
	harness.StartServer(t, harness.ServerOptions{Host: cluster(), Args: []string{"--controllers=none"}})
	kinds := strings.Fields(cluster().Kubectl(t, "", "api-resources", "--categories=ml", "--output=name"))
	if len(kinds) != 4 {
		t.Fatalf("kinds = %v, want four", kinds)
	}
	for _, kind := range kinds {
		exceptKfDefs := map[bool]string{true: "no", false: "yes"}[strings.HasPrefix(kind, "kfdefs")]
		for _, c := range []struct{ role, verb, subresource, want string }{
			{"view", "get", "log", exceptKfDefs},
			{"view", "list", "", "yes"},
			{"edit", "create", "", exceptKfDefs},
			{"admin", "create", "", "yes"},
			{"admin", "delete", "", "yes"},
			{"view", "create", "", "no"},
			{"admin", "update", "status", "no"},
			{"admin", "adopt", "", "no"},
		} {
			harness.Eventually(t, func() error {
				// kubectl also says no by its exit code.
				answer, _ := cluster().TryKubectl(t, "", "auth", "can-i", c.verb, kind, "--subresource", c.subresource, "--as", c.role, "--namespace", namespace)
				if !strings.HasPrefix(answer, c.want) {
					return fmt.Errorf("%s %+v: got %s", kind, c, answer)
				}
				return nil
			})
		}
	}
}
