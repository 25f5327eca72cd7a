package sagemaker

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"

	"github.com/mlplane/mlplane/test/harness"
)

// straightPaths runs the basic examples to Ready, and deletes them.
func straightPaths(t *testing.T, server *harness.Server, patience string, replacements ...string) (table string) {
	both := manifest(t, "tuningjob", replacements...) + "---\n" + manifest(t, "hostingdeployment", replacements...)
	server.Kubectl(t, both, "apply", "-f", "-")
	defer server.Kubectl(t, both, "delete", "-f", "-", "--timeout="+patience)
	printed, err := server.TryKubectl(t, both, "wait", "-f", "-", "--for=condition=Ready", "--timeout="+patience)
	table = server.Kubectl(t, both, "get", "-f", "-", "-o", "wide")
	if err != nil {
		t.Errorf("%s%s", printed, table)
	}
	return table
}

// TestStraightPathsAgainstMoto checks the requests against an implementation that is not ours. No STS is reachable.
func TestStraightPathsAgainstMoto(t *testing.T) {
	port := strconv.Itoa(harness.FreePort(t))
	address := net.JoinHostPort("127.0.0.1", port)
	harness.NewProcess(t, harness.Tool(t, "moto_server"), "--host", "127.0.0.1", "--port", port).Launch(t)
	moto := sdk.New(sdk.Options{Region: "us-west-2", BaseEndpoint: new("http://" + address), Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	holdsNothing := func() error {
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
	harness.Eventually(t, holdsNothing)

	server := harness.StartServer(t, harness.ServerOptions{Env: []string{"AWS_ENDPOINT_URL_SAGEMAKER=http://" + address}})
	harness.Contains(t, straightPaths(t, server, "2m"), "Completed", "InService")
	harness.Check(t, holdsNothing())
}
