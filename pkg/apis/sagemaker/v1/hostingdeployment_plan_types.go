package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HostingDeploymentPlan is what the controller would do in SageMaker for a HostingDeployment. The subresource "plan" returns it,
// for the stored object on a GET, and for the one in the request on a POST. Making it changes nothing.
type HostingDeploymentPlan struct {
	metav1.TypeMeta `json:",inline"`
	// metadata has the HostingDeployment's name and namespace, and the generation that it would have.
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// replacesFleet is true if the instances of an existing endpoint would be replaced: by an update, or by deleting it
	// and creating it again. It is false for a first creation, and for changes in place.
	// +required
	ReplacesFleet bool `json:"replacesFleet"`
	// calls are those that would change something in SageMaker, in order, if each succeeds.
	// +optional
	// +listType=atomic
	Calls []PlannedCall `json:"calls,omitempty"`
	// problems say why the endpoint would not come to serve the spec.
	// +optional
	// +listType=atomic
	Problems []PlanProblem `json:"problems,omitempty"`
}

// PlannedCall is one request to SageMaker.
type PlannedCall struct {
	// action is SageMaker's name for the call, such as UpdateEndpoint.
	// +required
	Action string `json:"action"`
	// resource is the name of the model, config or endpoint; for a call on tags, its ARN. Generated names stem from
	// metadata.uid, so those of an object that is not stored yet will differ.
	// +required
	Resource string `json:"resource"`
	// request is the body of the call, with the values of environment variables shown as "***".
	// +required
	Request runtime.RawExtension `json:"request"`
}

// PlanProblem is something that would keep the controller from carrying a spec out.
type PlanProblem struct {
	// reason is one CamelCase word, as in the Ready condition.
	// +required
	Reason string `json:"reason"`
	// message is the problem in words.
	// +required
	Message string `json:"message"`
}
