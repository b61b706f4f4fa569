const DESCRIBES_NODES =
  "Its command only shows things (`kubectl describe nodes`), and fails if another test's node is deleted meanwhile.";

/** By id, why a finding that can print a command has no case. */
export const REASONS = {
  'two-defaults':
    'It needs a second default class, and its command unmarks the older one. Both would change the claims of every other test.',
  'pending-two-defaults':
    'It needs a second default class, which would change the claims of every other test.',
  'pending-no-default':
    "It needs a cluster without a default class, and every other test relies on the lab's.",
  'sync-in-progress':
    "Its command is `argocd app wait`, which needs the argocd CLI and Argo CD's API server. test/e2e/owners/flux.test.ts runs the one for Flux.",
  'variable-unfilled':
    'Its command is `flux build`, which needs the flux CLI. The lab has only a stand-in for Flux.',
  'attach-limit':
    "Its command only shows things (`kubectl get pods`), and the lab's nodes have no attach limit.",
  'node-full': DESCRIBES_NODES,
  'cannot-schedule': DESCRIBES_NODES,
  'metadata-lost':
    "It needs the name of a real share's driver. test/e2e/commands/move/platforms.test.ts takes the same advice from the trial.",
  'volume-kept': 'It prints no command. It shares a call with only-copy, and only that has a fix.',
  'cannot-plan':
    'It has no advice of its own. It repeats that of whichever failure kept a member of a batch from being planned again.',
  'flag-of-migrate':
    "Its command needs the user's own flags added. Without them it is the recipe that test/e2e/owners/helm.test.ts runs.",
  'out-of-reach':
    'It needs a second cluster. test/e2e/commands/copy/elsewhere.test.ts runs the printed commands.',
  'unfinished-copy':
    'It needs a copy that was killed. test/e2e/commands/copy/meanwhile.test.ts runs the printed command.',
  'not-released':
    'It needs a copy that was killed. test/e2e/commands/copy/local.test.ts runs the printed command.',
  'older-copy':
    'It needs a copy that was killed. test/e2e/commands/copy/changed-source.test.ts runs the printed rollback.',
  'source-gone':
    'test/e2e/commands/copy/changed-source.test.ts deletes a claim in the outage, abandons the copy, and follows the advice.',
  'path-not-named':
    'Its command is the copy itself, which test/e2e/crash/copy.test.ts runs again after each kill.',
  'claim-left-out':
    'test/e2e/commands/move/max-downtime.test.ts adds a replica to a postponed move, and runs the printed move.',
  'upgrade-unfinished': 'test/e2e/owners/upgrade.test.ts kills an upgrade, and runs the printed rollback.',
  'upgrade-rejected': 'test/e2e/owners/diff.test.ts runs the printed commands, and applies the manifests.',
  'upgrade-overlaps': 'test/e2e/owners/diff.test.ts runs the printed command, and applies the manifests.',
  'upgrade-loses-claim':
    'test/e2e/owners/whole-release.test.ts builds the release, runs the printed commands, and upgrades.',
};
