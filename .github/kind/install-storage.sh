#!/usr/bin/env bash
# Adds the snapshot controller, the CSI hostpath driver and the tests' classes to a new kind cluster of one node.
set -euo pipefail

snapshotter=https://raw.githubusercontent.com/kubernetes-csi/external-snapshotter/v8.2.0
for kind in volumesnapshotclasses volumesnapshotcontents volumesnapshots; do
  kubectl apply -f "$snapshotter/client/config/crd/snapshot.storage.k8s.io_$kind.yaml"
  kubectl wait --for=condition=Established "crd/$kind.snapshot.storage.k8s.io"
done
kubectl apply -f "$snapshotter/deploy/kubernetes/snapshot-controller/rbac-snapshot-controller.yaml"
kubectl apply -f "$snapshotter/deploy/kubernetes/snapshot-controller/setup-snapshot-controller.yaml"

driver=$(mktemp -d)
git clone --quiet --depth 1 --branch v1.17.0 https://github.com/kubernetes-csi/csi-driver-host-path "$driver"
"$driver/deploy/kubernetes-1.30/deploy.sh"

kubectl rollout status deployment/snapshot-controller -n kube-system --timeout 5m
kubectl rollout status statefulset/csi-hostpathplugin -n default --timeout 5m

# kind gives local-path the name "standard". The tests need a default class that binds at once and has snapshots.
kubectl delete storageclass standard
kubectl apply -f "$(dirname "$0")/classes.yaml"
