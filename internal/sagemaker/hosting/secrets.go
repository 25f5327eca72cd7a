package hosting

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// compareSecrets marks the models, of the spec or of the live endpoint, that hold other values than their Secrets do.
// It reads the values back from SageMaker whenever a Secret has a new resource version, so no digest of them is stored.
func (r *syncer) compareSecrets(ctx context.Context) error {
	var digests []string
	for _, model := range r.spec.Models {
		if !usesSecrets(model) {
			continue
		}
		input, err := modelRequest(model, r.status.ModelArtifacts)
		if err != nil {
			return err
		}
		digest, variables := modelDigest(*input), variablesOf(model)
		digests = append(digests, digest)
		if r.Secrets.Unavailable(variables) != "" {
			continue
		}
		for i := range r.status.Inventory {
			entry := &r.status.Inventory[i]
			if entry.Digest != digest || entry.ARN == "" || entry.SecretsVersion == r.Secrets.Version(variables) {
				continue
			}
			live, err := r.readBack(ctx, entry)
			if err != nil {
				return err
			}
			r.compareModel(entry, live, model)
		}
	}
	r.uncomparedModels = nil
	for _, entry := range r.liveModelsWithSecrets() {
		if slices.Contains(digests, entry.Digest) {
			continue
		}
		if compared, err := r.compareEarlierModel(ctx, entry); err != nil {
			return err
		} else if !compared {
			r.uncomparedModels = append(r.uncomparedModels, entry.Name)
		}
	}
	return nil
}

// liveModelsWithSecrets returns the models of the live config that are known to hold values of Secrets.
func (r *syncer) liveModelsWithSecrets() (entries []*v1.InventoryEntry) {
	if live := r.config(r.status.LiveEndpointConfigName); live != nil {
		for _, name := range live.Models {
			if entry := r.model(name); entry != nil && entry.SecretsVersion != "" {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// readBack reads a model from SageMaker. It returns one without containers if it was deleted.
func (r *syncer) readBack(ctx context.Context, entry *v1.InventoryEntry) (*sdk.CreateModelInput, error) {
	live, err := r.describeModel(ctx, entry.Name)
	if sagemaker.ReasonOf(err) == sagemaker.NoModel && r.ReadLagElapsed(entry.RecordTime) {
		return &sdk.CreateModelInput{}, nil
	}
	return live, err
}

func (r *syncer) compareModel(entry *v1.InventoryEntry, live *sdk.CreateModelInput, model v1.Model) {
	entry.SecretsVersion = r.Secrets.Version(variablesOf(model))
	entry.SecretsChanged = !slices.EqualFunc(containersOf(live), model.Containers, func(actual *types.ContainerDefinition, spec v1.ContainerDefinition) bool {
		return maps.Equal(actual.Environment, r.Secrets.Resolve(spec.Environment))
	})
}

// compareEarlierModel compares a live model that an earlier spec created. Its references to Secrets are not stored,
// so it reports false unless a model of the current spec still has them.
func (r *syncer) compareEarlierModel(ctx context.Context, entry *v1.InventoryEntry) (bool, error) {
	candidates := slices.DeleteFunc(slices.Clone(r.spec.Models), func(model v1.Model) bool { return !usesSecrets(model) })
	unchanged := slices.ContainsFunc(candidates, func(model v1.Model) bool { return r.Secrets.Version(variablesOf(model)) == entry.SecretsVersion })
	if unchanged || len(candidates) == 0 {
		return unchanged, nil
	}
	live, err := r.readBack(ctx, entry)
	if err != nil {
		return false, err
	}
	for _, candidate := range candidates {
		// The digest covers the references, so a match proves that the model was created with these.
		if model, digest := withReferences(*live, candidate); digest == entry.Digest && r.Secrets.Unavailable(variablesOf(model)) == "" {
			r.compareModel(entry, live, model)
			return true, nil
		}
	}
	return false, nil
}

// withReferences returns the environments and the digest of a live model, with the references to Secrets that
// the source has for the same variables in place of their values.
func withReferences(live sdk.CreateModelInput, source v1.Model) (model v1.Model, digest string) {
	var containers []types.ContainerDefinition
	for i, original := range containersOf(&live) {
		container, variables := *original, sagemaker.PairsOf(original.Environment)
		container.Environment = maps.Clone(container.Environment)
		for j := 0; i < len(source.Containers) && j < len(variables); j++ {
			variable := findBy(source.Containers[i].Environment, variables[j].Name, func(v *v1.KeyValuePair) string { return v.Name })
			if variable != nil && variable.SecretRef() != nil {
				variables[j], container.Environment[variable.Name] = *variable, secretPlaceholder(variable.SecretRef())
			}
		}
		containers, model.Containers = append(containers, container), append(model.Containers, v1.ContainerDefinition{Environment: variables})
	}
	live.PrimaryContainer, live.Containers = nil, containers
	return model, modelDigest(live)
}

// failureReason returns the endpoint's failure reason without the values of Secrets. It reads the models only if the endpoint has changed.
func (r *syncer) failureReason(ctx context.Context) (string, error) {
	reason, shown := aws.ToString(r.live.FailureReason), r.status.FailureReason
	if reason == "" {
		return "", nil
	}
	unchanged := r.status.EndpointStatus == string(r.live.EndpointStatus) && sagemaker.TimeOf(r.live.LastModifiedTime).Equal(r.status.LastModifiedTime)
	if shown != "" && unchanged && !r.changeInProgress() {
		return shown, nil
	}
	var redactor lifecycle.Redactor
	for _, entry := range r.status.Inventory {
		if entry.Kind != v1.InventoryModel || entry.ARN == "" || entry.SecretsVersion == "" && !slices.ContainsFunc(r.spec.Models, usesSecrets) {
			continue
		}
		switch live, err := r.readBack(ctx, &entry); {
		case err == nil:
			r.addSecretValues(&redactor, entry, live)
		case sagemaker.IsTerminal(err) || r.deployment.DeletionTimestamp != nil:
			redactor.WithholdAfter("DescribeModel", err)
		default:
			return "", err
		}
	}
	return lifecycle.KeepHidden(shown, readiness.Truncate(redactor.Redact(reason))), nil
}

// addSecretValues adds the values of a live model that came from Secrets, or all its values if the spec no longer says which did.
func (r *syncer) addSecretValues(redactor *lifecycle.Redactor, entry v1.InventoryEntry, live *sdk.CreateModelInput) {
	containers := containersOf(live)
	if len(containers) == 0 && entry.SecretsVersion != "" {
		redactor.Withhold("model " + entry.Name + " has been deleted")
	}
	for _, candidate := range r.spec.Models {
		if model, digest := withReferences(*live, candidate); digest == entry.Digest && usesSecrets(model) {
			for i, container := range containers {
				redactor.Add(model.Containers[i].Environment, container.Environment)
			}
			return
		}
	}
	// A model whose digest covers its literal values has none from a Secret.
	if _, digest := withReferences(*live, v1.Model{}); digest != entry.Digest {
		for _, container := range containers {
			redactor.AddAll(container.Environment)
		}
	}
}

// reportSecrets sets the SecretsCurrent condition from the live models.
func (r *syncer) reportSecrets() {
	live := r.liveModelsWithSecrets()
	if r.config(r.status.LiveEndpointConfigName) == nil || len(live) == 0 && !slices.ContainsFunc(r.spec.Models, usesSecrets) {
		condition.Remove(&r.status.Conditions, v1.ConditionSecretsCurrent)
		return
	}
	var outdated []string
	for _, entry := range live {
		if !entry.SecretsChanged {
			continue
		}
		title := "the live model " + entry.Name
		if model := findBy(r.desired.models, entry.Digest, func(m *desiredModel) string { return m.entry.Digest }); model != nil {
			title = fmt.Sprintf("model %s (Secret %s)", model.spec.Name, strings.Join(lifecycle.SecretNames(variablesOf(model.spec)), ", "))
		}
		outdated = append(outdated, title)
	}
	current := condition.Condition{Type: v1.ConditionSecretsCurrent, Status: metav1.ConditionTrue, Reason: "SecretsCurrent", ObservedGeneration: r.deployment.Generation}
	switch problem := r.Secrets.Unavailable(r.variables()); {
	case len(outdated) > 0:
		current.Status, current.Reason = metav1.ConditionFalse, "SecretChanged"
		current.Message = "a Secret has changed and has not been rolled out to " + strings.Join(outdated, ", ") + "; change spec.redeploy to roll it out"
	case problem != "":
		current.Status, current.Reason, current.Message = metav1.ConditionUnknown, "SecretUnavailable", problem
	case len(r.uncomparedModels) > 0:
		current.Status, current.Reason = metav1.ConditionUnknown, "SecretUnavailable"
		current.Message = "the spec no longer has the references to Secrets of the live model " + strings.Join(r.uncomparedModels, ", ")
	}
	condition.Set(&r.status.Conditions, current, r.Clock.Now())
}
