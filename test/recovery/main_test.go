// Package recovery_test runs the procedures of docs/recovery.md, and checks that one failure does not spread.
package recovery_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/storage/recovery"
	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	ctx           = context.Background()
	noControllers = []string{"--controllers", "none"}
)

// runDocumented runs an mlplane command that docs/recovery.md shows, after replacing the example's names.
func runDocumented(t *testing.T, access *harness.Access, command string, replacements ...string) string {
	t.Helper()
	harness.Contains(t, harness.Read(t, harness.Path("docs", "recovery.md")), "\n"+command)
	args := strings.Fields(strings.NewReplacer(replacements...).Replace(command))[1:]
	return harness.Mlplane(t, append(args, "--kubeconfig", access.Kubeconfig)...)
}

// awaitHolds waits until `mlplane recovery` lists exactly these IDs, and each one's "STATE: DETAIL" contains the given text.
// Each entry is a hold: it keeps a restored object observe-only, or reports an orphaned resource.
func awaitHolds(t *testing.T, access *harness.Access, want map[string]string) {
	t.Helper()
	harness.Eventually(t, func() error {
		printed, err := harness.TryMlplane(t, "recovery", "-o", "json", "--kubeconfig", access.Kubeconfig)
		if err != nil {
			return err
		}
		var list recovery.List
		harness.Check(t, json.Unmarshal([]byte(printed), &list))
		for _, hold := range list.Items {
			if part, wanted := want[hold.ID]; !wanted || !strings.Contains(string(hold.State)+": "+hold.Detail, part) {
				return fmt.Errorf("%s should be %q in:\n%s", hold.ID, part, printed)
			}
		}
		if len(list.Items) != len(want) {
			return fmt.Errorf("want %v in:\n%s", want, printed)
		}
		return nil
	})
}

func get(access *harness.Access, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	current := object.DeepCopy()
	return current, access.Client.Get(ctx, client.ObjectKeyFromObject(object), current)
}

// awaitReady waits until the Ready condition of the object's current generation has every part in "STATUS REASON MESSAGE".
func awaitReady(t *testing.T, access *harness.Access, object *unstructured.Unstructured, parts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		current, err := get(access, object)
		conditions, _, _ := unstructured.NestedSlice(current.Object, "status", "conditions")
		for _, item := range conditions {
			if c := item.(map[string]any); err == nil && c["type"] == "Ready" && c["observedGeneration"] == current.GetGeneration() {
				return harness.Missing(fmt.Sprintln(c["status"], c["reason"], c["message"]), parts...)
			}
		}
		return errors.Join(err, fmt.Errorf("%s has no current Ready condition: %v", object.GetName(), conditions))
	})
}

// awaitUnavailable waits until a GET of the object returns a 503 with every part in its message. Any other response fails the test.
func awaitUnavailable(t *testing.T, access *harness.Access, object *unstructured.Unstructured, parts ...string) (message string) {
	t.Helper()
	harness.Eventually(t, func() error {
		_, err := get(access, object)
		if !apierrors.IsServiceUnavailable(err) {
			t.Fatalf("got %v, want a 503", err)
		}
		message = err.Error()
		return harness.Missing(message, parts...)
	})
	return message
}

func createPod(t *testing.T, cluster *harness.Cluster, owner *unstructured.Unstructured) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-",
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "mpi", Image: "test.local/mpi:1"}}},
	}
	harness.Eventually(t, func() error { return cluster.Client.Create(ctx, pod) })
	return pod
}

// externalEtcd is an etcd with one member, whose data directory can be swapped.
type externalEtcd struct {
	*harness.Process
	url    string
	client *clientv3.Client
}

func startEtcd(t *testing.T, dataDir string) *externalEtcd {
	t.Helper()
	e := &externalEtcd{url: fmt.Sprint("http://127.0.0.1:", harness.FreePort(t))}
	e.Process = harness.NewProcess(t, harness.Tool(t, "etcd"), "--log-level", "error", "--listen-client-urls", e.url, "--advertise-client-urls", e.url,
		"--listen-peer-urls", fmt.Sprint("http://127.0.0.1:", harness.FreePort(t)), "--data-dir", "")
	var err error
	e.client, err = clientv3.New(clientv3.Config{Endpoints: []string{e.url}, Logger: zap.NewNop()})
	harness.Check(t, err)
	t.Cleanup(func() { e.client.Close() })
	e.restartOn(t, dataDir)
	return e
}

func (e *externalEtcd) restartOn(t *testing.T, dataDir string) {
	t.Helper()
	e.Kill()
	e.Args[len(e.Args)-1] = dataDir
	e.Launch(t)
	_, err := e.client.Get(t.Context(), "ready")
	harness.Check(t, err)
}
