package lifecycle

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// maxTags is AWS's limit for one resource, and for one call.
const maxTags = 50

func (r *Reconciliation) ownerTag() types.Tag {
	return types.Tag{Key: new(v1.OwnerTag), Value: new(sagemaker.OwnerTagValue(r.object))}
}

// Tags returns the owner tag, mlplane.io/owner, and the spec's tags.
func (r *Reconciliation) Tags() []types.Tag {
	tags := []types.Tag{r.ownerTag()}
	for _, tag := range r.spec.Tags {
		tags = append(tags, types.Tag{Key: &tag.Key, Value: new(ptr.Deref(tag.Value, ""))})
	}
	return tags
}

// clusterTags returns the cluster tag, mlplane.io/cluster, unless the cluster has no ID or the spec's tags leave no room for it.
func (r *Reconciliation) clusterTags() []types.Tag {
	if r.clusterTag == "" || len(r.Tags()) >= maxTags {
		return nil
	}
	return []types.Tag{{Key: new(v1.ClusterTag), Value: &r.clusterTag}}
}

// ClusterTagCurrent reports whether the endpoint or job is known to have the cluster tag, or needs none.
func (r *Reconciliation) ClusterTagCurrent() bool {
	return r.clusterTags() == nil || r.status.AWS != nil && r.status.AWS.Cluster == r.clusterTag
}

// SyncClusterTag adds the cluster tag to the endpoint or job. The tag is optional, so a resource with no room for it is left alone.
func (r *Reconciliation) SyncClusterTag(ctx context.Context, arn string) error {
	_, err := r.AWS.AddTags(ctx, &sdk.AddTagsInput{ResourceArn: &arn, Tags: r.clusterTags()})
	if err != nil && sagemaker.ReasonOf(err) != sagemaker.Rejected {
		return err
	}
	r.status.AWS.Cluster = r.clusterTag
	return nil
}

// TagsCurrent reports whether every resource is known to have the spec's tags.
func TagsCurrent(spec *v1.CommonSpec, status *v1.CommonStatus) bool {
	return status.AWS != nil && status.AWS.TagsDigest == tagsDigest(spec)
}

// InvalidateTags makes the next reconcile write all tags again. It is called when a resource is found whose tags are unknown.
func (r *Reconciliation) InvalidateTags() {
	r.RecordAccount()
	r.status.AWS.TagsDigest, r.status.AWS.Cluster = "", ""
}

// recordTagKeys stores each key before it is sent, so that it can be removed even if an edit was only partly applied.
func (r *Reconciliation) recordTagKeys() {
	if record := r.status.AWS; !TagsCurrent(r.spec, r.status) {
		record.TagKeys, record.TagsDigest = sets.List(sets.New(record.TagKeys...).Insert(tagKeys(r.spec)...)), ""
	}
}

// SyncTags gives resources the spec's tags, and removes those that an earlier spec had.
func (r *Reconciliation) SyncTags(ctx context.Context, arns ...string) error {
	r.RecordAccount()
	if err := r.SaveStatus(ctx); err != nil {
		return err
	}
	record, wanted := r.status.AWS, tagKeys(r.spec)
	removed := sets.List(sets.New(record.TagKeys...).Delete(wanted...))
	if record.Cluster != "" && len(r.Tags()) >= maxTags {
		removed = append(removed, v1.ClusterTag)
	}
	for _, arn := range arns {
		if err := sagemaker.IgnoreNotFound(r.retag(ctx, arn, removed)); err != nil {
			return err
		}
	}
	if slices.Contains(removed, v1.ClusterTag) {
		record.Cluster = ""
	}
	record.TagKeys, record.TagsDigest = wanted, tagsDigest(r.spec)
	r.Eventf("Tagged", "updated the tags")
	return nil
}

// retag removes tags first, to stay within AWS's limit.
func (r *Reconciliation) retag(ctx context.Context, arn string, removed []string) error {
	for keys := range slices.Chunk(removed, maxTags) {
		if _, err := r.AWS.DeleteTags(ctx, &sdk.DeleteTagsInput{ResourceArn: &arn, TagKeys: keys}); err != nil {
			return err
		}
	}
	_, err := r.AWS.AddTags(ctx, &sdk.AddTagsInput{ResourceArn: &arn, Tags: r.Tags()})
	return err
}

func tagKeys(spec *v1.CommonSpec) []string {
	var keys []string
	for _, tag := range spec.Tags {
		keys = append(keys, tag.Key)
	}
	return keys
}

func tagsDigest(spec *v1.CommonSpec) string {
	return sagemaker.Digest(append([]v1.Tag{}, spec.Tags...))
}
