package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"

	"github.com/mlplane/mlplane/internal/manifest/offline"
	"github.com/mlplane/mlplane/test/harness"
)

// badValues replace a valid value: null, wrong types, and values out of range.
var badValues = []any{nil, "Not valid!", int64(-1), map[string]any{"strange": true}}

// mutations returns copies of a value, each with one field replaced by a bad value or one list item duplicated.
func mutations(value any) []any {
	var all []any
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			for _, member := range slices.Concat(badValues, mutations(value[key])) {
				changed := maps.Clone(value)
				changed[key] = member
				all = append(all, changed)
			}
		}
	case []any:
		for i := range value {
			all = append(all, append(slices.Clone(value), value[i]))
			for _, item := range mutations(value[i]) {
				all = append(all, slices.Replace(slices.Clone(value), i, i+1, item))
			}
		}
	}
	return all
}

func TestValidateAgreesWithTheServerOnMistakes(t *testing.T) {
	t.Parallel()
	var objects []*unstructured.Unstructured
	for _, kind := range harness.AllVersions {
		valid := kind.Example(t, "default", "demo")
		objects = append(objects, valid)
		for _, content := range mutations(map[string]any{"metadata": map[string]any{"name": "demo", "labels": map[string]any{"a": "b"}}, "spec": valid.Object["spec"]}) {
			object := &unstructured.Unstructured{Object: content.(map[string]any)}
			object.SetGroupVersionKind(kind.GroupVersionKind)
			objects = append(objects, object)
		}
	}
	expectAgreement(t, objects)
}

// expectAgreement compares every error and warning of `kubectl mlplane validate` with the server's, word for word.
func expectAgreement(t *testing.T, objects []*unstructured.Unstructured) {
	var lines strings.Builder
	for _, object := range objects {
		lines.WriteString(harness.JSON(t, object))
	}
	printed, _ := validate(t, lines.String(), "-f", "-", "-o", "json")
	var report offline.Report
	harness.Check(t, json.Unmarshal([]byte(printed), &report))
	found := make([][]string, len(objects))
	for _, f := range report.Findings {
		found[f.Line-1] = append(found[f.Line-1], fmt.Sprintf("%s %s: %s", f.Severity, f.Field, f.Message))
	}
	client, err := kubernetes.NewForConfig(standalone().Config)
	harness.Check(t, err)
	rejected := 0
	for i, object := range objects {
		findings := serverFindings(t, client, object)
		if slices.Sort(found[i]); !slices.Equal(findings, found[i]) {
			t.Errorf("%s(-server +validate)\n%s", harness.JSON(t, object), cmp.Diff(findings, found[i]))
		}
		if len(findings) > 0 && strings.HasPrefix(findings[0], "error") {
			rejected++
		}
	}
	t.Logf("the server rejects %d of %d", rejected, len(objects))
	if report.Checked != len(objects) || rejected == 0 || rejected == len(objects) {
		t.Errorf("%d were checked; want all, and both valid and invalid objects", report.Checked)
	}
}

var (
	unknownField = regexp.MustCompile(`^unknown field "(.*)"$`)
	// byFlags matches the findings that depend on the server's flags.
	byFlags = regexp.MustCompile(`--(source-allow|kfdef-allow-env|sagemaker-allow-endpoints)`)
)

// serverFindings returns the errors and warnings of a dry-run create. It avoids strict field validation, where an unknown field hides all other errors.
func serverFindings(t *testing.T, client kubernetes.Interface, object *unstructured.Unstructured) (findings []string) {
	result := client.Discovery().RESTClient().Post().AbsPath(harness.Kind{GroupVersionKind: object.GroupVersionKind()}.Path("default")).
		Param("dryRun", "All").SetHeader("Content-Type", "application/json").Body([]byte(harness.JSON(t, object))).Do(t.Context())
	for _, warning := range result.Warnings() {
		if path := unknownField.FindStringSubmatch(warning.Text); path != nil {
			findings = append(findings, "error "+path[1]+": unknown field")
		} else {
			findings = append(findings, "warning "+warning.Text)
		}
	}
	if statusErr, ok := errors.AsType[*apierrors.StatusError](result.Error()); ok && apierrors.IsInvalid(statusErr) {
		for _, cause := range statusErr.ErrStatus.Details.Causes {
			findings = append(findings, "error "+cause.Field+": "+cause.Message)
		}
	} else {
		harness.Check(t, result.Error())
	}
	slices.Sort(findings)
	return slices.Compact(slices.DeleteFunc(findings, byFlags.MatchString))
}
