# Apply this first. Both need a storage class that several nodes can mount.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cnnbench-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 2Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cnnbench-runs
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
# For the download. Behind a proxy, add https_proxy and no_proxy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cnnbench-download
data:
  DATA_URL: https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz
  DATA_SHA256: c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd
