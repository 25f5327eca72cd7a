package v1

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// SetDefaults_Plugin gives equal contents equal bytes, so that key order and spacing never count as an edit.
func SetDefaults_Plugin(plugin *Plugin) {
	for _, part := range []*runtime.RawExtension{plugin.Metadata, plugin.Spec} {
		var content map[string]any
		if part == nil || json.Unmarshal(part.Raw, &content) != nil {
			continue
		}
		dropNulls(content)
		if sorted, err := json.Marshal(content); err == nil {
			part.Raw = sorted
		}
	}
}

// dropNulls does what kubectl apply does on a create but not on an update, so that its second run changes nothing.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if dropNulls(member); member == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}
