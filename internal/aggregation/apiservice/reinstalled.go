package apiservice

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
)

// describeReinstalledCRDs explains the CRDs of our kinds that are served although the group is registered.
// A CRD is reachable in a version that mlplane does not keep registered, such as one shared with other kinds' (foreign) CRDs.
// It never advises deleting a CRD that is still reachable, because that would delete objects that users have created since.
func (g Group) describeReinstalledCRDs() string {
	var messages []string
	for _, definition := range g.ConflictingCRDs() {
		reachable := slices.DeleteFunc(crdmigration.ServedVersions(definition), func(version string) bool {
			return IsOurs(g.Services[version]) && len(g.ForeignIn(version)) == 0
		})
		if len(reachable) == 0 {
			messages = append(messages, fmt.Sprintf("the CRD %s was installed later; it is hidden, can break the cluster's /openapi/v2, and should be deleted", definition.Name))
			continue
		}
		var patch []map[string]any
		for i := range definition.Spec.Versions {
			patch = append(patch, map[string]any{"op": "replace", "path": fmt.Sprintf("/spec/versions/%d/served", i), "value": false})
		}
		encoded, _ := json.Marshal(patch) // Strings and booleans always encode.
		messages = append(messages, fmt.Sprintf("the CRD %[1]s was installed later, or applied again, and serves a second set of %[2]ss in %[3]s: "+
			"stale copies and new objects that mlplane does not run. Manifests in %[3]s apply to and delete only those. "+
			"Remove the CRD from the manifests that install it without pruning it, convert its new objects, then run: kubectl patch crd %[1]s --type json -p '%[4]s'",
			definition.Name, definition.Spec.Names.Kind, strings.Join(reachable, ", "), encoded))
	}
	return strings.Join(messages, "; ")
}
