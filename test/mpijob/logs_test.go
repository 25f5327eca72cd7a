package mpijob

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/internal/mpi"
	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// kubelet is a Node whose logs echo what the real kube-apiserver asked for: "POD/CONTAINER?QUERY".
type kubelet struct {
	demo
	// more feeds a followed log, which ends when it is closed.
	more chan string
}

func newKubelet(d demo) kubelet {
	k := kubelet{d, make(chan string, 10)}
	listener := httptest.NewTLSServer(http.StripPrefix("/containerLogs/"+d.namespace+"/", k))
	d.Cleanup(listener.Close)
	d.Cleanup(listener.CloseClientConnections)
	d.addNode(d.namespace, listener.Listener.Addr().(*net.TCPAddr).Port)
	return k
}

func (k kubelet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Only the controller combines these two, to save a log.
	if r.URL.Query().Get("tailLines") == fmt.Sprint(mpi.SavedLogLines) && r.URL.Query().Has("timestamps") {
		fmt.Fprintf(w, "2026-01-02T15:04:05Z started\n2026-01-02T15:04:06Z last line of %s\n", r.URL.Path)
		return
	}
	fmt.Fprintf(w, "%s?%s\n", r.URL.Path, r.URL.RawQuery)
	for r.URL.Query().Has("follow") {
		w.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
			return
		case line, open := <-k.more:
			if !open {
				return
			}
			fmt.Fprintln(w, line)
		}
	}
}

// runs binds a pod to this node, and marks it as running.
func (k kubelet) runs(pod *corev1.Pod) *corev1.Pod {
	k.Helper()
	binding := &corev1.Binding{ObjectMeta: k.meta(pod.Name), Target: corev1.ObjectReference{Kind: "Node", Name: k.namespace}}
	harness.Check(k, k.client.SubResource("binding").Create(k.Context(), pod, binding))
	k.write(pod, running)
	return pod
}

func (d demo) logs(flags ...string) string {
	d.Helper()
	return cluster().Plugin(d, "", append([]string{"logs", "-n", d.namespace, "mj/demo"}, flags...)...)
}

func (d demo) logPath(version, query string) string {
	return harness.MPIJob.In(version).Path(d.namespace) + "/demo/log?" + query
}

func (d demo) rejectsLog(access *harness.Access, query string, parts ...string) {
	d.Helper()
	printed, err := access.TryKubectl(d, "", "get", "--raw", d.logPath("v2beta1", query))
	if err == nil {
		d.Errorf("log?%s was served: %s", query, printed)
	}
	harness.Contains(d, printed, parts...)
}

func TestLogsOfLauncherAndWorkers(t *testing.T) {
	t.Parallel()
	d := start(t)
	node, admin := newKubelet(d), cluster().Access
	launcher := d.launcher()
	d.job(notReady("0 of 2 workers ready"))
	d.rejectsLog(admin, "", "container l of pod "+launcher.Name+" has not started yet: 0 of 2 workers ready")
	followed := harness.Follow(t, admin.PluginCommand(t, "logs", "-n", d.namespace, "mpijob/demo", "-f", "--pod-running-timeout=2m"))

	node.runs(d.worker(0))
	worker := node.runs(d.worker(1))
	node.runs(launcher)
	followed.Expect(t, launcher.Name+"/l?follow=true")
	node.more <- "epoch 1"
	followed.Expect(t, "epoch 1")
	close(node.more)
	_, err := followed.Rest(t)
	harness.Check(t, err)

	for _, version := range []string{"v2beta1", "v1", "v1alpha2"} {
		d.equal(version, d.kubectl("", "get", "--raw", d.logPath(version, "worker=1&tailLines=3")), "demo-worker-1/w?tailLines=3\n")
	}
	d.equal("flags", d.logs("--worker=0", "--tail=0", "--since=90s", "--timestamps", "--limit-bytes=99", "--prefix"),
		"[pod/demo-worker-0/w] demo-worker-0/w?limitBytes=99&sinceSeconds=90&tailLines=0&timestamps=true\n")
	d.equal("since a time", d.logs("--since-time=2026-01-02T16:04:05+01:00"), launcher.Name+"/l?sinceTime=2026-01-02T15%3A04%3A05Z\n")

	d.rejectsLog(admin, "worker=1&previous=true", "container w of pod demo-worker-1 has no earlier run")
	d.write(worker, crashed(1, 1, ""))
	d.equal("previous", d.logs("--worker=1", "-p", "-c", "w"), "demo-worker-1/w?previous=true\n")
	d.rejectsLog(admin, "worker=2", "no worker 2; choose from 0 to 1")
	d.rejectsLog(admin, "worker=one", `worker: "one" is not`)
	// GateContainer is the launcher's init container, which waits for the workers.
	d.rejectsLog(admin, "container=x", `no container "x"; choose from l, `+v2beta1.GateContainer)
	d.rejectsLog(admin, "tailLines=-1&limitBytes=0&sinceTime=noon", "tailLines:", "limitBytes:", "sinceTime:")
}

func TestPreviousLogOfARetriedLauncherIsItsEarlierPod(t *testing.T) {
	t.Parallel()
	d := start(t, `mpiReplicaSpecs: {Launcher: {restartPolicy: Never}}`)
	node := newKubelet(d)
	first := node.runs(d.launcher())
	d.write(first, failed(1, "Error", ""))
	second := node.runs(d.launcher(replaces(first)))
	d.equal("present", d.logs(), second.Name+"/l?\n")
	d.equal("previous", d.logs("--previous"), first.Name+"/l?\n")
}

func TestLogReachesOnlyTheJobsOwnPods(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	node := newKubelet(d)
	for name, role := range map[string]string{"demo-launcher": "launcher", "demo-worker-0": "worker"} {
		pod := &corev1.Pod{ObjectMeta: d.meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: role[:1], Image: "other"}}}}
		pod.Labels = map[string]string{v2beta1.OperatorNameLabel: "mpi-operator", v2beta1.JobNameLabel: "demo", v2beta1.JobRoleLabel: role}
		harness.Check(t, d.client.Create(t.Context(), pod))
		node.runs(pod)
	}
	d.create("v2beta1", `runPolicy: {suspend: true}`)
	d.job(is(v2beta1.JobSuspended))
	d.rejectsLog(cluster().Access, "", "the launcher has no pod yet: suspended")
	d.rejectsLog(cluster().Access, "worker=0", "demo-worker-0 has no pod yet: suspended")
}

func TestLogRequiresBothPermissions(t *testing.T) {
	t.Parallel()
	d := start(t)
	node := newKubelet(d)
	node.runs(d.worker(0))
	node.runs(d.worker(1))
	user := func(name string, roles ...string) *harness.Access {
		for _, role := range roles {
			d.kubectl("", "create", "rolebinding", name+"-"+role, "--role", role, "--user", name)
		}
		return cluster().As(t, name)
	}
	d.kubectl("", "create", "role", "jobs", "--verb=get", "--resource=mpijobs")
	d.kubectl("", "create", "role", "job-logs", "--verb=get", "--resource=mpijobs/log")
	d.kubectl("", "create", "role", "pod-logs", "--verb=get", "--resource=pods/log", "--resource-name=demo-worker-0")
	withoutJobLogs, withoutPodLogs, withBoth := user("ann", "jobs", "pod-logs"), user("bob", "jobs", "job-logs"), user("cat", "job-logs", "pod-logs")

	harness.Eventually(t, func() error {
		printed, _ := withBoth.TryPlugin(t, "", "logs", "-n", d.namespace, "mpijob/demo", "--worker=0")
		return harness.Missing(printed, "demo-worker-0/w?")
	})
	d.rejectsLog(withBoth, "worker=1", "Forbidden", `"demo-worker-1"`, `"pods/log"`)
	d.rejectsLog(withoutPodLogs, "worker=0", "Forbidden", `"pods/log"`)
	// Directly sends the user's requests to mlplane's own port, not through kube-apiserver.
	for _, access := range []*harness.Access{withoutJobLogs, server().Directly(t, withoutJobLogs)} {
		d.rejectsLog(access, "worker=0", "Forbidden", `"mpijobs/log"`)
	}
}

func TestLogsRejectsTheFlagsOfOtherKinds(t *testing.T) {
	t.Parallel()
	printed, err := cluster().TryPlugin(t, "", "logs", "-n", newDemo(t).namespace, "mpijob/demo", "--trial=best")
	if err == nil || !strings.Contains(printed, "--trial is for the kind HyperparameterTuningJob, not MPIJob") {
		t.Errorf("%v: %s", err, printed)
	}
}
