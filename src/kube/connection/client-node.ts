// The only parts of client-node that we run. Its index would also bundle the watch, exec and port-forward clients.
export { KubeConfig } from '@kubernetes/client-node/dist/config.js';
export { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';
