package genericregistry

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/storage/names"
	"k8s.io/apiserver/pkg/warning"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mlplane/mlplane/pkg/apis/check"
	"github.com/mlplane/mlplane/pkg/apis/condition"
)

// strategy implements the create, update and delete strategies of the main resource.
// Its objects are of the internal version, hub, whose method public casts them to the versioned type T.
type strategy[T, Spec, Status any] struct {
	runtime.ObjectTyper
	names.NameGenerator
	def *Definition[T, Spec, Status]
}

func (strategy[T, Spec, Status]) NamespaceScoped() bool                         { return true }
func (strategy[T, Spec, Status]) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy[T, Spec, Status]) AllowUnconditionalUpdate(context.Context) bool { return false }
func (strategy[T, Spec, Status]) Canonicalize(runtime.Object)                   {}

// WarningsOnCreate returns nothing, because validation finds errors and warnings together, and emits the warnings itself.
func (strategy[T, Spec, Status]) WarningsOnCreate(context.Context, runtime.Object) []string {
	return nil
}

func (strategy[T, Spec, Status]) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string {
	return nil
}

func (s strategy[T, Spec, Status]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.inEveryVersion("status")
}

func (s strategy[T, Spec, Status]) inEveryVersion(fields ...string) map[fieldpath.APIVersion]*fieldpath.Set {
	set := fieldpath.NewSet()
	for _, name := range fields {
		set.Insert(fieldpath.MakePathOrDie(name))
	}
	byVersion := map[fieldpath.APIVersion]*fieldpath.Set{}
	for _, version := range s.def.Names.Versions {
		byVersion[fieldpath.APIVersion(s.def.Names.In(version).GroupVersion().String())] = set
	}
	return byVersion
}

func (s strategy[T, Spec, Status]) PrepareForCreate(ctx context.Context, object runtime.Object) {
	obj := object.(*hub[T, Spec, Status])
	for _, text := range s.def.BeforeCreate(obj.public(), RequestVersion(ctx)) {
		warning.AddWarning(ctx, "", text)
	}
	if s.def.Prepare != nil {
		s.def.Prepare(ctx, obj.public(), nil)
	}
}

func (s strategy[T, Spec, Status]) PrepareForUpdate(ctx context.Context, object, oldObject runtime.Object) {
	obj, old := object.(*hub[T, Spec, Status]), oldObject.(*hub[T, Spec, Status])
	any(&old.Status).(interface{ DeepCopyInto(*Status) }).DeepCopyInto(&obj.Status)
	if s.def.PrepareForUpdate != nil {
		s.def.PrepareForUpdate(obj.public(), old.public(), RequestVersion(ctx))
	}
	if s.def.Prepare != nil {
		s.def.Prepare(ctx, obj.public(), old.public())
	}
	if !equality.Semantic.DeepEqual(&obj.Spec, &old.Spec) {
		obj.Generation++
	}
}

func (s strategy[T, Spec, Status]) Validate(ctx context.Context, object runtime.Object) field.ErrorList {
	obj := object.(*hub[T, Spec, Status])
	return s.admitAndWarn(ctx, s.def.ValidateCreate(obj.public()), obj.public(), nil)
}

// checkLimits runs before any other validation of an update, whose cost the limits bound.
// They apply to the lengths of lists and maps, and to the depth of nesting.
func (s strategy[T, Spec, Status]) checkLimits(_ context.Context, object, oldObject runtime.Object, _ *metav1.UpdateOptions) (registry.FinishFunc, error) {
	obj, old := object.(*hub[T, Spec, Status]), oldObject.(*hub[T, Spec, Status])
	errs := s.def.ValidateLimits(obj.public())
	if len(errs) > 0 {
		errs = newErrors(errs, s.def.ValidateLimits(old.public()))
	}
	if len(errs) > 0 {
		return nil, apierrors.NewInvalid(s.def.Names.Preferred().GroupKind(), obj.Name, check.FirstErrors(errs))
	}
	return func(context.Context, bool) {}, nil
}

func (s strategy[T, Spec, Status]) ValidateUpdate(ctx context.Context, object, oldObject runtime.Object) field.ErrorList {
	obj, old := object.(*hub[T, Spec, Status]), oldObject.(*hub[T, Spec, Status])
	found := s.def.Validate(obj.public())
	if len(found.Errors) > 0 {
		found.Errors = newErrors(found.Errors, s.def.Validate(old.public()).Errors)
	}
	if obj.Generation == old.Generation {
		found.Warnings = nil
	}
	if s.def.ValidateChange != nil {
		found.Reject(s.def.ValidateChange(obj.public(), old.public())...)
	}
	return s.admitAndWarn(ctx, found, obj.public(), old.public())
}

func (s strategy[T, Spec, Status]) admitAndWarn(ctx context.Context, found check.Findings, obj, old *T) field.ErrorList {
	if len(found.Errors) == 0 && s.def.Admit != nil {
		found.Add(s.def.Admit(ctx, obj, old))
	}
	for _, text := range found.Warnings {
		warning.AddWarning(ctx, "", text)
	}
	return check.FirstErrors(found.Errors)
}

// statusStrategy implements the update strategy of the status subresource.
type statusStrategy[T, Spec, Status any] struct {
	strategy[T, Spec, Status]
}

func (s statusStrategy[T, Spec, Status]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.inEveryVersion("metadata", "spec")
}

func (s statusStrategy[T, Spec, Status]) PrepareForUpdate(ctx context.Context, object, oldObject runtime.Object) {
	obj, old := object.(*hub[T, Spec, Status]), oldObject.(*hub[T, Spec, Status])
	obj.Spec = old.Spec
	metav1.ResetObjectMetaForStatus(obj, old)
	if s.def.PrepareStatus != nil {
		s.def.PrepareStatus(ctx, obj.public(), old.public())
	}
}

func (s statusStrategy[T, Spec, Status]) ValidateUpdate(_ context.Context, object, oldObject runtime.Object) field.ErrorList {
	obj, old := object.(*hub[T, Spec, Status]), oldObject.(*hub[T, Spec, Status])
	return check.FirstErrors(newErrors(validateConditions(*s.def.Conditions(obj.public())), validateConditions(*s.def.Conditions(old.public()))))
}

func validateConditions(conditions []condition.Condition) field.ErrorList {
	var found check.Findings
	seen := sets.New[string]()
	for i, c := range conditions {
		path := field.NewPath("status", "conditions").Index(i)
		if c.Type == "" {
			found.Reject(field.Required(path.Child("type"), ""))
		}
		found.Unique(path.Child("type"), c.Type, seen)
		if c.Status == "" {
			found.Reject(field.Required(path.Child("status"), ""))
		}
		check.Enum(&found, path.Child("status"), c.Status, metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown)
	}
	return found.Errors
}
