.PHONY: bench bench-scale bench-node

BENCH = MLPLANE_BINARY=$(CURDIR)/bin/mlplane go test -run '^$$' -benchtime 1x -timeout 3h

# See docs/performance.md. The machine should be idle.
bench: build
	$(BENCH) ./test/bench -bench 'AgainstCRD|Start|GangRestart|AtRest|Heap|Idle|OtherWatchers' $(BENCH_FLAGS)

bench-scale: build
	$(BENCH) ./test/bench -bench 'Growth|Churn' $(BENCH_FLAGS)
