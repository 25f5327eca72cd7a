package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// HostingDeploymentPlan is a dry run: what the controller would do in SageMaker for a HostingDeployment.
// The subresource "plan" returns it, for the stored object on a GET, and for the one in the request on a POST.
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
	// instances gives the change in the number of instances, for each instance type whose number changes.
	// +optional
	// +listType=atomic
	Instances []InstanceChange `json:"instances,omitempty"`
	// drift lists the values that were changed outside mlplane, and that would remain after the calls.
	// +optional
	// +listType=atomic
	Drift []Drift `json:"drift,omitempty"`
	// problems say why the endpoint would not become ready.
	// +optional
	// +listType=atomic
	Problems []PlanProblem `json:"problems,omitempty"`
}

// InstanceChange is the number of instances of one type before and after a plan.
type InstanceChange struct {
	// instanceType is the type, such as ml.m5.large.
	// +required
	InstanceType string `json:"instanceType"`
	// before is the number of instances now.
	// +required
	Before int32 `json:"before"`
	// after is the number once the calls have taken effect. A rollout runs the old and the new fleet together for a time.
	// +required
	After int32 `json:"after"`
}

// PlannedCall is one request to AWS.
type PlannedCall struct {
	// action is AWS's name for the call, such as UpdateEndpoint.
	// +required
	Action string `json:"action"`
	// resource is the name of the resource or, for a call on tags, its ARN. Generated names are derived from
	// metadata.uid, so those of an object that is not stored yet will differ.
	// +required
	Resource string `json:"resource"`
	// request is the body of the call, with the values of environment variables shown as "***".
	// +required
	Request runtime.RawExtension `json:"request"`
}

// PlanProblem is something that would prevent the controller from applying a spec.
type PlanProblem struct {
	// reason is one CamelCase word, as in the Ready condition.
	// +required
	Reason string `json:"reason"`
	// message describes the problem.
	// +required
	Message string `json:"message"`
}
