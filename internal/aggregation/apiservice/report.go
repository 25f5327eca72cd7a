package apiservice

import (
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/mlplane/mlplane/internal/storage/fence"
)

var problems = metrics.NewGaugeVec(&metrics.GaugeOpts{
	Name: "mlplane_registration_problem",
	Help: "For each APIService, whether it is not registered or hides a CRD. The ConfigMap " + ReportName + " says why.",
}, []string{"apiservice"})

func init() { legacyregistry.MustRegister(problems) }

// publish reports the state of each APIService in the log, the metrics and a ConfigMap, which also lists the excluded groups.
func (r *Registrar) publish(ctx context.Context, report map[string]string, excludedGroups []string) error {
	problems.Reset()
	for name, state := range report {
		if problem := problems.WithLabelValues(name); state != stateRegistered && state != ExcludedReport {
			problem.Set(1)
		}
		if r.reported[name] != state {
			klog.InfoS("Registration", "apiService", name, "state", state)
		}
	}
	r.reported = maps.Clone(report)
	if len(excludedGroups) > 0 {
		report[excludedGroupsReport] = strings.Join(excludedGroups, ",")
	}
	return r.writeReport(ctx, report)
}

// ExcludedGroups returns the API groups that the server's --api-groups leaves out, from the ConfigMap ReportName.
func ExcludedGroups(report *corev1.ConfigMap) []string {
	return strings.FieldsFunc(report.Data[excludedGroupsReport], func(r rune) bool { return r == ',' })
}

// UninstallMessage says why a server with the UninstallAnnotation rejects writes, and how to end that.
func UninstallMessage(namespace string) string {
	return fmt.Sprintf("mlplane is being uninstalled. To cancel that, run: kubectl -n %s annotate configmap %s %s-", namespace, fence.PairingName, UninstallAnnotation)
}

// publishRejection tells users why the store is not served. It writes only when the reason changes, and leaves the
// APIServices' specs alone, because they may belong to another server that has the right store.
func (r *Registrar) publishRejection(ctx context.Context, groups []Group, rejection string) error {
	if rejection == r.rejection {
		return nil
	}
	if err := r.writeReport(ctx, map[string]string{RejectionReport: rejection}); err != nil {
		return err
	}
	for _, group := range groups {
		for _, service := range group.Services {
			if !IsOurs(service) {
				continue
			}
			// The update also makes kube-apiserver repeat its discovery, which it otherwise does once a minute.
			metav1.SetMetaDataAnnotation(&service.ObjectMeta, fencedAnnotation, rejection)
			if err := r.Host.Update(ctx, service); err != nil {
				return fmt.Errorf("annotating APIService %s: %w", service.Name, err)
			}
		}
	}
	r.rejection = rejection
	return nil
}

func (r *Registrar) writeReport(ctx context.Context, report map[string]string) error {
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: ReportName}}
	if _, err := controllerutil.CreateOrUpdate(ctx, r.Host, record, func() error {
		record.Data = maps.Clone(report)
		return nil
	}); err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", ReportName, err)
	}
	return nil
}
