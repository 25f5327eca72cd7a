package mpi

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const sshPublicKey = "ssh-publickey"

// Part is a child that the pods depend on.
type Part struct {
	// Object has only its metadata. The stored object, if there is one, is read into it.
	Object client.Object
	// Fill brings Object to what it should be. It is nil for a part that should not exist.
	Fill func() error
}

func (j Job) configName() string { return j.Name + "-config" }
func (j Job) secretName() string { return j.Name + "-ssh" }

// parts lists those of a job that has not finished, in the order of their creation.
func (j Job) parts(workers gang) []Part {
	service := &corev1.Service{ObjectMeta: j.childMeta(j.Name)}
	config := &corev1.ConfigMap{ObjectMeta: j.childMeta(j.configName())}
	parts := []Part{
		{service, func() error {
			service.Spec.ClusterIP, service.Spec.Selector = corev1.ClusterIPNone, j.PodLabels()
			// Names must resolve by the time that mpirun starts, the launcher's own included.
			service.Spec.PublishNotReadyAddresses = true
			return nil
		}},
		{config, func() error {
			config.Data = j.configFiles(workers)
			return nil
		}},
	}
	if j.execLaunch() {
		parts = append(parts, j.execRights(workers)...)
	} else {
		secret := &corev1.Secret{ObjectMeta: j.childMeta(j.secretName())}
		parts = append(parts, Part{secret, func() error { return fillSSHKeys(secret) }})
	}
	return append(parts, j.podGroup(!j.suspended())...)
}

func fillSSHKeys(secret *corev1.Secret) error {
	if len(secret.Data[corev1.SSHAuthPrivateKey]) > 0 && len(secret.Data[sshPublicKey]) > 0 {
		return nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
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

// ownServiceAccount is the one that the user named for the launcher, if any.
func (j Job) ownServiceAccount() string {
	pod := &j.Spec.MPIReplicaSpecs.Launcher.Template.Spec
	return cmp.Or(pod.ServiceAccountName, pod.DeprecatedServiceAccount)
}

func (j Job) execRole() *rbacv1.Role { return &rbacv1.Role{ObjectMeta: j.childMeta(j.LauncherName())} }

// execRights lets the launcher into the pods that exist and are this job's. A name that is
// only wanted is never granted, since someone else's pod may have it.
func (j Job) execRights(workers gang) []Part {
	role := j.execRole()
	binding := &rbacv1.RoleBinding{ObjectMeta: j.childMeta(j.LauncherName())}
	parts := []Part{
		{role, func() error {
			role.Rules = nil
			// A rule with no names would cover every pod.
			if names := workers.names(isLive); len(names) > 0 {
				role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"create"}, ResourceNames: names}}
			}
			return nil
		}},
		{binding, func() error {
			binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name}
			binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: j.Namespace, Name: cmp.Or(j.ownServiceAccount(), j.LauncherName())}}
			return nil
		}},
	}
	if j.ownServiceAccount() == "" {
		parts = append(parts, Part{&corev1.ServiceAccount{ObjectMeta: j.childMeta(j.LauncherName())}, func() error { return nil }})
	}
	return parts
}
