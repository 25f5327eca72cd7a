package hosting

import (
	"context"
	"math"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// syncer holds the state of one reconcile of one HostingDeployment.
type syncer struct {
	*lifecycle.Reconciliation
	deployment *v1.HostingDeployment
	spec       *v1.HostingDeploymentSpec
	status     *v1.HostingDeploymentStatus
	// name is the endpoint's name.
	name string
	// migrated is true for a status that the SageMaker Operator for Kubernetes wrote.
	migrated bool

	// live is nil if there is no endpoint.
	live          *sdk.DescribeEndpointOutput
	ownerVerified bool
	desired       *desired
	// unresolvedJobs says, for each tuning job of the spec without an entry in status.modelArtifacts, why it has none.
	unresolvedJobs map[string]*lifecycle.Outcome
	// uncomparedModels are the live models whose values of Secrets could not be compared.
	uncomparedModels []string
}

func newSyncer(rec *lifecycle.Reconciliation, d *v1.HostingDeployment) *syncer {
	return &syncer{
		Reconciliation: rec, deployment: d, spec: &d.Spec, status: &d.Status,
		name: endpointName(d), migrated: d.Status.EndpointName != "" && d.Status.AWS == nil,
	}
}

var errStaleRead = &sagemaker.Error{Reason: sagemaker.StaleRead, Message: "waiting for SageMaker to show the last change"}

// observe describes the endpoint and copies it to the status. It fails with a Conflict if the endpoint has another owner.
func (r *syncer) observe(ctx context.Context) error {
	live, err := r.AWS.DescribeEndpoint(ctx, &sdk.DescribeEndpointInput{EndpointName: &r.name})
	if sagemaker.ReasonOf(err) == sagemaker.NoEndpoint {
		if r.migrated {
			r.recordMigrated()
		}
		return r.CheckNotFound()
	}
	if err != nil {
		return err
	}
	if err := r.CheckAccount(aws.ToString(live.EndpointArn)); err != nil {
		return err
	}
	r.live = live
	if r.isStale() {
		return errStaleRead
	}
	if r.migrated || r.status.EndpointARN == "" && r.rolloutIs(v1.RolloutCreate) || !sagemaker.TimeOf(live.CreationTime).Equal(r.status.CreationTime) {
		if err := r.importEndpoint(ctx); err != nil {
			return err
		}
	}
	reason, err := r.failureReason(ctx)
	if err != nil {
		return err
	}
	r.copyToStatus(reason)
	return nil
}

// isStale reports whether the read is older than an earlier one, or still shows the endpoint that a create replaces.
func (r *syncer) isStale() bool {
	if modified := r.status.LastModifiedTime; !r.migrated && modified != nil && sagemaker.TimeOf(r.live.LastModifiedTime).Before(modified) {
		return true
	}
	return r.rolloutIs(v1.RolloutCreate) && r.RecentlyCreated() && r.status.EndpointARN == "" &&
		r.status.CreationTime != nil && sagemaker.TimeOf(r.live.CreationTime).Equal(r.status.CreationTime)
}

// verifyOwner reads the owner tag, once in a reconcile. It precedes every write to the endpoint.
// Claim fails if the endpoint has another owner, and tags it if this object may adopt it.
func (r *syncer) verifyOwner(ctx context.Context) error {
	if r.ownerVerified {
		return nil
	}
	err := r.Claim(ctx, aws.ToString(r.live.EndpointArn), r.migrated)
	r.ownerVerified = err == nil
	return err
}

// liveName is the endpoint's name in its original letter case, which invocations and List calls use.
func (r *syncer) liveName() string {
	if r.live == nil || r.live.EndpointName == nil {
		return r.name
	}
	return *r.live.EndpointName
}

func (r *syncer) liveConfig() string {
	if pending := r.live.PendingDeploymentSummary; r.live.EndpointConfigName == nil && pending != nil {
		return aws.ToString(pending.EndpointConfigName)
	}
	return aws.ToString(r.live.EndpointConfigName)
}

// watch returns the state against which the poller compares the endpoint, to reconcile when it changes.
func (r *syncer) watch() *lifecycle.Watch {
	return &lifecycle.Watch{
		Name: r.liveName(), Created: aws.ToTime(r.live.CreationTime), Fingerprint: fingerprint(r.live.EndpointStatus, r.live.LastModifiedTime),
		NeedsDriftCheck: len(r.status.Autoscaling) > 0, InputsChanged: r.WatchSecrets(r.variables()),
	}
}

func (r *syncer) copyToStatus(failureReason string) {
	status, live := r.status, r.live
	status.EndpointName, status.EndpointARN = r.name, aws.ToString(live.EndpointArn)
	status.EndpointURL, status.Asynchronous = sagemaker.InvocationURL(r.spec.Region, r.liveName()), live.AsyncInferenceConfig != nil
	status.EndpointStatus, status.LiveEndpointConfigName = string(live.EndpointStatus), r.liveConfig()
	status.FailureReason, status.Additional = failureReason, ""
	status.CreationTime, status.LastModifiedTime = sagemaker.TimeOf(live.CreationTime), sagemaker.TimeOf(live.LastModifiedTime)
	status.ProductionVariants, status.ShadowProductionVariants = summaries(live.ProductionVariants), summaries(live.ShadowProductionVariants)
}

// forgetEndpoint clears the state of an endpoint that is gone. Its times stay, to recognize stale reads that still show it.
func (r *syncer) forgetEndpoint() {
	status := r.status
	status.EndpointARN, status.EndpointURL, status.LiveEndpointConfigName, status.FailureReason, status.Additional = "", "", "", "", ""
	status.ProductionVariants, status.ShadowProductionVariants = nil, nil
	status.EndpointStatus, status.Scaling, status.Drift, status.Asynchronous = lifecycle.InitialStatus, nil, nil, false
	// Deleting an endpoint deregisters its scalable targets.
	for i := range status.Autoscaling {
		status.Autoscaling[i].Active = false
	}
}

func summaries(live []types.ProductionVariantSummary) []v1.ProductionVariantSummary {
	var all []v1.ProductionVariantSummary
	for _, variant := range live {
		summary := v1.ProductionVariantSummary{
			VariantName:          aws.ToString(variant.VariantName),
			CurrentInstanceCount: toInt64(variant.CurrentInstanceCount),
			DesiredInstanceCount: toInt64(variant.DesiredInstanceCount),
		}
		summary.CurrentWeight, summary.ExactCurrentWeight = weight(variant.CurrentWeight)
		summary.DesiredWeight, summary.ExactDesiredWeight = weight(variant.DesiredWeight)
		if size := variant.CurrentServerlessConfig; size != nil {
			summary.CurrentServerlessConfig = &v1.ServerlessConfig{
				MemorySizeInMB: size.MemorySizeInMB, MaxConcurrency: size.MaxConcurrency, ProvisionedConcurrency: size.ProvisionedConcurrency,
			}
		}
		for _, image := range variant.DeployedImages {
			summary.DeployedImages = append(summary.DeployedImages, v1.DeployedImage{
				SpecifiedImage: aws.ToString(image.SpecifiedImage), ResolvedImage: aws.ToString(image.ResolvedImage), ResolutionTime: sagemaker.TimeOf(image.ResolutionTime),
			})
		}
		all = append(all, summary)
	}
	return all
}

func toInt64(count *int32) *int64 {
	if count == nil {
		return nil
	}
	return new(int64(*count))
}

// weight rounds up, so that a variant with traffic never shows 0.
func weight(live *float32) (whole *int64, exact string) {
	if live == nil {
		return nil, ""
	}
	rounded := math.Ceil(float64(*live))
	if rounded != float64(*live) {
		exact = strconv.FormatFloat(float64(*live), 'g', -1, 32)
	}
	return new(int64(rounded)), exact
}
