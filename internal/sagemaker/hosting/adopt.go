package hosting

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// importEndpoint handles an endpoint that the status does not describe yet: one that was just created, or is being adopted.
func (r *syncer) importEndpoint(ctx context.Context) error {
	arn := aws.ToString(r.live.EndpointArn)
	owner, err := r.CheckClaim(ctx, arn, r.migrated)
	if err != nil {
		return err
	}
	owned := owner.UID == r.deployment.UID
	if rollout := r.status.Rollout; owned && r.rolloutIs(v1.RolloutCreate) && rollout.EndpointConfigName == r.liveConfig() {
		// status.rollout records the create call, and Accepted that SageMaker took it.
		// AppliedCapacities are the spec's weights and counts that were last applied.
		r.status.AppliedCapacities, rollout.Accepted, r.ownerVerified = rollout.Capacities, true, true
		return nil
	}
	found, err := r.discover(ctx, owner)
	if err != nil {
		return err
	}
	// The endpoint is tagged last, because its old tag tells a retry which configs and models came with it.
	if !owned {
		if err := r.Adopt(ctx, append(found.toTag, arn)...); err != nil {
			return err
		}
	}
	// Nothing is recorded until everything is known, so that an import which fails half-way is retried as an import.
	r.ownerVerified = true
	r.InvalidateTags()
	if r.config(r.liveConfig()) == nil {
		found.capacities = r.adoptedCapacities(found.capacities)
	}
	for _, entry := range found.entries {
		r.record(entry)
	}
	r.forgetEndpoint()
	r.status.Rollout, r.status.AppliedCapacities = nil, found.capacities
	r.status.ModelNames = sagemaker.PairsOf(found.modelNames)
	return r.CheckAccount(arn)
}

// adoptedCapacities returns the values that count as applied to an adopted endpoint.
// An adoption may add capacity. It never removes capacity or shifts traffic: such differences are reported as drift.
func (r *syncer) adoptedCapacities(inConfig []v1.VariantCapacity) []v1.VariantCapacity {
	for i := range inConfig {
		applied := &inConfig[i]
		spec, summary := r.specVariant(applied.VariantName), findLive(r.live.ProductionVariants, applied.VariantName)
		if spec == nil {
			continue
		}
		applied.Weight = ptr.Deref(spec.InitialVariantWeight, 1)
		live := *applied
		if summary != nil {
			live = liveCapacity(*summary)
		}
		unlessAbove := func(applied *int32, want, live int32) {
			if want <= live || spec.Autoscaling != nil {
				*applied = want
			}
		}
		size := ptr.Deref(spec.ServerlessConfig, v1.ServerlessConfig{})
		unlessAbove(&applied.InstanceCount, int32(ptr.Deref(spec.InitialInstanceCount, 0)), live.InstanceCount)
		unlessAbove(&applied.MaxConcurrency, aws.ToInt32(size.MaxConcurrency), live.MaxConcurrency)
		unlessAbove(&applied.ProvisionedConcurrency, aws.ToInt32(size.ProvisionedConcurrency), live.ProvisionedConcurrency)
	}
	return inConfig
}

// discovery holds the configs and models of an endpoint that is being adopted or migrated.
type discovery struct {
	*syncer
	// previous is the endpoint's owner before the import.
	previous sagemaker.Owner

	entries    []v1.InventoryEntry
	capacities []v1.VariantCapacity
	// modelNames maps the names in spec.models to the live models of the same variants.
	modelNames map[string]string
	// toTag are the ARNs of the configs and models that pass to this object with the endpoint.
	toTag []string
}

// discover describes the endpoint's configs and models. Those that equal the spec get the same hashes in status.inventory, and so cause no rollout.
func (r *syncer) discover(ctx context.Context, previous sagemaker.Owner) (*discovery, error) {
	d := &discovery{syncer: r, previous: previous, modelNames: map[string]string{}}
	configs, models := []string{r.liveConfig()}, []string(nil)
	if pending := r.live.PendingDeploymentSummary; pending != nil {
		configs = append(configs, aws.ToString(pending.EndpointConfigName))
	}
	if r.migrated && r.status.EndpointConfigName != "" {
		configs = append(configs, r.status.EndpointConfigName)
	}
	for specName, name := range sagemaker.MapOf(r.status.ModelNames) {
		if d.modelNames[specName] = name; r.migrated {
			models = append(models, name)
		}
	}
	for _, name := range slices.Compact(configs) {
		entry, err := d.inspectConfig(ctx, name)
		if err == nil {
			err = d.add(ctx, entry)
		}
		if err != nil {
			return nil, err
		}
		models = append(models, entry.Models...)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(models))) {
		entry, err := d.inspectModel(ctx, name)
		if err == nil {
			err = d.add(ctx, entry)
		}
		if err != nil {
			return nil, err
		}
	}
	return d, nil
}

// add decides from a resource's tag whether the object owns it. An untagged resource is owned only if a status
// migrated from the SageMaker Operator for Kubernetes names it.
func (d *discovery) add(ctx context.Context, entry v1.InventoryEntry) error {
	var owner sagemaker.Owner
	if entry.ARN != "" {
		var err error
		if owner, err = d.AWS.OwnerOf(ctx, entry.ARN); err != nil {
			return err
		}
	}
	inStatus := d.migrated && (entry.Name == d.status.EndpointConfigName || slices.Contains(slices.Collect(maps.Values(sagemaker.MapOf(d.status.ModelNames))), entry.Name))
	switch {
	case owner.UID == d.deployment.UID:
	case owner.UID == "" && inStatus, owner.UID != "" && owner.UID == d.previous.UID:
		if entry.ARN != "" {
			d.toTag = append(d.toTag, entry.ARN)
		}
	default:
		// A borrowed resource is used but not owned, and is never changed or deleted.
		entry.Borrowed = true
	}
	d.entries = append(d.entries, entry)
	return nil
}

// requireSupported rejects the adoption of a resource whose settings the next rollout would drop.
// A deletion needs no rollout, and a resource in status.inventory came from a spec.
func (d *discovery) requireSupported(kind v1.InventoryKind, name string, unsupported []string) error {
	if d.deployment.DeletionTimestamp != nil || d.entry(kind, name) != nil {
		return nil
	}
	return checkSupported(string(kind)+" "+name, unsupported)
}

func (d *discovery) inspectConfig(ctx context.Context, name string) (v1.InventoryEntry, error) {
	entry := v1.InventoryEntry{Kind: v1.InventoryEndpointConfig, Name: name}
	live, err := d.AWS.DescribeEndpointConfig(ctx, &sdk.DescribeEndpointConfigInput{EndpointConfigName: &name})
	if sagemaker.ReasonOf(err) == sagemaker.NoConfig && d.config(name) == nil {
		return entry, nil
	}
	if err != nil {
		return entry, err
	}
	config := &sdk.CreateEndpointConfigInput{
		ProductionVariants: live.ProductionVariants, ShadowProductionVariants: live.ShadowProductionVariants,
		KmsKeyId: live.KmsKeyId, AsyncInferenceConfig: live.AsyncInferenceConfig, DataCaptureConfig: live.DataCaptureConfig,
	}
	// fleetDigest hashes the parts of a config that can change only by replacing the instances.
	entry = configEntry(name, config, fleetDigest(*config, d.spec.Redeploy))
	entry.ARN = aws.ToString(live.EndpointConfigArn)
	if name == d.liveConfig() {
		d.capacities = capacitiesOf(live.ProductionVariants)
		for _, wanted := range slices.Concat(d.spec.ProductionVariants, d.spec.ShadowProductionVariants) {
			if variant := findVariant(variantsOf(config), wanted.VariantName); variant != nil {
				d.modelNames[wanted.ModelName] = aws.ToString(variant.ModelName)
			}
		}
	}
	return entry, d.requireSupported(entry.Kind, name, unsupportedInConfig(live))
}

func (d *discovery) inspectModel(ctx context.Context, name string) (v1.InventoryEntry, error) {
	entry := v1.InventoryEntry{Kind: v1.InventoryModel, Name: name}
	live, err := d.AWS.DescribeModel(ctx, &sdk.DescribeModelInput{ModelName: &name})
	if err != nil {
		return entry, sagemaker.IgnoreNotFound(err)
	}
	entry.ARN = aws.ToString(live.ModelArn)
	if entry.Digest, err = d.digestOfLiveModel(requestOf(live)); err != nil {
		return entry, err
	}
	return entry, d.requireSupported(entry.Kind, name, unsupportedInModel(requestOf(live)))
}

// digestOfLiveModel keeps the values of Secrets out of the digest. If the spec uses Secrets, the digest is that of
// the spec's model which differs from the live one only in their values, or "" if there is none.
func (r *syncer) digestOfLiveModel(live *sdk.CreateModelInput) (string, error) {
	if !slices.ContainsFunc(r.spec.Models, usesSecrets) {
		return modelDigest(*live), nil
	}
	containers := containersOf(live)
	var environments []map[string]string
	for _, container := range containers {
		environments = append(environments, container.Environment)
	}
	for _, model := range r.spec.Models {
		wanted, err := modelRequest(model, r.status.ModelArtifacts)
		if err != nil {
			return "", err
		}
		if len(model.Containers) != len(containers) {
			continue
		}
		for i, container := range containers {
			// The artifact of a tuning job may not be recorded in status.modelArtifacts yet.
			if model.Containers[i].TuningJobName() != "" {
				containersOf(wanted)[i].ModelDataUrl = container.ModelDataUrl
			}
			container.Environment = maps.Clone(environments[i])
			for _, variable := range model.Containers[i].Environment {
				if _, found := container.Environment[variable.Name]; found && variable.SecretRef() != nil {
					container.Environment[variable.Name] = secretPlaceholder(variable.SecretRef())
				}
			}
		}
		if digest := modelDigest(*wanted); digest == modelDigest(*live) {
			return digest, nil
		}
	}
	return "", nil
}

func requestOf(model *sdk.DescribeModelOutput) *sdk.CreateModelInput {
	return &sdk.CreateModelInput{
		PrimaryContainer: model.PrimaryContainer, Containers: model.Containers, ExecutionRoleArn: model.ExecutionRoleArn,
		EnableNetworkIsolation: model.EnableNetworkIsolation, InferenceExecutionConfig: model.InferenceExecutionConfig, VpcConfig: model.VpcConfig,
	}
}

func (r *syncer) describeModel(ctx context.Context, name string) (*sdk.CreateModelInput, error) {
	model, err := r.AWS.DescribeModel(ctx, &sdk.DescribeModelInput{ModelName: &name})
	if err != nil {
		return nil, err
	}
	return requestOf(model), nil
}

// recordMigrated records the config and models that a migrated status names, for an endpoint that is gone.
func (r *syncer) recordMigrated() {
	if name := r.status.EndpointConfigName; name != "" {
		r.record(v1.InventoryEntry{Kind: v1.InventoryEndpointConfig, Name: name})
	}
	for _, model := range r.status.ModelNames {
		r.record(v1.InventoryEntry{Kind: v1.InventoryModel, Name: aws.ToString(model.Value)})
	}
}
