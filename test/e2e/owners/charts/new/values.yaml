image: busybox:1.37.0
replicas: 1
# A static volume: name, path, and whether it is reserved for the claim.
volume: null
# Mounts the old claim by name, rather than have a claim template.
existingClaim: false
# Adds a ConfigMap, a Secret and a ServiceAccount that the pod needs.
configured: false
theme: light
