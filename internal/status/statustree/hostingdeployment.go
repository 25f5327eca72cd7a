package statustree

import (
	"cmp"
	"fmt"
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/status/readiness"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// HostingDeployment adds the endpoint, variants, rollout, configs and models to a HostingDeployment's tree.
func HostingDeployment(tree *Tree, deployment *v1.HostingDeployment, _ []Child) {
	status := &deployment.Status
	if status.EndpointARN != "" {
		endpoint := sageMakerNode("endpoint "+status.EndpointName, status.EndpointStatus, deployment.Spec.Region)
		if status.EndpointURL != "" {
			endpoint.Notes = []string{status.EndpointURL}
		}
		for _, variant := range status.ProductionVariants {
			node := variantNode("variant", variant)
			node.Notes = variantNotes(variant.VariantName, status)
			endpoint.Children = append(endpoint.Children, node)
		}
		for _, variant := range status.ShadowProductionVariants {
			endpoint.Children = append(endpoint.Children, variantNode("shadow variant", variant))
		}
		tree.Children = append(tree.Children, endpoint)
	}
	// A Rollout is one change to the endpoint. Scaling holds the in-place changes of weights or capacity that are running or have failed.
	changes := status.Scaling
	if status.Rollout != nil {
		changes = append([]v1.Rollout{*status.Rollout}, changes...)
	}
	for _, rollout := range changes {
		node := Node{Name: "rollout", State: "InProgress", Detail: joinNonEmpty(string(rollout.Operation), labelled("to config", rollout.EndpointConfigName))}
		if rollout.Failure != "" {
			node.State, node.Level = "Failed", readiness.Stalled
		}
		tree.Children = append(tree.Children, node)
	}
	for _, artifact := range status.ModelArtifacts {
		tree.Children = append(tree.Children, Node{Name: "best trial of " + artifact.TuningJob, Detail: artifact.TrainingJobName, Notes: []string{artifact.ModelDataURL}})
	}
	// The inventory lists the models and endpoint configs that the controller may have created in SageMaker.
	for _, entry := range status.Inventory {
		if entry.Kind == v1.InventoryEndpointConfig {
			tree.Children = append(tree.Children, configNode(entry, status))
		}
	}
}

// sageMakerNode returns the node of a SageMaker resource, with the status that SageMaker reports.
func sageMakerNode(name, status, region string) Node {
	node := Node{Name: name, State: status, Detail: "in " + region}
	switch status {
	case "InService", "Completed":
		node.Level = readiness.Ready
	case "Failed", "Stopped", "OutOfService", "UpdateRollbackFailed":
		node.Level = readiness.Stalled
	}
	return node
}

// VariantSize returns "serverless", or a variant's current and desired instance counts, as in 2/3, followed by a unit.
func VariantSize(variant v1.ProductionVariantSummary, unit string) string {
	if variant.CurrentServerlessConfig != nil {
		return "serverless"
	}
	current := ptr.Deref(variant.CurrentInstanceCount, 0)
	return fmt.Sprintf("%d/%d%s", current, ptr.Deref(variant.DesiredInstanceCount, current), unit)
}

func variantNode(title string, variant v1.ProductionVariantSummary) Node {
	weight, desired := weightText(variant.ExactCurrentWeight, variant.CurrentWeight), weightText(variant.ExactDesiredWeight, variant.DesiredWeight)
	if desired != "" && desired != weight {
		weight += " going to " + desired
	}
	return Node{Name: title + " " + variant.VariantName, Detail: joinNonEmpty(VariantSize(variant, " instances"), labelled("weight", weight))}
}

// variantNotes describes a variant's autoscaling and drift.
func variantNotes(name string, status *v1.HostingDeploymentStatus) (notes []string) {
	for _, target := range status.Autoscaling {
		if target.VariantName == name && target.Active {
			notes = append(notes, fmt.Sprintf("autoscales from %d to %d", ptr.Deref(target.MinCapacity, 0), ptr.Deref(target.MaxCapacity, 0)))
		}
	}
	for _, drift := range status.Drift {
		if drift.VariantName == name {
			notes = append(notes, fmt.Sprintf("%s was changed outside mlplane, from %s to %s", drift.Property, drift.Spec, drift.Live))
		}
	}
	return notes
}

func weightText(exact string, rounded *int64) string {
	if rounded == nil {
		return exact
	}
	return cmp.Or(exact, strconv.FormatInt(*rounded, 10))
}

func configNode(config v1.InventoryEntry, status *v1.HostingDeploymentStatus) Node {
	node := Node{Name: "config " + config.Name, State: "Old"}
	switch config.Name {
	case status.LiveEndpointConfigName:
		node.State, node.Level = "Live", readiness.Ready
	case status.EndpointConfigName:
		node.State = "Wanted"
	}
	for _, model := range config.Models {
		node.Children = append(node.Children, Node{Name: "model " + model})
	}
	return node
}
