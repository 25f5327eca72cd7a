package statustree

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mlplane/mlplane/internal/status/readiness"
	"github.com/mlplane/mlplane/internal/status/state"
	v1 "github.com/mlplane/mlplane/pkg/apis/kfdef/v1"
)

var applicationLevels = map[v1.ApplicationState]readiness.Level{v1.ApplicationReady: readiness.Ready, v1.ApplicationFailed: readiness.Stalled}

// KfDef adds the applications, their objects and the repositories to a KfDef's tree.
func KfDef(tree *Tree, kfdef *v1.KfDef, _ []Child) {
	status := &kfdef.Status
	if kfdef.Annotations[v1.RefetchAnnotation] != status.LastHandledRefetch && !state.CannotFetch(readiness.Of(status.Conditions).Reason) {
		tree.EndsWatch, tree.Notes = false, append(tree.Notes, "Pending: its sources are to be fetched again")
	}
	objects := map[string][]Node{}
	for _, entry := range status.Inventory {
		objects[entry.Application] = append(objects[entry.Application], Node{Name: objectName(entry.ObjectReference), Detail: labelled("in", entry.Namespace), WideOnly: true})
	}
	for _, application := range status.Applications {
		tree.Children = append(tree.Children, applicationNode(application, objects[application.Name]))
	}
	tree.Detail = fmt.Sprintf("%s applications ready, objects: %d", ReadyApplications(kfdef), len(status.Inventory))
	if identity := status.ActingIdentity; identity != nil {
		tree.Detail = joinNonEmpty(tree.Detail, "acts as "+identity.Username)
	}
	// These are rendered objects whose API version the cluster no longer serves.
	for _, object := range status.UnservedObjects {
		tree.Children = append(tree.Children, Node{
			Name: objectName(object.ObjectReference), State: "NotServed", Level: readiness.Stalled,
			Detail: joinNonEmpty(object.APIVersion, labelled("replaced by", object.Replacement)),
		})
	}
	for _, repo := range status.ReposCache {
		tree.Children = append(tree.Children, Node{Name: "repo " + repo.Name, Detail: labelled("at", repo.Revision)})
	}
}

// ReadyApplications returns how many of the spec's applications are ready, as in 2/3.
func ReadyApplications(kfdef *v1.KfDef) string {
	wanted, ready := sets.New[string](), 0
	for _, application := range kfdef.Spec.Applications {
		wanted.Insert(application.Name)
	}
	for _, application := range kfdef.Status.Applications {
		if application.State == v1.ApplicationReady && wanted.Has(application.Name) {
			ready++
		}
	}
	return fmt.Sprintf("%d/%d", ready, len(wanted))
}

func applicationNode(application v1.ApplicationStatus, objects []Node) Node {
	node := Node{
		Name: "application " + application.Name, State: string(application.State), Level: applicationLevels[application.State],
		Detail: fmt.Sprintf("objects: %d", application.Objects), Children: objects,
	}
	if application.Message != "" {
		node.Notes = []string{application.Reason + ": " + application.Message}
	}
	for _, warning := range application.Warnings {
		node.Notes = append(node.Notes, "warning: "+warning)
	}
	return node
}

func objectName(object v1.ObjectReference) string {
	return strings.ToLower(object.Kind) + "/" + object.Name
}
