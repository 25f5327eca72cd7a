package kfdef

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

// mask replaces a secret value.
const mask = "***"

// secrets resolves spec.secrets, and remembers the values so that it can hide them.
type secrets struct {
	kfdef      *kfdefv1.KfDef
	client     corev1client.SecretInterface
	allowedEnv []string
	values     map[string]string
	// earlier are the values of another spec, which are only hidden.
	earlier []string
}

// data returns the data of a Secret, and an error if the key's value no longer matches its digest in status.secrets.
// An empty key stands for all keys.
func (s *secrets) data(ctx context.Context, name, key string) (map[string][]byte, error) {
	secret, err := s.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		err = errors.Join(err, acceptSecret(s.kfdef, name, key, nil))
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", name, err)
	}
	return secret.Data, acceptSecret(s.kfdef, name, key, secret)
}

// resolve returns parameters with plain values.
func (s *secrets) resolve(ctx context.Context, parameters []kfdefv1.Parameter) ([]kfdefv1.Parameter, error) {
	resolved := slices.Clone(parameters)
	for i, parameter := range parameters {
		name := parameter.ValueFromSecret
		if _, known := s.values[name]; name != "" && !known {
			value, err := s.lookUp(ctx, name)
			if err != nil {
				return nil, fmt.Errorf("secret %s: %w", name, err)
			}
			// A Secret made from a file ends in a line break.
			if value = strings.TrimRight(value, "\r\n"); strings.ContainsAny(value, "\r\n") {
				return nil, fmt.Errorf("secret %s: it has a line break, so it cannot be a parameter", name)
			}
			s.values[name] = value
		}
		resolved[i].Value = cmp.Or(s.values[name], parameter.Value)
	}
	return resolved, nil
}

func (s *secrets) lookUp(ctx context.Context, name string) (string, error) {
	var from kfdefv1.SecretSource
	for _, secret := range s.kfdef.Spec.Secrets {
		if secret.Name == name && secret.SecretSource != nil {
			from = *secret.SecretSource
		}
	}
	switch {
	case from.LiteralSource != nil:
		return from.LiteralSource.Value, nil
	case from.EnvSource != nil && !slices.Contains(s.allowedEnv, from.EnvSource.Name):
		return "", fmt.Errorf("the variable %s is not allowed; an administrator can add it to --kfdef-allow-env", from.EnvSource.Name)
	case from.EnvSource != nil:
		if value, set := os.LookupEnv(from.EnvSource.Name); set {
			return value, nil
		}
		return "", fmt.Errorf("the variable %s is not set in the server's environment", from.EnvSource.Name)
	case from.SecretKeyRef != nil:
		data, err := s.data(ctx, from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		value, found := data[from.SecretKeyRef.Key]
		if err == nil && !found {
			err = fmt.Errorf("the Secret %s has no key %s", from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		}
		return string(value), err
	}
	return "", errors.New("it has no source in spec.secrets")
}

// maskValuesOf adds to the masked values those of another spec's parameters, as far as they can be read.
func (s *secrets) maskValuesOf(ctx context.Context, kfdef *kfdefv1.KfDef) {
	if kfdef == nil {
		return
	}
	// These values are only masked, so they need not match the digests in status.secrets.
	unpinned := &kfdefv1.KfDef{Spec: kfdef.Spec}
	other := &secrets{kfdef: unpinned, client: s.client, allowedEnv: s.allowedEnv, values: map[string]string{}}
	for _, application := range mergeApplications(&kfdef.Spec, false) {
		for _, parameter := range application.Parameters {
			_, _ = other.resolve(ctx, []kfdefv1.Parameter{parameter})
		}
	}
	s.earlier = slices.Collect(maps.Values(other.values))
}

var urlInText = regexp.MustCompile(`\w+://[^\s'"]+`)

// redactor hides the values that are resolved by now, in each form that an error may quote them in, and the credentials in URLs.
func (s *secrets) redactor() func(string) string {
	var forms []string
	for _, value := range slices.AppendSeq(slices.Clone(s.earlier), maps.Values(s.values)) {
		if quoted := strconv.Quote(value); value != "" {
			inJSON, _ := json.Marshal(value) // A string cannot fail.
			forms = append(forms, value, quoted[1:len(quoted)-1], string(inJSON[1:len(inJSON)-1]), base64.StdEncoding.EncodeToString([]byte(value)))
		}
	}
	// One value may contain another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	forms = slices.Compact(forms)
	return func(text string) string {
		for _, form := range forms {
			text = strings.ReplaceAll(text, form, mask)
		}
		if !strings.Contains(text, "://") {
			return text
		}
		return urlInText.ReplaceAllStringFunc(text, source.Redact)
	}
}
