package kinds

import (
	"reflect"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mlplane/mlplane/pkg/apis/check"
	"github.com/mlplane/mlplane/pkg/apis/condition"
)

// BeforeCreate is the first step of a create, both in the server and in `kubectl mlplane validate`.
// It resets the generation and the status, and runs the kind's hooks. version is the API version of the request.
func (d *Descriptor[T]) BeforeCreate(obj *T, version string) (warnings []string) {
	asObject(obj).SetGeneration(1)
	if d.PrepareExported != nil {
		warnings = d.PrepareExported(obj)
	}
	reflect.ValueOf(obj).Elem().FieldByName("Status").SetZero()
	// kstatus treats an object without conditions as ready.
	condition.Set(d.Conditions(obj), condition.Condition{
		Type: condition.Ready, Status: metav1.ConditionUnknown,
		Reason: "Pending", Message: "waiting for the controller",
	}, time.Now())
	if d.PrepareForCreate != nil {
		d.PrepareForCreate(obj, version)
	}
	return warnings
}

// ValidateCreate is the second step of a create. It checks everything that does not depend on the user,
// the server's flags or the host cluster.
func (d *Descriptor[T]) ValidateCreate(obj *T) check.Findings {
	if errs := d.ValidateLimits(obj); len(errs) > 0 {
		return check.Findings{Errors: errs}
	}
	found := check.Findings{Errors: apivalidation.ValidateObjectMetaAccessor(
		asObject(obj), true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))}
	found.Add(d.Validate(obj))
	return found
}

// PlaceholderAnnotation marks a stub that the server lists in place of a missing or corrupt object. The value says why.
const PlaceholderAnnotation = "mlplane.io/placeholder"

// ValidateLimits checks what must hold before an object of any kind is validated further: the lengths of lists and maps,
// the depth of nesting, and that it is not a copy of a placeholder.
func (d *Descriptor[T]) ValidateLimits(obj *T) field.ErrorList {
	fields, metadata := reflect.ValueOf(obj).Elem(), field.NewPath("metadata")
	errs := append(check.Limits(metadata, fields.FieldByName("ObjectMeta").Addr().Interface()),
		check.Limits(field.NewPath("spec"), fields.FieldByName("Spec").Addr().Interface())...)
	if _, marked := asObject(obj).GetAnnotations()[PlaceholderAnnotation]; marked {
		errs = append(errs, field.Forbidden(metadata.Child("annotations").Key(PlaceholderAnnotation), "only the server sets this annotation"))
	}
	return errs
}
