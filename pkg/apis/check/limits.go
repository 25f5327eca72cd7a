package check

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	// MaxItems limits each list and map. The cost of a strategic merge patch is quadratic in a list's length.
	MaxItems = 2000
	// MaxDepth limits the nesting of free-form JSON. Go's decoders fail at 10,000 levels, which would break every list of the kind.
	MaxDepth = 100
	// MaxErrors limits the errors in a response. The cost of formatting them is quadratic in their number.
	MaxErrors = 100
)

// FirstErrors returns at most MaxErrors errors, followed by one that counts the others.
func FirstErrors(errs field.ErrorList) field.ErrorList {
	if len(errs) <= MaxErrors {
		return errs
	}
	return append(errs[:MaxErrors:MaxErrors], &field.Error{
		Type: field.ErrorTypeInvalid, Field: errs[MaxErrors].Field, BadValue: field.OmitValueType{},
		Detail: fmt.Sprintf("%d more error(s), starting at this field, are not shown", len(errs)-MaxErrors),
	})
}

// Limits checks MaxItems and MaxDepth in a value of an API type, in linear time.
func Limits(path *field.Path, value any) field.ErrorList {
	errs := limits(reflect.ValueOf(value))
	for _, err := range errs {
		err.Field = path.String() + err.Field
	}
	return errs
}

var rawExtension = reflect.TypeFor[runtime.RawExtension]()

// limits returns errors with paths relative to value. Paths are built only for errors, because most objects have none.
func limits(value reflect.Value) (errs field.ErrorList) {
	descend := func(child reflect.Value, step func() string) {
		for _, err := range limits(child) {
			err.Field = step() + err.Field
			errs = append(errs, err)
		}
	}
	switch kind := value.Kind(); {
	case kind == reflect.Pointer:
		return limits(value.Elem())
	case kind == reflect.Struct && value.Type() == rawExtension:
		if err := (JSONLimits{Depth: MaxDepth}).Check(value.FieldByName("Raw").Bytes()); err != nil {
			return field.ErrorList{{Type: field.ErrorTypeInvalid, BadValue: field.OmitValueType{}, Detail: err.Error()}}
		}
	case kind == reflect.Struct:
		for i := range value.NumField() {
			// Most fields of a pod template are not set.
			if value.Field(i).IsZero() {
				continue
			}
			descend(value.Field(i), func() string {
				name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
				return strings.TrimSuffix("."+name, ".")
			})
		}
	case kind != reflect.Map && (kind != reflect.Slice || value.Type().Elem().Kind() == reflect.Uint8):
	case value.Len() > MaxItems:
		err := field.TooMany(nil, value.Len(), MaxItems)
		err.Field = ""
		return field.ErrorList{err}
	case kind == reflect.Slice:
		for i := range value.Len() {
			descend(value.Index(i), func() string { return "[" + strconv.Itoa(i) + "]" })
		}
	case value.Type().Elem().Kind() != reflect.String:
		for key, item := range value.Seq2() {
			descend(item, func() string { return "[" + key.String() + "]" })
		}
		slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	}
	return errs
}
