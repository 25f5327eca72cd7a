package sagemaker

import (
	"fmt"
	"net"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// runBasicExamples runs the basic examples until they are ready, and deletes them.
func runBasicExamples(t *testing.T, server *harness.Server, timeout string, replacements ...string) (table string) {
	both := manifest(t, "tuningjob", replacements...) + "---\n" + manifest(t, "hostingdeployment", replacements...)
	server.Kubectl(t, both, "apply", "-f", "-")
	defer server.Kubectl(t, both, "delete", "-f", "-", "--timeout="+timeout)
	printed, err := server.TryKubectl(t, both, "wait", "-f", "-", "--for=condition=Ready", "--timeout="+timeout)
	table = server.Kubectl(t, both, "get", "-f", "-", "-o", "wide")
	if err != nil {
		t.Errorf("%s%s", printed, table)
	}
	return table
}

// TestExamplesAgainstMoto checks the requests against an independent implementation. No STS is reachable.
func TestExamplesAgainstMoto(t *testing.T) {
	port := strconv.Itoa(harness.FreePort(t))
	address := net.JoinHostPort("127.0.0.1", port)
	harness.NewProcess(t, harness.Tool(t, "moto_server"), "--host", "127.0.0.1", "--port", port).Launch(t)
	moto := sdk.New(sdk.Options{Region: "us-west-2", BaseEndpoint: new("http://" + address), Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	isEmpty := func() error {
		models, err := moto.ListModels(ctx, &sdk.ListModelsInput{})
		if err != nil {
			return err
		}
		configs, err := moto.ListEndpointConfigs(ctx, &sdk.ListEndpointConfigsInput{})
		if err != nil {
			return err
		}
		endpoints, err := moto.ListEndpoints(ctx, &sdk.ListEndpointsInput{})
		if err == nil && len(models.Models)+len(configs.EndpointConfigs)+len(endpoints.Endpoints) > 0 {
			err = fmt.Errorf("moto holds %v, %v and %v", models.Models, configs.EndpointConfigs, endpoints.Endpoints)
		}
		return err
	}
	harness.Eventually(t, isEmpty)

	// moto does not implement the CBOR protocol that the SDK uses for CloudWatch.
	cloudWatch := emulator.New(clock.RealClock{}, time.Second)
	alarms := httptest.NewServer(cloudWatch)
	defer alarms.Close()
	server := harness.StartServer(t, harness.ServerOptions{Env: []string{
		"AWS_ENDPOINT_URL_SAGEMAKER=http://" + address, "AWS_ENDPOINT_URL_APPLICATION_AUTO_SCALING=http://" + address, "AWS_ENDPOINT_URL_CLOUDWATCH=" + alarms.URL,
	}})
	harness.Contains(t, runBasicExamples(t, server, "2m"), "Completed", "InService")

	// This example registers a scalable target, two policies and an alarm.
	autoscaled := strings.Replace(harness.Read(t, harness.Path("artifacts", "examples", "hostingdeployment", "large-model.yaml")), "ml.g5.12xlarge", "ml.g4dn.xlarge", 1)
	server.Kubectl(t, autoscaled, "apply", "-f", "-")
	d := &v1.HostingDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "summarizer"}}
	await(t, server.Access, d, &d.Status.Conditions, "InService")
	config := aws.Config{Region: "us-west-2", BaseEndpoint: moto.Options().BaseEndpoint, Credentials: moto.Options().Credentials}
	scaling := func() string {
		client := applicationautoscaling.NewFromConfig(config)
		targets, err := client.DescribeScalableTargets(ctx, &applicationautoscaling.DescribeScalableTargetsInput{ServiceNamespace: "sagemaker"})
		harness.Check(t, err)
		return fmt.Sprintf("targets: %d, alarms: %d", len(targets.ScalableTargets), len(cloudWatch.Resources().Alarms))
	}
	expectEqual(t, scaling(), "targets: 1, alarms: 1")
	server.Kubectl(t, autoscaled, "delete", "-f", "-", "--timeout=2m")
	expectEqual(t, scaling(), "targets: 0, alarms: 0")
	harness.Check(t, isEmpty())
}
