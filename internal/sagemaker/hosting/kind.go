// Package hosting decides and makes the AWS calls for a HostingDeployment: its endpoint, configs, models and autoscaling.
package hosting

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sagemaker"
	"github.com/aws/aws-sdk-go-v2/service/sagemaker/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/mlplane/mlplane/internal/sagemaker"
	"github.com/mlplane/mlplane/internal/sagemaker/lifecycle"
	v1 "github.com/mlplane/mlplane/pkg/apis/sagemaker/v1"
)

// Kind describes deployments to the reconciler.
var Kind = lifecycle.Kind[*v1.HostingDeployment]{
	Name:    "hostingdeployment",
	New:     func() *v1.HostingDeployment { return &v1.HostingDeployment{} },
	NewList: func() client.ObjectList { return &v1.HostingDeploymentList{} },
	Common: func(d *v1.HostingDeployment) (*v1.CommonSpec, *v1.CommonStatus, *string) {
		return &d.Spec.CommonSpec, &d.Status.CommonStatus, &d.Status.EndpointStatus
	},
	ErrorStatus:  "ReconcilingEndpoint",
	NeedsCleanup: func(d *v1.HostingDeployment) bool { return d.Status.EndpointName != "" },
	Sync: func(ctx context.Context, rec *lifecycle.Reconciliation, d *v1.HostingDeployment) (lifecycle.Outcome, error) {
		return newSyncer(rec, d).sync(ctx)
	},
	Remove: func(ctx context.Context, rec *lifecycle.Reconciliation, d *v1.HostingDeployment) (lifecycle.Outcome, error) {
		return newSyncer(rec, d).remove(ctx)
	},
	List: list,
}

func list(ctx context.Context, session *sagemaker.Session, createdAfter time.Time, token *string) (lifecycle.Page, error) {
	out, err := session.ListEndpoints(ctx, &sdk.ListEndpointsInput{
		CreationTimeAfter: &createdAfter, MaxResults: new(int32(sagemaker.PageSize)), NextToken: token,
	})
	if err != nil {
		return lifecycle.Page{}, err
	}
	page := lifecycle.Page{Fingerprints: map[string]string{}, Next: out.NextToken}
	for _, summary := range out.Endpoints {
		session.ObserveARN(aws.ToString(summary.EndpointArn))
		page.Fingerprints[aws.ToString(summary.EndpointName)] = fingerprint(summary.EndpointStatus, summary.LastModifiedTime)
	}
	return page, nil
}

func fingerprint(status types.EndpointStatus, modified *time.Time) string {
	return fmt.Sprint(status, " ", aws.ToTime(modified).UnixMilli())
}
