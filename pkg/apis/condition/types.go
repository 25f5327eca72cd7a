package condition

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition types that every kind reports.
const (
	// Ready is True when the object is where it should be. Otherwise it gives the one reason why not.
	Ready = "Ready"
	// Reconciling is present, and True, while work is under way on an object that is not ready.
	Reconciling = "Reconciling"
	// Stalled is present, and True, when the object will not become ready unless someone acts.
	Stalled = "Stalled"
)

// Condition is one aspect of an object's state. It is the standard Kubernetes condition with lastUpdateTime added.
type Condition struct {
	// type names the aspect, such as Ready.
	// +required
	Type string `json:"type" protobuf:"bytes,1,opt,name=type"`
	// status says whether the aspect holds: True, False or Unknown.
	// +required
	Status metav1.ConditionStatus `json:"status" protobuf:"bytes,2,opt,name=status,casttype=k8s.io/apimachinery/pkg/apis/meta/v1.ConditionStatus"`
	// observedGeneration is the metadata.generation that this condition describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty" protobuf:"varint,3,opt,name=observedGeneration"`
	// reason is the cause of the status, as one CamelCase word for programs.
	// +optional
	Reason string `json:"reason,omitempty" protobuf:"bytes,4,opt,name=reason"`
	// message is the cause of the status, in words for people.
	// +optional
	Message string `json:"message,omitempty" protobuf:"bytes,5,opt,name=message"`
	// lastUpdateTime is when the status, reason or message last changed.
	// +optional
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty,omitzero" protobuf:"bytes,6,opt,name=lastUpdateTime"`
	// lastTransitionTime is when the status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero" protobuf:"bytes,7,opt,name=lastTransitionTime"`
}
