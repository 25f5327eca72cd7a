package mpijob

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/mlplane/mlplane/pkg/apis/kubeflow/v2beta1"
	"github.com/mlplane/mlplane/test/harness"
)

func startAs(t *testing.T, version string, spec ...string) demo {
	t.Helper()
	d := newDemo(t)
	d.create(version, spec...)
	return d
}

// script runs one of the job's scripts, with /opt/kube moved to another directory.
func (d demo) script(name, clientDir string, env []string, args ...string) (string, error) {
	d.Helper()
	command := exec.Command("sh", append([]string{harness.Write(d, name, strings.ReplaceAll(d.file(name), "/opt/kube", clientDir))}, args...)...)
	command.Env = append(os.Environ(), env...)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

// With launchMode Exec, mpirun reaches the workers by kubectl exec, not SSH.
func TestV1GetsExecLaunchAndItsOwnCleanPolicy(t *testing.T) {
	t.Parallel()
	d := startAs(t, "v1", `{cleanPodPolicy: Running, slotsPerWorker: 4}`)
	d.kubectl("", "label", "mpijobs.v2beta1.kubeflow.org/demo", "team=a")
	launcher := d.run()
	d.equal("launch mode", d.job().Spec.LaunchMode, "Exec")
	d.equal("launcher pod", launcher.Name, "demo-launcher")
	d.equal("older label", launcher.Labels["mpi-job-role"], "launcher")
	d.equal("exec client's image", launcher.Spec.InitContainers[0].Image, "mlplane:test")
	harness.Contains(t, strings.Join(envOf(&launcher.Spec), " "), "OMPI_MCA_plm_rsh_agent=/etc/mpi/kubexec.sh", "PRTE_MCA_plm_ssh_agent=/etc/mpi/kubexec.sh")
	worker := d.worker(0).Spec
	d.equal("worker command", append(worker.Containers[0].Command, worker.Containers[0].Args...), "[sleep 365d]")
	d.equal("worker's file", worker.Volumes[0].ConfigMap.Items[0].Path, "kubexec.sh")
	d.equal("SSH keys exist", exists[corev1.Secret](d, "demo-ssh"), false)

	hosts, err := d.script("discover_hosts.sh", "", nil)
	harness.Check(t, err)
	d.equal("discovered hosts", hosts, "demo-worker-0:4\ndemo-worker-1:4\n")

	d.write(launcher, succeeded)
	d.job(is(v2beta1.JobSucceeded))
	awaitGone[corev1.Pod](d, "demo-worker-0")
	awaitGone[rbacv1.Role](d, "demo-launcher")
}

func TestV1RetriesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	once := startAs(t, "v1")
	first := once.run()
	once.write(first, evicted)
	once.launcher(replaces(first))
	once.write(once.run(), failed(3, "Error", "bad flag"))
	once.job(is(v2beta1.JobFailed, "MPIJobFailed", "exit code 3: bad flag"))
	once.equal("the pod and its log are kept", exists[corev1.Pod](once, "demo-launcher"), true)

	d := startAs(t, "v1", `runPolicy: {backoffLimit: 3}`, launcherNever)
	for range 3 {
		launcher := d.run()
		d.write(launcher, failed(1, "Error", ""))
		d.launcher(replaces(launcher))
	}
	d.write(d.run(), failed(1, "Error", ""))
	d.job(is(v2beta1.JobFailed, "BackoffLimitExceeded"))
}

func TestExecScriptMakesOneCallToTheNamedContainer(t *testing.T) {
	t.Parallel()
	d := startAs(t, "v1alpha2", `{backoffLimit: 2, mpiDistribution: MPICH}`, `mpiReplicaSpecs: {Worker: {template: {spec: {containers: [
    {name: w, image: mpi, securityContext: {runAsUser: 1000, readOnlyRootFilesystem: true}}, {name: proxy, image: proxy}]}}}}`)
	d.equal("backoff limit", *await[batchv1.Job](d, "demo-launcher").Spec.BackoffLimit, 2)
	d.equal("hostfile", d.file("hostfile"), "demo-worker-0:1\ndemo-worker-1:1\n")
	d.equal("search path", d.worker(0).Spec.DNSConfig.Searches, "[demo."+d.namespace+".svc.cluster.local]")

	clientDir := t.TempDir()
	harness.Check(t, os.WriteFile(filepath.Join(clientDir, "kubectl"), []byte("#!/bin/sh\nprintf '[%s]' \"$@\"\n"), 0o755))
	calls, err := d.script("kubexec.sh", clientDir, nil, "-x", "demo-worker-1", `echo "$HOME" *;`, "true")
	harness.Check(t, err)
	d.equal("calls", calls, `[exec][demo-worker-1][--container][w][--][/bin/sh][-c][echo "$HOME" *; true]`)
}

func TestExecPermissionsReachOnlyTheJobsOwnWorkers(t *testing.T) {
	t.Parallel()
	d := newDemo(t)
	d.kubectl("", "run", "demo-worker-1", "--image=other")
	d.create("v1alpha2")
	d.job(notReady("Pod demo-worker-1 already exists"))
	role := await(d, "demo-launcher", func(role *rbacv1.Role) bool { return len(role.Rules) > 0 })
	d.equal("pods granted", role.Rules[0].ResourceNames, "[demo-worker-0]")

	installed := t.TempDir()
	harness.Check(t, exec.Command(harness.Binary(t), "mpi-client", "install", installed).Run())
	kubeconfig := cluster().ServiceAccount(t, d.namespace, "demo-launcher").Kubeconfig
	config, err := clientcmd.LoadFromFile(kubeconfig)
	harness.Check(t, err)
	config.Contexts[config.CurrentContext].Namespace = d.namespace
	harness.Check(t, clientcmd.WriteToFile(*config, kubeconfig))
	reach := func(pod string) string {
		printed, err := d.script("kubexec.sh", installed, []string{"KUBECONFIG=" + kubeconfig}, pod, "true")
		d.equal("fails without a node", err != nil, true)
		return printed
	}
	// This response comes after authorization.
	d.eventually("the worker may be reached", func() bool { return strings.Contains(reach("demo-worker-0"), "does not have a host assigned") })
	harness.Contains(t, reach("demo-worker-1"), "forbidden")
}

func TestTheRoleOfATerminatingJobListsOnlyItsOwnPods(t *testing.T) {
	t.Parallel()
	d := startAs(t, "v1")
	d.run()
	d.kubectl("", "patch", "mpijob/demo", "--type=merge", "-p", `{"metadata":{"finalizers":["test.mlplane.io/slow"]}}`)
	d.kubectl("", "delete", "mpijob/demo", "pod/demo-worker-1", "--wait=false")
	await(d, "demo-launcher", func(role *rbacv1.Role) bool { return fmt.Sprint(role.Rules[0].ResourceNames) == "[demo-worker-0]" })
	d.equal("the worker was created again", exists[corev1.Pod](d, "demo-worker-1"), false)
}

func TestExecLaunchWithNoWorkersGrantsNothing(t *testing.T) {
	t.Parallel()
	d := startAs(t, "v1", `mpiReplicaSpecs: {Worker: null}`)
	d.launcher()
	d.equal("rules", len(await[rbacv1.Role](d, "demo-launcher").Rules), 0)
}

func TestExecLaunchersGetThePullSecretsForTheServersImage(t *testing.T) {
	t.Parallel()
	const own = `{mpiReplicaSpecs: {Launcher: {template: {spec: {imagePullSecrets: [{name: mine}]}}}}}`
	for _, c := range []struct{ version, spec, want string }{
		{"v1", "{}", "[{registry}]"}, {"v1alpha2", "{}", "[{registry}]"}, {"v1", own, "[{mine} {registry}]"}, {"v2beta1", "{}", "[]"},
	} {
		d := startAs(t, c.version, c.spec)
		d.equal("pull secrets of "+c.version+" with "+c.spec, d.launcher().Spec.ImagePullSecrets, c.want)
	}
}
