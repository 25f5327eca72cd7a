package plugin

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

const oldJob = `# Needs no sshd.
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata: {name: old}
spec:
  mpiReplicaSpecs:
    Launcher:
      template: {spec: {containers: [{name: mpi, image: mpi, command: [mpirun, train], resources: {limits: {nvidia.com/gpu: 1}}}]}}
    Worker:
      replicas: 2
      template: {spec: {containers: [{name: mpi, image: mpi}]}}
`

// convert runs the plugin with no kubeconfig, and returns its standard output.
func convert(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	command := exec.Command(harness.PluginBinary(t), append([]string{"convert"}, args...)...)
	command.Stdin, command.Stderr, command.Env = strings.NewReader(stdin), t.Output(), []string{}
	printed, err := command.Output()
	harness.Check(t, err)
	return string(printed)
}

// generated matches the names and UIDs that differ between two runs of a job.
var generated = regexp.MustCompile(`(kube-api-access|launcher)-[a-z0-9]{5}\b|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// podsOf creates a job in a new namespace, and returns the labels and specs of its pods.
func podsOf(t *testing.T, manifest string) string {
	// hosted is the package's shared Kubernetes cluster, with mlplane installed.
	namespace := hosted().Namespace(t)
	var object unstructured.Unstructured
	harness.Check(t, yaml.Unmarshal([]byte(manifest), &object))
	object.SetNamespace(namespace)
	harness.Check(t, hosted().Client.Create(t.Context(), &object))
	var job v2beta1.MPIJob
	harness.Check(t, yaml.Unmarshal([]byte(harness.JSON(t, &object)), &job))
	var pods corev1.PodList
	harness.Eventually(t, func() error {
		harness.Check(t, hosted().Client.List(t.Context(), &pods, client.InNamespace(namespace)))
		if want := 1 + int(*job.Spec.MPIReplicaSpecs.Worker.Replicas); len(pods.Items) != want {
			return fmt.Errorf("%d of %d pods exist", len(pods.Items), want)
		}
		return nil
	})
	var text strings.Builder
	for _, pod := range pods.Items {
		spec, err := yaml.Marshal(pod.Spec)
		harness.Check(t, err)
		fmt.Fprintf(&text, "%s owned by a %s, labels %v\n%s", pod.Name, pod.OwnerReferences[0].Kind, pod.Labels, spec)
	}
	return generated.ReplaceAllString(strings.ReplaceAll(text.String(), namespace, "NAMESPACE"), "GENERATED")
}

func expectSamePodsAfterConversion(t *testing.T, manifest string) {
	converted := convert(t, manifest, "-f", "-")
	harness.Contains(t, converted, "kubeflow.org/v2beta1")
	if diff := cmp.Diff(podsOf(t, manifest), podsOf(t, converted)); diff != "" {
		t.Errorf("the pods differ (-original +converted):\n%s", diff)
	}
}

func TestConvertedJobsGetTheSamePods(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1", "v1alpha2"} {
		expectSamePodsAfterConversion(t, strings.Replace(oldJob, "/v1\n", "/"+version+"\n", 1))
	}
	if podsOf(t, oldJob) == podsOf(t, strings.Replace(oldJob, "/v1\n", "/v2beta1\n", 1)) {
		t.Error("changing only the apiVersion also gives the same pods, so this test cannot fail")
	}
}

func TestConvertJoinsFilesInAnyEncoding(t *testing.T) {
	t.Parallel()
	const other = `{"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob"}`
	windows := strings.ReplaceAll(oldJob, "\n", "\r\n")
	got := convert(t, "", "-f", harness.Write(t, "a.json", other), harness.Write(t, "b.yaml", utf16(t, windows, unicode.LittleEndian)))
	if want := "---\n" + other + "\n---\n" + strings.ReplaceAll(convert(t, oldJob, "-f", "-"), "\n", "\r\n"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConvertIsAKustomizeTransformer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Check(t, os.CopyFS(dir, os.DirFS(harness.Path("artifacts", "examples", "convert"))))
	harness.Check(t, os.Chmod(filepath.Join(dir, "convert.sh"), 0o700))
	build := exec.Command(harness.Tool(t, "kustomize"), "build", "--enable-alpha-plugins", "--enable-exec", dir)
	build.Env = append(os.Environ(), "PATH="+filepath.Dir(harness.PluginBinary(t))+":"+os.Getenv("PATH"))
	printed, _ := build.CombinedOutput()
	harness.Contains(t, string(printed), "apiVersion: kubeflow.org/v2beta1", "launchMode: Exec", "launcherKind: Pod")
}
