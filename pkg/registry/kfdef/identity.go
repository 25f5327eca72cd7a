package kfdef

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/genericregistry/access"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/pkg/apis/check"
	kfdefv1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

const takeOverAdvice = "review the KfDef, and annotate it with " + kfdefv1.TakeOverAnnotation + "=true to have it act as you"

// recordIdentity sets status.actingIdentity, the user that the controller impersonates. admitIdentity then checks that the
// writer may use it. On a create, the status has the identity from the annotation mlplane.io/exported-status, if any.
func (a admission) recordIdentity(ctx context.Context, obj, old *kfdefv1.KfDef) {
	takesOver := obj.Annotations[kfdefv1.TakeOverAnnotation] == "true"
	delete(obj.Annotations, kfdefv1.TakeOverAnnotation)
	writer, current := identityOf(ctx), obj.Status.ActingIdentity
	// chosen is the identity that the spec asks for. kube-apiserver adds a ServiceAccount's groups itself.
	chosen := writer
	if obj.Spec.ServiceAccountName != "" {
		chosen = serviceAccountOf(obj)
	}
	_, exported := obj.Annotations[kfdefv1.ExportedStatusAnnotation]
	switch {
	case takesOver, old == nil && !exported, old != nil && obj.Spec.ServiceAccountName != old.Spec.ServiceAccountName:
		current = chosen
	case current == nil:
		if old != nil && changesContent(obj, old) {
			current = chosen
		}
	case obj.Spec.ServiceAccountName != "":
		current = chosen
	case old == nil && isForeignServiceAccount(writer, obj):
		// A GitOps controller applies manifests that others wrote, and they could have forged the exported identity.
		current = nil
	case !triggersController(obj, old):
	case current.Username == writer.Username:
		// The writer's groups and scopes may have changed.
		current = writer
	case !apierrors.IsForbidden(checkImpersonation(ctx, a.authorizer, current)):
	case old == nil:
		current = nil
	case changesContent(obj, old):
		current = writer
	}
	obj.Status.ActingIdentity = current
}

func (a admission) admitIdentity(ctx context.Context, obj, old *kfdefv1.KfDef) (found check.Findings) {
	path, writer, identity := field.NewPath("spec", "serviceAccountName"), identityOf(ctx), obj.Status.ActingIdentity
	var previous *kfdefv1.Identity
	if old != nil {
		previous = old.Status.ActingIdentity
	}
	switch {
	case identity == nil:
		if old == nil {
			found.Warn(path, "the exported identity was not restored, so this KfDef does nothing yet; set this field, or %s", takeOverAdvice)
		}
		return found
	case !triggersController(obj, old) && equality.Semantic.DeepEqual(identity, previous):
		return found
	}
	identityChanged := previous == nil || previous.Username != identity.Username
	switch err := a.checkMayActAs(ctx, identity); {
	case writer.Username == "":
		found.Reject(field.Forbidden(field.NewPath("spec"), "the request has no user to impersonate"))
	case identityChanged && identity.Username == writer.Username && isForeignServiceAccount(writer, obj):
		found.Reject(field.Required(path, fmt.Sprintf(
			"%s is a ServiceAccount of another namespace, such as a GitOps controller, and the KfDef may not use its permissions", writer.Username)))
	case apierrors.IsForbidden(err) && obj.Spec.ServiceAccountName != "":
		found.Reject(field.Forbidden(path, fmt.Sprintf(
			"%s may not impersonate the ServiceAccount %s; get that permission, or remove this field to act as yourself", writer.Username, obj.Spec.ServiceAccountName)))
	case apierrors.IsForbidden(err):
		found.Reject(field.Forbidden(field.NewPath("status", "actingIdentity"), fmt.Sprintf(
			"this change would use the permissions of %s, whom %s may not impersonate; %s", identity.Username, writer.Username, takeOverAdvice)))
	case err != nil:
		found.Reject(field.InternalError(path, err))
	case identityChanged && previous != nil:
		found.Warn(field.NewPath("spec"), "this KfDef now acts as %s, and no longer as %s", identity.Username, previous.Username)
	}
	return found
}

// cascadingDeleters delete a KfDef with its namespace or its owner. The controller manager uses its own name if it runs
// without --use-service-account-credentials.
var cascadingDeleters = []string{
	serviceaccount.MakeUsername("kube-system", "namespace-controller"),
	serviceaccount.MakeUsername("kube-system", "generic-garbage-collector"),
	user.KubeControllerManager,
}

// admitDelete rejects a deletion that would remove objects with permissions that the caller may not use.
func (a admission) admitDelete(ctx context.Context, obj *kfdefv1.KfDef) error {
	identity, caller := obj.Status.ActingIdentity, identityOf(ctx).Username
	if genericregistry.IsLoopbackRequest(ctx) || identity == nil || obj.DeletionTimestamp != nil ||
		obj.Spec.DeletionPolicy == kfdefv1.DeletionPolicyOrphan || slices.Contains(cascadingDeleters, caller) {
		return nil
	}
	err := a.checkMayActAs(ctx, identity)
	if apierrors.IsForbidden(err) {
		return apierrors.NewForbidden(kinds.KfDef.Names.Resource(), obj.Name, fmt.Errorf(
			"its objects would be deleted as %s, whom %s may not impersonate; set spec.deletionPolicy to Orphan, or %s", identity.Username, caller, takeOverAdvice))
	}
	return err
}

// checkMayActAs returns nil if the request's user is the identity, or may impersonate it.
func (a admission) checkMayActAs(ctx context.Context, identity *kfdefv1.Identity) error {
	if identityOf(ctx).Username == identity.Username {
		return nil
	}
	return checkImpersonation(ctx, a.authorizer, identity)
}

// checkImpersonation makes the checks that kube-apiserver makes for a request with impersonation headers.
func checkImpersonation(ctx context.Context, authz authorizer.UnconditionalAuthorizer, identity *kfdefv1.Identity) error {
	actions := []authorizer.AttributesRecord{{Resource: "users", Name: identity.Username}}
	if namespace, name, err := serviceaccount.SplitUsername(identity.Username); err == nil {
		actions[0] = authorizer.AttributesRecord{Resource: "serviceaccounts", Namespace: namespace, Name: name}
	}
	for _, group := range identity.Groups {
		// Every impersonated user is in this group.
		if group != user.AllAuthenticated {
			actions = append(actions, authorizer.AttributesRecord{Resource: "groups", Name: group})
		}
	}
	if identity.UID != "" {
		actions = append(actions, authorizer.AttributesRecord{APIGroup: "authentication.k8s.io", Resource: "uids", Name: identity.UID})
	}
	for key, values := range identity.Extra {
		for _, value := range values {
			actions = append(actions, authorizer.AttributesRecord{APIGroup: "authentication.k8s.io", Resource: "userextras", Subresource: key, Name: value})
		}
	}
	for _, action := range actions {
		action.Verb, action.APIVersion = "impersonate", "v1"
		if err := access.Require(ctx, authz, action); err != nil {
			return err
		}
	}
	return nil
}

// identityOf returns the request's user. The name is empty if there is none.
func identityOf(ctx context.Context) *kfdefv1.Identity {
	writer, ok := request.UserFrom(ctx)
	if !ok {
		return &kfdefv1.Identity{}
	}
	return &kfdefv1.Identity{Username: writer.GetName(), UID: writer.GetUID(), Groups: writer.GetGroups(), Extra: writer.GetExtra()}
}

func serviceAccountOf(obj *kfdefv1.KfDef) *kfdefv1.Identity {
	return &kfdefv1.Identity{Username: serviceaccount.MakeUsername(obj.Namespace, obj.Spec.ServiceAccountName)}
}

func isForeignServiceAccount(identity *kfdefv1.Identity, obj *kfdefv1.KfDef) bool {
	namespace, _, err := serviceaccount.SplitUsername(identity.Username)
	return err == nil && namespace != obj.Namespace
}
