package sagemaker

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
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
		return to, &Error{Refused, fmt.Sprintf("the spec does not fit SageMaker's request: %v", err)}
	}
	return to, nil
}

// Digest identifies plain data by 32 hexadecimal digits.
// Null, false and empty values do not count, so a field that a later release adds changes no digest.
func Digest(parts ...any) string {
	data, err := json.Marshal(parts)
	utilruntime.Must(err)
	var tree any
	utilruntime.Must(json.Unmarshal(data, &tree))
	prune(tree)
	data, err = json.Marshal(tree)
	utilruntime.Must(err)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// prune removes the empty members of a JSON tree, and reports whether it is empty itself.
func prune(tree any) bool {
	switch node := tree.(type) {
	case map[string]any:
		maps.DeleteFunc(node, func(_ string, member any) bool { return prune(member) })
		return len(node) == 0
	case []any:
		for _, item := range node {
			prune(item)
		}
		return len(node) == 0
	default:
		return node == nil || node == "" || node == false
	}
}

// MapOf returns nil for no pairs.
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

// PairsOf sorts by name.
func PairsOf(values map[string]string) []v1.KeyValuePair {
	var pairs []v1.KeyValuePair
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, v1.KeyValuePair{Name: name, Value: new(values[name])})
	}
	return pairs
}

// TimeOf returns a time as it will read back from a status: in whole seconds.
func TimeOf(t *time.Time) *metav1.Time {
	if t == nil {
		return nil
	}
	return new(metav1.NewTime(t.Truncate(time.Second)))
}
