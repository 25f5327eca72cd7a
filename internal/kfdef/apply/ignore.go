package apply

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// ignoredPaths returns the segments of each path in spec.ignore that applies to the live object.
func (c *change) ignoredPaths() (paths [][]string) {
	for _, rule := range c.kfdef.Spec.Ignore {
		if rule.Target != nil && !matchesTarget(rule.Target, c.live) {
			continue
		}
		for _, pointer := range rule.Paths {
			segments := strings.Split(strings.TrimPrefix(pointer, "/"), "/")
			for i := range segments {
				segments[i] = pointerEscapes.Replace(segments[i])
			}
			paths = append(paths, segments)
		}
	}
	return paths
}

// matchesTarget treats an invalid pattern or selector as no match. Validation rejects those.
func matchesTarget(target *kfdefv1.PatchTarget, object *unstructured.Unstructured) bool {
	matches := func(pattern, text string) bool {
		matched, _ := regexp.MatchString("^(?:"+pattern+")$", text)
		return pattern == "" || matched
	}
	selected := func(expression string, values labels.Set) bool {
		selector, err := labels.Parse(expression)
		return err == nil && selector.Matches(values)
	}
	kind := object.GroupVersionKind()
	return matches(target.Kind, kind.Kind) && matches(target.Group, kind.Group) && matches(target.Version, kind.Version) &&
		matches(target.Namespace, object.GetNamespace()) && matches(target.Name, object.GetName()) &&
		selected(target.LabelSelector, object.GetLabels()) && selected(target.AnnotationSelector, object.GetAnnotations())
}

// copyPath copies the values at a path from src to dst, and returns dst, which it modifies. A value that src lacks is removed.
// A map key that dst lacks is added only if add is set.
func copyPath(dst, src any, path []string, add bool) any {
	if len(path) == 0 {
		return runtime.DeepCopyJSONValue(src)
	}
	if items, isList := dst.([]any); isList {
		source, _ := src.([]any)
		for i, item := range items {
			if j := matchingIndex(source, item, i); j >= 0 && (path[0] == "*" || path[0] == strconv.Itoa(i)) {
				items[i] = copyPath(item, source[j], path[1:], add)
			}
		}
		return items
	}
	source, _ := src.(map[string]any)
	fields, isMap := dst.(map[string]any)
	if !isMap {
		if dst != nil || source == nil {
			return dst
		}
		fields = map[string]any{}
	}
	names := path[:1]
	if path[0] == "*" {
		names = slices.AppendSeq(slices.Collect(maps.Keys(fields)), maps.Keys(source))
	}
	for _, name := range names {
		if fields[name] == nil && !add {
			continue
		}
		if fields[name] = copyPath(fields[name], source[name], path[1:], add); fields[name] == nil {
			delete(fields, name)
		}
	}
	if !isMap && len(fields) == 0 {
		return nil
	}
	return fields
}

// matchingIndex returns the index in a list of the item with the same name, or with the same index if it has no name, or -1.
func matchingIndex(list []any, item any, index int) int {
	if fields, _ := item.(map[string]any); fields != nil {
		if name, isNamed := fields["name"].(string); isNamed {
			return slices.IndexFunc(list, func(other any) bool { members, _ := other.(map[string]any); return members["name"] == name })
		}
	}
	if index < len(list) {
		return index
	}
	return -1
}
