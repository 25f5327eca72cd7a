package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/internal/aggregation/apiservice"
	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// ReleaseSageMaker exports users' objects of the old SageMaker operator's other kinds, and deletes them without running
// their finalizers. It never calls AWS. After an interruption it can be run again with another file.
func (c *Cluster) ReleaseSageMaker(ctx context.Context, exportFile string) error {
	if exists(exportFile) {
		return fmt.Errorf("%s exists: name another file", exportFile)
	}
	groups, err := c.observe(ctx)
	if err != nil {
		return err
	}
	group := groups[slices.IndexFunc(groups, func(g apiservice.Group) bool { return g.Name == crdmigration.SageMakerGroup })]
	// Once the migration of the CRDs to mlplane (their adoption) has begun, the APIService hides them.
	if group.IsRegistered() || group.IsBeingAdopted() {
		return errors.New("mlplane serves " + group.Name + " already, so the old operator's objects cannot be reached")
	}
	cluster, err := crdmigration.NewCluster(c.config, c.client, nil)
	if err != nil {
		return err
	}
	// The siblings are the objects of the kinds in this API group that mlplane does not serve.
	siblings, err := cluster.FindSiblings(ctx, group.Group)
	if err != nil {
		return err
	}
	if err := c.writeExport(exportFile, siblings.Objects); err != nil {
		return err
	}
	policies, err := siblings.ConvertPolicies(ctx)
	if err != nil {
		return err
	}
	for _, policy := range policies {
		c.printPolicy(policy)
	}
	if err := siblings.Delete(ctx); err != nil {
		return err
	}
	fmt.Fprintf(c.out, "Deleted %d object(s) from the cluster. Their jobs, models and scaling policies are unchanged in AWS.\n", len(siblings.Objects))
	return nil
}

func (c *Cluster) printPolicy(policy crdmigration.ConvertedPolicy) {
	if policy.Err != nil {
		fmt.Fprintf(c.out, "Warning: HostingAutoscalingPolicy %s was not converted for the variant %q of the endpoint %q: %v. Whatever it set up in AWS stays, unmanaged.\n",
			policy.Policy, policy.Variant, policy.Endpoint, policy.Err)
		return
	}
	field, _ := yaml.Marshal(map[string]*v1.VariantAutoscaling{"autoscaling": policy.Autoscaling}) // API types always encode.
	fmt.Fprintf(c.out, "HostingAutoscalingPolicy %s becomes this field of the variant %q of HostingDeployment %s when that is adopted.\n"+
		"Add it to your manifest, or the next apply turns autoscaling off.\n\n%s\n", policy.Policy, policy.Variant, policy.Deployment, field)
}
