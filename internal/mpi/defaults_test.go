package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

func optionsWithDefaults(t *testing.T, text string) (Options, error) {
	options := Options{defaultsFile: filepath.Join(t.TempDir(), "defaults.yaml")}
	if err := os.WriteFile(options.defaultsFile, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	err := options.Complete()
	return options, err
}

func TestRunPolicyDefaultsAreWrittenOnce(t *testing.T) {
	options, err := optionsWithDefaults(t, "\ufeffrunPolicy:\r\n  backoffLimit: 2\r\n  failurePolicy: {action: RestartGang}\r\n")
	expect(t, "loading", err, "<nil>")
	policyOf := func(j Job) []any {
		return []any{j.cleanPodPolicy(), j.backoffLimit(), j.failureAction(), j.placementTimeout()}
	}
	for manifest, want := range map[string]string{
		"{}": "[Running 2 RestartGang 30m0s]",
		"{cleanPodPolicy: None, backoffLimit: 9, runPolicy: {partialPlacementTimeoutSeconds: 0}}": "[None 9 RestartGang 0s]",
	} {
		created, replaced := newJob(t, "v2beta1", manifest), newJob(t, "v2beta1", manifest)
		options.SetRunPolicyDefaults(created.MPIJob, nil)
		expect(t, "created from "+manifest, policyOf(created), want)
		Options{}.SetRunPolicyDefaults(replaced.MPIJob, created.MPIJob)
		expect(t, "replaced, after the defaults have changed, by "+manifest, policyOf(replaced), want)
	}
	for stored, want := range map[string]string{"{}": "[None 6  0s]", "runPolicy: {cleanPodPolicy: All, backoffLimit: 1}": "[Running 6  0s]"} {
		updated := newJob(t, "v2beta1", "{}")
		options.SetRunPolicyDefaults(updated.MPIJob, newJob(t, "v2beta1", stored).MPIJob)
		expect(t, "update of a job stored with "+stored, policyOf(updated), want)
	}
}

func TestInvalidDefaultsNameTheField(t *testing.T) {
	for text, want := range map[string]string{
		"backoffLimit: 1": "backoffLimit", "runPolicy: {suspend: true}": "runPolicy.suspend", "runPolicy: {failurePolicy: {action: Retry}}": "runPolicy.failurePolicy.action",
	} {
		if _, err := optionsWithDefaults(t, text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want an error about %s", text, err, want)
		}
	}
}

func TestOnlyAJobOfTrainingOperatorIsDeletedByItsTTL(t *testing.T) {
	for _, c := range []struct{ manager, version, want string }{{"manager", "v1", "60"}, {"mpi-operator.v1", "v1", "-1"}, {"mpi-operator", "v2beta1", "-1"}} {
		j := newJob(t, c.version, "runPolicy: {ttlSecondsAfterFinished: 60}")
		j.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: c.manager, APIVersion: "kubeflow.org/" + c.version, Subresource: "status"}}
		PrepareForMigration(j.MPIJob, c.version)
		expect(t, c.manager, ptr.Deref(j.Spec.RunPolicy.DeleteAfterFinishedSeconds, -1), c.want)
		expect(t, c.manager+": cleanPodPolicy", j.cleanPodPolicy(), "None")
	}
}

func TestRetryNamesCountUpAndFitAHostName(t *testing.T) {
	for name, want := range map[string]string{"demo": "demo-retry-1", "demo-retry-9": "demo-retry-10", strings.Repeat("a", 54): strings.Repeat("a", 46) + "-retry-1"} {
		j := newJob(t, "v2beta1", "{}")
		j.Name = name
		expect(t, name, j.NewRetry().Name, want)
	}
}
