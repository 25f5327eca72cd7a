package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// KfDefPlan is what the controller would do to the cluster for a KfDef. The subresource "plan" returns it,
// for the stored KfDef on a GET, and for the one in the request on a POST. Making it changes nothing.
type KfDefPlan struct {
	metav1.TypeMeta `json:",inline"`
	// metadata has the KfDef's name and namespace, and the generation that it would have.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// changes are in the order in which they would be made. Objects that are already as rendered are left out.
	// +optional
	// +listType=atomic
	Changes []ObjectChange `json:"changes,omitempty"`
	// spared lists the objects that would leave the inventory, and stay in the cluster.
	// +optional
	// +listType=atomic
	Spared []SparedObject `json:"spared,omitempty"`
	// problems say what would be refused or left waiting, and what the caller may not read. With any, changes is incomplete.
	// +optional
	// +listType=atomic
	Problems []PlanProblem `json:"problems,omitempty"`
	// sources are the revisions that were rendered.
	// +optional
	// +listType=atomic
	Sources []SourceRevision `json:"sources,omitempty"`
}

// ChangeAction is what would be done to an object.
// +enum
type ChangeAction string

const (
	// ChangeCreate makes an object that does not exist.
	ChangeCreate ChangeAction = "Create"
	// ChangeUpdate changes an object in place.
	ChangeUpdate ChangeAction = "Update"
	// ChangeRecreate deletes an object and creates it again, to change an immutable field.
	ChangeRecreate ChangeAction = "Recreate"
	// ChangePrune deletes an object that is rendered no more.
	ChangePrune ChangeAction = "Prune"
)

// ObjectChange is what would be done to one object.
type ObjectChange struct {
	ObjectReference `json:",inline"`
	// application is the name of the application that renders the object, or that did.
	// +optional
	Application string `json:"application,omitempty"`
	// action is Create, Update, Recreate or Prune.
	// +required
	Action ChangeAction `json:"action"`
	// diff is a unified diff from the live object's YAML to the planned one's, with secrets shown as "***".
	// A Prune has none. A plan holds at most 4 MiB of diffs.
	// +optional
	Diff string `json:"diff,omitempty"`
	// notes say what the diff does not show, such as that the cluster could not check the object.
	// +optional
	// +listType=atomic
	Notes []string `json:"notes,omitempty"`
}

// SparedObject is an object that is rendered no more, and would not be deleted.
type SparedObject struct {
	ObjectReference `json:",inline"`
	// message says why it would stay.
	// +required
	Message string `json:"message"`
}

// PlanProblem is something that would keep the KfDef from being applied in full.
type PlanProblem struct {
	// application is the name of the application concerned. It is empty for a problem of the whole KfDef.
	// +optional
	Application string `json:"application,omitempty"`
	// reason is one CamelCase word, as in the Ready condition.
	// +required
	Reason string `json:"reason"`
	// message is the problem in words.
	// +required
	Message string `json:"message"`
}

// SourceRevision is a source as a plan found it.
type SourceRevision struct {
	// name is the repo's name in the spec, or the address of a remote base.
	// +required
	Name string `json:"name"`
	// revision is the git commit, if the source names one, and else the SHA-256 of what was fetched.
	// +required
	Revision string `json:"revision"`
}
