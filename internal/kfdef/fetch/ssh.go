package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/mlplane/mlplane/pkg/apis/kfdef/source"
)

// uploadPackOverSSH uses only the repo's Secret: no agent, and none of the server's keys or settings.
// The connection lasts until ctx ends.
func (f *Fetcher) uploadPackOverSSH(ctx context.Context, from Request) (uploadPack, error) {
	location := from.URI.URL
	address := net.JoinHostPort(location.Hostname(), source.Port(location))
	config, err := f.sshConfig(from, address)
	if err != nil {
		return uploadPack{}, err
	}
	connection, err := f.dial(ctx, "tcp", address)
	if err != nil {
		return uploadPack{}, err
	}
	context.AfterFunc(ctx, func() { connection.Close() })
	secured, channels, requests, err := ssh.NewClientConn(connection, address, config)
	if err != nil {
		return uploadPack{}, err
	}
	remote, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return uploadPack{}, err
	}
	input, inputErr := remote.StdinPipe()
	output, outputErr := remote.StdoutPipe()
	// "/./" marks a path below the user's home, as user@host:path means it.
	path := strings.TrimPrefix(location.Path, "/./")
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	command := "git-upload-pack '" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	return uploadPack{advertisement: io.NopCloser(output), send: func(request []byte) (io.ReadCloser, error) {
		_, err := input.Write(request)
		return io.NopCloser(output), errors.Join(err, input.Close())
	}}, errors.Join(inputErr, outputErr, remote.Start(command))
}

func (f *Fetcher) sshConfig(from Request, address string) (*ssh.ClientConfig, error) {
	if from.Secret["identity"] == nil || from.Secret["known_hosts"] == nil {
		return nil, errors.New("an SSH source needs a secretRef, to a Secret with the keys identity and known_hosts")
	}
	key, err := ssh.ParsePrivateKey(from.Secret["identity"])
	if err != nil {
		return nil, fmt.Errorf("reading identity in the Secret: %w", err)
	}
	// The library reads only files. partial is the cache's directory for temporary ones.
	file, err := os.CreateTemp(f.partial, "known_hosts")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.Write(from.Secret["known_hosts"]); err != nil {
		return nil, err
	}
	hosts, err := knownhosts.NewDB(file.Name())
	if err != nil {
		return nil, errors.New("known_hosts in the Secret is malformed; make it with ssh-keyscan")
	}
	return &ssh.ClientConfig{
		User: cmp.Or(from.URI.URL.User.Username(), "git"), Auth: []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyCallback: hosts.HostKeyCallback(), HostKeyAlgorithms: hosts.HostKeyAlgorithms(address),
	}, nil
}
