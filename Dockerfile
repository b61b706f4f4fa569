# The plugin alone, for running a saved plan in a Job: see docs/guides/saved-plans.md.
FROM node:22-slim AS build
WORKDIR /source
COPY . .
RUN npm ci

# The build bundles its libraries, so these files are all that it needs.
FROM node:22-slim
WORKDIR /opt/kubectl-storage
COPY --from=build /source/package.json /source/oclif.manifest.json /source/LICENSE ./
COPY --from=build /source/bin bin
COPY --from=build /source/dist dist
USER 1000:1000
ENTRYPOINT ["node", "/opt/kubectl-storage/bin/kubectl-storage.js"]
