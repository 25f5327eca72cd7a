package hosting

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// desired is what a spec asks for, under the names that its resources have or will have in SageMaker.
type desired struct {
	models []desiredModel
	// modelNames maps each name in spec.models to its name in SageMaker.
	modelNames map[string]string
	// config has the spec's weights and capacities, and no name. guardrails is spec.deploymentConfig.
	config     *sdk.CreateEndpointConfigInput
	guardrails *types.DeploymentConfig
	capacities []v1.VariantCapacity
	// fleetDigest covers what needs a new fleet (the endpoint's instances). It equals the digest of any config that
	// differs from the spec only in what can change in place.
	fleetDigest string
	// updateDigest changes with any edit that could make a failed update succeed. It leaves out weights and counts,
	// so that an emergency edit of those does not repeat the update.
	// createDigest includes the counts, because a failed endpoint serves nothing and fewer instances may succeed.
	updateDigest, createDigest string
}

type desiredModel struct {
	spec  v1.Model
	entry v1.InventoryEntry
	// input has placeholders for the values of Secrets.
	input *sdk.CreateModelInput
}

// computeDesired performs no I/O. It reuses the models in status.inventory that match the spec.
// With currentSecrets it replaces those that hold an earlier value of a Secret.
func (r *syncer) computeDesired(currentSecrets bool) error {
	d, modelDigests := &desired{modelNames: map[string]string{}}, map[string]string{}
	for _, model := range r.spec.Models {
		input, err := modelRequest(model, r.status.ModelArtifacts)
		if err != nil {
			return err
		}
		entry := v1.InventoryEntry{Kind: v1.InventoryModel, Digest: modelDigest(*input)}
		identity := []any{r.deployment.UID, model.Name, entry.Digest}
		if version := r.Secrets.Version(variablesOf(model)); version != "" {
			identity = append(identity, version)
		}
		entry.Name = cmp.Or(r.reusableModel(model, entry.Digest, currentSecrets), generatedName(model.Name, sagemaker.Digest(identity...)))
		input.ModelName, d.modelNames[model.Name], modelDigests[model.Name] = &entry.Name, entry.Name, entry.Digest
		d.models = append(d.models, desiredModel{model, entry, input})
	}

	byContent, err := configRequest(r.spec, modelDigests)
	if err != nil {
		return err
	}
	if d.config, err = configRequest(r.spec, d.modelNames); err != nil {
		return err
	}
	if d.guardrails, err = sagemaker.Translate[*types.DeploymentConfig](r.spec.DeploymentConfig); err != nil {
		return err
	}
	d.capacities = capacitiesOf(d.config.ProductionVariants)
	provisioned, counts := map[string]int32{}, map[string]int32{}
	for _, capacity := range d.capacities {
		provisioned[capacity.VariantName], counts[capacity.VariantName] = capacity.ProvisionedConcurrency, capacity.InstanceCount+capacity.MaxConcurrency
	}
	d.fleetDigest = fleetDigest(*d.config, r.spec.Redeploy)
	d.updateDigest = sagemaker.Digest(fleetDigest(*byContent, r.spec.Redeploy), provisioned, d.guardrails)
	d.createDigest = sagemaker.Digest(d.updateDigest, counts)
	r.desired = d
	return nil
}

// digestFor returns the digest that a record of the operation has if it was made for the current spec.
func (d *desired) digestFor(operation v1.RolloutOperation) string {
	if operation == v1.RolloutUpdate {
		return d.updateDigest
	}
	return d.createDigest
}

// reusableModel returns the name of a model in the inventory that has the digest, or "".
func (r *syncer) reusableModel(model v1.Model, digest string, currentSecrets bool) string {
	var preferred, matching []string
	for _, entry := range r.status.Inventory {
		if entry.Kind == v1.InventoryModel && entry.Digest == digest && (!currentSecrets || !entry.SecretsChanged) {
			matching = append(matching, entry.Name)
		}
	}
	// Models that differ only in the values of Secrets have the same digest. Preferring the live one avoids a rollout.
	if live := r.config(r.status.LiveEndpointConfigName); live != nil && usesSecrets(model) {
		preferred = slices.DeleteFunc(slices.Clone(matching), func(name string) bool { return !slices.Contains(live.Models, name) })
	}
	for _, names := range [][]string{preferred, matching} {
		if current := sagemaker.MapOf(r.status.ModelNames)[model.Name]; slices.Contains(names, current) {
			return current
		} else if len(names) > 0 {
			return names[0]
		}
	}
	return ""
}

// configName names a config by its content. The live config's name is included, because an update needs another name.
func (r *syncer) configName(config *sdk.CreateEndpointConfigInput) string {
	return generatedName(r.deployment.Name, sagemaker.Digest(r.deployment.UID, r.desired.fleetDigest, config.ProductionVariants, r.status.LiveEndpointConfigName))
}

func configEntry(name string, config *sdk.CreateEndpointConfigInput, digest string) v1.InventoryEntry {
	entry := v1.InventoryEntry{Kind: v1.InventoryEndpointConfig, Name: name, Digest: digest}
	for _, variant := range variantsOf(config) {
		if name := aws.ToString(variant.ModelName); name != "" && !slices.Contains(entry.Models, name) {
			entry.Models = append(entry.Models, name)
		}
	}
	return entry
}

var illegalInName = regexp.MustCompile(`[^a-zA-Z0-9-]`)

// generatedName joins up to 30 characters of a label to 32 hexadecimal digits, which fits SageMaker's limit of 63.
func generatedName(label, digits string) string {
	label = illegalInName.ReplaceAllString(label, "-")
	return strings.TrimLeft(label[:min(len(label), 30)]+"-"+digits, "-")
}

func endpointName(deployment *v1.HostingDeployment) string {
	return cmp.Or(deployment.Status.EndpointName, deployment.Spec.EndpointName,
		generatedName(deployment.Name, strings.ReplaceAll(string(deployment.UID), "-", "")))
}
