package lifecycle

import (
	"context"
	"fmt"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mlplane/mlplane/internal/sagemaker"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// Own fails with a Conflict unless the resource is this object's, or may become so. adopted reports that it has just been taken over.
//
// imported is for a status that the old operator wrote: it names the resource, and so entitles the object to it.
func (p *Pass) Own(ctx context.Context, arn string, imported bool) (adopted bool, err error) {
	owner, err := p.AWS.OwnerOf(ctx, arn)
	if err != nil || owner.UID == p.object.GetUID() {
		return false, err
	}
	if owner.UID == "" && p.JustCreated() {
		return false, &sagemaker.Error{Fault: sagemaker.Lagging, Message: "waiting for the tags of " + arn + " to show"}
	}
	if owner.UID != "" {
		if alive, err := p.exists(ctx, owner); err != nil {
			return false, err
		} else if alive {
			return false, conflict("%s belongs to the object %s/%s; choose another name, or first delete that object with deletionPolicy: Retain", arn, owner.Namespace, owner.Name)
		}
	}
	// An object that is going away takes over nothing that it would only destroy.
	if asked := ptr.Deref(p.spec.AdoptExisting, false) && p.object.GetDeletionTimestamp() == nil; !asked && !imported {
		return false, conflict("%s already exists and was not created for this object; choose another name, or set spec.adoptExisting to take it over", arn)
	}
	if _, err := p.AWS.AddTags(ctx, &sdk.AddTagsInput{ResourceArn: &arn, Tags: []types.Tag{p.ownerTag()}}); err != nil {
		return false, err
	}
	p.Note("Adopted", "took over %s", arn)
	return true, nil
}

func conflict(format string, args ...any) error {
	return &sagemaker.Error{Fault: sagemaker.Conflict, Message: fmt.Sprintf(format, args...)}
}

func (p *Pass) ownerTag() types.Tag {
	return types.Tag{Key: new(v1.OwnerTag), Value: new(sagemaker.OwnerTagValue(p.object))}
}

// Tags returns the tags for a new resource.
func (p *Pass) Tags() []types.Tag {
	tags := []types.Tag{p.ownerTag()}
	for _, tag := range p.spec.Tags {
		tags = append(tags, types.Tag{Key: &tag.Key, Value: new(ptr.Deref(tag.Value, ""))})
	}
	return tags
}

// TagsCurrent reports whether every resource is known to have the spec's tags.
func TagsCurrent(spec *v1.CommonSpec, status *v1.CommonStatus) bool {
	return status.AWS != nil && status.AWS.TagsDigest == tagsDigest(spec)
}

// DoubtTags makes the next SyncTags act: a resource has turned up whose tags are not known.
func (p *Pass) DoubtTags() {
	p.Claim()
	p.status.AWS.TagsDigest = ""
}

// expectTags remembers each key before it is sent, so that it can be removed even after half an edit.
func (p *Pass) expectTags() {
	if record := p.status.AWS; !TagsCurrent(p.spec, p.status) {
		record.TagKeys, record.TagsDigest = sets.List(sets.New(record.TagKeys...).Insert(tagKeys(p.spec)...)), ""
	}
}

// SyncTags gives resources the spec's tags, and removes those that an earlier spec had.
func (p *Pass) SyncTags(ctx context.Context, arns ...string) error {
	p.Claim()
	if err := p.Checkpoint(ctx); err != nil {
		return err
	}
	record, wanted := p.status.AWS, tagKeys(p.spec)
	dropped := sets.List(sets.New(record.TagKeys...).Delete(wanted...))
	for _, arn := range arns {
		if err := p.retag(ctx, arn, dropped); err != nil && !isGone(err) {
			return err
		}
	}
	record.TagKeys, record.TagsDigest = wanted, tagsDigest(p.spec)
	p.Note("Tagged", "updated the tags")
	return nil
}

// retag removes first, to stay within AWS's limit on tags.
func (p *Pass) retag(ctx context.Context, arn string, dropped []string) error {
	for keys := range slices.Chunk(dropped, 50) {
		if _, err := p.AWS.DeleteTags(ctx, &sdk.DeleteTagsInput{ResourceArn: &arn, TagKeys: keys}); err != nil {
			return err
		}
	}
	_, err := p.AWS.AddTags(ctx, &sdk.AddTagsInput{ResourceArn: &arn, Tags: p.Tags()})
	return err
}

func isGone(err error) bool {
	return slices.Contains([]sagemaker.Fault{sagemaker.NoModel, sagemaker.NoConfig, sagemaker.NoResource}, sagemaker.FaultOf(err))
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
