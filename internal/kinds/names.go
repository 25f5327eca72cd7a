package kinds

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Names holds a kind's API group, names and versions.
type Names struct {
	Group, Kind, Plural string
	// Versions starts with the preferred version, which is also the storage version. All kinds of a group have the same versions.
	Versions   []string
	ShortNames []string
	Categories []string
	// Protobuf is true if the kind is served and stored as protobuf. It must be the same for all kinds of a group.
	Protobuf bool
	// ChildLabels is set for a kind that owns Kubernetes objects, such as pods. It returns the labels that the controller
	// selects a child by, so that they can be added to children created by an earlier operator.
	ChildLabels func(owner string, child metav1.Object) map[string]string
}

// Singular returns the singular resource name.
func (n Names) Singular() string { return strings.ToLower(n.Kind) }

// Resource returns the group and the plural resource name.
func (n Names) Resource() schema.GroupResource {
	return schema.GroupResource{Group: n.Group, Resource: n.Plural}
}

// In returns the kind in the given version.
func (n Names) In(version string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: n.Group, Version: version, Kind: n.Kind}
}

// Preferred returns the kind in its preferred version.
func (n Names) Preferred() schema.GroupVersionKind { return n.In(n.Versions[0]) }
