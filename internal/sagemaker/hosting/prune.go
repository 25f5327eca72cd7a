package hosting

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"k8s.io/klog/v2"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

const (
	// maxClockSkew is how far this server's clock may be ahead of AWS's.
	maxClockSkew = 10 * time.Minute
	// maxEndpointsDescribed limits the other endpoints that one reconcile describes. The next one continues from the cache.
	maxEndpointsDescribed = 20
)

// prune deletes the configs that are not kept, and then the models that are neither kept nor used by a remaining config.
// A resource that another object or endpoint uses stays in status.inventory.
func (r *syncer) prune(ctx context.Context, keep func(v1.InventoryEntry) bool) error {
	var others *otherUsers
	for _, kind := range []v1.InventoryKind{v1.InventoryEndpointConfig, v1.InventoryModel} {
		for _, entry := range slices.Clone(r.status.Inventory) {
			inConfig := slices.ContainsFunc(r.status.Inventory, func(config v1.InventoryEntry) bool { return slices.Contains(config.Models, entry.Name) })
			if entry.Kind != kind || kind == v1.InventoryModel && inConfig || keep(entry) {
				continue
			}
			// A borrowed entry came with an adopted endpoint, and the object does not own it.
			if !entry.Borrowed {
				var err error
				if others == nil {
					if others, err = r.findOtherUsers(ctx); err != nil {
						return err
					}
				}
				if user := others.of(entry); user != "" {
					klog.FromContext(ctx).V(2).Info("Keeping a resource that may be in use", "kind", kind, "name", entry.Name, "usedBy", user)
					continue
				}
				if err := r.deleteEntry(ctx, entry); err != nil {
					return err
				}
			}
			r.status.Inventory = slices.DeleteFunc(r.status.Inventory, func(e v1.InventoryEntry) bool { return e.Kind == kind && e.Name == entry.Name })
		}
	}
	return nil
}

func (r *syncer) deleteEntry(ctx context.Context, entry v1.InventoryEntry) error {
	if entry.ARN != "" {
		owner, err := r.AWS.OwnerOf(ctx, entry.ARN)
		if err != nil && !sagemaker.IsNotFound(err) && sagemaker.ReasonOf(err) != sagemaker.Rejected {
			return err
		}
		if owner.UID != "" && owner.UID != r.deployment.UID {
			klog.FromContext(ctx).Info("Leaving a resource that is tagged with another owner", "arn", entry.ARN)
			return nil
		}
	}
	// The ARN says that the resource exists, so it is cleared before the call in case of a crash.
	// SaveStatus also stores whatever made this entry unnecessary.
	r.entry(entry.Kind, entry.Name).ARN = ""
	err := r.SaveStatus(ctx)
	if err != nil {
		return err
	}
	if entry.Kind == v1.InventoryModel {
		_, err = r.AWS.DeleteModel(ctx, &sdk.DeleteModelInput{ModelName: &entry.Name})
	} else {
		_, err = r.AWS.DeleteEndpointConfig(ctx, &sdk.DeleteEndpointConfigInput{EndpointConfigName: &entry.Name})
	}
	return sagemaker.IgnoreNotFound(err)
}

// otherUsers maps the names of configs and models to another object or endpoint that uses them.
type otherUsers struct {
	configs, models map[string]string
	// denied is true if IAM does not allow reading the other endpoints. Everything then counts as used.
	denied bool
}

func (u *otherUsers) of(entry v1.InventoryEntry) string {
	switch {
	case u.denied:
		return "unknown, because reading the other endpoints was denied"
	case entry.Kind == v1.InventoryModel:
		return u.models[entry.Name]
	}
	return u.configs[entry.Name]
}

func (u *otherUsers) add(user string, configs, models []string) {
	for _, name := range configs {
		u.configs[name] = user
	}
	for _, name := range models {
		u.models[name] = user
	}
}

// findOtherUsers is needed because SageMaker deletes a config or model that is in use, and has no call to find its users.
func (r *syncer) findOtherUsers(ctx context.Context) (*otherUsers, error) {
	users := &otherUsers{configs: map[string]string{}, models: map[string]string{}}
	known, err := r.addOtherObjects(ctx, users)
	if err != nil {
		return nil, err
	}
	// An endpoint that was last changed before a resource was created cannot use it.
	// RecordTime is a time before its creation, and nil if mlplane did not create it.
	oldest := r.Clock.Now()
	for _, entry := range r.status.Inventory {
		if entry.RecordTime == nil && !entry.Borrowed {
			oldest = time.Time{}
		} else if entry.RecordTime != nil && entry.RecordTime.Time.Before(oldest) {
			oldest = entry.RecordTime.Time
		}
	}
	endpoints, err := r.AWS.AllEndpoints(ctx)
	described := 0
	for _, endpoint := range endpoints {
		arn, modified := aws.ToString(endpoint.EndpointArn), aws.ToTime(endpoint.LastModifiedTime)
		if arn == r.status.EndpointARN || known[arn].Equal(modified.Truncate(time.Second)) || modified.Add(maxClockSkew).Before(oldest) {
			continue
		}
		if described == maxEndpointsDescribed {
			return nil, sagemaker.Errorf(sagemaker.RateLimited, "checking whether other endpoints use the configs and models that are to be deleted")
		}
		var usage sagemaker.Usage
		if usage, err = r.AWS.UsageOf(ctx, endpoint); err != nil {
			break
		}
		if !usage.Cached {
			described++
		}
		users.add("endpoint "+aws.ToString(endpoint.EndpointName), usage.Configs, usage.Models)
	}
	if users.denied = sagemaker.ReasonOf(err) == sagemaker.Denied; users.denied {
		return users, nil
	}
	return users, err
}

// addOtherObjects adds the inventories of the other HostingDeployments. It returns, by ARN, the modification time of each
// endpoint whose config is in such an inventory. Those endpoints need not be described.
func (r *syncer) addOtherObjects(ctx context.Context, users *otherUsers) (map[string]time.Time, error) {
	var deployments v1.HostingDeploymentList
	if err := r.APIReader.List(ctx, &deployments); err != nil {
		return nil, err
	}
	known := map[string]time.Time{}
	for _, other := range deployments.Items {
		status := other.Status
		if other.UID == r.deployment.UID || other.Spec.Region != r.spec.Region || status.EndpointARN == "" {
			continue
		}
		for _, entry := range status.Inventory {
			if entry.Kind == v1.InventoryEndpointConfig {
				users.add("HostingDeployment "+other.Namespace+"/"+other.Name, []string{entry.Name}, entry.Models)
			}
			if entry.Name == status.LiveEndpointConfigName && status.LastModifiedTime != nil {
				known[status.EndpointARN] = status.LastModifiedTime.Time
			}
		}
	}
	return known, nil
}
