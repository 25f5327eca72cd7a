# One setting for every target, so that they share the Go build cache and the binary is static.
export CGO_ENABLED := 0

.DEFAULT_GOAL := build
.PHONY: build test generate verify lint

build:
	go build -ldflags='-s -w' -o bin/ ./cmd/mlplane

# Every test that needs no node. Each package under test/ starts its own control plane, so only two run at once.
test: build
	tools=$$(hack/install-tool gotestsum) && PATH=$$tools:$$PATH MLPLANE_BINARY=$(CURDIR)/bin/mlplane \
		gotestsum --format pkgname -- -vet=off -count=1 -p 2 -timeout 20m ./...

generate:
	hack/generate

lint:
	tools=$$(hack/install-tool golangci-lint) && PATH=$$tools:$$PATH golangci-lint run ./...

verify: lint
	go vet -tags e2e,aws ./...
	go mod tidy -diff
	hack/verify-generated

-include hack/make/*.mk
