// Package mpijob tests MPIJobs through a real control plane, under the shipped RBAC.
// There is no node, so the tests write the status of pods.
package mpijob

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/kubeflow/v1"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v1alpha2"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestMain(m *testing.M) {
	utilruntime.Must(v2beta1.AddToScheme(harness.Scheme))
	utilruntime.Must(v1.AddToScheme(harness.Scheme))
	utilruntime.Must(v1alpha2.AddToScheme(harness.Scheme))
	harness.Main(m)
}

var (
	cluster = harness.PerPackage(harness.StartCluster)
	server  = harness.PerPackage(func(t harness.T) *harness.Server {
		s := harness.StartServer(t, harness.ServerOptions{Host: cluster(), Args: []string{"--image=mlplane:test", "--image-pull-secrets=registry", "--mpijob-restart-backoff=0"}})
		t.Cleanup(func() {
			for _, line := range s.ForbiddenRequests() {
				t.Errorf("the shipped RBAC lacks a permission: %s", line)
			}
		})
		return s
	})
)

// restartWith gives the server more flags for one test, which must not be parallel.
func restartWith(t *testing.T, flags ...string) {
	s := server()
	usual := s.Args
	restart := func(args []string) {
		s.Kill()
		s.Args = args
		s.Start(t)
	}
	t.Cleanup(func() { restart(usual) })
	restart(slices.Concat(usual, flags))
}

const baseJob = `
metadata: {name: demo}
spec:
  mpiReplicaSpecs:
    Launcher: {template: {spec: {containers: [{name: l, image: mpi, command: [mpirun, hostname]}]}}}
    Worker: {replicas: 2, template: {spec: {containers: [{name: w, image: mpi}]}}}
`

// demo is a test's handle on an MPIJob named "demo", in a namespace of its own.
type demo struct {
	*testing.T
	client    client.Client
	namespace string
}

func newDemo(t *testing.T) demo {
	server()
	return demo{t, cluster().Client, cluster().Namespace(t)}
}

// start creates the base job as v2beta1, with YAML merged into its spec.
func start(t *testing.T, spec ...string) demo {
	t.Helper()
	d := newDemo(t)
	d.create("v2beta1", spec...)
	return d
}

func (d demo) manifest(version string, spec ...string) client.Object {
	d.Helper()
	job := &v2beta1.MPIJob{}
	harness.Check(d, yaml.UnmarshalStrict([]byte(baseJob), job))
	for _, overlay := range spec {
		harness.Check(d, yaml.UnmarshalStrict([]byte(overlay), &job.Spec))
	}
	job.Namespace = d.namespace
	return map[string]client.Object{"v2beta1": job, "v1": (*v1.MPIJob)(job), "v1alpha2": (*v1alpha2.MPIJob)(job)}[version]
}

func (d demo) create(version string, spec ...string) {
	d.Helper()
	harness.Check(d, d.client.Create(d.Context(), d.manifest(version, spec...)))
}

func (d demo) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: d.namespace, Name: name}
}

func (d demo) kubectl(stdin string, args ...string) string {
	d.Helper()
	return cluster().Kubectl(d, stdin, append([]string{"--namespace", d.namespace}, args...)...)
}

func (d demo) tryPatch(spec string) error {
	d.Helper()
	patch, err := yaml.YAMLToJSON([]byte("spec: " + spec))
	harness.Check(d, err)
	return d.client.Patch(d.Context(), &v2beta1.MPIJob{ObjectMeta: d.meta("demo")}, client.RawPatch(types.MergePatchType, patch))
}

func (d demo) patch(spec string) {
	d.Helper()
	harness.Check(d, d.tryPatch(spec))
}

type object[T any] interface {
	*T
	client.Object
}

// await waits for an object that passes the tests.
func await[T any, P object[T]](d demo, name string, tests ...func(P) bool) P {
	d.Helper()
	var found P
	harness.Eventually(d, func() error {
		found = new(T)
		if err := d.client.Get(d.Context(), client.ObjectKey{Namespace: d.namespace, Name: name}, found); err != nil {
			return err
		}
		if slices.ContainsFunc(tests, func(test func(P) bool) bool { return !test(found) }) {
			found.SetManagedFields(nil)
			text, _ := yaml.Marshal(found)
			return fmt.Errorf("not as expected:\n%s", text)
		}
		return nil
	})
	return found
}

func exists[T any, P object[T]](d demo, name string) bool {
	d.Helper()
	err := d.client.Get(d.Context(), client.ObjectKey{Namespace: d.namespace, Name: name}, P(new(T)))
	harness.Check(d, client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func awaitGone[T any, P object[T]](d demo, name string) {
	d.Helper()
	d.eventually(name+" is gone", func() bool { return !exists[T, P](d, name) })
}

func (d demo) eventually(what string, holds func() bool) {
	d.Helper()
	harness.Eventually(d, func() error {
		if !holds() {
			return fmt.Errorf("waiting until %s", what)
		}
		return nil
	})
}

func (d demo) equal(what string, got, want any) {
	d.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		d.Errorf("%s = %q, want %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (d demo) job(tests ...func(*v2beta1.MPIJob) bool) *v2beta1.MPIJob {
	d.Helper()
	return await(d, "demo", tests...)
}

// has tests for a condition of the current spec, whose "reason: message" holds all the parts.
func has(kind string, status metav1.ConditionStatus, parts ...string) func(*v2beta1.MPIJob) bool {
	return func(job *v2beta1.MPIJob) bool {
		c := condition.Find(job.Status.Conditions, kind)
		return job.Status.ObservedGeneration == job.Generation && c != nil && c.Status == status &&
			!slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(c.Reason+": "+c.Message, part) })
	}
}

func is(kind string, parts ...string) func(*v2beta1.MPIJob) bool {
	return has(kind, metav1.ConditionTrue, parts...)
}

func notReady(parts ...string) func(*v2beta1.MPIJob) bool {
	return has(condition.Ready, metav1.ConditionFalse, parts...)
}

func (d demo) launcherJob(tests ...func(*batchv1.Job) bool) *batchv1.Job {
	d.Helper()
	return await(d, "demo-launcher", tests...)
}

func (d demo) file(name string) string {
	d.Helper()
	return await[corev1.ConfigMap](d, "demo-config").Data[name]
}

func (d demo) awaitEvent(reason string, parts ...string) {
	d.Helper()
	d.eventually("an Event "+reason, func() bool {
		var events corev1.EventList
		harness.Check(d, d.client.List(d.Context(), &events, client.InNamespace(d.namespace), client.MatchingFields{"reason": reason, "involvedObject.kind": "MPIJob"}))
		return slices.ContainsFunc(events.Items, func(event corev1.Event) bool {
			return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event.Message, part) })
		})
	})
}
