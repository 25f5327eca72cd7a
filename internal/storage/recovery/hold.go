// Package recovery keeps the controllers from acting on a store that was restored, or is older than the host cluster's record.
//
// When such a store is found, every object in it gets a hold, which is a record in the store. The controllers only observe
// an object with a hold. The hold is released when the object matches the external state, or by `mlplane recovery release`.
package recovery

import (
	"encoding/json"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// State says why a hold exists.
type State string

const (
	// Observing is an object that is not known to match the external state, nor to need a change.
	Observing State = "Observing"
	// Waiting is an object whose next step would create, change or delete something external.
	Waiting State = "Waiting"
	// Missing is an object that the store lacks, and that owns pods or Jobs. Releasing it has those deleted.
	Missing State = "Missing"
	// Orphaned is an external resource that no stored object accounts for. Releasing it only removes it from the list.
	Orphaned State = "Orphaned"
	// Searching stands for the orphaned resources of a kind, until they have been found.
	Searching State = "Searching"
)

var states = []State{Observing, Waiting, Missing, Orphaned, Searching}

// Hold is one entry in the output of `mlplane recovery`. Its JSON form is stored.
type Hold struct {
	// ID is KIND/NAMESPACE/NAME for an object, KIND/orphan/RESOURCE for an orphaned resource, and KIND/search for a search.
	ID    string `json:"id"`
	State State  `json:"state"`
	// Object and UID identify the object of an Observing, Waiting or Missing hold. Object is derived from the ID.
	Object types.NamespacedName `json:"-"`
	UID    types.UID            `json:"uid,omitempty"`
	// Detail is the next step, or why there is none.
	Detail string `json:"detail,omitempty"`
}

// Kind returns the singular resource name of the kind that the hold belongs to.
func (h Hold) Kind() string {
	kind, _, _ := strings.Cut(h.ID, "/")
	return kind
}

// decode reads a stored hold. A corrupt record still keeps its object observe-only.
func decode(id string, record []byte) Hold {
	hold := Hold{ID: id, State: Observing}
	_ = json.Unmarshal(record, &hold)
	if parts := strings.Split(id, "/"); len(parts) == 3 && hold.State != Orphaned {
		hold.Object = types.NamespacedName{Namespace: parts[1], Name: parts[2]}
	}
	return hold
}

func encode(hold Hold) []byte {
	record, _ := json.Marshal(hold) // It has only strings.
	return record
}

// ObjectID returns the ID of an object's hold. kind is a singular resource name.
func ObjectID(kind string, name types.NamespacedName) string {
	return path.Join(kind, name.Namespace, name.Name)
}

// SearchID returns the ID of the hold that stands for a kind's search for orphaned resources.
func SearchID(kind string) string { return kind + "/search" }

// Orphan is an external resource that no stored object accounts for.
type Orphan struct {
	// Resource identifies it. It contains a colon, so that it cannot be mistaken for the name of an object.
	Resource string
	// Detail says which object made it, and what to do.
	Detail string
}

// Hold returns the hold that reports the orphan.
func (o Orphan) Hold(kind string) Hold {
	return Hold{ID: kind + "/orphan/" + o.Resource, State: Orphaned, Detail: o.Detail}
}

// Resource is the cluster-scoped resource, in each of mlplane's API groups, that lists and releases holds.
// It is not in discovery. A GET returns a List, and a POST takes a Release and returns a List of what was released.
const Resource = "recovery"

// List is the response of Resource.
type List struct {
	Items []Hold `json:"items"`
}

// Release is the request to release holds.
type Release struct {
	IDs []string `json:"ids"`
}
