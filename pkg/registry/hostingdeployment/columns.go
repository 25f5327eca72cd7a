package hostingdeployment

import (
	"slices"
	"strings"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/columns"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/status/statustree"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

var selectableFields = []genericregistry.Field[v1.HostingDeployment]{
	columns.StateField(kinds.HostingDeployment),
	{Name: "spec.region", Value: region},
	{Name: "status.endpointStatus", Value: endpointStatus},
}

// The first two columns match those of the SageMaker Operator for Kubernetes, in the same order.
var printerColumns = []genericregistry.Column[v1.HostingDeployment]{
	{Name: "Status", Description: "SageMaker's status of the endpoint.", Cell: endpointStatus},
	{Name: "Sagemaker-endpoint-name", Description: "The endpoint's name in SageMaker.",
		Cell: func(d *v1.HostingDeployment) string { return d.Status.EndpointName }},
	columns.State(kinds.HostingDeployment),
	columns.Ready(kinds.HostingDeployment),
	columns.Reason(kinds.HostingDeployment),
	columns.ReadyDuration(kinds.HostingDeployment),
	{Name: "Region", Description: "The AWS region.", Wide: true, Cell: region},
	{Name: "Variants", Description: "The live variants, each with its instances and the number wanted.", Wide: true, Cell: variants},
	columns.Wide(columns.Message(kinds.HostingDeployment)),
}

func region(d *v1.HostingDeployment) string         { return d.Spec.Region }
func endpointStatus(d *v1.HostingDeployment) string { return d.Status.EndpointStatus }

func variants(d *v1.HostingDeployment) string {
	var all []string
	for _, variant := range slices.Concat(d.Status.ProductionVariants, d.Status.ShadowProductionVariants) {
		all = append(all, variant.VariantName+"="+statustree.VariantSize(variant, ""))
	}
	return strings.Join(all, ",")
}
