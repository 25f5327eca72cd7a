# Serves without instances. maxConcurrency changes in place.
apiVersion: sagemaker.aws.amazon.com/v1
kind: HostingDeployment
metadata:
  name: churn-serverless
spec:
  region: us-west-2
  productionVariants:
  - variantName: main
    modelName: churn
    serverlessConfig:
      memorySizeInMB: 2048
      maxConcurrency: 10
      provisionedConcurrency: 1
  models:
  - name: churn
    executionRoleArn: arn:aws:iam::123456789012:role/sagemaker-execution
    containers:
    - image: 246618743249.dkr.ecr.us-west-2.amazonaws.com/sagemaker-xgboost:1.7-1
      modelDataUrl: s3://example-bucket/churn/model.tar.gz
