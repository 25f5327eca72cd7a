package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/aggregation/apiservice"
	"github.com/mlplane/mlplane/internal/aggregation/crdmigration"
	"github.com/mlplane/mlplane/internal/aggregation/host"
	"github.com/mlplane/mlplane/internal/genericregistry"
	"github.com/mlplane/mlplane/internal/kinds"
	"github.com/mlplane/mlplane/internal/manifest/convert"
	"github.com/mlplane/mlplane/internal/storage/backup"
	"github.com/mlplane/mlplane/internal/storage/fence"
)

const serverTimeout = time.Minute

// Export says how Uninstall saves the objects.
type Export struct {
	// File must not exist. If it is empty, nothing is exported, and the server need not be running.
	File string
	// ForTrainingOperator writes MPIJobs as kubeflow.org/v1.
	ForTrainingOperator bool
}

// Uninstall removes mlplane from the cluster's API, and leaves its pods, endpoints and applied objects running. It is idempotent.
func (c *Cluster) Uninstall(ctx context.Context, namespace string, export Export) error {
	if exists(export.File) {
		return fmt.Errorf("%s exists: name another file, or give --no-export if that is the export of an earlier run", export.File)
	}
	groups, err := c.groupsRegisteredTo(ctx, namespace)
	if err != nil {
		return err
	}
	switch {
	case export.File == "":
		err = client.IgnoreNotFound(c.markUninstalling(ctx, namespace, true))
	case len(groups) == 0:
		err = errors.New("mlplane is not registered in this cluster, so its objects cannot be exported: give --no-export to finish an earlier uninstall")
	default:
		err = c.stopAndExport(ctx, namespace, export)
	}
	if err != nil {
		return err
	}
	for _, group := range groups {
		err := c.detach(ctx, group)
		if err == nil {
			err = c.unregister(ctx, group)
		}
		if err != nil {
			return fmt.Errorf("%w; the server rejects writes until you finish the uninstall with --no-export", err)
		}
	}
	if err := apiservice.DeleteExternalNameService(ctx, c.client, namespace); err != nil {
		return err
	}
	fmt.Fprintln(c.out, "The cluster no longer depends on mlplane. Its workload and namespace can now be deleted.")
	return nil
}

// groupsRegisteredTo leaves out the unregistered groups, whose children belong to a CRD's objects.
// It fails for a group of another namespace, whose server would keep running and undo the uninstall.
func (c *Cluster) groupsRegisteredTo(ctx context.Context, namespace string) ([]apiservice.Group, error) {
	groups, err := c.observe(ctx)
	if err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(groups, func(group apiservice.Group) bool { return !group.IsRegistered() })
	for _, group := range groups {
		if actual := group.ServerNamespace(); actual != "" && actual != namespace {
			return nil, fmt.Errorf("%s is served by the installation in namespace %s, not %s: give --namespace %[2]s", group.Name, actual, namespace)
		}
	}
	return groups, nil
}

// stopAndExport lets the server resume if it fails, unless an earlier run had stopped the server and may have detached children.
func (c *Cluster) stopAndExport(ctx context.Context, namespace string, export Export) error {
	begunEarlier, err := c.isUninstalling(ctx, namespace)
	if err != nil {
		return err
	}
	if !begunEarlier {
		// After a canceled uninstall, the report may still say that the server has stopped.
		report := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: apiservice.ReportName}}
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"data": {%q: null}}`, apiservice.UninstallReport))
		if err := c.client.Patch(ctx, report, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("clearing the server's report: %w", err)
		}
	}
	if err = c.stopServer(ctx, namespace); err == nil {
		err = c.export(ctx, export)
	}
	if err == nil || begunEarlier {
		return err
	}
	// An interrupt has canceled ctx.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), serverTimeout)
	defer cancel()
	if undo := client.IgnoreNotFound(c.markUninstalling(ctx, namespace, false)); undo != nil {
		return fmt.Errorf("%w; canceling the uninstall failed too, so run `mlplane check`: %w", err, undo)
	}
	return fmt.Errorf("%w; the uninstall was canceled", err)
}

func (c *Cluster) isUninstalling(ctx context.Context, namespace string) (bool, error) {
	var record corev1.ConfigMap
	err := c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: fence.PairingName}, &record)
	return metav1.HasAnnotation(record.ObjectMeta, apiservice.UninstallAnnotation), client.IgnoreNotFound(err)
}

// markUninstalling sets or removes the annotation that makes the server reject writes and stop its controllers.
func (c *Cluster) markUninstalling(ctx context.Context, namespace string, marked bool) error {
	value := "null"
	if marked {
		value = `"true"`
	}
	// The server watches this ConfigMap, which identifies its store.
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fence.PairingName}}
	return c.client.Patch(ctx, record, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, apiservice.UninstallAnnotation, value)))
}

// stopServer waits until the server rejects writes and has stopped its controllers, which would otherwise undo the later steps.
func (c *Cluster) stopServer(ctx context.Context, namespace string) error {
	if err := c.markUninstalling(ctx, namespace, true); err != nil {
		return fmt.Errorf("finding the installation in namespace %s: %w", namespace, err)
	}
	report := &corev1.ConfigMap{}
	if err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, serverTimeout, true, func(ctx context.Context) (bool, error) {
		err := c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: apiservice.ReportName}, report)
		return report.Data[apiservice.UninstallReport] != "", client.IgnoreNotFound(err)
	}); err != nil {
		return fmt.Errorf("waiting for the server to stop writing: %w; if it is permanently down, give --no-export", err)
	}
	return nil
}

func (c *Cluster) export(ctx context.Context, export Export) error {
	file, _, err := backup.Take(ctx, c.config, c.kinds)
	if err != nil {
		return err
	}
	var manifests []unstructured.Unstructured
	for _, kind := range c.kinds {
		for _, object := range file.Objects {
			if object.GroupVersionKind() != kind.Describe().Preferred() {
				continue
			}
			// A placeholder is a stub without a spec, for an object that the store lacks or cannot decode.
			if genericregistry.IsPlaceholder(&object) {
				fmt.Fprintf(c.out, "Warning: %s %s/%s is not exported, because it is only a placeholder.\n", object.GetKind(), object.GetNamespace(), object.GetName())
				continue
			}
			manifest, err := kind.Manifest(&object)
			if err != nil {
				return fmt.Errorf("exporting %s %s/%s: %w", object.GetKind(), object.GetNamespace(), object.GetName(), err)
			}
			// This label marks a job whose children mlplane deletes in place of the garbage collector.
			unstructured.RemoveNestedField(manifest.Object, "metadata", "labels", crdmigration.CascadeKey)
			if export.ForTrainingOperator && object.GetKind() == kinds.MPIJob.Names.Kind {
				if lost := convert.ToTrainingOperator(manifest); len(lost) > 0 {
					fmt.Fprintf(c.out, "Warning: MPIJob %s/%s is exported without %s, which training-operator does not have.\n",
						object.GetNamespace(), object.GetName(), strings.Join(lost, ", "))
				}
			}
			manifests = append(manifests, *manifest)
		}
	}
	return c.writeExport(export.File, manifests)
}

// detach removes the children's owner references. Otherwise the garbage collector would delete them once an empty CRD is installed.
func (c *Cluster) detach(ctx context.Context, group apiservice.Group) error {
	for _, names := range genericregistry.NamesOf(c.kinds) {
		if names.Group != group.Name || names.ChildLabels == nil {
			continue
		}
		// Repeat until no child is found, because a controller on another replica may still have been running.
		for detached := -1; detached != 0; {
			detached = 0
			if err := host.EachChild(ctx, c.client, host.ChildKinds, names.Preferred().GroupKind(), func(child *host.Child, reference int) error {
				detached++
				return host.EditChild(ctx, c.client, child, func() {
					child.OwnerReferences = slices.Delete(child.OwnerReferences, reference, reference+1)
				})
			}); err != nil {
				return fmt.Errorf("detaching children: %w", err)
			}
			if detached > 0 {
				fmt.Fprintf(c.out, "Detached %d children of %s.\n", detached, names.Plural)
			}
		}
	}
	return nil
}

func (c *Cluster) unregister(ctx context.Context, group apiservice.Group) error {
	for _, version := range group.Versions {
		if service := group.Services[version]; apiservice.IsOurs(service) {
			if err := client.IgnoreNotFound(c.client.Delete(ctx, service)); err != nil {
				return fmt.Errorf("deleting APIService %s: %w", service.Name, err)
			}
			fmt.Fprintf(c.out, "Unregistered %s.\n", service.Name)
		}
	}
	return nil
}
