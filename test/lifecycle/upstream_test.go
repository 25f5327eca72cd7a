//go:build corpus

package lifecycle_test

// useUpstreamCRDs makes the CRD migration tests install the old operators' own CRDs.
const useUpstreamCRDs = true
