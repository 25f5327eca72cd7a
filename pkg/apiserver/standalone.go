package apiserver

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/token/tokenfile"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
)

// healthPaths are open to everyone.
var healthPaths = []string{"/healthz", "/livez", "/readyz"}

// authenticateLocally accepts the client certificates of own and of --client-ca-file, and the token file.
func (o *Options) authenticateLocally(config *genericserver.Config, own dynamiccertificates.CAContentProvider) error {
	authorities := own
	if o.clientCAFile != "" {
		given, err := dynamiccertificates.NewDynamicCAContentFromFile("client-ca", o.clientCAFile)
		if err != nil {
			return fmt.Errorf("reading --client-ca-file: %w", err)
		}
		authorities = dynamiccertificates.NewUnionCAContentProvider(own, given)
	}
	config.SecureServing.ClientCA = authorities
	ways := []authenticator.Request{x509.NewDynamic(authorities.VerifyOptions, x509.CommonNameUserConversion)}
	tokens := tokenfile.New(nil)
	if o.tokenFile != "" {
		var err error
		if tokens, err = tokenfile.NewCSV(o.tokenFile); err != nil {
			return fmt.Errorf("reading --token-auth-file: %w", err)
		}
	}
	ways = append(ways, bearertoken.New(tokens))
	config.Authentication.Authenticator = union.NewFailOnError(group.NewAuthenticatedGroupAdder(union.New(ways...)), anonymous.NewAuthenticator(nil))
	return nil
}

// authorizeLocally knows no roles: whoever has credentials may use the whole API.
func authorizeLocally(_ context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
	in := func(group string) bool { return slices.Contains(asked.GetUser().GetGroups(), group) }
	switch {
	case in(user.SystemPrivilegedGroup), slices.Contains(healthPaths, asked.GetPath()):
		return authorizer.DecisionAllow, "", nil
	case !in(user.AllAuthenticated):
		return authorizer.DecisionDeny, "give a client certificate or a token", nil
	case strings.HasPrefix(asked.GetVerb(), "impersonate"), strings.HasPrefix(asked.GetPath(), "/debug/"):
		return authorizer.DecisionDeny, "only the group " + user.SystemPrivilegedGroup + " may", nil
	}
	return authorizer.DecisionAllow, "", nil
}

// anyNamespace says that every namespace exists. kubectl asks when an object is not found, and would blame the namespace.
func anyNamespace(w http.ResponseWriter, r *http.Request) {
	info, _ := request.RequestInfoFrom(r.Context())
	if info.Verb != "get" || info.Resource != "namespaces" || info.Subresource != "" {
		http.NotFound(w, r)
		return
	}
	responsewriters.WriteRawJSON(http.StatusOK, corev1.Namespace{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
		ObjectMeta: metav1.ObjectMeta{Name: info.Name},
	}, w)
}
