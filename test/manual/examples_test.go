package manual

import (
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mlplane/mlplane/internal/kfdef/tree/treetest"
	"github.com/mlplane/mlplane/test/harness"
)

// runElsewhere are the examples that are not manifests of one kind. Each has a test of its own, here or in test/deploy, test/mpijob, test/plugin or test/sagemaker.
var runElsewhere = []string{
	"convert/kustomization.yaml", "convert/convert.sh", "convert/job.yaml", "install/values.yaml", "kubeflow/kfdef.yaml",
	"client/main.go", "install/kustomization.yaml", "server/mpijob-defaults.yaml", "server/role-map.yaml", "sagemaker/search-to-endpoint.yaml",
}

// manifestsOf returns the examples of one kind.
func manifestsOf(t *testing.T, kind harness.Kind) []string {
	files, err := filepath.Glob(filepath.Join(examples, kind.Examples, "*.yaml"))
	harness.Check(t, err)
	return files
}

func TestEveryExampleIsListedAndRun(t *testing.T) {
	files, run := filesIn(t, examples), slices.Clone(runElsewhere)
	for _, kind := range harness.AllKinds {
		for _, file := range manifestsOf(t, kind) {
			run = append(run, path.Join(kind.Examples, filepath.Base(file)))
		}
	}
	for name := range files {
		if name == "README.md" || strings.HasPrefix(name, "kfdef/manifests/") {
			continue
		}
		if !slices.Contains(run, name) {
			t.Errorf("no test runs %s", name)
		}
		if !strings.Contains(files["README.md"], "]("+name+")") {
			t.Errorf("the index lacks %s", name)
		}
	}
}

// kubectlIn returns a kubectl for one namespace, which fails on any warning.
func kubectlIn(t *testing.T, namespace string) func(stdin string, args ...string) string {
	return func(stdin string, args ...string) string {
		t.Helper()
		return host().Kubectl(t, stdin, append([]string{"--warnings-as-errors", "--namespace", namespace}, args...)...)
	}
}

func TestMPIJobExamplesGetTheirPods(t *testing.T) {
	t.Parallel()
	kubectl := kubectlIn(t, host().Namespace(t))
	kubectl("", "apply", "-f", filepath.Join(examples, harness.MPIJob.Examples))
	kubectl("", "wait", "--timeout=2m", "--for=condition=Suspended", "mpijob/allreduce-queued")
	kubectl("", "patch", "mpijob/allreduce-queued", "--type=merge", `--patch={"spec": {"runPolicy": {"suspend": false}}}`)
	kubectl("", "wait", "--timeout=2m", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=WaitingForWorkers`, "mpijobs", "--all")

	var pods []string
	for _, job := range strings.Fields(kubectl("", "get", "mpijobs", "--output=jsonpath={.items[*].metadata.name}")) {
		pods = append(pods, "/"+job+"-launcher", "/"+job+"-worker-1")
	}
	if want := 2 * len(manifestsOf(t, harness.MPIJob)); len(pods) != want {
		t.Fatalf("two examples have the same name: %q", pods)
	}
	harness.Eventually(t, func() error { return harness.Missing(kubectl("", "get", "pods", "--output=name"), pods...) })
	harness.Contains(t, kubectl("", "get", "podgroup/allreduce-gang", "--output=yaml"), "queue: research")
}

func TestSageMakerExamplesBecomeReadyWhereTheRoleMapAllows(t *testing.T) {
	t.Parallel()
	const allowed = "platform"
	host().Kubectl(t, "", "create", "namespace", allowed)
	kubectl := kubectlIn(t, allowed)
	files := []string{"-f", filepath.Join(examples, harness.TuningJob.Examples), "-f", filepath.Join(examples, harness.HostingDeployment.Examples)}
	kubectl("", append([]string{"apply"}, files...)...)
	kubectl("", append([]string{"wait", "--timeout=2m", "--for=condition=Ready"}, files...)...)

	rejection, _ := host().TryKubectl(t, "", "apply", "-f", manifestsOf(t, harness.HostingDeployment)[0])
	harness.Contains(t, rejection, "this namespace may not use the role")
}

// serveManifests publishes the KfDefs' manifests as an archive and in a private git repository, and returns a replacer that points manifests at them.
func serveManifests(t *testing.T) *strings.Replacer {
	tree, git := treetest.Files(filesIn(t, filepath.Join(examples, "kfdef", "manifests"))), treetest.NewGit(t)
	git.Commit(t, tree)
	repository := git.Handler(t)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/manifests.tar.gz":
			_, _ = w.Write(tree.Archive("manifests/"))
		case user == "reader" && password == "a-token":
			repository.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(source.Close)
	return strings.NewReplacer("http://127.0.0.1:8879", source.URL, "https://git.example.com/ml/manifests.git", source.URL+"/o/r.git")
}

func TestKfDefExamplesAreApplied(t *testing.T) {
	t.Parallel()
	outcomes := map[string][]string{
		"basic.yaml":   {"Hello from a KfDef", "kind: Service"},
		"patched.yaml": {"Hello from a Secret", "image: mirror.example.com/busybox:1", "replicas: 3"},
		"git.yaml":     {"Hello from git", "kind: Service"},
	}
	served := serveManifests(t)
	for _, file := range manifestsOf(t, harness.KfDef) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			manifest := served.Replace(harness.Read(t, file))
			if strings.Count(manifest, "uri: ") != strings.Count(manifest, "http://127.0.0.1:") {
				t.Fatal("it has a source that this test does not serve")
			}
			kubectl := kubectlIn(t, host().Namespace(t))
			kubectl(manifest, "apply", "-f", "-")
			kubectl("", "wait", "--timeout=2m", "--for=condition=Applied", "kfdefs", "--all")
			if warnings := kubectl("", "get", "kfdefs", "--output=jsonpath={..warnings}"); warnings != "" {
				t.Errorf("parts of it have no effect: %s", warnings)
			}
			harness.Contains(t, kubectl("", "get", "configmaps,deployments,services", "--output=yaml"), outcomes[filepath.Base(file)]...)
		})
	}
}

func TestKubeflowExampleIsValid(t *testing.T) {
	t.Parallel()
	manifest := strings.Replace(harness.Read(t, filepath.Join(examples, "kubeflow", "kfdef.yaml")), "  namespace: kubeflow\n", "", 1)
	harness.Contains(t, kubectlIn(t, host().Namespace(t))(manifest, "apply", "--dry-run=server", "-f", "-"), "kubeflow created")
}

func TestInstallExampleSetsTheImageAndAFlag(t *testing.T) {
	t.Parallel()
	installed := host().Kubectl(t, "", "apply", "--server-side", "--force-conflicts", "--dry-run=server",
		"--output=yaml", "-k", filepath.Join(examples, "install"))
	for line := range strings.Lines(installed) {
		// The manifests replace the ExternalName Service of the test's own server.
		if strings.HasPrefix(line, "Warning:") && !strings.Contains(line, "spec.externalName") {
			t.Error(line)
		}
	}
	harness.Contains(t, installed, "image: registry.example/mlplane:v1", "- --gang-scheduling=volcano")
}
