package mpijob

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
)

func TestAWorkerMissingOnlyFromTheCacheIsNotLost(t *testing.T) {
	w := newSimulation("v2beta1", 2, func(spec *v2beta1.MPIJobSpec) {
		spec.RunPolicy.FailurePolicy = &v2beta1.FailurePolicy{Action: v2beta1.FailureActionRestartGang}
	})
	for range 5 {
		if err := w.step(); err != nil {
			t.Fatal(err)
		}
	}
	delete(w.cached["Pod"], "demo-worker-1")
	// The argument is the number of writes before the controller crashes; -1 means that it does not.
	if err := w.reconcile(-1); err != nil {
		t.Fatal(err)
	}
	if job := w.job(); job.State() != v2beta1.JobRunning || job.Status.Attempt != (v2beta1.Attempt{WorkersInUse: 2}) {
		t.Errorf("the job has changed: %+v", job.Status)
	}
}

func TestAQuotaCostsFewRequests(t *testing.T) {
	const workers, quota = 1000, 10
	w := newSimulation("v2beta1", workers, func(*v2beta1.MPIJobSpec) {})
	w.reject = func(object client.Object) error {
		if kindOf(object) == "Pod" && len(w.live["Pod"]) >= quota {
			return apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, object.GetName(), errors.New("exceeded quota: small"))
		}
		return nil
	}
	// First the three dependencies, the launcher, and batches of 1, 2, 4 and 8 workers. Then a single worker each time.
	for _, want := range []int{4 + 15, 1, 1} {
		w.creates = 0
		w.refreshAll()
		if err := w.reconcile(-1); !apierrors.IsForbidden(err) || w.creates != want {
			t.Fatalf("%d creations and error %v, want %d and a rejection", w.creates, err, want)
		}
	}
	w.reject, w.creates = nil, 0
	for range 2 {
		w.refreshAll()
		if err := w.reconcile(-1); err != nil {
			t.Fatal(err)
		}
	}
	if len(w.live["Pod"]) != workers || w.creates != workers-quota {
		t.Errorf("%d workers after %d more creations, want %d after %d", len(w.live["Pod"]), w.creates, workers, workers-quota)
	}
}

func TestAnInvalidJobMigratedFromACRDIsReported(t *testing.T) {
	for field, customize := range map[string]func(*v2beta1.MPIJobSpec){
		"Launcher":        func(spec *v2beta1.MPIJobSpec) { spec.MPIReplicaSpecs.Launcher = nil },
		"Worker.replicas": func(spec *v2beta1.MPIJobSpec) { spec.MPIReplicaSpecs.Worker.Replicas = new(int32(2e9)) },
	} {
		w := newSimulation("v2beta1", 1, customize)
		if err := w.reconcile(-1); err != nil {
			t.Fatal(err)
		}
		stalled := condition.Find(w.job().Status.Conditions, condition.Stalled)
		if stalled == nil || stalled.Reason != "InvalidSpec" || !strings.Contains(stalled.Message, field) || w.creates > 0 {
			t.Errorf("%d creations and the status %+v", w.creates, w.job().Status)
		}
	}
}
