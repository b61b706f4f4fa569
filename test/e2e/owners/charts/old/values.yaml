image: busybox:1.37.0
replicas: 1
# A static volume: name, path, and whether it is reserved for the claim.
volume: null
