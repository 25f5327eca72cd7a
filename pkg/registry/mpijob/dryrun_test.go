package mpijob

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

// testJob is a job with one of two specs. It has only a launcher, so it costs one dry run.
func testJob(namespace string, number int) *v2beta1.MPIJob {
	job := &v2beta1.MPIJob{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("job-", number)}}
	job.Spec.MPIReplicaSpecs.Launcher = &v2beta1.ReplicaSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		Containers: []corev1.Container{{Name: "l", Image: "mpi", Args: []string{fmt.Sprint("--seed=", number%2)}}},
	}}}
	v2beta1.SetDefaults(&job.Spec)
	mpi.PrepareForCreate(job, "v2beta1")
	return job
}

func hostReturning(answer *error) (*dryRunner, *clienttesting.Fake) {
	host := &clienttesting.Fake{}
	host.AddReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, &corev1.Pod{}, *answer })
	return newDryRunner(&fake.FakeCoreV1{Fake: host}, func() bool { return true }, mpi.Options{}), host
}

func TestEachSpecCostsOneDryRunPerNamespace(t *testing.T) {
	runner, host := hostReturning(new(error))
	for number := range 50 {
		runner.admit(t.Context(), testJob("a", number), nil)
		runner.admit(t.Context(), testJob("b", number), nil)
		runner.admit(t.Context(), testJob("unchanged", number), testJob("unchanged", number))
	}
	if calls := len(host.Actions()); calls != 4 {
		t.Errorf("%d dry runs, want 4", calls)
	}
}

func TestASweepSharesADryRunUntilThereIsAPolicy(t *testing.T) {
	runner, host := hostReturning(new(error))
	hasPolicies := false
	runner.hasPolicies = func() bool { return hasPolicies }
	expect := func(want int, variable corev1.EnvVar) {
		t.Helper()
		for number := range 2 {
			job := testJob("a", number)
			job.Spec.MPIReplicaSpecs.Launcher.Template.Spec.Containers[0].Env = []corev1.EnvVar{variable}
			runner.admit(t.Context(), job, nil)
		}
		if calls := len(host.Actions()); calls != want {
			t.Errorf("%d dry runs with %v, want %d", calls, variable, want)
		}
		host.ClearActions()
	}
	expect(1, corev1.EnvVar{Name: "RATE", Value: "0.1"})
	expect(0, corev1.EnvVar{Name: "RATE", Value: "0.2"})
	expect(1, corev1.EnvVar{Name: "RATE", Value: "$(RATE)"})
	expect(1, corev1.EnvVar{Name: "RATE"})
	expect(1, corev1.EnvVar{Name: "A=B", Value: "0.1"})
	hasPolicies = true
	expect(2, corev1.EnvVar{Name: "RATE"})
}

func TestOnlyInvalidRejectsAndIsNotCached(t *testing.T) {
	answer := error(apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "p", nil))
	runner, _ := hostReturning(&answer)
	if found := runner.admit(t.Context(), testJob("a", 1), nil); len(found.Errors) != 1 || found.Errors[0].Field != "spec.mpiReplicaSpecs.Launcher.template" {
		t.Errorf("a policy's rejection gave %v", found)
	}
	answer = errors.New("timed out")
	if found := runner.admit(t.Context(), testJob("a", 3), nil); len(found.Errors) > 0 || !strings.Contains(fmt.Sprint(found.Warnings), "timed out") {
		t.Errorf("a time-out gave %v", found)
	}
}

func TestAnInjectedFSGroupIsAWarning(t *testing.T) {
	runner, host := hostReturning(new(error))
	host.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, &corev1.Pod{Spec: corev1.PodSpec{SecurityContext: &corev1.PodSecurityContext{FSGroup: new(int64(1337))}}}, nil
	})
	if found := runner.admit(t.Context(), testJob("a", 1), nil); !strings.Contains(fmt.Sprint(found.Warnings), "adds an fsGroup") {
		t.Errorf("got %v", found)
	}
}
