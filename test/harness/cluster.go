package harness

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// SystemNamespace is where the server is installed.
const SystemNamespace = "mlplane-system"

// Cluster is a real control plane without nodes: pods never run, so tests write their status.
// Its Access is the administrator's.
type Cluster struct {
	*Access

	env   []string
	state string
	// server is the installed ServiceAccount's access.
	server *Access
}

// StartCluster starts a control plane, and installs the server's shipped RBAC.
func StartCluster(t T) *Cluster {
	t.Helper()
	return StartClusterOn(t, "")
}

// StartClusterOn is StartCluster with the client URLs of a running etcd.
func StartClusterOn(t T, etcdServers string) *Cluster {
	t.Helper()
	state := filepath.Join(t.TempDir(), "controlplane")
	c := &Cluster{state: state, env: append(os.Environ(), "CONTROLPLANE_STATE="+state, "CONTROLPLANE_ETCD_SERVERS="+etcdServers,
		"CONTROLPLANE_NO_FSYNC="+cmp.Or(os.Getenv("CONTROLPLANE_NO_FSYNC"), "true"),
		fmt.Sprint("CONTROLPLANE_PORT=", FreePort(t)), fmt.Sprint("CONTROLPLANE_ETCD_PORT=", FreePort(t)))}
	// `controlplane hold` starts the control plane, and stops it once its standard input (release) is closed.
	hold := c.script("hold")
	var stderr bytes.Buffer
	hold.Stderr = &stderr
	release, err := hold.StdinPipe()
	Check(t, err)
	progress, err := hold.StdoutPipe()
	Check(t, err)
	Check(t, hold.Start())
	if !bufio.NewScanner(progress).Scan() {
		t.Fatalf("starting the control plane: %v\n%s", hold.Wait(), &stderr)
	}
	t.Cleanup(func() {
		release.Close()
		Check(t, hold.Wait())
	})
	c.Access = NewAccess(t, filepath.Join(state, "admin.kubeconfig"))
	c.installRBAC(t)
	return c
}

func (c *Cluster) installRBAC(t T) {
	t.Helper()
	Check(t, c.Client.Create(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: SystemNamespace}}))
	files, err := filepath.Glob(Path("artifacts", "deploy", "rbac", "*.yaml"))
	Check(t, err)
	args := []string{"create", "--validate=false"}
	for _, file := range files {
		if filepath.Base(file) != "kustomization.yaml" {
			args = append(args, "-f", file)
		}
	}
	// Use a separate discovery cache, or later kubectl commands would not see the groups that mlplane registers.
	NewAccess(t, c.Kubeconfig).Kubectl(t, "", args...)
	c.server = c.ServiceAccount(t, SystemNamespace, "mlplane")
}

func (c *Cluster) script(args ...string) *exec.Cmd {
	command := exec.Command(Path("hack", "controlplane"), args...)
	command.Env = c.env
	return command
}

// Restart kills and starts kube-apiserver or kube-controller-manager.
func (c *Cluster) Restart(t T, component string) {
	t.Helper()
	_, err := output(c.script("restart", component))
	Check(t, err)
}

// ProcessID returns the process ID of etcd, kube-apiserver or kube-controller-manager.
func (c *Cluster) ProcessID(t T, component string) int {
	t.Helper()
	id, err := strconv.Atoi(strings.TrimSpace(Read(t, filepath.Join(c.state, component+".pid"))))
	Check(t, err)
	return id
}

// Namespace creates a namespace, and waits until pods can be created in it.
func (c *Cluster) Namespace(t T) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	Check(t, c.Client.Create(context.Background(), namespace))
	Eventually(t, func() error {
		return c.Client.Get(context.Background(), client.ObjectKey{Namespace: namespace.Name, Name: "default"}, &corev1.ServiceAccount{})
	})
	return namespace.Name
}

// ServiceAccount returns the access of a ServiceAccount, and creates it if it is missing.
func (c *Cluster) ServiceAccount(t T, namespace, name string) *Access {
	t.Helper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	Check(t, client.IgnoreAlreadyExists(c.Client.Create(context.Background(), account)))
	token := &authenticationv1.TokenRequest{}
	Check(t, c.Client.SubResource("token").Create(context.Background(), account, token))
	return c.WithToken(t, token.Status.Token)
}

// AwaitGarbageCollector waits until the garbage collector has deleted an object that was orphaned after the call.
func (c *Cluster) AwaitGarbageCollector(t T) {
	t.Helper()
	orphan := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", GenerateName: "orphan-",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}},
	}}
	Check(t, c.Client.Create(context.Background(), orphan))
	Eventually(t, func() error { return c.Gone(orphan) })
}
