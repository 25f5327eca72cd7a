package sagemaker

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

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
