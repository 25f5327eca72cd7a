.PHONY: bench-sagemaker test-aws

bench-sagemaker:
	go test -run '^$$' -bench . -benchtime 1x -timeout 20m ./test/sagemaker/...

# Spends money in a real account: make test-aws ROLE=... BUCKET=...; see docs/aws.md.
test-aws:
	go test -tags aws -count=1 -v -timeout 3h -run AgainstAWS ./test/sagemaker
