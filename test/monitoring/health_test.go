package monitoring

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker"
	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/status/state"
	"github.com/mlplane/mlplane/test/harness"
)

func toLua(vm *lua.LState, value any) lua.LValue {
	table := vm.NewTable()
	switch typed := value.(type) {
	case string:
		return lua.LString(typed)
	case bool:
		return lua.LBool(typed)
	case int64:
		return lua.LNumber(typed)
	case []any:
		for _, item := range typed {
			table.Append(toLua(vm, item))
		}
	case map[string]any:
		for key, item := range typed {
			table.RawSetString(key, toLua(vm, item))
		}
	default:
		return lua.LNil
	}
	return table
}

// health runs a script as Argo CD does by default: in its Lua interpreter, with the object as obj, and without the string library.
func health(script string, object *unstructured.Unstructured) (string, error) {
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	lua.OpenTable(vm)
	vm.SetGlobal("obj", toLua(vm, object.Object))
	if err := vm.DoString(script); err != nil {
		return "", err
	}
	return vm.GetField(vm.Get(-1), "status").String(), nil
}

// wantedHealth follows the State column. Like a batch Job, a job is healthy only once it has succeeded.
// Broken means an error that needs attention, and Failed a permanent one.
func wantedHealth(kind harness.Kind, object *unstructured.Unstructured, current state.State) string {
	observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	isJob := kind.Kind == harness.MPIJob.Kind || kind.Kind == harness.TuningJob.Kind
	switch {
	case current == state.Suspended:
		return "Suspended"
	case current == state.Succeeded, current == state.Running && !isJob && observed == object.GetGeneration():
		return "Healthy"
	case current == state.Failed, current == state.Broken && observed == object.GetGeneration():
		return "Degraded"
	}
	return "Progressing"
}

// checkFluxStatus checks the result of the library with which Flux waits for objects.
func checkFluxStatus(t *testing.T, object *unstructured.Unstructured, current state.State) {
	result, err := kstatus.Compute(object)
	if err != nil {
		t.Error(err)
		return
	}
	ready := result.Status == kstatus.CurrentStatus
	if current == state.Succeeded && !ready || ready && slices.Contains([]state.State{state.Waiting, state.Broken, state.Failed}, current) {
		t.Errorf("%s %s is %s, and Flux sees %s", object.GetKind(), object.GetName(), current, result.Status)
	}
}

// healthChecker checks every version of every object in a namespace.
type healthChecker struct {
	mu   sync.Mutex
	seen sets.Set[string]
}

func (h *healthChecker) watch(t *testing.T, kind harness.Kind, namespace, script string) {
	events, err := running().Client.Watch(t.Context(), kind.List(), client.InNamespace(namespace))
	harness.Check(t, err)
	var done sync.WaitGroup
	t.Cleanup(done.Wait)
	done.Go(func() {
		descriptor := kinds.All.Find(kind.GroupKind())
		for event := range events.ResultChan() {
			object, ok := event.Object.(*unstructured.Unstructured)
			if !ok || object.GetKind() != kind.Kind {
				return
			}
			typed := descriptor.New()
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
				t.Error(err)
			}
			current := descriptor.State(typed)
			if got, err := health(script, object); got != wantedHealth(kind, object, current) {
				t.Errorf("%s %s is %s, and its health is %q (%v): %v", kind.Kind, object.GetName(), current, got, err, object.Object["status"])
			}
			checkFluxStatus(t, object, current)
			h.mu.Lock()
			h.seen.Insert(kind.Kind+" "+string(current), kind.Kind+" "+object.GetName()+" "+string(current))
			h.mu.Unlock()
		}
	})
}

func (h *healthChecker) await(t *testing.T, kind harness.Kind, states ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, wanted := range states {
			if !h.seen.Has(kind.Kind + " " + wanted) {
				return fmt.Errorf("no %s was %s; saw %q", kind.Kind, wanted, sets.List(h.seen))
			}
		}
		return nil
	})
}

func TestArgoCDHealthFollowsEveryState(t *testing.T) {
	t.Parallel()
	var checks corev1.ConfigMap
	harness.Check(t, yaml.UnmarshalStrict([]byte(harness.Read(t, harness.Path("artifacts", "argocd", "health.yaml"))), &checks))
	namespace, h := running().Namespace(t), &healthChecker{seen: sets.New[string]()}
	for _, kind := range harness.AllKinds {
		h.watch(t, kind, namespace, checks.Data["resource.customizations.health."+kind.Group+"_"+kind.Kind])
	}
	kfdef := func(path string) string {
		return `{repos: [{name: r, uri: "` + running().source + path + `"}], applications: [{name: app, kustomizeConfig: {repoRef: {name: r, path: app}}}]}`
	}
	job := create(t, harness.MPIJob, namespace, "good", "{}")
	pulling := create(t, harness.MPIJob, namespace, "pulling", "{}")
	create(t, harness.MPIJob, namespace, "suspended", "{runPolicy: {suspend: true}}")
	create(t, harness.MPIJob, namespace, "late", "{runPolicy: {activeDeadlineSeconds: 1}}")
	create(t, harness.HostingDeployment, namespace, "good", "{}")
	create(t, harness.HostingDeployment, namespace, rejectedName, "{}")
	create(t, harness.TuningJob, namespace, "good", "{}")
	create(t, harness.TuningJob, namespace, rejectedName, "{hyperParameterTuningJobName: "+rejectedName+"}")
	create(t, harness.TuningJob, namespace, deniedName, "{hyperParameterTuningJobName: "+deniedName+"}")
	create(t, harness.TuningJob, namespace, "unstarted", "{stop: true}")
	// These two must not complete before they are stopped.
	const long = "hyperParameterTuningJobConfig: {resourceLimits: {maxNumberOfTrainingJobs: 500, maxParallelTrainingJobs: 1}}"
	stopped := create(t, harness.TuningJob, namespace, "stopped", "{"+long+"}")
	create(t, harness.KfDef, namespace, "good", kfdef("/tree.tar.gz"))
	create(t, harness.KfDef, namespace, "absent", kfdef("/absent.tar.gz"))
	create(t, harness.TuningJob, namespace, "console", "{hyperParameterTuningJobName: console, "+long+"}")
	h.await(t, harness.TuningJob, "stopped Running", "console Running")
	console := sagemaker.New(sagemaker.Options{Region: "us-west-2", BaseEndpoint: new(running().source), Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	_, err := console.StopHyperParameterTuningJob(t.Context(), &sagemaker.StopHyperParameterTuningJobInput{HyperParameterTuningJobName: new("console")})
	harness.Check(t, err)
	harness.Check(t, running().Client.Patch(t.Context(), stopped, client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"stop": true}}`))))

	setPods(t, pulling, "worker", 3, podPulling)
	setPods(t, job, "worker,launcher", 4, podRunning)
	h.await(t, harness.MPIJob, "Waiting", "Running", "Suspended", "Broken", "Failed")
	setPods(t, job, "launcher", 1, podExited(corev1.PodSucceeded, 0, "Completed"))
	h.await(t, harness.MPIJob, "Succeeded")
	h.await(t, harness.TuningJob, "Waiting", "Running", "Succeeded", "Broken", "Failed", "stopped Suspended", "unstarted Suspended")
	h.await(t, harness.HostingDeployment, "Waiting", "Running", "Broken")
	h.await(t, harness.KfDef, "Waiting", "Running", "Broken")
	running().Kubectl(t, "", "-n", namespace, "patch", "kfdef/good", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	h.await(t, harness.KfDef, "Suspended")

	for _, kind := range harness.AllKinds {
		running().Kubectl(t, "", "-n", namespace, "delete", kind.String(), "good", "--cascade=foreground", "--wait=false")
		h.await(t, kind, "Terminating")
	}
}
