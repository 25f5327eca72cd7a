package hosting

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	"github.com/mlplane/mlplane/internal/sagemaker/tuning"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	reasonWaitingForTuningJob = "WaitingForTuningJob"
	// maxVariableLength is SageMaker's limit on the value of a container's environment variable.
	maxVariableLength = 1024
)

func variablesOf(model v1.Model) (variables []v1.KeyValuePair) {
	for _, container := range model.Containers {
		variables = append(variables, container.Environment...)
	}
	return variables
}

func usesSecrets(model v1.Model) bool {
	return slices.ContainsFunc(variablesOf(model), func(variable v1.KeyValuePair) bool { return variable.SecretRef() != nil })
}

func (r *syncer) variables() (variables []v1.KeyValuePair) {
	for _, model := range r.spec.Models {
		variables = append(variables, variablesOf(model)...)
	}
	return variables
}

func (r *syncer) tuningJobs() (names []string) {
	for _, model := range r.spec.Models {
		for _, container := range model.Containers {
			if name := container.TuningJobName(); name != "" {
				names = append(names, name)
			}
		}
	}
	return names
}

// missingInput returns why one of the models that the variants serve cannot be created yet, or nil.
func (r *syncer) missingInput() *lifecycle.Outcome {
	for _, model := range r.desired.models {
		served := slices.ContainsFunc(slices.Concat(r.spec.ProductionVariants, r.spec.ShadowProductionVariants),
			func(variant v1.ProductionVariant) bool { return variant.ModelName == model.spec.Name })
		if blocked := r.missingInputOf(model); served && blocked != nil {
			return blocked
		}
	}
	return nil
}

func (r *syncer) missingInputOf(model desiredModel) *lifecycle.Outcome {
	if entry := r.model(model.entry.Name); entry != nil && entry.ARN != "" {
		return nil
	}
	for _, container := range model.spec.Containers {
		if blocked := r.unresolvedJobs[container.TuningJobName()]; blocked != nil {
			return blocked
		}
	}
	return r.Secrets.Check(variablesOf(model.spec), maxVariableLength)
}

// pinArtifacts records in status.modelArtifacts the best trial (training job) of each finished tuning job that the spec names.
func (r *syncer) pinArtifacts(ctx context.Context) error {
	r.unresolvedJobs = map[string]*lifecycle.Outcome{}
	for _, name := range r.tuningJobs() {
		if findArtifact(r.status.ModelArtifacts, name) != nil || r.unresolvedJobs[name] != nil {
			continue
		}
		blocked, err := r.pinArtifact(ctx, name)
		if sagemaker.IsTerminal(err) {
			blocked = new(lifecycle.Stalled(string(sagemaker.ReasonOf(err)), "reading the best trial of HyperparameterTuningJob "+name+": "+err.Error()))
		} else if err != nil {
			return err
		}
		r.unresolvedJobs[name] = blocked
	}
	return nil
}

func (r *syncer) pinArtifact(ctx context.Context, name string) (*lifecycle.Outcome, error) {
	job, title := &v1.HyperparameterTuningJob{}, "HyperparameterTuningJob "+name
	err := r.APIReader.Get(ctx, client.ObjectKey{Namespace: r.deployment.Namespace, Name: name}, job)
	switch status := job.Status.HyperParameterTuningJobStatus; {
	case apierrors.IsNotFound(err):
		return new(lifecycle.Waiting(reasonWaitingForTuningJob, title+" does not exist")), nil
	case err != nil:
		return nil, err
	case job.Status.CompletionTime == nil:
		return new(lifecycle.Waiting(reasonWaitingForTuningJob, "waiting for "+title+" to finish")), nil
	case status == "Failed":
		return new(lifecycle.Stalled("NoBestTrial", title+" has failed")), nil
	}
	best, err := tuning.BestTrial(ctx, r.Connector, job)
	if err != nil {
		return nil, err
	}
	if best == nil || best.ModelArtifact == "" {
		return new(lifecycle.Stalled("NoBestTrial", title+" has no completed trial with a finite objective and a model artifact")), nil
	}
	r.status.ModelArtifacts = append(r.status.ModelArtifacts, v1.ModelArtifact{
		TuningJob: name, TrainingJobName: best.TrainingJobName, Objective: best.FinalHyperParameterTuningJobObjectiveMetric.Value, ModelDataURL: best.ModelArtifact,
	})
	r.Eventf("ModelPinned", "using %s, from trial %s of %s", best.ModelArtifact, best.TrainingJobName, title)
	return nil, nil
}
