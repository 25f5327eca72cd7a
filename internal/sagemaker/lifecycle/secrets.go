package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// ReasonWaitingForSecret is the reason of an object that needs a Secret which cannot be read.
const ReasonWaitingForSecret = "WaitingForSecret"

// Secrets holds the Secrets that a spec refers to. It lives for one reconcile. The zero value holds none.
type Secrets struct {
	values map[v1.SecretKeySelector]string
	// versions and failures are keyed by the Secret's name.
	versions, failures map[string]string
}

// SecretNames returns the sorted names of the Secrets that the variables refer to.
func SecretNames(variables []v1.KeyValuePair) (names []string) {
	for _, variable := range variables {
		if ref := variable.SecretRef(); ref != nil {
			names = append(names, ref.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// ReadSecrets sets r.Secrets. A Secret that cannot be read is not an error, because a live resource does not need it.
func (r *Reconciliation) ReadSecrets(ctx context.Context, variables []v1.KeyValuePair) {
	r.Secrets = r.readSecrets(ctx, r.object.GetNamespace(), variables)
}

// WatchSecrets returns a function for Watch.InputsChanged, or nil if the variables refer to no Secret.
// The Secrets are polled, because an informer would cache every Secret of the cluster.
func (r *Reconciliation) WatchSecrets(variables []v1.KeyValuePair) func(context.Context) bool {
	if len(SecretNames(variables)) == 0 {
		return nil
	}
	deps, namespace, version := r.Dependencies, r.object.GetNamespace(), r.Secrets.Version(variables)
	return func(ctx context.Context) bool {
		return deps.readSecrets(ctx, namespace, variables).Version(variables) != version && ctx.Err() == nil
	}
}

func (d Dependencies) readSecrets(ctx context.Context, namespace string, variables []v1.KeyValuePair) Secrets {
	secrets := Secrets{map[v1.SecretKeySelector]string{}, map[string]string{}, map[string]string{}}
	ctx, cancel := context.WithTimeout(ctx, d.Connector.CallTimeout)
	defer cancel()
	for _, name := range SecretNames(variables) {
		if d.Host == nil {
			secrets.failures[name] = "a standalone server has no Secrets"
			continue
		}
		var secret corev1.Secret
		if err := d.Host.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret); err != nil {
			secrets.failures[name] = err.Error()
			continue
		}
		secrets.versions[name] = string(secret.UID) + "/" + secret.ResourceVersion
		for _, variable := range variables {
			if ref := variable.SecretRef(); ref != nil && ref.Name == name {
				if value, found := secret.Data[ref.Key]; found {
					secrets.values[*ref] = string(value)
				}
			}
		}
	}
	return secrets
}

// Version identifies the resource versions of the variables' Secrets, or is "" if they refer to none. It does not depend on the values.
func (s Secrets) Version(variables []v1.KeyValuePair) string {
	var versions []string
	for _, name := range SecretNames(variables) {
		versions = append(versions, s.versions[name])
	}
	if versions == nil {
		return ""
	}
	return sagemaker.Digest(versions)
}

// Unavailable describes the first value of the variables that could not be read, or returns "".
func (s Secrets) Unavailable(variables []v1.KeyValuePair) string {
	for _, variable := range variables {
		ref := variable.SecretRef()
		if ref == nil {
			continue
		}
		if failure := s.failures[ref.Name]; failure != "" {
			return fmt.Sprintf("cannot read Secret %s: %s", ref.Name, failure)
		}
		if _, found := s.values[*ref]; !found {
			return fmt.Sprintf("Secret %s has no key %s", ref.Name, ref.Key)
		}
	}
	return ""
}

// Check returns why the variables cannot be sent to SageMaker, or nil. AWS's own validation error would quote the value.
func (s Secrets) Check(variables []v1.KeyValuePair, maxLength int) *Outcome {
	if problem := s.Unavailable(variables); problem != "" {
		return new(Waiting(ReasonWaitingForSecret, problem))
	}
	for _, variable := range variables {
		if ref := variable.SecretRef(); ref != nil && (!utf8.ValidString(s.values[*ref]) || utf8.RuneCountInString(s.values[*ref]) > maxLength) {
			return new(Stalled("InvalidSecret", fmt.Sprintf("key %s of Secret %s must be UTF-8 text of at most %d characters", ref.Key, ref.Name, maxLength)))
		}
	}
	return nil
}

// Resolve returns an environment with the values of its Secrets filled in.
func (s Secrets) Resolve(variables []v1.KeyValuePair) map[string]string {
	environment := sagemaker.MapOf(variables)
	for _, variable := range variables {
		if ref := variable.SecretRef(); ref != nil {
			environment[variable.Name] = s.values[*ref]
		}
	}
	return environment
}

// Redact removes the values from the error of a call that sent them. A failure reason may quote earlier values, and needs a Redactor.
func (s Secrets) Redact(message string) string {
	return redact(message, slices.Collect(maps.Values(s.values)))
}
