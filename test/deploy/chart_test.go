package deploy

import (
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/test/harness"
)

var chart = harness.Path("artifacts", "chart")

func tryHelm(t *testing.T, args ...string) (string, error) {
	printed, err := exec.Command(harness.Tool(t, "helm"), append(args, "--namespace", harness.SystemNamespace)...).CombinedOutput()
	return string(printed), err
}

func helm(t *testing.T, args ...string) string {
	t.Helper()
	printed, err := tryHelm(t, args...)
	if err != nil {
		t.Fatalf("helm %v: %v\n%s", args, err, printed)
	}
	return printed
}

func render(t *testing.T, args ...string) string {
	t.Helper()
	return helm(t, append([]string{"template", "mlplane", chart}, args...)...)
}

// objectsIn returns the objects of a YAML stream by kind and name.
func objectsIn(t *testing.T, stream string) map[string]*unstructured.Unstructured {
	objects, decoder := map[string]*unstructured.Unstructured{}, yaml.NewYAMLToJSONDecoder(strings.NewReader(stream))
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects
		} else if harness.Check(t, err); object.Object != nil {
			objects[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

// podIn returns the pod of the stream's StatefulSet or Deployment.
func podIn(t *testing.T, stream string) corev1.PodSpec {
	objects := objectsIn(t, stream)
	workload := objects["StatefulSet/mlplane"]
	if workload == nil {
		workload = objects["Deployment/mlplane"]
	}
	// Both kinds have the template in the same place.
	var set appsv1.StatefulSet
	harness.Check(t, yaml.Unmarshal([]byte(harness.JSON(t, workload)), &set))
	return set.Spec.Template.Spec
}

func TestChartMatchesTheKustomizeDirectories(t *testing.T) {
	for flavor, values := range map[string]string{"single": "replicas=1", "ha": "externalEtcd.secretName=mlplane-etcd"} {
		t.Run(flavor, func(t *testing.T) {
			built, err := exec.Command(harness.Tool(t, "kubectl"), "kustomize", harness.Path("artifacts", "deploy", flavor)).Output()
			harness.Check(t, err)
			rendered := render(t, "--set", values)
			fromChart := objectsIn(t, rendered)
			for name, want := range objectsIn(t, string(built)) {
				if slices.Contains([]string{"Namespace", "PersistentVolumeClaim", "Deployment"}, want.GetKind()) {
					continue
				}
				got := fromChart[name]
				if got == nil {
					t.Errorf("the chart lacks %s", name)
					continue
				}
				for _, label := range []string{"app.kubernetes.io/managed-by", "app.kubernetes.io/component"} {
					unstructured.RemoveNestedField(got.Object, "metadata", "labels", label)
				}
				unstructured.RemoveNestedField(got.Object, "metadata", "labels", "app.kubernetes.io/name")
				unstructured.RemoveNestedField(want.Object, "metadata", "labels", "app.kubernetes.io/name")
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%s (-kustomize +chart):\n%s", name, diff)
				}
			}
			expectSamePod(t, podIn(t, string(built)), podIn(t, rendered))
		})
	}
}

// expectSamePod allows the chart more arguments and ports, its own placement, and its own way to provide volumes and variables.
func expectSamePod(t *testing.T, want, got corev1.PodSpec) {
	for _, arg := range want.Containers[0].Args {
		if !slices.Contains(got.Containers[0].Args, strings.Replace(arg, "$(IMAGE)", want.Containers[0].Image, 1)) {
			t.Errorf("the chart lacks the argument %s", arg)
		}
	}
	for _, pod := range []*corev1.PodSpec{&want, &got} {
		pod.Affinity, pod.TopologySpreadConstraints, pod.Volumes, pod.TerminationGracePeriodSeconds = nil, nil, nil, nil
		server := &pod.Containers[0]
		server.Args, server.Env, server.Ports, server.StartupProbe.FailureThreshold = nil, nil, server.Ports[:1], 0
		slices.SortFunc(server.VolumeMounts, func(a, b corev1.VolumeMount) int { return strings.Compare(a.Name, b.Name) })
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the pod (-kustomize +chart):\n%s", diff)
	}
}

func TestEveryValueGivesValidObjects(t *testing.T) {
	values := harness.Path("artifacts", "examples", "install", "values.yaml")
	cluster().Kubectl(t, "", "apply", "--server-side", "-f", harness.Path("artifacts", "deploy", "base", "namespace.yaml"))
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		cluster().InstallCRD(t, harness.NewCRD("monitoring.coreos.com", kind, "v1"))
	}
	helm(t, "lint", "--strict", chart, "--values", values)
	// With adoption, mlplane takes over from the CRDs that it replaces.
	for _, more := range []string{"replicas=5", "externalEtcd.secretName=etcd", "adoption.enabled=true,adoption.dropVersions={kubeflow.org/v1}"} {
		rendered := render(t, "--values", values, "--set", more)
		harness.Eventually(t, func() error {
			printed, err := harness.NewAccess(t, cluster().Kubeconfig).TryKubectl(t, rendered, "apply", "--server-side", "--force-conflicts", "--dry-run=server", "--warnings-as-errors", "-f", "-")
			return errors.Join(err, harness.Missing(printed, "clusterrole.rbac.authorization.k8s.io/mlplane-kfdef ", "servicemonitor", "prometheusrule", "configmap/mlplane-dashboard"))
		})
		harness.Contains(t, rendered, "eks.amazonaws.com/role-arn", "registry.example/mlplane:v1", "--image-pull-secrets=registry", `"key":"dedicated"`, "--gang-scheduling=volcano")
		if printed, err := exec.Command(harness.Binary(t), append(podIn(t, rendered).Containers[0].Args, "--help")...).CombinedOutput(); err != nil {
			t.Errorf("the binary rejects the arguments: %v\n%s", err, printed)
		}
	}
}

func TestWrongValuesAreRejected(t *testing.T) {
	for values, want := range map[string]string{
		"replica=3": "replica", "replicas=2": "must be 1, 3 or 5", "apiGroups={kubeflow}": "/apiGroups/0",
		"image.repository=example:5000/mlplane:v1": "/image/repository",
		"persistence.size=8GB":                     "/persistence/size", "adoption.dropVersions={v1}": "/adoption/dropVersions/0",
	} {
		if printed, err := tryHelm(t, "template", "mlplane", chart, "--set", values); err == nil || !strings.Contains(printed, want) {
			t.Errorf("%s: want an error with %q, got %v: %.300s", values, want, err, printed)
		}
	}
}

// OpenShift's restricted-v2 constraint rejects a pod that asks for a UID or an fsGroup outside its namespace's range.
func TestPodsLeaveTheirIDsToOpenShift(t *testing.T) {
	overlay := install(t, "single", "components: [deploy/openshift]").Spec
	for name, pod := range map[string]corev1.PodSpec{"chart": podIn(t, render(t, "--api-versions", "security.openshift.io/v1")), "kustomize": overlay} {
		if ids := pod.SecurityContext; ids.RunAsUser != nil || ids.RunAsGroup != nil || ids.FSGroup != nil || pod.Containers[0].SecurityContext.RunAsUser != nil {
			t.Errorf("%s: the pod has fixed IDs: %v", name, ids)
		}
		pod.Volumes = append(slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == "data" }), corev1.Volume{Name: "data"})
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: "probe"}, Spec: pod}
		harness.Eventually(t, func() error { return cluster().Client.Create(t.Context(), probe.DeepCopy(), client.DryRunAll) })
	}
}
