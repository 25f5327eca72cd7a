//go:build slow

package mpijob

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

func TestAnUpgradeTouchesNoPod(t *testing.T) {
	host := harness.StartCluster(t)
	s := harness.NewServer(t, harness.ServerOptions{Host: host, Args: []string{"--image=mlplane:test"}})
	current := s.Process
	// This is the binary of the first release, commit c774b7c.
	s.Process = harness.NewProcess(t, harness.Tool(t, "mlplane-c774b7c"), current.Args...)
	s.Env = current.Env
	s.Start(t)
	job := func(version string, spec ...string) demo {
		d := demo{t, host.Client, host.Namespace(t)}
		d.create(version, spec...)
		return d
	}
	// gang is the failure policy RestartGang, which replaces every pod.
	finished, restarted, crashedOnce, exec := job("v2beta1"), job("v2beta1", gang), job("v2beta1"), job("v1")
	finished.write(finished.run(), succeeded)
	finished.job(is(v2beta1.JobSucceeded))
	restarted.run()
	healthy := restarted.worker(0)
	restarted.write(restarted.worker(1), failed(1, "Error", ""))
	restarted.worker(0, replaces(healthy))
	restarted.job(is(v2beta1.JobRestarting))
	restarted.run()
	launcher := crashedOnce.run()
	crashedOnce.write(launcher, crashed(0, 1, "bell\a"))
	crashedOnce.job(is(v2beta1.JobRestarting))
	crashedOnce.write(launcher, func(pod *corev1.Pod) {
		last := pod.Status.ContainerStatuses[0].LastTerminationState
		running(pod)
		pod.Status.ContainerStatuses[0].RestartCount, pod.Status.ContainerStatuses[0].LastTerminationState = 1, last
	})
	crashedOnce.job(is(v2beta1.JobRunning))
	exec.run()
	children := func() string {
		return host.Kubectl(t, "", "get", "pods,secrets", "--all-namespaces", "--selector", v2beta1.JobNameLabel, "--output",
			`jsonpath={range .items[*]}{.metadata.uid} {.metadata.deletionTimestamp} {.spec} {.data}{"\n"}{end}`)
	}
	before := children()

	s.Kill()
	s.Process = current
	s.Start(t)
	for _, d := range []demo{finished, restarted, crashedOnce, exec} {
		d.awaitReconcile()
		job := d.job()
		d.equal("new defaults", []any{job.Spec.RunPolicy.CleanPodPolicy, job.Spec.RunPolicy.PartialPlacementTimeoutSeconds}, "[<nil> <nil>]")
		if d != finished {
			d.job(is(v2beta1.JobRunning), inAttempt(1))
		}
	}
	finished.equal("the finished job's running workers", finished.job().Status.ReplicaStatuses.Worker.Active, 2)
	finished.equal("pods and keys", children(), before)
}
