package recovery_test

import (
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

// setPhase writes the status that a kubelet reports for a running or succeeded pod, to the job's pods with the given labels.
// It first waits until there are count of them.
func setPhase(t *testing.T, cluster *harness.Cluster, labels client.MatchingLabels, count int, phase corev1.PodPhase) (pods []client.Object) {
	t.Helper()
	harness.Eventually(t, func() error {
		var list corev1.PodList
		if err := cluster.Client.List(ctx, &list, labels); err != nil || len(list.Items) != count {
			return fmt.Errorf("%d of %d pods: %w", len(list.Items), count, err)
		}
		pods = nil
		for _, pod := range list.Items {
			container := corev1.ContainerStatus{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}}
			ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse}
			if phase == corev1.PodRunning {
				container.Ready, container.State = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
				ready.Status = corev1.ConditionTrue
			}
			pod.Status = corev1.PodStatus{Phase: phase, Conditions: []corev1.PodCondition{ready}, ContainerStatuses: []corev1.ContainerStatus{container}}
			if err := cluster.Client.Status().Update(ctx, &pod); err != nil {
				return err
			}
			pods = append(pods, &pod)
		}
		return nil
	})
	return pods
}

func TestRunningAndFinishedJobsCarryOnAfterARestore(t *testing.T) {
	t.Parallel()
	cluster, backup := harness.StartCluster(t), filepath.Join(t.TempDir(), "backup")
	server := harness.StartServer(t, harness.ServerOptions{Host: cluster})
	await := func(name, condition string) {
		t.Helper()
		cluster.Kubectl(t, "", "wait", "mpijob/"+name, "--for", "condition="+condition, "--timeout", "2m")
	}
	finish := func(name string) {
		t.Helper()
		setPhase(t, cluster, client.MatchingLabels{v2beta1.JobNameLabel: name, v2beta1.JobRoleLabel: "launcher"}, 1, corev1.PodSucceeded)
		await(name, "Succeeded")
		harness.Eventually(t, func() error {
			return cluster.Gone(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name + "-worker-0"}})
		})
	}
	pods := map[string][]client.Object{}
	for _, name := range []string{"running", "finished"} {
		harness.Create(t, cluster.Access, harness.MPIJob.Example(t, "default", name))
		pods[name] = setPhase(t, cluster, client.MatchingLabels{v2beta1.JobNameLabel: name}, 4, corev1.PodRunning)
		await(name, "Running")
	}
	harness.Mlplane(t, "backup", "--kubeconfig", cluster.Kubeconfig, backup)
	finish("finished")
	server.Stop(t)
	harness.Mlplane(t, "restore", "--data-dir", server.DataDir, "--replace", backup)
	server.Start(t)

	// The controllers only observe restored jobs at first. Both match their pods, so `mlplane recovery` ends up empty.
	awaitHolds(t, cluster.Access, nil)
	await("finished", "Succeeded")
	harness.Check(t, cluster.Gone(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "finished-worker-0"}}))
	harness.ExpectKept(t, cluster, pods["running"]...)
	finish("running")
}
