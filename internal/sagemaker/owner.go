package sagemaker

import (
	"context"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// PageSize is the largest page that SageMaker's List calls return.
const PageSize = 100

// Owner is the object that a resource's owner tag, mlplane.io/owner, names. It is zero for a resource without the tag.
type Owner struct {
	// Name is truncated to maxNameInTag.
	Namespace, Name string
	UID             types.UID
	// Cluster is the value of the tag mlplane.io/cluster, which only endpoints and tuning jobs have.
	Cluster string
}

// maxNameInTag lets an owner tag fit into the 256 characters of a tag value.
const maxNameInTag = 150

func nameInTag(object metav1.Object) string {
	name := object.GetName()
	return name[:min(len(name), maxNameInTag)]
}

// OwnerTagValue returns the value of the owner tag for an object.
func OwnerTagValue(object metav1.Object) string {
	return object.GetNamespace() + "/" + nameInTag(object) + "/" + string(object.GetUID())
}

// HasNameOf reports whether the owner has an object's namespace and name.
func (o Owner) HasNameOf(object metav1.Object) bool {
	return o.Namespace == object.GetNamespace() && o.Name == nameInTag(object)
}

// CachedOwnerOf may return a result that is out of date. It is for searching through many resources.
func (s *Session) CachedOwnerOf(ctx context.Context, arn string) (Owner, error) {
	if owner, ok := s.owners.Get(arn); ok {
		return owner.(Owner), nil
	}
	return s.OwnerOf(ctx, arn)
}

// OwnerOf reads a resource's owner tag.
func (s *Session) OwnerOf(ctx context.Context, arn string) (Owner, error) {
	var owner Owner
	pages := sdk.NewListTagsPaginator(s, &sdk.ListTagsInput{ResourceArn: &arn, MaxResults: new(int32(PageSize))},
		func(o *sdk.ListTagsPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return Owner{}, err
		}
		for _, tag := range page.Tags {
			if parts := strings.Split(ptr.Deref(tag.Value, ""), "/"); ptr.Deref(tag.Key, "") == v1.OwnerTag && len(parts) == 3 {
				owner.Namespace, owner.Name, owner.UID = parts[0], parts[1], types.UID(parts[2])
			} else if ptr.Deref(tag.Key, "") == v1.ClusterTag {
				owner.Cluster = ptr.Deref(tag.Value, "")
			}
		}
	}
	s.owners.Add(arn, owner)
	return owner, nil
}

// CheckOwner fails with a Conflict unless a resource's tag names the object.
// The name in a status may since have been reused in another account, or by another owner.
func (s *Session) CheckOwner(ctx context.Context, arn string, object types.UID) error {
	owner, err := s.OwnerOf(ctx, arn)
	if err == nil && owner.UID != object {
		return &Error{Reason: Conflict, Message: arn + " no longer belongs to this object"}
	}
	return err
}
