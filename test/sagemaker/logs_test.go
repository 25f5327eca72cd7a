package sagemaker

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

const exampleRegion = "us-west-2"

// endpoint is a HostingDeployment that is in service, with the cluster and the AWS emulator that it uses.
type endpoint struct {
	installation
	*v1.HostingDeployment
}

func newEndpoint(t *testing.T, name string) endpoint {
	host := installed()
	_, d := examples(t, host.Namespace(t))
	d.Spec.EndpointName = name
	harness.Check(t, host.Client.Create(ctx, d))
	await(t, host.Access, d, &d.Status.Conditions, "InService")
	return endpoint{host, d}
}

func (e endpoint) addLogLine(stream, text string, at time.Time) {
	e.aws.Log(emulator.DefaultAccount, exampleRegion, emulator.LogLine{Group: emulator.EndpointLogs + e.Status.EndpointName, Stream: stream, Text: text, Time: at})
}

func (e endpoint) logs(flags ...string) []string {
	return append([]string{"logs", "-n", e.HostingDeployment.Namespace, "hostingdeployment/churn"}, flags...)
}

func expectPluginError(t *testing.T, access *harness.Access, args []string, parts ...string) {
	t.Helper()
	printed, err := access.TryPlugin(t, "", args...)
	if err == nil {
		t.Errorf("%q succeeded: %s", args, printed)
	}
	harness.Contains(t, printed, parts...)
}

func expectEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestLogOfAnEndpoint(t *testing.T) {
	e := newEndpoint(t, "logged")
	now := time.Now().UTC().Truncate(time.Millisecond)
	e.addLogLine("main/i-9", "from an earlier endpoint of this name", now.Add(-time.Hour))
	e.addLogLine("main/i-1", "one", now)
	e.addLogLine("main-2/i-2", "two", now.Add(time.Millisecond))
	expectEqual(t, e.Plugin(t, "", e.logs()...), "serving main\none\ntwo\n")
	expectEqual(t, e.Plugin(t, "", e.logs("--variant=main", "--tail=1", "--prefix", "--timestamps")...),
		"[main/i-1] "+now.Format("2006-01-02T15:04:05.000")+"000000Z one\n")
	expectEqual(t, e.Plugin(t, "", e.logs("--since-time", now.Format(time.RFC3339Nano), "--limit-bytes=6")...), "one\ntw")
	expectPluginError(t, e.Access, e.logs("--variant=other"), `no variant "other"; choose from main`)

	stream := harness.Follow(t, e.PluginCommand(t, e.logs("--follow", "--tail=1")...))
	stream.Expect(t, "two")
	client := sdk.New(sdk.Options{Region: exampleRegion, BaseEndpoint: &e.awsURL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	_, err := client.AddTags(ctx, &sdk.AddTagsInput{ResourceArn: &e.Status.EndpointARN, Tags: []types.Tag{{Key: new(v1.OwnerTag), Value: new("a/b/c")}}})
	harness.Check(t, err)
	rest, err := stream.Rest(t)
	if err == nil {
		t.Error("an interrupted log ended without an error")
	}
	harness.Contains(t, rest, "mlplane: the log broke off: "+e.Status.EndpointARN+" no longer belongs to this object", "is incomplete")
	expectPluginError(t, e.Access, e.logs(), "no longer belongs to this object")
}

// A trial is one of a tuning job's training jobs.
func TestLogOfATrial(t *testing.T) {
	host := installed()
	job, _ := examples(t, host.Namespace(t))
	job.Spec.HyperParameterTuningJobName = "logged"
	logs := func(flags ...string) []string {
		return append([]string{"logs", "-n", job.Namespace, "hyperparametertuningjob/churn-search"}, flags...)
	}
	harness.Check(t, host.Client.Create(ctx, job))
	expectEqual(t, strings.Split(host.Plugin(t, "", logs("--follow", "--trial=logged-001", "--pod-running-timeout=2m")...), "waiting:")[0],
		"training logged-001\ntraining ended: Completed\n")

	await(t, host.Access, job, &job.Status.Conditions, "Completed")
	host.aws.Log(emulator.DefaultAccount, exampleRegion,
		emulator.LogLine{Group: emulator.TrainingLogs, Stream: "logged-002-other/algo-1", Text: "someone else's", Time: time.Now()})
	for _, flags := range [][]string{nil, {"--trial=best"}} {
		expectEqual(t, host.Plugin(t, "", logs(flags...)...), "training logged-002\ntraining ended: Completed\nWarning: showing the trial logged-002\n")
	}
	expectPluginError(t, host.Access, logs("--trial=logged-002-other"), `"logged-002-other" is not one of this job's`)
}

func TestLogIsReadWithTheNamespacesRole(t *testing.T) {
	host := installed()
	host.Kubectl(t, "", "create", "namespace", "elsewhere")
	_, d := examples(t, "elsewhere")
	harness.Check(t, host.Client.Create(ctx, d))
	await(t, host.Access, d, &d.Status.Conditions, "InService")
	for _, account := range []string{emulator.DefaultAccount, "222222222222"} {
		host.aws.Log(account, exampleRegion, emulator.LogLine{Group: emulator.EndpointLogs + d.Status.EndpointName, Stream: "main/i-1", Text: account, Time: time.Now()})
	}
	expectEqual(t, host.Plugin(t, "", endpoint{host, d}.logs()...), "serving main\n222222222222\n")
}

func TestSubresourcesNeedTheirOwnPermissions(t *testing.T) {
	host := installed()
	job, d := examples(t, host.Namespace(t))
	harness.Check(t, host.Client.Create(ctx, job))
	harness.Check(t, host.Client.Create(ctx, d))
	for user, resources := range map[string]string{
		"objects":      "hyperparametertuningjobs,hostingdeployments",
		"subresources": "hyperparametertuningjobs/log,hyperparametertuningjobs/trials,hostingdeployments/log",
	} {
		host.Kubectl(t, "", "-n", d.Namespace, "create", "role", user, "--verb=get", "--resource", resources)
		host.Kubectl(t, "", "-n", d.Namespace, "create", "rolebinding", user, "--role", user, "--user", user)
	}
	allowed, rejected := host.As(t, "subresources"), host.As(t, "objects")
	for _, c := range []struct {
		kind                    harness.Kind
		name, subresource, want string
	}{
		{harness.TuningJob, job.Name, "log", "training "},
		{harness.TuningJob, job.Name, "trials", "trainingJobName"},
		{harness.HostingDeployment, d.Name, "log", "serving main"},
	} {
		path := c.kind.Path(d.Namespace) + "/" + c.name + "/" + c.subresource
		harness.Eventually(t, func() error {
			printed, _ := allowed.TryKubectl(t, "", "get", "--raw", path)
			return harness.Missing(printed, c.want)
		})
		// Directly sends the user's requests to mlplane's own port, not through kube-apiserver.
		for _, access := range []*harness.Access{rejected, host.server.Directly(t, rejected)} {
			printed, _ := access.TryKubectl(t, "", "get", "--raw", path)
			harness.Contains(t, printed, "Forbidden", fmt.Sprintf(`"%s/%s"`, c.kind.Plural(), c.subresource))
		}
	}
}
