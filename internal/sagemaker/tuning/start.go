package tuning

import (
	"context"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
)

const (
	// maxVariableLength is SageMaker's limit on the value of a trial's environment variable.
	maxVariableLength = 512
	// maxPreviousPages limits the search for an earlier object's job to the account's newest 1000 jobs.
	maxPreviousPages = 10
)

// generatedName matches the default names, which are UIDs without hyphens. It only selects the jobs whose tags are read.
var generatedName = regexp.MustCompile(`^[0-9a-f]{32}$`)

func (r *syncer) starting() lifecycle.Outcome {
	return lifecycle.Waiting("Starting", "tuning job "+r.name+" is starting")
}

// start is safe to repeat, because SageMaker rejects a second job of the same name.
func (r *syncer) start(ctx context.Context) (lifecycle.Outcome, error) {
	for _, check := range []func(context.Context) (*lifecycle.Outcome, error){r.findPreviousResource, r.awaitParents, r.checkDefinitions} {
		if blocked, err := check(ctx); err != nil {
			return r.starting(), err
		} else if blocked != nil {
			return *blocked, nil
		}
	}
	input, err := request(r.spec, r.name, r.Secrets)
	if err != nil {
		return r.starting(), err
	}
	r.status.SageMakerHyperParameterTuningJobName = r.name
	var created *sdk.CreateHyperParameterTuningJobOutput
	err = r.Create(ctx, false, func(tags []types.Tag) (err error) {
		input.Tags = tags
		created, err = r.AWS.CreateHyperParameterTuningJob(ctx, input)
		return err
	})
	if sagemaker.ReasonOf(err) == sagemaker.Exists {
		// The next reconcile reads the job's owner tag.
		return r.starting(), nil
	}
	if err != nil {
		return r.starting(), err
	}
	r.status.HyperParameterTuningJobARN = aws.ToString(created.HyperParameterTuningJobArn)
	r.Eventf("Started", "started tuning job %s", r.name)
	return r.starting(), r.CheckAccount(r.status.HyperParameterTuningJobARN)
}

// checkDefinitions checks the execution roles and the Secrets of the trials.
func (r *syncer) checkDefinitions(ctx context.Context) (*lifecycle.Outcome, error) {
	for _, definition := range r.spec.Definitions() {
		if err := r.CheckExecutionRole(definition.RoleARN); err != nil {
			return nil, err
		}
	}
	variables := variablesOf(r.spec)
	r.ReadSecrets(ctx, variables)
	return r.Secrets.Check(variables, maxVariableLength), nil
}

func (r *syncer) awaitParents(ctx context.Context) (*lifecycle.Outcome, error) {
	if r.spec.WarmStartConfig == nil {
		return nil, nil
	}
	for _, parent := range r.spec.WarmStartConfig.ParentHyperParameterTuningJobs {
		name := parent.HyperParameterTuningJobName
		live, err := r.describe(ctx, name)
		switch {
		case sagemaker.ReasonOf(err) == sagemaker.NoResource:
			return new(lifecycle.Waiting("WaitingForParent", "the warm start's parent "+name+" does not exist in SageMaker yet")), nil
		case err != nil:
			return nil, err
		case !isTerminal(string(live.HyperParameterTuningJobStatus)):
			return new(lifecycle.Waiting("WaitingForParent", fmt.Sprintf("the warm start's parent %s is still %s", name, live.HyperParameterTuningJobStatus))), nil
		}
	}
	return nil, nil
}

// findPreviousResource looks for the newest job of an earlier object with the same name. That job blocks a new one if it still runs,
// or if its object was lost with its etcd data. An object that was deleted and created again is meant to run a new job.
// StoreIDDiffers reports such a loss.
func (r *syncer) findPreviousResource(ctx context.Context) (*lifecycle.Outcome, error) {
	if r.spec.HyperParameterTuningJobName != "" || !r.MayHavePreviousResource() {
		return nil, nil
	}
	const nameField = "spec.hyperParameterTuningJobName"
	pages := sdk.NewListHyperParameterTuningJobsPaginator(r.AWS, newestFirst())
	for i := 0; i < maxPreviousPages && pages.HasMorePages(); i++ {
		page, err := pages.NextPage(ctx)
		if r.LookupDenied("ListHyperParameterTuningJobs", err) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, summary := range page.HyperParameterTuningJobSummaries {
			name, status := aws.ToString(summary.HyperParameterTuningJobName), string(summary.HyperParameterTuningJobStatus)
			if !generatedName.MatchString(name) {
				continue
			}
			switch previous, err := r.PreviousOwner(ctx, aws.ToString(summary.HyperParameterTuningJobArn)); {
			case err != nil:
				return nil, err
			case previous == nil:
			case previous.StoreIDDiffers || status == inProgress:
				return new(lifecycle.Stalled(lifecycle.ReasonPreviousFound, fmt.Sprintf(
					"tuning job %[1]s (%[2]s) belongs to an earlier object of this name; to take it over, set spec.hyperParameterTuningJobName to %[1]s "+
						"and spec.adoptExisting to true; to run a new job, set spec.hyperParameterTuningJobName to a new name", name, status))), nil
			default:
				return r.NoPreviousFound(nameField), nil
			}
		}
	}
	return r.NoPreviousFound(nameField), nil
}
