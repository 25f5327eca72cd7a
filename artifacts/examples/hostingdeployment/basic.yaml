# Serves one XGBoost model from one instance. For a real account, change the role and the bucket.
apiVersion: sagemaker.aws.amazon.com/v1
kind: HostingDeployment
metadata:
  name: churn
spec:
  region: us-west-2
  productionVariants:
  - variantName: main
    modelName: churn
    instanceType: ml.m5.large
    initialInstanceCount: 1
  models:
  - name: churn
    executionRoleArn: arn:aws:iam::123456789012:role/sagemaker-execution
    containers:
    - containerHostname: xgboost
      image: 246618743249.dkr.ecr.us-west-2.amazonaws.com/sagemaker-xgboost:1.7-1
      modelDataUrl: s3://example-bucket/churn/model.tar.gz
