// Package simulation runs the real reconcilers and the AWS SDK against the emulator, on a fake clock.
// The API server (the field store) is a fake client, so that hours pass in milliseconds and a crash can happen at any call.
package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/hosting"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	sagemakercontroller "github.com/mlplane/mlplane/pkg/controllers/sagemaker"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// transitionTime is how long the emulator's endpoints take to change their status, and its training jobs to run.
const transitionTime = 90 * time.Second

func TestMain(m *testing.M) {
	// The command line, which is parsed later, can override these.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	klog.SetLogger(logr.Discard())
	harness.Main(m)
}

// T is implemented by both testing.T and rapid.T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Cleanup(func())
}

type fixture struct {
	t      T
	clock  *testingclock.FakePassiveClock
	aws    *emulator.Emulator
	store  client.WithWatch
	events *record.FakeRecorder
	flags  []string
	// host is the Kubernetes cluster that the server extends. It is nil until withHost is called.
	host    client.Client
	storeID string
	// storeRecovered tells the controllers that the etcd data (identified by storeID) may lack objects whose AWS
	// resources still exist. It takes effect at the next restart.
	storeRecovered bool
	// aroundWrite, if set, is called for each of the controller's writes to AWS. It gets the state that the emulator
	// would settle in without that write, and with it.
	aroundWrite func(before, after emulator.Resources)
	// isOutOfBand is true during outOfBand, and unsafeOutOfBand counts the unsafe calls made there.
	isOutOfBand     bool
	unsafeOutOfBand int
	// rejectionsExpected lets SageMaker reject a write without failing the test.
	rejectionsExpected bool
	// afterReconcile, if set, runs after every reconcile.
	afterReconcile func()
	// beforeStoreWrite, if set, runs before the controller writes to the store.
	beforeStoreWrite func()
	// crashed cuts the controller off from the store, until the reconcile has ended and it is restarted.
	crashed atomic.Bool

	connector   *sagemaker.Connector
	controllers []*controller
	nextPoll    time.Time
	storeWrites int
	objects     int
}

// controller replaces controller-runtime's queue and workers.
type controller struct {
	reconcile.Reconciler
	poller *sagemakercontroller.Poller
	due    map[client.ObjectKey]time.Time
}

func newFixture(t T, flags ...string) *fixture {
	w := &fixture{t: t, flags: flags, storeID: "store", events: record.NewFakeRecorder(10000)}
	w.clock = testingclock.NewFakePassiveClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	w.aws = emulator.New(w.clock, transitionTime)
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	t.Cleanup(w.checkCalls)
	w.setEnv("AWS_ENDPOINT_URL="+server.URL, "AWS_ENDPOINT_URL_SAGEMAKER="+server.URL, "AWS_ENDPOINT_URL_STS="+server.URL,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_SESSION_TOKEN=", "AWS_ACCOUNT_ID=",
		"AWS_ROLE_ARN=", "AWS_WEB_IDENTITY_TOKEN_FILE=", "AWS_PROFILE=", "AWS_CA_BUNDLE=", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null")

	scheme := runtime.NewScheme()
	w.check(v1.AddToScheme(scheme))
	w.store = newFakeClient(scheme).WithStatusSubresource(&deployment{}, &job{}).Build()
	w.restart()
	return w
}

func (w *fixture) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	_, action, _ := strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	if w.aroundWrite == nil || w.isOutOfBand || !(emulator.Call{Action: action}).IsWrite() {
		w.aws.ServeHTTP(out, request)
		return
	}
	// The response is small enough to stay buffered until this handler returns.
	before := w.aws.FutureResources()
	w.aws.ServeHTTP(out, request)
	w.aroundWrite(before, w.aws.FutureResources())
}

// outOfBand runs calls that someone else makes, which may be unsafe: AWS accepts them, but they damage a live endpoint.
func (w *fixture) outOfBand(act func()) {
	unsafeCalls := len(w.aws.UnsafeCalls())
	w.isOutOfBand = true
	act()
	w.isOutOfBand, w.unsafeOutOfBand = false, w.unsafeOutOfBand+len(w.aws.UnsafeCalls())-unsafeCalls
}

const hostUID = "host-uid"

// withHost adds a host cluster, which has Secrets and an ID.
func (w *fixture) withHost() *fixture {
	scheme := runtime.NewScheme()
	w.check(corev1.AddToScheme(scheme))
	w.host = newFakeClient(scheme).WithObjects(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: hostUID}}).Build()
	w.restart()
	return w
}

// newFakeClient uses the plain object tracker, which is much faster than the default one that tracks field owners.
func newFakeClient(scheme *runtime.Scheme) *fake.ClientBuilder {
	return fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder()))
}

func (w *fixture) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

// setEnv need not be undone: each fixture sets all that any test changes.
func (w *fixture) setEnv(settings ...string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		w.check(os.Setenv(name, value))
	}
}

// checkCalls fails the test for any unsafe call, and any write that SageMaker rejected.
func (w *fixture) checkCalls() {
	if unsafeCalls := w.aws.UnsafeCalls(); len(unsafeCalls) > w.unsafeOutOfBand {
		w.t.Errorf("%d of these unsafe calls were out of band: %q", w.unsafeOutOfBand, unsafeCalls)
	}
	for _, call := range w.aws.Calls() {
		if call.Rejection != nil && call.IsWrite() && !w.rejectionsExpected {
			w.t.Errorf("%s was rejected: %s", call.Action, call.Rejection.Message)
		}
	}
}

// restart loses all that the controllers hold in memory.
func (w *fixture) restart() {
	w.crashed.Store(false)
	w.connector = &sagemaker.Connector{}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	w.connector.AddFlags(flags)
	// The rate limit runs on the real clock.
	w.check(flags.Parse(append([]string{"--sagemaker-qps=1e9"}, w.flags...)))
	w.check(w.connector.Complete())
	w.controllers = []*controller{newController(w, hosting.Kind), newController(w, tuning.Kind)}
	w.nextPoll = w.clock.Now().Add(w.connector.PollInterval)

	var deployments v1.HostingDeploymentList
	var jobs v1.HyperparameterTuningJobList
	w.check(errors.Join(w.store.List(context.Background(), &deployments), w.store.List(context.Background(), &jobs)))
	for i := range deployments.Items {
		w.enqueue(&deployments.Items[i])
	}
	for i := range jobs.Items {
		w.enqueue(&jobs.Items[i])
	}
}

func newController[O client.Object](w *fixture, kind lifecycle.Kind[O]) *controller {
	poller := sagemakercontroller.NewPoller(kind.List, w.clock)
	return &controller{poller: poller, due: map[client.ObjectKey]time.Time{}, Reconciler: &sagemakercontroller.Reconciler[O]{
		Dependencies: w.dependencies(), Kind: kind, Client: w.crashableStore(), Poller: poller, Recorder: w.events,
	}}
}

func (w *fixture) dependencies() lifecycle.Dependencies {
	return lifecycle.Dependencies{Connector: w.connector, APIReader: w.store, StoreID: w.storeID, StoreRecovered: w.storeRecovered, Host: w.host, Clock: w.clock}
}

var errCrashed = errors.New("crashed")

func (w *fixture) crashableStore() client.Client {
	write := func(do func() error) error {
		if w.beforeStoreWrite != nil && !w.crashed.Load() {
			w.beforeStoreWrite()
		}
		if w.crashed.Load() {
			return errCrashed
		}
		w.storeWrites++
		return do()
	}
	return interceptor.NewClient(w.store, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, obj client.Object, patch client.Patch, _ ...client.PatchOption) error {
			return write(func() error { return c.Patch(ctx, obj, patch) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, obj client.Object, _ ...client.SubResourceUpdateOption) error {
			return write(func() error { return c.Status().Update(ctx, obj) })
		},
		SubResourcePatch: func(ctx context.Context, c client.Client, _ string, obj client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			return write(func() error { return c.Status().Patch(ctx, obj, patch) })
		},
	})
}

func (w *fixture) enqueue(obj client.Object) {
	c := w.controllers[0]
	if _, ok := obj.(*job); ok {
		c = w.controllers[1]
	}
	c.due[client.ObjectKeyFromObject(obj)] = w.clock.Now()
}

// run lets time pass, in whole seconds.
func (w *fixture) run(period time.Duration) {
	w.t.Helper()
	for end := w.clock.Now().Add(period); ; w.clock.SetTime(w.clock.Now().Add(time.Second)) {
		if !w.clock.Now().Before(w.nextPoll) {
			w.poll()
		}
		for w.reconcileOne() {
		}
		if !w.clock.Now().Before(end) {
			return
		}
	}
}

func (w *fixture) poll() {
	w.nextPoll = w.nextPoll.Add(w.connector.PollInterval)
	var mu sync.Mutex
	for _, c := range w.controllers {
		c.poller.Poll(context.Background(), func(key client.ObjectKey) {
			mu.Lock()
			defer mu.Unlock()
			c.due[key] = w.clock.Now()
		})
	}
}

// reconcileOne reconciles one object, if any is due.
func (w *fixture) reconcileOne() bool {
	w.t.Helper()
	for _, c := range w.controllers {
		for _, key := range slices.SortedFunc(maps.Keys(c.due), func(a, b client.ObjectKey) int { return strings.Compare(a.String(), b.String()) }) {
			if c.due[key].After(w.clock.Now()) {
				continue
			}
			delete(c.due, key)
			result, err := c.Reconcile(context.Background(), reconcile.Request{NamespacedName: key})
			if w.crashed.Load() {
				w.restart()
				return true
			}
			w.check(err)
			if result.RequeueAfter > 0 {
				c.due[key] = w.clock.Now().Add(withoutJitter(result.RequeueAfter))
			}
			if w.afterReconcile != nil {
				w.afterReconcile()
			}
			return true
		}
	}
	return false
}

// withoutJitter makes a run repeatable. Under the default flags a delay is one of these, and up to a quarter more.
func withoutJitter(delay time.Duration) time.Duration {
	for _, seconds := range []time.Duration{40, 32, 20, 16, 8, 4, 2} {
		if delay >= seconds*time.Second {
			return seconds * time.Second
		}
	}
	return time.Second
}

// create stores an object with its status, as a migration from a CRD does.
func (w *fixture) create(obj client.Object) {
	w.t.Helper()
	w.objects++
	obj.SetUID(types.UID(fmt.Sprintf("00000000-0000-4000-8000-%012d", w.objects)))
	obj.SetGeneration(1)
	w.check(w.store.Create(context.Background(), obj))
	w.enqueue(obj)
}
