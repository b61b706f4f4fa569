// All that we run of the library. It is larger than the rest together and seldom needed, so it is bundled apart.
export { KubeConfig } from '@kubernetes/client-node/dist/config.js';
export { OpenIDConnectAuth } from '@kubernetes/client-node/dist/oidc_auth.js';
