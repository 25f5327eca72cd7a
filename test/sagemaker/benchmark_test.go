package sagemaker

import (
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/pkg/apis/condition"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
	"github.com/mlplane/mlplane/test/emulator"
	"github.com/mlplane/mlplane/test/harness"
)

// BenchmarkHundredEndpoints checks the figures of the package simulation (fake clock) on the real binary,
// with its default flags, in real time.
func BenchmarkHundredEndpoints(b *testing.B) {
	const endpoints, idle = 100, 2 * time.Minute
	for b.Loop() {
		aws := emulator.New(clock.RealClock{}, 3*time.Second)
		listener := httptest.NewServer(aws)
		b.Cleanup(listener.Close)
		server := harness.StartServer(b, harness.ServerOptions{Env: []string{"AWS_ENDPOINT_URL=" + listener.URL}})
		start := time.Now()
		deployments := make([]*v1.HostingDeployment, endpoints)
		for i := range deployments {
			_, deployments[i] = examples(b, "default")
			deployments[i].Spec.ProductionVariants[0].Autoscaling = &v1.VariantAutoscaling{
				MinCapacity: new(int32(1)), MaxCapacity: new(int32(4)),
				TargetTracking: &v1.TargetTracking{PredefinedMetric: v1.MetricInvocationsPerInstance, TargetValue: new(resource.MustParse("70"))},
			}
			deployments[i].Name = fmt.Sprint("endpoint-", i)
			harness.Check(b, server.Client.Create(ctx, deployments[i]))
		}
		for _, d := range deployments {
			await(b, server.Access, d, &d.Status.Conditions, "InService")
		}
		b.ReportMetric(time.Since(start).Seconds(), "s/create-all")

		calls, rewritten := len(aws.Calls()), 0
		time.Sleep(idle)
		b.ReportMetric(float64(len(aws.Calls())-calls)/idle.Minutes(), "calls/min")
		for _, d := range deployments {
			version := d.ResourceVersion
			harness.Check(b, server.Client.Get(ctx, client.ObjectKeyFromObject(d), d))
			if d.ResourceVersion != version || !condition.IsTrue(d.Status.Conditions, condition.Ready) {
				rewritten++
			}
		}
		b.ReportMetric(float64(rewritten), "rewritten")

		start = time.Now()
		aws.SetStatus(deployments[0].Status.EndpointName, types.EndpointStatusOutOfService, "")
		await(b, server.Access, deployments[0], &deployments[0].Status.Conditions, "OutOfService")
		b.ReportMetric(time.Since(start).Seconds(), "s/change")
	}
	b.ReportMetric(0, "ns/op")
}
