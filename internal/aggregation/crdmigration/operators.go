package crdmigration

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	kubeflowGroup = "kubeflow.org"
	// SageMakerGroup is the only group whose old operator has sibling kinds: other kinds, which mlplane does not serve.
	SageMakerGroup = "sagemaker.aws.amazon.com"
)

// oldOperator describes the operators that mlplane replaces in one group.
type oldOperator struct {
	// names are the names of their Deployments and Leases, and the prefixes of their image names.
	names []string
	// siblings are the plurals of their other kinds, which are in the same version as mlplane's.
	siblings []string
	// sideEffect says what else stops when the operator is scaled to zero.
	sideEffect string
}

var oldOperators = map[string]oldOperator{
	kubeflowGroup: {names: []string{"mpi-operator"}},
	SageMakerGroup: {
		names:      []string{"amazon-sagemaker-operator-for-k8s", "sagemaker-k8s-operator-controller-manager"},
		siblings:   []string{"trainingjobs", "models", "endpointconfigs", "processingjobs", "batchtransformjobs", "hostingautoscalingpolicies"},
		sideEffect: "; its jobs keep running in AWS, but their objects are no longer updated",
	},
	"kfdef.apps.kubeflow.org": {
		names:      []string{"kubeflow-operator", "opendatahub-operator", "rhods-operator"},
		sideEffect: "; if it also manages a DataScienceCluster, leave it running, and leave this group out of --api-groups",
	},
}

// trainingOperatorSchemes are the values of training-operator's --enable-scheme, other than mpijob.
var trainingOperatorSchemes = []string{"jaxjob", "mxjob", "paddlejob", "pytorchjob", "tfjob", "xgboostjob"}

// createdByOperator reports whether the old SageMaker operator created an object of a sibling kind for its own use.
func createdByOperator(object *unstructured.Unstructured) bool {
	return object.GetLabels()["owner_HostingDeployment_name"] != "" || slices.Contains(object.GetFinalizers(), "sagemaker-operator-hpo-trainingjob")
}

// runningOperators returns a message for each Deployment or Lease that shows that an old operator of the group is running.
func (c Cluster) runningOperators(ctx context.Context, group Group) ([]string, error) {
	var deployments appsv1.DeploymentList
	if err := c.Client.List(ctx, &deployments); err != nil {
		return nil, fmt.Errorf("looking for the old operator: %w", err)
	}
	var messages []string
	for _, deployment := range deployments.Items {
		if message := group.checkDeployment(&deployment); message != "" {
			messages = append(messages, message)
		}
	}
	for _, name := range oldOperators[group.Name].names {
		var leases coordinationv1.LeaseList
		if err := c.Client.List(ctx, &leases, client.MatchingFields{"metadata.name": name}); err != nil {
			return nil, fmt.Errorf("looking for the old operator: %w", err)
		}
		for _, lease := range leases.Items {
			if isHeld(lease.Spec) {
				messages = append(messages, fmt.Sprintf("the old operator still holds the Lease %s/%s", lease.Namespace, lease.Name))
			}
		}
	}
	return messages, nil
}

// checkDeployment says how to stop a Deployment from reconciling the group's kinds. It returns "" if it does not.
func (g Group) checkDeployment(deployment *appsv1.Deployment) string {
	if ptr.Deref(deployment.Spec.Replicas, 1) == 0 && deployment.Status.Replicas == 0 {
		return ""
	}
	operator := oldOperators[g.Name]
	isOperator := slices.Contains(operator.names, deployment.Name)
	for _, container := range deployment.Spec.Template.Spec.Containers {
		image := path.Base(container.Image)
		if g.Name == kubeflowGroup && strings.Contains(image, "training-operator") {
			return g.checkTrainingOperator(deployment, container)
		}
		isOperator = isOperator || slices.ContainsFunc(operator.names, func(name string) bool { return strings.HasPrefix(image, name) })
	}
	if !isOperator {
		return ""
	}
	return scaleToZero(deployment) + operator.sideEffect
}

func scaleToZero(deployment *appsv1.Deployment) string {
	return fmt.Sprintf("the old operator still runs (kubectl -n %s scale deployment %s --replicas 0)", deployment.Namespace, deployment.Name)
}

var enableScheme = regexp.MustCompile(`-enable-scheme[= ](\w+)`)

// checkTrainingOperator advises scaling to zero only if the operator reconciles nothing but MPIJobs.
func (g Group) checkTrainingOperator(deployment *appsv1.Deployment, container corev1.Container) string {
	var enabled []string
	for _, match := range enableScheme.FindAllStringSubmatch(strings.Join(slices.Concat(container.Command, container.Args), " "), -1) {
		enabled = append(enabled, strings.ToLower(match[1]))
	}
	name := deployment.Namespace + "/" + deployment.Name
	if len(enabled) == 0 {
		// Without the flag it reconciles every kind.
		enabled = append([]string{"mpijob"}, trainingOperatorSchemes...)
	}
	if !slices.Contains(enabled, "mpijob") {
		if deployment.Status.ObservedGeneration < deployment.Generation || deployment.Status.UpdatedReplicas < deployment.Status.Replicas {
			return "the Deployment " + name + " is still rolling out, and its old pods may reconcile MPIJobs"
		}
		return ""
	}
	var flags []string
	for _, definition := range g.CRDs {
		if scheme := strings.ToLower(definition.Spec.Names.Kind); !g.isOurKind(definition) && slices.Contains(enabled, scheme) {
			flags = append(flags, "--enable-scheme="+scheme)
		}
	}
	if len(flags) == 0 {
		return scaleToZero(deployment)
	}
	return fmt.Sprintf("training-operator still reconciles MPIJobs: keep the Deployment %s running for its other kinds, and give its container "+
		"these arguments in place of any other --enable-scheme: %s", name, strings.Join(flags, " "))
}

func isHeld(lease coordinationv1.LeaseSpec) bool {
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil && time.Since(lease.RenewTime.Time) < duration
}
