package mpi

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strconv"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const sshPublicKey = "ssh-publickey"

// Dependency is a child that the pods need, such as the Service or the ConfigMap.
type Dependency struct {
	// Object has only its metadata. The stored object, if there is one, is read into it.
	Object client.Object
	// Mutate sets Object to its desired state. It is nil for a dependency that should not exist.
	Mutate func() error
	// UpdateOnly prevents creating the object.
	UpdateOnly bool
}

func (j Job) configName() string { return j.Name + "-config" }
func (j Job) secretName() string { return j.Name + "-ssh" }

// dependencies returns the dependencies of an unfinished job, in the order of their creation.
func (j Job) dependencies(workers podList) []Dependency {
	service := &corev1.Service{ObjectMeta: j.childMeta(j.Name)}
	config := &corev1.ConfigMap{ObjectMeta: j.childMeta(j.configName())}
	dependencies := []Dependency{
		{Object: service, Mutate: func() error {
			service.Spec.ClusterIP, service.Spec.Selector = corev1.ClusterIPNone, j.PodLabels()
			// Names must resolve by the time that mpirun starts, the launcher's own included.
			service.Spec.PublishNotReadyAddresses = true
			return nil
		}},
		{Object: config, Mutate: func() error {
			config.Data = j.configFiles(workers)
			return nil
		}},
	}
	if j.execLaunch() {
		dependencies = append(dependencies, j.execPermissions(workers)...)
	} else {
		secret := &corev1.Secret{ObjectMeta: j.childMeta(j.secretName())}
		dependencies = append(dependencies, Dependency{Object: secret, Mutate: func() error { return j.setSSHKeys(secret) }})
	}
	return append(dependencies, j.podGroup(!j.suspended())...)
}

// setSSHKeys generates a key pair, and a new one whenever all pods are replaced.
// A launcher that survives on a partitioned node then cannot log in to the new workers.
func (j Job) setSSHKeys(secret *corev1.Secret) error {
	// Attempt.Workers is a counter that increases whenever all workers are replaced.
	outdated := metav1.HasAnnotation(secret.ObjectMeta, attemptAnnotation) && attemptOf(secret) != j.Status.Attempt.Workers
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, attemptAnnotation, strconv.Itoa(int(j.Status.Attempt.Workers)))
	if !outdated && len(secret.Data[corev1.SSHAuthPrivateKey]) > 0 && len(secret.Data[sshPublicKey]) > 0 {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return fmt.Errorf("generating an SSH key: %w", err)
	}
	private, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return fmt.Errorf("encoding the private SSH key: %w", err)
	}
	public, err := ssh.NewPublicKey(&key.PublicKey)
	if err != nil {
		return fmt.Errorf("encoding the public SSH key: %w", err)
	}
	secret.Type = corev1.SecretTypeSSHAuth
	secret.Data = map[string][]byte{
		corev1.SSHAuthPrivateKey: pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: private}),
		sshPublicKey:             ssh.MarshalAuthorizedKey(public),
	}
	return nil
}

// userServiceAccount returns the ServiceAccount that the template names for the launcher, if any.
func (j Job) userServiceAccount() string {
	pod := &j.Spec.MPIReplicaSpecs.Launcher.Template.Spec
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount)
}

func (j Job) execRole() *rbacv1.Role { return &rbacv1.Role{ObjectMeta: j.childMeta(j.LauncherName())} }

// execPermissions returns the Role for pods/exec, its binding and the launcher's ServiceAccount. The Role lists only
// the job's existing workers, because another owner's pod could have the name of a missing one.
func (j Job) execPermissions(workers podList) []Dependency {
	role := j.execRole()
	binding := &rbacv1.RoleBinding{ObjectMeta: j.childMeta(j.LauncherName())}
	dependencies := []Dependency{
		{Object: role, Mutate: func() error {
			role.Rules = nil
			// A rule with no names would cover every pod.
			if names := workers.names(isLive); len(names) > 0 {
				role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"create"}, ResourceNames: names}}
			}
			return nil
		}},
		{Object: binding, Mutate: func() error {
			binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name}
			binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: j.Namespace, Name: cmp.Or(j.userServiceAccount(), j.LauncherName())}}
			return nil
		}},
	}
	if j.userServiceAccount() == "" {
		account := &corev1.ServiceAccount{ObjectMeta: j.childMeta(j.LauncherName())}
		dependencies = append(dependencies, Dependency{Object: account, Mutate: func() error {
			account.ImagePullSecrets = j.withPullSecrets(account.ImagePullSecrets)
			return nil
		}})
	}
	return dependencies
}
