package sagemaker

import apierrors "k8s.io/apimachinery/pkg/api/errors"

// APIError words a failed call for the client of a subresource. It leaves nil and any other error as they are.
func APIError(err error) error {
	switch FaultOf(err) {
	case "":
		return err
	case Throttled, Paced, Lagging:
		return apierrors.NewTooManyRequests(err.Error(), 1)
	case NoResource, NoEndpoint:
		return apierrors.NewResourceExpired(err.Error())
	default:
		return apierrors.NewServiceUnavailable(err.Error())
	}
}
