package kfdef

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// absentDigest is recorded for a Secret that does not exist, so that creating it counts as a change.
const absentDigest = "absent"

// secretChangedError is returned for a Secret whose content no longer matches its digest in status.secrets.
type secretChangedError struct{ name, user string }

func (e *secretChangedError) Error() string {
	return fmt.Sprintf("the Secret %s has changed since %s accepted it; check it, and then change the annotation %s (kubectl mlplane retry), or set spec.serviceAccountName",
		e.name, e.user, kfdefv1.RefetchAnnotation)
}

// pinsSecrets reports whether the KfDef uses a changed Secret only on request. That is not needed for a ServiceAccount
// of the same namespace, since whoever may write Secrets there can already obtain its token.
func pinsSecrets(kfdef *kfdefv1.KfDef) bool {
	// ActingIdentity is the user that the controller impersonates.
	if kfdef.Status.ActingIdentity == nil {
		return false
	}
	namespace, _, err := serviceaccount.SplitUsername(kfdef.Status.ActingIdentity.Username)
	return err != nil || namespace != kfdef.Namespace
}

// acceptSecret records the version of one key of a Secret, or of all of it, in the status. secret is nil if it does not exist.
// A changed version is accepted only if the annotation mlplane.io/refetch has changed too.
func acceptSecret(kfdef *kfdefv1.KfDef, name, key string, secret *corev1.Secret) error {
	if !pinsSecrets(kfdef) {
		return nil
	}
	current := kfdefv1.SecretVersion{Name: name, Key: key, Digest: secretDigest(secret, key), Refetch: kfdef.Annotations[kfdefv1.RefetchAnnotation]}
	versions := &kfdef.Status.Secrets
	switch i := slices.IndexFunc(*versions, func(v kfdefv1.SecretVersion) bool { return v.Name == name && v.Key == key }); {
	case i < 0:
		*versions = append(*versions, current)
	case (*versions)[i].Refetch != current.Refetch:
		(*versions)[i] = current
	case (*versions)[i].Digest != current.Digest && secret != nil:
		return &secretChangedError{name, kfdef.Status.ActingIdentity.Username}
	}
	return nil
}

// secretDigest is keyed with the Secret's UID, so that someone who may read only the KfDef cannot test guesses against it.
func secretDigest(secret *corev1.Secret, key string) string {
	if secret == nil {
		return absentDigest
	}
	content := secret.Data
	if key != "" {
		content = map[string][]byte{key: secret.Data[key]}
	}
	digest := hmac.New(sha256.New, []byte(secret.UID))
	_ = json.NewEncoder(digest).Encode(content) // Encoding a map of bytes cannot fail.
	return fmt.Sprintf("%.16x", digest.Sum(nil))
}

// RecordSecretVersions accepts the Secrets that the spec newly refers to, or all of them after a refetch request. It must
// run at once, even while the KfDef is suspended, so that a later change by someone else is not accepted with them.
func RecordSecretVersions(ctx context.Context, kfdef *kfdefv1.KfDef, client corev1client.SecretInterface) {
	referenced := map[kfdefv1.SecretKeyReference]bool{}
	for _, repo := range kfdef.Spec.Repos {
		if repo.SecretRef != nil {
			referenced[kfdefv1.SecretKeyReference{Name: repo.SecretRef.Name}] = true
		}
	}
	for _, secret := range kfdef.Spec.Secrets {
		if secret.SecretSource != nil && secret.SecretSource.SecretKeyRef != nil {
			referenced[*secret.SecretSource.SecretKeyRef] = true
		}
	}
	for reference := range referenced {
		if pinsSecrets(kfdef) && !slices.ContainsFunc(kfdef.Status.Secrets, func(v kfdefv1.SecretVersion) bool {
			return v.Name == reference.Name && v.Key == reference.Key && v.Refetch == kfdef.Annotations[kfdefv1.RefetchAnnotation]
		}) {
			// Rendering reads the Secret again, and reports any error.
			_, _ = (&secrets{kfdef: kfdef, client: client}).data(ctx, reference.Name, reference.Key)
		}
	}
	kfdef.Status.Secrets = slices.DeleteFunc(kfdef.Status.Secrets, func(v kfdefv1.SecretVersion) bool {
		return !pinsSecrets(kfdef) || !referenced[kfdefv1.SecretKeyReference{Name: v.Name, Key: v.Key}]
	})
	slices.SortFunc(kfdef.Status.Secrets, func(a, b kfdefv1.SecretVersion) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key))
	})
}
