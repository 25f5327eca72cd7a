// Package offline validates manifests without a cluster, by running the server's create steps from package kinds.
// It omits the checks that depend on the user, the cluster or the server's flags.
package offline

import (
	"cmp"
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/manifest/typecheck"
	"github.com/mlplane/mlplane/pkg/apis/check"
)

// For generateName, the server appends five random characters to at most 58 bytes of the prefix.
const (
	generatedSuffix    = "xxxxx"
	maxGeneratedPrefix = 58
)

var scheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(kinds.All.AddToScheme(scheme))
	return scheme
}()

// create decodes a manifest and fills in its metadata, as the API server library does before it calls the registry.
// It then runs the kind's create steps. It also returns the paths of unknown fields.
func create(kind *kinds.Kind, manifest []byte, version, namespace string) (found check.Findings, unknown []string) {
	// All versions of a kind have the same fields and defaults, so the preferred type can decode any of them.
	object := kind.New()
	strictErrors, err := strictjson.UnmarshalStrict(manifest, object, strictjson.DisallowUnknownFields)
	if err != nil {
		if found.Errors = typecheck.Find(manifest, reflect.TypeOf(object).Elem()); len(found.Errors) == 0 {
			found.Errors = field.ErrorList{{Type: field.ErrorTypeTypeInvalid, BadValue: field.OmitValueType{}, Detail: err.Error()}}
		}
		return found, nil
	}
	for _, err := range strictErrors {
		if fieldErr, ok := errors.AsType[strictjson.FieldError](err); ok {
			unknown = append(unknown, fieldErr.FieldPath())
		}
	}
	scheme.Default(object)
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	if prefix := object.GetGenerateName(); prefix != "" && object.GetName() == "" {
		object.SetName(prefix[:min(len(prefix), maxGeneratedPrefix)] + generatedSuffix)
	}
	object.SetManagedFields(nil)
	return kind.Create(object, version), unknown
}
