// All that we run of the library. Its index would also bring in the watch, exec and port-forward clients.
export { KubeConfig } from '@kubernetes/client-node/dist/config.js';
export { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';
