package hosting

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

func (r *syncer) entry(kind v1.InventoryKind, name string) *v1.InventoryEntry {
	return findBy(r.status.Inventory, string(kind)+"/"+name, func(e *v1.InventoryEntry) string { return string(e.Kind) + "/" + e.Name })
}

func (r *syncer) config(name string) *v1.InventoryEntry {
	return r.entry(v1.InventoryEndpointConfig, name)
}
func (r *syncer) model(name string) *v1.InventoryEntry { return r.entry(v1.InventoryModel, name) }

// record adds a model or endpoint config to status.inventory, unless it is there already.
func (r *syncer) record(entry v1.InventoryEntry) {
	if r.entry(entry.Kind, entry.Name) == nil {
		r.status.Inventory = append(r.status.Inventory, entry)
	}
}

func (r *syncer) isDesiredModel(name string) bool {
	return slices.ContainsFunc(r.desired.models, func(model desiredModel) bool { return model.entry.Name == name })
}

// provision creates the desired models and a config, unless they exist. Their names are stored first.
func (r *syncer) provision(ctx context.Context, name string, config *sdk.CreateEndpointConfigInput) error {
	r.status.EndpointName, r.status.EndpointConfigName = r.name, name
	r.RecordAccount()
	// A model that no variant serves does not hold up the rollout while its inputs are missing.
	models := slices.DeleteFunc(slices.Clone(r.desired.models), func(model desiredModel) bool { return r.missingInputOf(model) != nil })
	for _, model := range models {
		model.entry.RecordTime = r.Now()
		r.record(model.entry)
	}
	// fleetDigest hashes the parts of the config that can change only by replacing the instances.
	entry := configEntry(name, config, r.desired.fleetDigest)
	entry.RecordTime = r.Now()
	r.record(entry)
	for _, model := range models {
		if err := r.createModel(ctx, model); err != nil {
			return err
		}
	}
	return r.createConfig(ctx, name, *config)
}

// completeInventory creates what a live endpoint that matches the spec may lack: the models that no variant serves,
// and its own config if that was found to be deleted.
func (r *syncer) completeInventory(ctx context.Context) error {
	return r.provision(ctx, r.liveConfig(), r.desired.config)
}

func (r *syncer) createModel(ctx context.Context, model desiredModel) error {
	entry := r.model(model.entry.Name)
	if entry.ARN != "" {
		return nil
	}
	if err := r.CheckExecutionRole(model.spec.ExecutionRoleARN); err != nil {
		return err
	}
	if err := r.SaveStatus(ctx); err != nil {
		return err
	}
	model.input.Tags = r.Tags()
	for i, container := range containersOf(model.input) {
		container.Environment = r.Secrets.Resolve(model.spec.Containers[i].Environment)
	}
	created, err := r.AWS.CreateModel(ctx, model.input)
	if err == nil {
		// Borrowed marks a resource that came with an adopted endpoint, and that the object does not own.
		entry.ARN, entry.Borrowed = aws.ToString(created.ModelArn), false
		entry.SecretsVersion, entry.SecretsChanged = r.Secrets.Version(variablesOf(model.spec)), false
		return r.CheckAccount(entry.ARN)
	}
	if sagemaker.ReasonOf(err) != sagemaker.Exists {
		return err
	}
	// The name is derived from the object's UID and the content, so an earlier call created it and its response was lost.
	found, err := r.AWS.DescribeModel(ctx, &sdk.DescribeModelInput{ModelName: &entry.Name})
	if err == nil {
		entry.ARN, entry.SecretsVersion = aws.ToString(found.ModelArn), ""
		r.InvalidateTags()
	}
	return err
}

func (r *syncer) createConfig(ctx context.Context, name string, input sdk.CreateEndpointConfigInput) error {
	entry := r.config(name)
	if entry.ARN != "" {
		return nil
	}
	if err := r.SaveStatus(ctx); err != nil {
		return err
	}
	input.EndpointConfigName, input.Tags = &name, r.Tags()
	created, err := r.AWS.CreateEndpointConfig(ctx, &input)
	if err == nil {
		entry.ARN, entry.Borrowed = aws.ToString(created.EndpointConfigArn), false
		return nil
	}
	if sagemaker.ReasonOf(err) != sagemaker.Exists {
		return r.recheckInventory(name, err)
	}
	found, err := r.AWS.DescribeEndpointConfig(ctx, &sdk.DescribeEndpointConfigInput{EndpointConfigName: &name})
	if err == nil {
		entry.ARN = aws.ToString(found.EndpointConfigArn)
		r.InvalidateTags()
	}
	return err
}

// recheckInventory returns err. If that says that a model or config is missing, the next reconcile creates them again:
// someone has deleted one, or it is too new to be visible.
func (r *syncer) recheckInventory(config string, err error) error {
	if reason := sagemaker.ReasonOf(err); reason != sagemaker.NoModel && reason != sagemaker.NoConfig {
		return err
	}
	for i := range r.status.Inventory {
		if entry := &r.status.Inventory[i]; entry == r.config(config) || entry.Kind == v1.InventoryModel && r.isDesiredModel(entry.Name) {
			entry.ARN = ""
		}
	}
	return err
}

// ownedARNs returns the ARNs of the endpoint, and of the configs and models that the object owns.
func (r *syncer) ownedARNs() []string {
	arns := []string{r.status.EndpointARN}
	for _, entry := range r.status.Inventory {
		if entry.ARN != "" && !entry.Borrowed {
			arns = append(arns, entry.ARN)
		}
	}
	return arns
}
