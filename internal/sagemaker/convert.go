package sagemaker

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// Translate copies a part of a spec into the SDK's type for it. Both use SageMaker's names, in different
// letter case, so a new field needs no code. A field that the SDK lacks, or a number that overflows, is an error.
func Translate[To, From any](from From) (To, error) {
	var to To
	data, err := json.Marshal(from)
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&to)
	}
	if err != nil {
		return to, &Error{Rejected, fmt.Sprintf("the spec does not fit SageMaker's request: %v", err)}
	}
	return to, nil
}

// MapOf converts pairs to a map. It returns nil for no pairs.
func MapOf(pairs []v1.KeyValuePair) map[string]string {
	if len(pairs) == 0 {
		return nil
	}
	values := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		values[pair.Name] = ptr.Deref(pair.Value, "")
	}
	return values
}

// PairsOf converts a map to pairs, sorted by name.
func PairsOf(values map[string]string) []v1.KeyValuePair {
	var pairs []v1.KeyValuePair
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, v1.KeyValuePair{Name: name, Value: new(values[name])})
	}
	return pairs
}

// TimeOf returns a time at the precision that a status stores, which is whole seconds.
func TimeOf(t *time.Time) *metav1.Time {
	if t == nil {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}
