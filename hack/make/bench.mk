.PHONY: bench bench-scale bench-node

BENCH = MLPLANE_BINARY=$(CURDIR)/bin/mlplane go test -run '^$$' -benchtime 1x -timeout 3h

# See docs/performance.md. The machine should be idle.
bench: build
	$(BENCH) ./test/bench -bench 'AgainstCRD|Start|GangRestart|AtRest|Heap|Idle|OtherWatchers' $(BENCH_FLAGS)

bench-scale: build
	$(BENCH) ./test/bench -bench 'Growth|Churn' $(BENCH_FLAGS)

# The benchmark runs in the local cluster's network namespace, and is built before the node boots.
bench-node: build
	go test -tags e2e -c -o bin/bench-node ./test/bench
	hack/vmcluster up mpi
	trap 'hack/vmcluster down' EXIT && MLPLANE_BINARY=$(CURDIR)/bin/mlplane hack/vmcluster exec env -C test/bench \
		$(CURDIR)/bin/bench-node -test.run '^$$' -test.benchtime 1x -test.bench OnTheNode $(BENCH_FLAGS)
