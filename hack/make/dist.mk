PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)

.PHONY: dist

# An archive of both programs for each platform, as in: make dist PLATFORMS='linux/amd64 linux/arm64'
dist:
	hack/dist $(PLATFORMS)
