#!/bin/sh
# Run inside a lab by `npm run demo`: migrates the example, and shows that its data is the same.
set -eu

run() {
  printf '\n$ %s\n' "$*"
  "$@"
}

disk_of() {
  echo "$LAB_DIR/disks/$(kubectl get pvc "$1" -o 'jsonpath={.spec.volumeName}')"
}

run kubectl apply -f examples/jenkins.yaml
run kubectl rollout status deploy/jenkins

head -c 1000000 /dev/urandom >"$(disk_of jenkins-home)/builds.db"
before=$(cksum <"$(disk_of jenkins-home)/builds.db")

run kubectl storage migrate jenkins --yes
run kubectl get sts,pod,pvc

after=$(cksum <"$(disk_of home-jenkins-0)/builds.db")
printf '\nChecksum and size of builds.db\n  before, on pvc/jenkins-home:  %s\n  after, on pvc/home-jenkins-0: %s\n' "$before" "$after"
test "$before" = "$after"
echo 'The data is the same. (The control plane was real; the nodes and the disk were simulated.)'
