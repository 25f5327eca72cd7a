# One setting for every target, so that they share the Go build cache and the binary is static.
export CGO_ENABLED := 0

PROGRAMS := mlplane kubectl-mlplane
TEST_TOOLS := gotestsum kubectl kube-apiserver kube-controller-manager etcd openssl curl kustomize kueue moto_server

.DEFAULT_GOAL := build
.PHONY: build test generate verify lint

build:
	go build -ldflags='-s -w' -o bin/ $(PROGRAMS:%=./cmd/%)

# Every test that needs no node. Each package under test/ starts its own control plane, so only two run at once.
test: build
	hack/install-tool $(TEST_TOOLS) >/dev/null
	MLPLANE_BINARY=$(CURDIR)/bin/mlplane MLPLANE_PLUGIN=$(CURDIR)/bin/kubectl-mlplane \
		"$$(hack/install-tool gotestsum)/gotestsum" --format pkgname -- -vet=off -count=1 -p 2 -parallel 4 -timeout 20m ./...

generate:
	hack/generate

# Cached findings hold absolute paths, so checkouts cannot share them.
lint: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
lint:
	tools=$$(hack/install-tool golangci-lint) && export PATH=$$tools:$$PATH && \
		golangci-lint run ./... && cd hack/image && golangci-lint run ./...

verify: lint
	go vet -tags e2e,aws ./...
	go -C hack/image vet ./...
	for module in . hack/image hack/tools; do go -C $$module mod tidy -diff || exit; done
	hack/verify-generated

-include hack/make/*.mk
