package lifecycle

import (
	"context"
	"fmt"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/status/readiness"
)

// ReasonPreviousFound is the reason of an object whose resource already exists under the UID of an earlier object.
const ReasonPreviousFound = "PreviousResourceFound"

// ReasonPreviousUnknown is the reason of a condition or an Event that says that IAM denied the lookup for such a resource.
const ReasonPreviousUnknown = "PreviousResourceUnknown"

// CheckClaim returns a resource's owner. It fails with a Conflict unless that is this object, or this object may adopt the resource.
//
// migrated is true for a status that the SageMaker Operator for Kubernetes wrote. Such a status names the resource, which entitles the object to it.
func (r *Reconciliation) CheckClaim(ctx context.Context, arn string, migrated bool) (sagemaker.Owner, error) {
	owner, err := r.AWS.OwnerOf(ctx, arn)
	if err != nil || owner.UID == r.object.GetUID() {
		return owner, err
	}
	if owner.UID == "" && r.RecentlyCreated() {
		return owner, sagemaker.Errorf(sagemaker.StaleRead, "waiting for the tags of %s to become visible", arn)
	}
	if owner.UID != "" {
		if exists, err := r.exists(ctx, owner); err != nil {
			return owner, err
		} else if exists {
			return owner, sagemaker.Errorf(sagemaker.Conflict,
				"%s belongs to the object %s/%s; choose another name, or first delete that object with deletionPolicy: Retain", arn, owner.Namespace, owner.Name)
		}
	}
	// An object that is being deleted does not adopt a resource only to delete it.
	if requested := ptr.Deref(r.spec.AdoptExisting, false) && r.object.GetDeletionTimestamp() == nil; !requested && !migrated {
		return owner, sagemaker.Errorf(sagemaker.Conflict,
			"%s already exists and was not created for this object; choose another name, or set spec.adoptExisting to take it over", arn)
	}
	return owner, nil
}

// Adopt tags resources as this object's, in order. The last one is the endpoint or job.
func (r *Reconciliation) Adopt(ctx context.Context, arns ...string) error {
	for _, arn := range arns {
		if _, err := r.AWS.AddTags(ctx, &sdk.AddTagsInput{ResourceArn: &arn, Tags: []types.Tag{r.ownerTag()}}); err != nil {
			return err
		}
	}
	r.Eventf("Adopted", "took over %s", arns[len(arns)-1])
	return nil
}

// Claim is CheckClaim, followed by Adopt if the resource is not yet this object's.
func (r *Reconciliation) Claim(ctx context.Context, arn string, migrated bool) error {
	owner, err := r.CheckClaim(ctx, arn, migrated)
	if err != nil || owner.UID == r.object.GetUID() {
		return err
	}
	if err := r.Adopt(ctx, arn); err != nil {
		return err
	}
	r.InvalidateTags()
	return nil
}

// MayHavePreviousResource reports whether to look for the resource of an earlier object: this one has created nothing yet,
// and the cluster has an ID that tells its resources from those of other clusters.
// status.aws is nil until just before the first write to AWS.
func (r *Reconciliation) MayHavePreviousResource() bool {
	return r.status.AWS == nil && r.clusterTag != ""
}

// LookupDenied reports whether IAM denied a call of the lookup for an earlier object's resource, and records the missing permission.
func (r *Reconciliation) LookupDenied(action string, err error) bool {
	denied := sagemaker.ReasonOf(err) == sagemaker.Denied
	if denied {
		r.missingPermission = "sagemaker:" + action
	}
	return denied
}

// NoPreviousFound ends a lookup that found nothing. It returns nil unless a call was denied, and there is a reason to expect a resource.
// nameField is the field that gives the resource an explicit name.
func (r *Reconciliation) NoPreviousFound(nameField string) *Outcome {
	// An earlier lookup may have found the resource before the permission was withdrawn.
	reason := readiness.Of(r.status.Conditions).Reason
	expected := r.StoreRecovered || reason == ReasonPreviousFound || reason == ReasonPreviousUnknown
	if r.missingPermission == "" || !expected {
		return nil
	}
	return new(Stalled(ReasonPreviousUnknown, fmt.Sprintf(
		"an earlier object of this name may have left a resource in SageMaker, as after the loss of the store, and IAM denies %s, which is needed to find it; "+
			"grant that permission, or set %s: to a new name to create a resource, or to the existing name, with spec.adoptExisting, to take it over",
		r.missingPermission, nameField)))
}

// warnOfDeniedLookup warns once: the lookup is repeated only until status.aws is set, which precedes the first write.
func (r *Reconciliation) warnOfDeniedLookup(ctx context.Context) {
	if r.missingPermission == "" || r.status.AWS == nil {
		return
	}
	klog.FromContext(ctx).Info("Went ahead without the lookup for an earlier object's resource", "missingPermission", r.missingPermission)
	r.Events = append(r.Events, Event{Warning: true, Reason: ReasonPreviousUnknown, Message: "IAM denies " + r.missingPermission +
		", so the lookup for a resource of an earlier object of this name was incomplete; if there is one, it is still billed"})
}

// Previous describes a resource of an earlier object with this object's namespace and name, in this cluster.
type Previous struct {
	// StoreIDDiffers is true if that object was stored in etcd data that has since been lost or replaced. It is known for tuning jobs only.
	StoreIDDiffers bool
}

// PreviousOwner returns nil unless the resource's tags name such an earlier object.
func (r *Reconciliation) PreviousOwner(ctx context.Context, arn string) (*Previous, error) {
	matches := func(owner sagemaker.Owner) bool {
		cluster, _, _ := strings.Cut(r.clusterTag, "/")
		ownerCluster, _, _ := strings.Cut(owner.Cluster, "/")
		return ownerCluster == cluster && owner.HasNameOf(r.object) && owner.UID != r.object.GetUID()
	}
	owner, err := r.AWS.CachedOwnerOf(ctx, arn)
	if err == nil && matches(owner) {
		owner, err = r.AWS.OwnerOf(ctx, arn)
	}
	// Another team's resource may be hidden by IAM, or deleted since it was listed.
	if sagemaker.IsNotFound(err) || r.LookupDenied("ListTags", err) || sagemaker.ReasonOf(err) == sagemaker.Rejected {
		return nil, nil
	}
	if err != nil || !matches(owner) {
		return nil, err
	}
	// The tag holds only the start of a long name, so it may name another object that exists.
	if exists, err := r.exists(ctx, owner); err != nil || exists {
		return nil, err
	}
	return &Previous{StoreIDDiffers: owner.Cluster != r.clusterTag}, nil
}
