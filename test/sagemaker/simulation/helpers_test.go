package simulation

import (
	"context"
	"os"
	"reflect"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/pkg/apis/sagemaker/validation"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

type (
	deployment = v1.HostingDeployment
	job        = v1.HyperparameterTuningJob
)

const (
	newImage    = "registry.example/model:2"
	brokenImage = "registry.example/model:broken"
)

var ctx = context.Background()

// load reads a manifest, which must be valid.
func (w *fixture) load(path string) client.Object {
	w.t.Helper()
	data, err := os.ReadFile(path)
	w.check(err)
	var obj client.Object = &job{}
	if strings.Contains(string(data), "kind: HostingDeployment") {
		obj = &deployment{}
	}
	w.check(yaml.UnmarshalStrict(data, obj))
	obj.SetNamespace("default")
	switch obj := obj.(type) {
	case *job:
		w.check(validation.ValidateTuningJob(obj).Errors.ToAggregate())
	case *deployment:
		w.check(validation.ValidateHostingDeployment(obj).Errors.ToAggregate())
	}
	return obj
}

func (w *fixture) deployment(example string) *deployment {
	return w.load(harness.Path("artifacts", "examples", "hostingdeployment", example+".yaml")).(*deployment)
}

// job returns a tuning job with 4 trials (training jobs), 2 at a time.
func (w *fixture) job() *job {
	return w.load(harness.Path("artifacts", "examples", "tuningjob", "basic.yaml")).(*job)
}

// createAndWaitReady creates a deployment, and waits until it is ready.
func (w *fixture) createAndWaitReady(d *deployment) *deployment {
	w.t.Helper()
	w.create(d)
	w.run(2 * transitionTime)
	w.expect(d, metav1.ConditionTrue, "InService")
	return d
}

// refresh reads an object again from the fake API server (w.store), and reports whether it still exists.
func (w *fixture) refresh(obj client.Object) bool {
	w.t.Helper()
	stored := reflect.New(reflect.TypeOf(obj).Elem())
	err := w.store.Get(ctx, client.ObjectKeyFromObject(obj), stored.Interface().(client.Object))
	if apierrors.IsNotFound(err) {
		return false
	}
	w.check(err)
	reflect.ValueOf(obj).Elem().Set(stored.Elem())
	return true
}

func (w *fixture) edit(obj client.Object, change func()) {
	w.t.Helper()
	if !w.refresh(obj) {
		w.t.Fatalf("%s is gone", obj.GetName())
	}
	change()
	obj.SetGeneration(obj.GetGeneration() + 1)
	w.check(w.store.Update(ctx, obj))
	w.enqueue(obj)
}

func (w *fixture) setImage(d *deployment, image string) {
	w.edit(d, func() { d.Spec.Models[0].Containers[0].Image = image })
}

func (w *fixture) delete(obj client.Object) {
	w.t.Helper()
	w.edit(obj, func() {})
	w.check(w.store.Delete(ctx, obj))
}

func conditionsOf(obj client.Object) []condition.Condition {
	if j, ok := obj.(*job); ok {
		return j.Status.Conditions
	}
	return obj.(*deployment).Status.Conditions
}

// expect checks the Ready condition of the current generation.
func (w *fixture) expect(obj client.Object, status metav1.ConditionStatus, reason string, messageParts ...string) {
	w.t.Helper()
	if !w.refresh(obj) {
		w.t.Fatalf("%s is gone", obj.GetName())
	}
	ready := condition.Find(conditionsOf(obj), condition.Ready)
	if ready == nil || ready.Status != status || ready.Reason != reason || ready.ObservedGeneration != obj.GetGeneration() ||
		slices.ContainsFunc(messageParts, func(part string) bool { return !strings.Contains(ready.Message, part) }) {
		w.t.Fatalf("Ready is %+v at generation %d, want %s, %s, %q", ready, obj.GetGeneration(), status, reason, messageParts)
	}
}

func (w *fixture) expectGone(obj client.Object) {
	w.t.Helper()
	if w.refresh(obj) {
		w.t.Fatalf("%s still exists: %+v", obj.GetName(), conditionsOf(obj))
	}
}

// expectResources counts models, configs and endpoints.
func (w *fixture) expectResources(models, configs, endpoints int) {
	w.t.Helper()
	resources := w.aws.Resources()
	equal(w, []int{len(resources.Models), len(resources.Configs), len(resources.Endpoints)}, []int{models, configs, endpoints})
}

func equal[V any](w *fixture, got, want V) {
	w.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("-want +got:\n%s", diff)
	}
}

// writesDuring returns the writes that SageMaker carried out.
func (w *fixture) writesDuring(act func()) []string {
	w.t.Helper()
	var actions []string
	for _, call := range w.callsDuring(act) {
		if call.IsWrite() && call.Applied {
			actions = append(actions, call.Action)
		}
	}
	return actions
}

func (w *fixture) callsDuring(act func()) []emulator.Call {
	w.t.Helper()
	earlier := len(w.aws.Calls())
	act()
	return w.aws.Calls()[earlier:]
}

// applied counts the calls of an action that SageMaker has carried out.
func (w *fixture) applied(action string) int {
	return len(slices.DeleteFunc(w.aws.Calls(), func(call emulator.Call) bool { return call.Action != action || !call.Applied }))
}

// fail injects an error into the actions that start with the prefix.
func (w *fixture) fail(prefix string, failure *emulator.Error) {
	w.aws.Intercept(func(call emulator.Call) emulator.Fault {
		if strings.HasPrefix(call.Action, prefix) {
			return emulator.Fault{Error: failure}
		}
		return emulator.Fault{}
	})
}

// externalClient is someone else's client of the same account.
func (w *fixture) externalClient() *sdk.Client { return w.externalSession().Client }

func (w *fixture) externalSession() *sagemaker.Session {
	w.t.Helper()
	session, err := w.connector.Connect(ctx, "default", &v1.CommonSpec{Region: "us-west-2"})
	w.check(err)
	return session
}

// eventCount empties the recorder, and counts the Events that start with this type and reason.
func (w *fixture) eventCount(prefix string) int {
	count := 0
	for len(w.events.Events) > 0 {
		if strings.HasPrefix(<-w.events.Events, prefix) {
			count++
		}
	}
	return count
}

func tags(keysAndValues ...string) []v1.Tag {
	var all []v1.Tag
	for pair := range slices.Chunk(keysAndValues, 2) {
		all = append(all, v1.Tag{Key: pair[0], Value: &pair[1]})
	}
	return all
}
