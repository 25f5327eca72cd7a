package mpijob

import (
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// runsAll runs the job's pods on the fake node.
func (k kubelet) runsAll() (launcher *corev1.Pod) {
	k.runs(k.worker(0))
	k.runs(k.worker(1))
	launcher = k.runs(k.launcher())
	k.job(is(v2beta1.JobRunning))
	return launcher
}

// removes confirms the deletion of pods, once the controller has asked for it.
func (k kubelet) removes(pods ...*corev1.Pod) {
	for _, pod := range pods {
		await(k.demo, pod.Name, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
		harness.Check(k, k.client.Delete(k.Context(), pod, client.GracePeriodSeconds(0)))
	}
}

// The history has one record for each attempt: a run of the job, up to a restart or its end.
func TestHistoryAndLogsOutliveThePods(t *testing.T) {
	d := start(t, `runPolicy: {backoffLimit: 1, cleanPodPolicy: All, failurePolicy: {action: RestartGang}}`)
	node := newKubelet(d)
	plugin := func(args ...string) string { return cluster().Plugin(t, "", append(args, "-n", d.namespace)...) }
	first, healthy := node.runsAll(), d.worker(0)
	d.equal("live workers", d.logs("--all-workers"), "[pod/demo-worker-0/w] demo-worker-0/w?\n[pod/demo-worker-1/w] demo-worker-1/w?\n")
	d.write(d.worker(1), failed(137, "OOMKilled", ""))
	node.removes(first, healthy)
	second := node.runsAll()
	d.equal("previous worker", d.logs("--worker=1", "-p"), "started\nlast line of demo-worker-1/w\n")
	d.equal("previous launcher", d.logs("-p", "--tail=1"), "last line of "+first.Name+"/l\n")
	workers := []*corev1.Pod{d.worker(0), d.worker(1)}
	d.write(second, failed(3, "Error", ""))
	node.removes(workers...)
	awaitGone[corev1.Pod](d, second.Name)
	server().Kill()
	server().Start(t)

	d.equal("last attempt", d.logs("--timestamps", "--since-time=2026-01-02T15:04:06Z"), "2026-01-02T15:04:06Z last line of "+second.Name+"/l\n")
	d.equal("all workers", d.logs("--attempt=1", "--all-workers", "--tail=1"),
		"[pod/demo-worker-0/w] last line of demo-worker-0/w\n[pod/demo-worker-1/w] last line of demo-worker-1/w\n")
	d.rejectsLog(cluster().Access, "attempt=3", "no attempt 3; choose from 1 to 2")
	d.rejectsLog(cluster().Access, "attempt=1&container=x", "only the log of container l")
	d.kubectl("", "create", "role", "job-logs", "--verb=get", "--resource=mpijobs/log")
	d.kubectl("", "create", "rolebinding", "bob", "--role=job-logs", "--user=bob")
	harness.Eventually(t, func() error {
		printed, _ := cluster().As(t, "bob").TryKubectl(t, "", "get", "--raw", d.logPath("v2beta1", "attempt=1"))
		return harness.Missing(printed, "Forbidden", `"pods/log"`)
	})
	history := plugin("history", "mpijob/demo")
	t.Log("\n" + history)
	harness.Contains(t, regexp.MustCompile(" +").ReplaceAllString(history, " "), "█",
		"Failed OOMKilled 137 demo-worker-1 "+d.namespace, "Failed Error 3 "+second.Name, "retries used: 1")

	d.equal("retry", plugin("retry", "mpijob/demo"), "mpijob/demo retried as mpijob/demo-retry-1\n")
	await[corev1.Pod](d, "demo-retry-1-worker-1")
	d.job(is(v2beta1.JobFailed))
	d.kubectl("", "delete", "mpijob/demo")
	d.eventually("both attempts' logs are deleted", func() bool {
		return strings.Count(server().Log(), `job="`+d.namespace+`/demo" attempt=`) == 2
	})
}

func TestTheAdministratorsDefaultsApplyToNewJobsOnly(t *testing.T) {
	stored := start(t)
	restartWith(t, "--mpijob-defaults="+harness.Path("artifacts", "examples", "server", "mpijob-defaults.yaml"))
	stored.patch(`{runPolicy: {activeDeadlineSeconds: 900}}`)
	stored.equal("the stored job has a failure policy", stored.job().Spec.RunPolicy.FailurePolicy != nil, false)

	d, manifest := newDemo(t), "apiVersion: kubeflow.org/v2beta1\nkind: MPIJob"+baseJob
	for _, verb := range []string{"apply", "apply", "replace"} {
		harness.Eventually(t, func() error {
			_, err := cluster().TryKubectl(t, manifest, "-n", d.namespace, verb, "-f", "-")
			return err
		})
	}
	job := d.job()
	policy := job.Spec.RunPolicy
	d.equal("generation and policy", []any{job.Generation, *policy.BackoffLimit, policy.FailurePolicy.Action, *policy.CleanPodPolicy}, "[1 3 RestartGang Running]")
}
