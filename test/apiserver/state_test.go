package apiserver_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/mlplane/mlplane/test/harness"
)

// step is a patch that leads to a state, the summary in an object's State column.
// A patch that starts with "status" is sent to the status subresource.
type step struct{ patch, state string }

const (
	ready   = `status: {conditions: [{type: Ready, status: "True"}]}`
	stalled = `status: {conditions: [{type: Ready, status: "False", reason: AccessDenied}, {type: Stalled, status: "True"}]}`
)

// No two steps in a row have the same state.
var stepsByKind = map[string][]step{
	"MPIJob": {
		{`status: {conditions: [{type: Ready, status: "False", reason: ImagePullFailed}]}`, "Broken"},
		{`status: {conditions: [{type: Ready, status: "False", reason: Unschedulable}]}`, "Waiting"},
		{`status: {conditions: [{type: Running, status: "True"}]}`, "Running"},
		{`status: {conditions: [{type: Ready, status: "False", reason: WaitingForWorkers}]}`, "Waiting"},
		{`spec: {runPolicy: {suspend: true}}`, "Suspended"},
		{`status: {conditions: [{type: Failed, status: "True"}, {type: Stalled, status: "True"}]}`, "Failed"},
		{`status: {conditions: [{type: Succeeded, status: "True"}]}`, "Succeeded"},
	},
	"HyperparameterTuningJob": {
		{`status: {hyperParameterTuningJobStatus: InProgress}`, "Running"},
		{stalled, "Broken"},
		{`status: {hyperParameterTuningJobStatus: Stopped}`, "Failed"},
		{`status: {hyperParameterTuningJobStatus: Completed}`, "Succeeded"},
	},
	"HostingDeployment": {{ready, "Running"}, {stalled, "Broken"}},
	"KfDef": {
		{`status: {conditions: [{type: Ready, status: "False"}, {type: Degraded, status: "True"}]}`, "Broken"},
		{ready, "Running"}, {stalled, "Broken"}, {`spec: {suspend: true}`, "Suspended"},
	},
}

func patchYAML(t *testing.T, access *harness.Access, object client.Object, text string) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	harness.Check(t, err)
	if patch := client.RawPatch(types.MergePatchType, data); strings.HasPrefix(text, "status") {
		harness.Check(t, access.Client.Status().Patch(ctx, object, patch))
	} else {
		harness.Check(t, access.Client.Patch(ctx, object, patch))
	}
}

func selected(t *testing.T, access *harness.Access, namespace string, kind harness.Kind, selector client.MatchingFields) int {
	t.Helper()
	list := kind.List()
	harness.Check(t, access.Client.List(ctx, list, client.InNamespace(namespace), selector))
	return len(list.Items)
}

func cell(t *testing.T, access *harness.Access, path, column string) any {
	t.Helper()
	data, err := rawGet(t, access, path, "application/json;as=Table;v=v1;g=meta.k8s.io")
	harness.Check(t, err)
	var table metav1.Table
	harness.Check(t, json.Unmarshal(data, &table))
	for i, heading := range table.ColumnDefinitions {
		if heading.Name == column && heading.Priority == 0 {
			return table.Rows[0].Cells[i]
		}
	}
	return nil
}

func TestStateIsListedWatchedAndPrinted(t *testing.T) {
	eachKind(t, func(t *testing.T, access *harness.Access, namespace string, kind harness.Kind) {
		object, before := kind.Example(t, namespace, "demo"), "Waiting"
		object.SetFinalizers([]string{"test.mlplane.io/hold"})
		harness.Check(t, access.Client.Create(ctx, object))
		in := func(state string) client.MatchingFields { return client.MatchingFields{"status.state": state} }
		moves := func(after string, act func()) {
			from := &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{ResourceVersion: object.GetResourceVersion()}}
			act()
			for state, want := range map[string]watch.EventType{before: watch.Deleted, after: watch.Added} {
				events, err := access.Client.Watch(ctx, kind.List(), from, in(state))
				harness.Check(t, err)
				select {
				case event := <-events.ResultChan():
					if event.Type != want {
						t.Errorf("from %s to %s, the watch on %s got %s", before, after, state, event.Type)
					}
				case <-time.After(time.Minute):
					t.Fatalf("from %s to %s, the watch on %s got nothing", before, after, state)
				}
				events.Stop()
			}
			inOld, inNew := selected(t, access, namespace, kind, in(before)), selected(t, access, namespace, kind, in(after))
			if shown := cell(t, access, kind.Path(namespace), "State"); inOld != 0 || inNew != 1 || shown != after {
				t.Errorf("%d are %s and %d are %s; the table says %v", inOld, before, inNew, after, shown)
			}
			before = after
		}
		for _, step := range stepsByKind[kind.Kind] {
			moves(step.state, func() { patchYAML(t, access, object, step.patch) })
		}
		moves("Terminating", func() { harness.Check(t, access.Client.Delete(ctx, object)) })

		if err := access.Client.List(ctx, kind.List(), in("running")); !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), "use Waiting, Running") {
			t.Errorf("a state that does not exist gave %v", err)
		}
	})
}

func TestSageMakerKindsAreSelectedByRegionAndStatus(t *testing.T) {
	t.Parallel()
	access, namespace := host().Access, host().Namespace(t)
	for field, kind := range map[string]harness.Kind{"hyperParameterTuningJobStatus": harness.TuningJob, "endpointStatus": harness.HostingDeployment} {
		for _, region := range []string{"us-west-2", "eu-west-1"} {
			object := kind.Example(t, namespace, region)
			object.Object["spec"].(map[string]any)["region"] = region
			harness.Check(t, access.Client.Create(ctx, object))
		}
		stream := harness.Follow(t, access.Command(t, "-n", namespace, "get", kind.String(), "--watch", "-o", "name", "--field-selector=spec.region=us-west-2"))
		stream.Expect(t, strings.ToLower(kind.Kind)+"."+kind.Group+"/us-west-2")
		for _, name := range []string{"eu-west-1", "us-west-2"} {
			patchYAML(t, access, kind.Named(namespace, name), "status: {"+field+": "+name+"}")
		}
		stream.Expect(t, strings.ToLower(kind.Kind)+"."+kind.Group+"/us-west-2")
		if n := selected(t, access, namespace, kind, client.MatchingFields{"status." + field: "eu-west-1"}); n != 1 {
			t.Errorf("status.%s selects %d", field, n)
		}
	}
}

func TestTablesOfAllKinds(t *testing.T) {
	t.Parallel()
	access, namespace := host().Access, host().Namespace(t)
	for _, kind := range harness.AllKinds {
		harness.Check(t, access.Client.Create(ctx, kind.Example(t, namespace, "demo")))
	}
	table := func(flags ...string) string {
		return regexp.MustCompile(` +`).ReplaceAllString(access.Kubectl(t, "", append([]string{"-n", namespace, "get", "ml"}, flags...)...), " ")
	}
	const tuning = "NAME STATUS CREATION-TIME COMPLETED INPROGRESS ERRORS STOPPED BEST-TRAINING-JOB SAGEMAKER-JOB-NAME STATE DURATION "
	harness.Contains(t, table("--field-selector=status.state=Waiting"), tuning+"AGE\n",
		"NAME STATE READY WORKERS DURATION PROGRESS MESSAGE AGE\n",
		"NAME STATUS SAGEMAKER-ENDPOINT-NAME STATE READY REASON DURATION AGE\n",
		"NAME STATE READY REASON APPLICATIONS OBJECTS DURATION AGE\n")

	patchYAML(t, access, harness.MPIJob.Named(namespace, "demo"), `status: {startTime: "2026-01-01T00:00:00Z", completionTime: "2026-01-01T00:04:30Z"}`)
	harness.Contains(t, table("-o", "wide"), tuning+"REGION OBJECTIVE READY REASON MESSAGE AGE\n",
		"DURATION REGION VARIANTS MESSAGE AGE\n", "DURATION ACTS AS MESSAGE AGE\n", " 4m30s SSH 0 Pending waiting for the controller")
}

// The server encodes the rows' metadata itself only for the media type as kubectl writes it.
func TestTableRowsHaveTheSameObjectsForEveryClient(t *testing.T) {
	t.Parallel()
	access, namespace := host().Access, host().Namespace(t)
	harness.Create(t, access, harness.MPIJob.Example(t, namespace, "demo"))
	for _, query := range []string{"", "?includeObject=Object", "?includeObject=None", "/demo"} {
		object := func(accept string) string {
			data, err := rawGet(t, access, harness.MPIJob.Path(namespace)+query, accept)
			harness.Check(t, err)
			var table metav1.Table
			harness.Check(t, json.Unmarshal(data, &table))
			return string(table.Rows[0].Object.Raw)
		}
		if got, want := object("application/json;as=Table;v=v1;g=meta.k8s.io"), object("application/json;as=Table;g=meta.k8s.io;v=v1"); got != want {
			t.Errorf("with %q: got %s, want %s", query, got, want)
		}
	}
}
