package fetch

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

const maxAdvertisementBytes = 32 << 20

// uploadPack is a connection to git-upload-pack. go-git's own transports would bypass the address check.
type uploadPack struct {
	advertisement io.ReadCloser
	send          func(request []byte) (io.ReadCloser, error)
}

// git caches a pack that contains one commit. It is opened only by the child process that runs kustomize.
func (f *Fetcher) git(ctx context.Context, from Request, previous Copy) (Copy, error) {
	connect := f.uploadPackOverHTTP
	if from.URI.URL.Scheme == "ssh" {
		connect = f.uploadPackOverSSH
	}
	remote, err := connect(ctx, from)
	if err != nil {
		return Copy{}, err
	}
	defer remote.advertisement.Close()
	refs := packp.NewAdvRefs()
	if err := refs.Decode(io.LimitReader(remote.advertisement, maxAdvertisementBytes)); err != nil {
		return Copy{}, fmt.Errorf("listing the refs of the git repository: %w", err)
	}
	want, commit, err := resolveRef(refs, from.URI.Ref)
	if err != nil {
		return Copy{}, err
	}
	if commit.String() == previous.Commit {
		return previous, nil
	}
	pack, err := remote.pack(wantsFor(want, refs, from.URI.URL.Scheme == "ssh"), refs.Capabilities)
	if err != nil {
		return Copy{}, fmt.Errorf("asking for commit %s: %w", commit, err)
	}
	defer pack.Close()
	stored, err := f.store(pack, GitPack, "")
	stored.Commit = commit.String()
	return stored, err
}

// resolveRef returns the object to ask for, and the commit that it is or tags.
func resolveRef(refs *packp.AdvRefs, ref string) (want, commit plumbing.Hash, err error) {
	if (ref == "" || ref == "HEAD") && refs.Head != nil {
		return *refs.Head, *refs.Head, nil
	}
	if plumbing.IsHash(ref) {
		return plumbing.NewHash(ref), plumbing.NewHash(ref), nil
	}
	for _, name := range []string{ref, "refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref} {
		if tagged, found := refs.Peeled[name]; found {
			return refs.References[name], tagged, nil
		}
		if want, found := refs.References[name]; found {
			return want, want, nil
		}
	}
	return want, commit, fmt.Errorf("there is no branch or tag %q; a commit must be given with all 40 digits", ref)
}

// wantsFor returns a request for an object. Over SSH, git serves only the advertised objects by default, so an older commit
// needs the full history of all branches and tags.
func wantsFor(want plumbing.Hash, refs *packp.AdvRefs, overSSH bool) *packp.UploadPackRequest {
	request := packp.NewUploadPackRequest()
	advertised := refs.Head != nil && *refs.Head == want
	for name, tip := range refs.References {
		advertised = advertised || tip == want
		if strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") {
			request.Wants = append(request.Wants, tip)
		}
	}
	if advertised || !overSSH || refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		request.Wants = []plumbing.Hash{want}
		if refs.Capabilities.Supports(capability.Shallow) {
			request.Depth = packp.DepthCommits(1)
		}
	}
	return request
}

func (u uploadPack) pack(request *packp.UploadPackRequest, offered *capability.List) (io.ReadCloser, error) {
	// Azure DevOps requires multi_ack. It changes nothing else, because the request has no "have" lines.
	multiACK := capability.MultiACK
	if offered.Supports(capability.MultiACKDetailed) {
		multiACK = capability.MultiACKDetailed
	}
	for _, feature := range []capability.Capability{multiACK, capability.Shallow, capability.OFSDelta, capability.NoProgress} {
		if offered.Supports(feature) {
			if err := request.Capabilities.Set(feature); err != nil {
				return nil, err
			}
		}
	}
	var encoded bytes.Buffer
	if err := request.UploadRequest.Encode(&encoded); err != nil {
		return nil, err
	}
	if err := pktline.NewEncoder(&encoded).EncodeString("done\n"); err != nil {
		return nil, err
	}
	body, err := u.send(encoded.Bytes())
	if err != nil {
		return nil, err
	}
	response := packp.NewUploadPackResponse(request)
	// The limit also covers what comes before the pack.
	if err := response.Decode(http.MaxBytesReader(nil, body, 2*maxDownloadBytes)); err != nil {
		body.Close()
		return nil, err
	}
	return response, nil
}

func (f *Fetcher) uploadPackOverHTTP(ctx context.Context, from Request) (uploadPack, error) {
	s, err := f.newSession(from)
	if err != nil {
		return uploadPack{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.origin.JoinPath("info", "refs").String()+"?service=git-upload-pack", nil)
	if err != nil {
		return uploadPack{}, err
	}
	refs, err := s.do(request) //nolint:bodyclose // The caller closes the advertisement.
	if err != nil {
		return uploadPack{}, err
	}
	// A repository that has moved redirects the first request only.
	repository, _, _ := strings.Cut(refs.Request.URL.String(), "/info/refs")
	return uploadPack{advertisement: refs.Body, send: func(body []byte) (io.ReadCloser, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, repository+"/git-upload-pack", bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
		request.Header.Set("Accept", "application/x-git-upload-pack-result")
		response, err := s.do(request)
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	}}, nil
}
