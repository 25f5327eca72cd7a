package apply

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ReasonWaitingForServiceAccount is the reason of a token Secret whose ServiceAccount does not exist.
const ReasonWaitingForServiceAccount = "WaitingForServiceAccount"

// checkTokenOwner postpones a token Secret until its ServiceAccount exists, because the token controller would delete it at once.
// The wait is reported as Starting, since it is usually an operator of the same KfDef that creates the ServiceAccount.
func (c *change) checkTokenOwner(ctx context.Context) *Problem {
	if _, rendered := c.inventory[key{serviceAccountKind, c.Namespace, c.tokenOf}]; rendered || c.tokenOf == "" {
		return nil
	}
	_, err := c.client.objects(corev1.SchemeGroupVersion.WithResource("serviceaccounts"), c.Namespace).Get(ctx, c.tokenOf, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return nil
	}
	return &Problem{Severity: Starting, Reason: ReasonWaitingForServiceAccount, Message: "it is created once the ServiceAccount " + c.tokenOf + " exists"}
}
