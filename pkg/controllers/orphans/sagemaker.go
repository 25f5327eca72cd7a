package orphans

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	sdktypes "github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/storage/recovery"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/pkg/controllers"
)

// Lister returns one page of the ARNs of a kind's resources, and the token of the next page.
type Lister func(ctx context.Context, session *sagemaker.Session, token *string) (arns []string, next *string, err error)

// Endpoints lists all endpoints.
func Endpoints(ctx context.Context, session *sagemaker.Session, token *string) (arns []string, next *string, err error) {
	page, err := session.ListEndpoints(ctx, &sdk.ListEndpointsInput{MaxResults: new(int32(sagemaker.PageSize)), NextToken: token})
	if err != nil {
		return nil, nil, err
	}
	for _, endpoint := range page.Endpoints {
		if endpoint.EndpointStatus != sdktypes.EndpointStatusDeleting {
			arns = append(arns, aws.ToString(endpoint.EndpointArn))
		}
	}
	return arns, page.NextToken, nil
}

// TuningJobs lists the tuning jobs that are in progress. The others cost nothing.
func TuningJobs(ctx context.Context, session *sagemaker.Session, token *string) (arns []string, next *string, err error) {
	page, err := session.ListHyperParameterTuningJobs(ctx, &sdk.ListHyperParameterTuningJobsInput{MaxResults: new(int32(sagemaker.PageSize)), NextToken: token})
	if err != nil {
		return nil, nil, err
	}
	for _, job := range page.HyperParameterTuningJobSummaries {
		if job.HyperParameterTuningJobStatus == sdktypes.HyperParameterTuningJobStatusInProgress {
			arns = append(arns, aws.ToString(job.HyperParameterTuningJobArn))
		}
	}
	return arns, page.NextToken, nil
}

// InSageMaker returns a search for the resources whose owner tag names an object that is not stored.
// It looks in each account and region that a stored object of either SageMaker kind uses.
func InSageMaker(connector *sagemaker.Connector, list Lister) func(context.Context, controllers.Environment) ([]recovery.Orphan, error) {
	return func(ctx context.Context, env controllers.Environment) ([]recovery.Orphan, error) {
		objects, err := storedObjects(ctx, env)
		if err != nil {
			return nil, err
		}
		var errs []error
		owners, searched := map[string]sagemaker.Owner{}, sets.New[sagemaker.Scope]()
		for _, object := range objects {
			session, err := connector.Connect(ctx, object.namespace, object.spec)
			if err == nil && !searched.Has(session.Scope) {
				searched.Insert(session.Scope)
				err = readOwners(ctx, session, list, owners)
			}
			errs = append(errs, err)
		}
		// An object may have been created during the search.
		if objects, err = storedObjects(ctx, env); err != nil {
			return nil, err
		}
		clusters := sets.New[string]()
		for _, object := range objects {
			clusters.Insert(clusterOf(ptr.Deref(object.aws, v1.AWSRecord{}).Cluster))
		}
		clusters.Delete("")
		var orphans []recovery.Orphan
		for arn, owner := range owners {
			// The stored objects say which cluster is ours, because a restore may be into a rebuilt cluster with another ID.
			foreign := owner.Cluster != "" && len(clusters) > 0 && !clusters.Has(clusterOf(owner.Cluster))
			if _, stored := objects[owner.UID]; !stored && owner.UID != "" && !foreign {
				orphans = append(orphans, recovery.Orphan{Resource: arn, Detail: fmt.Sprintf(
					"none; it keeps running. %s/%s created it. Apply that object with spec.adoptExisting, or delete it in AWS", owner.Namespace, owner.Name)})
			}
		}
		return orphans, errors.Join(errs...)
	}
}

type storedObject struct {
	namespace string
	spec      *v1.CommonSpec
	aws       *v1.AWSRecord
}

// clusterOf returns the cluster ID in the value of a cluster tag.
func clusterOf(tag string) string {
	cluster, _, _ := strings.Cut(tag, "/")
	return cluster
}

func storedObjects(ctx context.Context, env controllers.Environment) (map[types.UID]storedObject, error) {
	var deployments v1.HostingDeploymentList
	var jobs v1.HyperparameterTuningJobList
	if err := errors.Join(env.Manager.GetAPIReader().List(ctx, &deployments), env.Manager.GetAPIReader().List(ctx, &jobs)); err != nil {
		return nil, err
	}
	objects := map[types.UID]storedObject{}
	for _, deployment := range deployments.Items {
		objects[deployment.UID] = storedObject{deployment.Namespace, &deployment.Spec.CommonSpec, deployment.Status.AWS}
	}
	for _, job := range jobs.Items {
		objects[job.UID] = storedObject{job.Namespace, &job.Spec.CommonSpec, job.Status.AWS}
	}
	// The stub of an object that cannot be decoded has no spec.
	maps.DeleteFunc(objects, func(_ types.UID, object storedObject) bool { return object.spec.Region == "" })
	return objects, nil
}

// readOwners adds the owner of each listed resource to owners, by ARN.
func readOwners(ctx context.Context, session *sagemaker.Session, list Lister, owners map[string]sagemaker.Owner) error {
	for token := (*string)(nil); ; {
		var arns []string
		var next *string
		if err := withRetries(ctx, func() (err error) { arns, next, err = list(ctx, session, token); return err }); err != nil {
			return err
		}
		for _, arn := range arns {
			if err := withRetries(ctx, func() (err error) { owners[arn], err = session.OwnerOf(ctx, arn); return err }); err != nil {
				return err
			}
		}
		if token = next; aws.ToString(token) == "" {
			return nil
		}
	}
}

// withRetries repeats a call that fails, because the session's rate limiter returns an error instead of waiting.
func withRetries(ctx context.Context, call func() error) error {
	return retry.OnError(wait.Backoff{Steps: 5, Duration: 250 * time.Millisecond, Factor: 2}, func(error) bool { return ctx.Err() == nil }, call)
}
