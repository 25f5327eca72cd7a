package sagemaker

import apierrors "k8s.io/apimachinery/pkg/api/errors"

// APIError converts a failed AWS call to the Kubernetes API error that a subresource returns. Other errors pass through.
// Throttled is AWS's rate limit, and RateLimited the server's own. StaleRead means that SageMaker does not show a write yet.
func APIError(err error) error {
	switch ReasonOf(err) {
	case "":
		return err
	case Throttled, RateLimited, StaleRead:
		return apierrors.NewTooManyRequests(err.Error(), 1)
	case NoResource, NoEndpoint:
		return apierrors.NewResourceExpired(err.Error())
	default:
		return apierrors.NewServiceUnavailable(err.Error())
	}
}
